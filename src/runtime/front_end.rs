//! The parts of [`Context`] and [`Graph`] that compile graph text.

use std::sync::Arc;
use std::time::{Duration, Instant};

use smallvec::SmallVec;

use super::configuration::{Configuration, Configurations};
use crate::backend::Executable;
use crate::cache::{Cache, weigh_code};
use crate::error::usage_error;
use crate::graph::replace_option;
use crate::{CacheStatistics, CompileTimes, Context, Graph, Library, Options, Plan, Result, Script, Stream};

/// The bytes of graph text that weigh as much as one cache entry.
const TEXT_BYTES_PER_ENTRY: usize = 64 << 10;

pub(super) struct FrontEnd {
    library: Library,
    plans: Cache<PlanKey, CompiledGraph>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct PlanKey {
    text: String,
    inputs: SmallVec<Stream, 2>,
    library_revision: u64,
}

struct CompiledGraph {
    plan: Arc<Plan>,
    executable: Box<dyn Executable>,
}

impl CompiledGraph {
    fn configure(&self, context: &Context, text: &str) -> Result<Configuration> {
        Configuration::new(context, self.plan.clone(), &*self.executable, Some(text))
    }
}

impl FrontEnd {
    pub fn new(options: &Options) -> Self {
        let weigh = |key: &PlanKey, graph: &CompiledGraph| {
            weigh_code(graph.executable.instruction_count()) + key.text.len() / TEXT_BYTES_PER_ENTRY
        };
        Self { library: options.library.clone(), plans: Cache::new(options.cache_entries, weigh) }
    }

    pub fn statistics(&self) -> CacheStatistics {
        self.plans.statistics()
    }
}

impl Context {
    /// What the context's graphs can import: its [`Options::library`].
    pub fn library(&self) -> &Library {
        &self.0.front_end.library
    }

    /// Times compiling a graph to SPIR-V, without the caches.
    pub fn time_front_end(&self, text: &str, inputs: &[Stream]) -> Result<Duration> {
        Ok(self.time_uncached(text, inputs, false)?.front_end)
    }

    /// Times compiling a graph to pipelines, without the caches.
    pub fn time_compile(&self, text: &str, inputs: &[Stream]) -> Result<CompileTimes> {
        self.time_uncached(text, inputs, true)
    }

    fn time_uncached(&self, text: &str, inputs: &[Stream], includes_driver: bool) -> Result<CompileTimes> {
        let start = Instant::now();
        let graph = self.compile_graph(&Script::parse_with(text, self.library())?, inputs)?;
        let planning = start.elapsed();
        let times = graph.executable.time_compile(includes_driver)?;
        Ok(CompileTimes { front_end: planning + times.front_end, ..times })
    }

    fn compile_graph(&self, script: &Script, inputs: &[Stream]) -> Result<CompiledGraph> {
        let plan = script.plan_for(inputs, self.backend().target())?;
        Ok(CompiledGraph { executable: self.prepare_plan(&plan)?, plan: Arc::new(plan) })
    }

    /// `parsed` is the same text, if the caller has parsed it already.
    fn find_or_compile_graph(
        &self,
        text: &str,
        parsed: Option<&Script>,
        inputs: &[Stream],
    ) -> Result<Arc<CompiledGraph>> {
        let key = PlanKey { text: text.into(), inputs: inputs.into(), library_revision: self.library().revision() };
        self.0.front_end.plans.get_or_try_insert_with(&key, || {
            match parsed.filter(|script| script.is_current(self.library())) {
                Some(script) => self.compile_graph(script, inputs),
                None => self.compile_graph(&Script::parse_with(text, self.library())?, inputs),
            }
        })
    }
}

impl Configurations {
    /// Compiles `text` for `inputs`, with the graph's parameters.
    pub fn compile(&self, context: &Context, text: &str, inputs: &[Stream]) -> Result<Configuration> {
        let compiled = context.find_or_compile_graph(text, None, inputs)?;
        let mut configuration = compiled.configure(context, text)?;
        configuration.load_parameters(&self.parameters);
        Ok(configuration)
    }
}

impl Graph {
    /// Compiles a graph in FFmpeg's syntax for these inputs.
    pub fn new(context: &Context, text: &str, inputs: &[Stream]) -> Result<Self> {
        Self::compile(context, text, None, inputs)
    }

    /// Like [`Self::new`] with the script's text, which is not parsed again if it was parsed with the context's library.
    pub fn from_script(context: &Context, script: &Script, inputs: &[Stream]) -> Result<Self> {
        Self::compile(context, script.text(), Some(script), inputs)
    }

    fn compile(context: &Context, text: &str, parsed: Option<&Script>, inputs: &[Stream]) -> Result<Self> {
        let compiled = context.find_or_compile_graph(text, parsed, inputs)?;
        Ok(Self::from_configuration(context, compiled.configure(context, text)?))
    }

    /// The text that is running, unless the graph was created from a plan. Errors point into it, except after
    /// [`Self::set_option`].
    pub fn text(&self) -> Option<&str> {
        self.text.as_deref()
    }

    /// Changes one option of one filter, for the frames that are computed from now on. The filter is
    /// named as in the text: `geq`, or `geq@name`. `value` needs no escaping, and an error points into
    /// it, as do the errors of those frames. After an error the graph is unchanged.
    pub fn set_option(&mut self, filter: &str, option: &str, value: &str) -> Result<()> {
        let text = self.text().ok_or_else(|| usage_error("a graph that was made from a plan has no text to change"))?;
        let edit = replace_option(text, filter, option, value)?;
        self.replace(&edit.text).map_err(|error| edit.map_error(error))?;
        self.configurations.error_map = Some(Arc::new(move |error| edit.map_error(error)));
        Ok(())
    }

    /// Replaces the whole text with one that has the same outputs and frame timing. Frames in flight and
    /// the values of parameters are kept. After an error the graph is unchanged. Passing the same text
    /// again applies changes in the context's library.
    pub fn replace(&mut self, text: &str) -> Result<()> {
        let compiled = self.context().find_or_compile_graph(text, None, self.inputs())?;
        if !Arc::ptr_eq(&compiled.plan, self.plan()) {
            self.check_replacement(&compiled.plan)?;
            self.replace_configuration(compiled.configure(self.context(), text)?);
            self.text = Some(text.into());
            self.replace_earlier_configurations(text);
        }
        self.configurations.error_map = None;
        Ok(())
    }

    /// Applies `text` to the frames that were queued before an input changed, if it gives them the same pictures.
    fn replace_earlier_configurations(&mut self, text: &str) {
        for index in 0..self.configurations.earlier.len() {
            let plan = &self.configurations.earlier[index].plan;
            let configuration = self.configurations.compile(self.context(), text, &plan.links[..plan.input_count]).ok();
            if let Some(configuration) = configuration.filter(|configuration| configuration.plan.links == plan.links) {
                self.configurations.earlier[index] = configuration;
            }
        }
    }
}
