//! Formulas: from text to a typed DAG to linear functions.
//!
//! - Input: a formula's text and the variables in its scope (`lang`), or operations that a filter applies to [`Value`]s.
//! - Output: nodes of a [`Dag`], which folds, narrows and shares them as they are created. A plan holds them as
//!   [`Expressions`], and [`schedule`] orders them into a [`Function`] for a kernel or the [`ScalarInterpreter`].
//! - Invariants: no rewrite changes a result. Only a constant's value can change the structure of a function; a user's
//!   literal is data. Nothing here knows Naga, Vulkan or filters, and a user's module is an opaque [`ModuleRef`].

mod bounds;
mod dag;
mod dependencies;
mod expressions;
mod external;
mod function;
mod interpreter;
#[cfg(feature = "compiler")]
pub(crate) mod lang;
mod loops;
pub(crate) mod math;
pub(crate) mod math32;
mod narrow;
mod op;
mod schedule;
mod simplify;
pub(crate) mod status;
#[cfg(all(test, feature = "compiler"))]
pub(crate) mod tests;
mod traversal;
mod value;

pub(crate) use bounds::Bounds;
pub(crate) use dag::{Dag, Input, Interner, ValueId};
pub(crate) use dependencies::Dependencies;
pub(crate) use expressions::{Expression, Expressions, LoopExpression};
pub(crate) use external::{Callee, ExternalFunction, ModuleRef, Shape, Signature};
pub(crate) use function::{Function, Immediate, Instruction, Type};
pub(crate) use interpreter::ScalarInterpreter;
#[cfg(feature = "compiler")]
pub(crate) use lang::{Formula, Precision, Scope, Term};
pub(crate) use op::{Number, Op, int, primitives, uint};
pub(crate) use schedule::{Environment, schedule};
pub(crate) use status::decode_status;
pub(crate) use value::Value;
