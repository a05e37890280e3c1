//! The environment of a formula: the variables and functions that its filter provides, and its precision.

use super::Term;
use crate::Result;
use crate::expr::{Dag, Type, Value};

/// The floating-point precision of a formula on the device.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Precision {
    /// Unfused binary64, as in FFmpeg.
    Exact,
    /// Binary32 and the hardware's functions. Uniform values, which the host evaluates, stay binary64.
    Fast,
    /// Binary32 on the host too.
    Single,
}

impl Precision {
    /// The type of numbers on the device.
    pub fn ty(self) -> Type {
        if self == Self::Exact { Type::F64 } else { Type::F32 }
    }

    /// Converts `value` to the floating-point type that this precision uses for it.
    pub fn convert(self, value: Value) -> Value {
        value.cast(if value.is_uniform() && self == Self::Fast { Type::F64 } else { self.ty() })
    }
}

type Callback<'s, 'd> = Box<dyn Fn(&[Value<'d>]) -> Result<Term<'d>> + 's>;

pub(super) struct Variable<'s, 'd> {
    pub name: &'s str,
    pub components: Term<'d>,
}

pub(super) struct ScopeFunction<'s, 'd> {
    pub name: &'s str,
    /// The total number of components in its arguments.
    pub arity: usize,
    pub callback: Callback<'s, 'd>,
}

/// The names that a formula may use, beyond those of the language.
pub(crate) struct Scope<'s, 'd> {
    pub(super) dag: &'d Dag,
    pub(super) precision: Precision,
    pub(super) variables: Vec<Variable<'s, 'd>>,
    pub(super) functions: Vec<ScopeFunction<'s, 'd>>,
    /// Builds a hash that identifies the sample. `None` for a formula that is evaluated only once.
    pub(super) sample_hash: Option<Box<dyn Fn() -> Value<'d> + 's>>,
    /// The condition under which the formula may loop or report an error.
    pub(super) enabled: Value<'d>,
    /// Whether the result is stored as a float, which keeps the sign of a zero.
    pub(super) has_float_result: bool,
    literal_transform: Option<Box<dyn Fn(Value<'d>) -> Value<'d> + 's>>,
}

impl<'s, 'd> Scope<'s, 'd> {
    /// A scope for a formula that runs once: its slots and random generators start from zero.
    pub fn new(dag: &'d Dag, precision: Precision) -> Self {
        let precision = if precision == Precision::Fast && !dag.has_host.get() { Precision::Single } else { precision };
        Self {
            dag,
            precision,
            variables: Vec::with_capacity(12),
            functions: Vec::with_capacity(12),
            sample_hash: None,
            enabled: dag.boolean(true),
            has_float_result: false,
            literal_transform: None,
        }
    }

    /// Adds a variable, of any type.
    pub fn with_variable(self, name: &'s str, value: Value<'d>) -> Self {
        self.with_vector(name, &[value])
    }

    /// Adds a variable of up to four components.
    pub fn with_vector(mut self, name: &'s str, components: &[Value<'d>]) -> Self {
        self.variables.push(Variable { name, components: components.into() });
        self
    }

    /// Adds a function of `arity` floats, which may return any type.
    pub fn with_function(self, name: &'s str, arity: usize, callback: impl Fn(&[Value<'d>]) -> Value<'d> + 's) -> Self {
        self.with_vector_function(name, arity, move |arguments| Ok(Term::from([callback(arguments)])))
    }

    /// Adds a function of `arity` floats, which may be passed as vectors. It may return a vector or an error.
    pub fn with_vector_function(
        mut self,
        name: &'s str,
        arity: usize,
        callback: impl Fn(&[Value<'d>]) -> Result<Term<'d>> + 's,
    ) -> Self {
        self.functions.push(ScopeFunction { name, arity, callback: Box::new(callback) });
        self
    }

    /// Marks the formula as evaluated once per sample. Unseeded `random` hashes the `I32`s from `identity`,
    /// which should be unique to the sample. Reading a slot that another sample stored is an error.
    pub fn with_sample_id(mut self, identity: impl Fn() -> Vec<Value<'d>> + 's) -> Self {
        self.sample_hash = Some(Box::new(move || super::random::hash_words(&identity())));
        self
    }

    /// Lets the formula loop and fail only where `condition` holds. Its value elsewhere is arbitrary.
    pub fn with_condition(mut self, condition: Value<'d>) -> Self {
        self.enabled = self.enabled & condition.cast(Type::Bool);
        self
    }

    /// States whether the result is stored as a float, which keeps the sign of a zero.
    pub fn with_float_result(self, has_float_result: bool) -> Self {
        Self { has_float_result, ..self }
    }

    /// Passes every number in the formula through `transform`, to prevent constant folding.
    #[cfg(test)]
    pub fn with_literal_transform(mut self, transform: impl Fn(Value<'d>) -> Value<'d> + 's) -> Self {
        self.literal_transform = Some(Box::new(transform));
        self
    }

    /// Converts a number written in the formula to the scope's precision.
    pub(super) fn convert_literal(&self, number: Value<'d>) -> Value<'d> {
        self.precision.convert(self.literal_transform.as_ref().map_or(number, |transform| transform(number)))
    }
}
