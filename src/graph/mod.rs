//! Compiles filtergraph text to a [`Plan`].
//!
//! **Input:** text in FFmpeg's filtergraph syntax, a [`Library`] for its imports, and a [`Stream`] description of
//! each graph input.
//!
//! **Output:** a `Plan`, with one program for each stage. No device is used.
//!
//! Parsing is independent of the inputs, and produces a [`Script`]: [`syntax`] splits the text into filter calls,
//! each filter parses its options, and [`topology`] connects their pads. Planning then runs [`negotiate`] to choose
//! pixel formats, [`stages`] to group the filters that can be fused, and [`build`] to generate each stage's program.
//!
//! **Invariants:**
//! - A filter's index is its position in the text. The graph is acyclic, and every input pad has one origin.
//! - Error spans are byte ranges of the original text, before unescaping.
//! - Fusion never changes a pixel: [`Script::plan_unfused`] produces the same frames as [`Script::plan`].

mod build;
mod edit;
mod explain;
mod negotiate;
mod query;
mod stages;
mod syntax;
mod topology;

use std::ops::Range;

use crate::expr::Formula;
use crate::filters::scaling::Scaler;
use crate::filters::{Arguments, Definition, FILTERS, Filter};
use crate::plan::Target;
use crate::specialize::{DeviceProfile, lower_plan};
use crate::text::unknown_name_error;
use crate::{Error, Library, Plan, Result, Stream};
pub(crate) use edit::replace_option;
use syntax::Call;
use topology::Topology;

/// A parsed graph, not yet planned for specific inputs. It needs no device.
///
/// ```
/// let script = pixjit::Script::parse("[0]hflip[a]; [a][1]blend=all_expr='(A+B)/2'")?;
/// assert_eq!((script.inputs(), script.outputs()), (2, 1));
/// # Ok::<(), pixjit::Error>(())
/// ```
pub struct Script {
    text: String,
    library: Library,
    /// The library's revision before the text was parsed.
    library_revision: u64,
    scaler: Scaler,
    /// In the order of the text.
    nodes: Vec<Node>,
    topology: Topology,
}

/// One filter of a script.
struct Node {
    name: &'static str,
    /// The name and text of each option that is given.
    options: Vec<(String, String)>,
    filter: Filter,
    enable: Option<Formula>,
    /// The span of its name.
    span: Range<usize>,
}

impl Script {
    /// Parses a graph in FFmpeg's syntax, including its options and formulas.
    pub fn parse(text: &str) -> Result<Self> {
        Self::parse_with(text, &Library::default())
    }

    /// Like [`Self::parse`], for a graph that uses templates, imports or built formulas.
    pub fn parse_with(text: &str, library: &Library) -> Result<Self> {
        let library_revision = library.revision();
        let syntax = syntax::parse(text)?;
        let definitions = (0..syntax.calls.len()).map(|index| find_definition(&syntax.calls, index));
        let definitions = definitions.collect::<Result<Vec<_>>>()?;
        let nodes = syntax.calls.iter().zip(definitions).map(|(call, definition)| {
            let arguments =
                Arguments::new(definition, call.instance_name.span(), call.split_arguments(), library.clone())?;
            Ok(Node {
                name: definition.name,
                options: arguments.iter().map(|argument| (argument.name.into(), argument.text.into())).collect(),
                filter: (definition.create)(&arguments)?,
                enable: arguments.read_enable()?,
                span: call.instance_name.span(),
            })
        });
        let nodes: Vec<Node> = nodes.collect::<Result<_>>()?;
        let pads: Vec<_> = nodes.iter().map(|node| (node.filter.input_count, node.filter.output_count)).collect();
        let scaler = syntax.scaler_flags.as_ref().map(|flags| Scaler::from_flags(flags.as_str(), flags.span()));
        Ok(Self {
            text: text.into(),
            library: library.clone(),
            library_revision,
            scaler: scaler.transpose()?.unwrap_or_default(),
            topology: topology::connect(&syntax.calls, &pads)?,
            nodes,
        })
    }

    /// The source text.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// Whether parsing the text with `library` now would give this script.
    pub(crate) fn is_current(&self, library: &Library) -> bool {
        self.library.ptr_eq(library) && self.library_revision == library.revision()
    }

    /// The number of input streams.
    pub fn inputs(&self) -> usize {
        self.topology.input_count
    }

    /// The number of output streams.
    pub fn outputs(&self) -> usize {
        self.topology.outputs.len()
    }

    /// Reports the remaining errors that do not depend on the inputs, such as an unknown name in a formula.
    pub fn check(&self) -> Result<()> {
        if self.inputs() == 0 { self.plan(&[]).map(drop) } else { build::check(self) }
    }

    /// Compiles the graph for these inputs.
    pub fn plan(&self, inputs: &[Stream]) -> Result<Plan> {
        let plan = self.plan_for(inputs, Target::GPU)?;
        // Lowering refuses kernels that are too large to compile.
        lower_plan(&plan, DeviceProfile::GPU)?;
        Ok(plan)
    }

    /// Like [`Self::plan`], but stores every filter's output. Tests use it to verify that fusion changes no pixel.
    #[doc(hidden)]
    pub fn plan_unfused(&self, inputs: &[Stream]) -> Result<Plan> {
        Ok(build::build(self, inputs, Target::GPU, false)?.0)
    }

    pub(crate) fn plan_for(&self, inputs: &[Stream], target: Target) -> Result<Plan> {
        Ok(build::build(self, inputs, target, true)?.0)
    }

    /// Describes the plan for these inputs: assumed tags, formats, inserted conversions, the
    /// precision of formulas, and passes.
    pub fn explain(&self, inputs: &[Stream]) -> Result<String> {
        let (plan, events) = build::build(self, inputs, Target::GPU, true)?;
        Ok(explain::describe(self, &plan, &lower_plan(&plan, DeviceProfile::GPU)?, &events))
    }
}

/// Finds the filter that `calls[index]` names. An unknown name may be the remainder of an unquoted formula.
fn find_definition(calls: &[Call], index: usize) -> Result<&'static Definition> {
    let call = &calls[index];
    if let Some(definition) = FILTERS.iter().find(|definition| definition.name == call.name()) {
        return Ok(definition);
    }
    if let Some((separator, offset)) = call.separator {
        let previous = &calls[index - 1];
        let arguments = previous.arguments.as_str();
        let has_open_parenthesis = arguments.matches('(').count() > arguments.matches(')').count();
        let is_name =
            call.name().starts_with(char::is_lowercase) && call.name().chars().all(|c| c.is_alphanumeric() || c == '_');
        if !arguments.is_empty() && previous.arguments_span.end == offset && (has_open_parenthesis || !is_name) {
            return Err(Error::text(
                offset..offset + 1,
                format!("this `{separator}` ends the options of `{}`", previous.name()),
            )
            .with_help(format!(
                r"put the formula in single quotes, inside any shell quotes, or write `\{separator}`"
            )));
        }
    }
    Err(unknown_name_error(
        "filter",
        call.name(),
        call.instance_name.span(),
        FILTERS.iter().map(|definition| definition.name),
    ))
}
