//! The front end for FFmpeg's expression language and pixjit's extensions to it.
//!
//! Input: formula text or a [`FormulaBuilder`]'s nodes, an [`ImportResolver`] for its imports, and a [`Scope`] with the
//! variables and functions of the filter. Output: one [`Value`] per result component, in the scope's [`Dag`].
//!
//! [`lexer`] and [`parser`] produce a syntax tree, [`imports`] links imported definitions into it, and [`build`] lowers
//! it with the table in [`functions`].
//!
//! Invariants:
//! - A formula that FFmpeg accepts has the same meaning here, except as listed in `docs/differences.md`.
//! - Vectors, `let` functions and the slots of `st` and `ld` are eliminated here: the DAG has only scalar values.
//! - Every loop terminates, and no input can overflow the stack.
//! - The span of a returned error is in the user's text, never in an imported file.

mod build;
mod foreign;
pub(super) mod functions;
mod imports;
mod lexer;
mod loops;
mod nodes;
mod parser;
mod random;
mod scope;
mod slots;
mod vectors;
mod zero_sign;

use std::ops::Range;
use std::sync::Arc;

use smallvec::SmallVec;

pub(crate) use imports::{Definitions, Import, ImportResolver};
pub use nodes::{BuiltFormula, Expr, FormulaBuilder};
pub(crate) use scope::{Precision, Scope};

use super::{Dag, Input, Op, ScalarInterpreter, Value, decode_status, schedule};
use crate::text::Snippet;
use crate::{Error, Result};
use imports::Imports;
use parser::{Kind, Tree};

/// The components of a value: one for a number, two to four for a vector.
pub(crate) type Term<'d> = SmallVec<Value<'d>, 4>;

/// A parsed formula. Names are resolved when it is built in a [`Scope`].
#[derive(Clone, Debug)]
pub(crate) struct Formula {
    tree: Tree,
    /// The span of the formula in the user's text.
    span: Range<usize>,
    /// The operation that its numbers become: `Literal` (run-time data) or `Const` (compiled into the kernel).
    number_op: Op,
    imports: Option<Arc<Imports>>,
    /// Whether it came from a [`FormulaBuilder`], whose nodes have no spans.
    is_built: bool,
}

impl Formula {
    /// Parses a user's formula.
    pub fn parse(text: &Snippet) -> Result<Self> {
        Ok(Self {
            tree: parser::parse(text)?,
            span: text.span(),
            number_op: Op::Literal,
            imports: None,
            is_built: false,
        })
    }

    /// Parses a user's formula that may start with imports, or be the `@name` of a built one.
    pub fn parse_with_imports(text: &Snippet, resolver: &dyn ImportResolver) -> Result<Self> {
        if let Some(name) = text.as_str().trim().strip_prefix('@') {
            return Ok(Self { span: text.span(), ..Self::clone(&resolver.find_formula(name, text.span())?.0) });
        }
        if imports::strip_import_keyword(text.as_str()).is_none() {
            return Self::parse(text);
        }
        let (names, body) = imports::split_imports(text)?;
        let unlinked = Self::parse(&body)?;
        let imports = Imports::resolve(&names, resolver)?;
        Ok(Self { tree: imports.link(&unlinked.tree), imports: Some(imports.into()), ..unlinked })
    }

    /// Parses a built-in formula, whose numbers are compiled into the kernel.
    pub fn parse_built_in(text: &str) -> Self {
        let formula = Self::parse(&Snippet::from_text(text)).unwrap_or_else(|error| panic!("preset `{text}`: {error}"));
        Self { span: 0..0, number_op: Op::Const, ..formula }
    }

    /// The span of the formula in the user's text.
    pub fn span(&self) -> Range<usize> {
        self.span.clone()
    }

    /// The variables and functions that the formula uses but that neither it nor its imports define, with repetitions.
    pub fn free_names(&self) -> impl Iterator<Item = &str> {
        let nodes = self.tree.find_unbound_references().into_iter();
        let is_free = |node: &&parser::Node| node.kind == Kind::Name || !self.is_foreign(self.tree.name(node));
        nodes.filter(is_free).map(|node| self.tree.name(node))
    }

    /// Whether `name` is one of the [free names](Self::free_names).
    pub fn references(&self, name: &str) -> bool {
        self.free_names().any(|free_name| free_name == name)
    }

    /// Whether an imported module exports a function called `name`.
    fn is_foreign(&self, name: &str) -> bool {
        self.imports.as_ref().is_some_and(|imports| imports.find_foreign(name).is_some())
    }

    /// Builds a formula whose result is one number: an `F64`, or in fast precision possibly an `F32`.
    pub fn build<'d>(&self, scope: &Scope<'_, 'd>) -> Result<Value<'d>> {
        match self.build_term(scope)?[..] {
            [number] => Ok(number),
            ref vector => Err(vectors::expected_number_error(vector, self.span().into())),
        }
    }

    /// Builds a formula whose result is a number or a vector.
    pub fn build_term<'d>(&self, scope: &Scope<'_, 'd>) -> Result<Term<'d>> {
        build::build(self, scope).map_err(|error| {
            let error = self.imports.iter().fold(error, |error, imports| imports.attribute_error(error));
            if self.is_built { error.without_span().at(self.span()) } else { error }
        })
    }

    /// Evaluates the formula once on the host, with the given values of `variables`.
    pub fn evaluate(&self, variables: &[(&str, f64)]) -> Result<f64> {
        if let [parser::Node { kind: Kind::Number(number), .. }] = self.tree.nodes[..] {
            return Ok(number);
        }
        let dag = Dag::default();
        let declare = |scope, &(name, value)| Scope::with_variable(scope, name, dag.literal(super::Type::F64, value));
        let value = self.build(&variables.iter().fold(Scope::new(&dag, Precision::Exact), declare))?;
        if let Some(Input::Parameter(name)) = dag.inputs().iter().find(|input| **input != Input::WallClock) {
            return Err(Error::text(self.span(), format!("`${name}` cannot be used here"))
                .with_help("this option is evaluated once, when the graph is configured, so write a number"));
        }
        if !value.is_uniform() {
            return Err(Error::text(self.span(), "a module's function cannot be used here").with_help(
                "it runs on the device, and this option is evaluated on the host when the graph is configured",
            ));
        }
        let function = schedule(&dag, &[value], &[], &mut ());
        let mut interpreter = ScalarInterpreter::default();
        let mut status = [0; 2];
        let read_wall_clock = |_| std::time::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs_f64();
        interpreter.run(&function, read_wall_clock, &mut status);
        match decode_status(status[1]) {
            Some(error) => Err(error.at(self.span())),
            None => Ok(interpreter.result(&function, 0)),
        }
    }
}
