//! Factorises an expression of x and y into a function of x times a function of y.

use std::collections::HashMap;

use crate::expr::{Dependencies, Op, Type, Value, ValueId};

/// A function of x and a function of y.
type Pair<'d> = [Value<'d>; 2];

/// The structure of an expression that depends on both x and y.
#[derive(Clone, Copy)]
enum Form<'d> {
    Sum(Pair<'d>),
    Product(Pair<'d>),
    /// The square root of a sum, times a uniform value.
    Root(Pair<'d>, Value<'d>),
}

/// Returns the two `F32` factors of `value`, if its structure is separable for all constants and parameters.
pub(super) fn factorise(value: Value) -> Option<Pair> {
    let depends_on_both = |value: Value| {
        value.dependencies().intersects(Dependencies::COLUMN) && value.dependencies().intersects(Dependencies::ROW)
    };
    let mut forms = Forms(HashMap::new());
    for part in value.dag.post_order(&[value], depends_on_both) {
        let form = forms.classify(part)?;
        forms.0.insert(part.id, form);
    }
    forms.to_factors(value)
}

struct Forms<'d>(HashMap<ValueId, Form<'d>>);

impl<'d> Forms<'d> {
    fn classify(&self, value: Value<'d>) -> Option<Form<'d>> {
        let op = value.instruction().op;
        let [a, b, c] = [0, 1, 2].map(|index| if index < op.arity() { value.operand(index) } else { value });
        let get_form = |value: Value| self.0.get(&value.id).copied();
        let zip_with = |a: Pair<'d>, b: Pair<'d>, combine: fn(Value<'d>, Value<'d>) -> Value<'d>| {
            [0, 1].map(|axis| combine(a[axis], b[axis]))
        };
        Some(match (op, get_form(a), get_form(b)) {
            (Op::ToF32, Some(form), _) => form,
            (Op::Neg, Some(form), _) => form.scale_by(|part| -part),
            (Op::Mul, Some(form), _) if b.is_uniform() => form.scale_by(|part| part * b),
            (Op::Mul, _, Some(form)) if a.is_uniform() => form.scale_by(|part| part * a),
            (Op::Div, Some(form), _) if b.is_uniform() => form.scale_by(|part| part / b),
            (Op::Mul, Some(Form::Root(square, first)), Some(Form::Root(other, second))) if square == other => {
                Form::Sum(square.map(|part| part * (first * second)))
            }
            (Op::Mul | Op::And, ..) if op == Op::Mul || a.ty() == Type::Bool => {
                Form::Product(zip_with(self.to_factors(a)?, self.to_factors(b)?, |a, b| a * b))
            }
            (Op::Div, ..) => Form::Product(zip_with(self.to_factors(a)?, self.to_factors(b)?, |a, b| a / b)),
            (Op::Add, ..) => Form::Sum(zip_with(self.to_terms(a)?, self.to_terms(b)?, |a, b| a + b)),
            (Op::Sub, ..) => Form::Sum(zip_with(self.to_terms(a)?, self.to_terms(b)?, |a, b| a - b)),
            (Op::Fma, None, None) if a == b => {
                Form::Sum(zip_with(self.to_terms(a * b)?, self.to_terms(c)?, |a, b| a + b))
            }
            (Op::Sqrt, Some(Form::Sum(square)), _) => Form::Root(square, value.dag.constant(Type::F32, 1.0)),
            (Op::Exp, Some(Form::Sum(parts)), _) => Form::Product(parts.map(Value::exp)),
            (Op::Pow, None, Some(Form::Sum(parts))) if a.is_uniform() && a.bounds().min > 0.0 => {
                Form::Product(parts.map(|part| a.pow_of_positive(part)))
            }
            _ => return None,
        })
    }

    fn to_terms(&self, value: Value<'d>) -> Option<Pair<'d>> {
        match self.0.get(&value.id) {
            Some(&Form::Sum(parts)) => Some(parts),
            Some(_) => None,
            None => Some(to_pair(value, 0.0)),
        }
    }

    fn to_factors(&self, value: Value<'d>) -> Option<Pair<'d>> {
        match self.0.get(&value.id) {
            Some(&Form::Product(parts)) => Some(parts),
            Some(_) => None,
            None => Some(to_pair(value, 1.0)),
        }
    }
}

/// Pairs a function of at most one axis with `identity` for the other axis.
fn to_pair(value: Value, identity: f64) -> Pair {
    let [value, identity] = [value.cast(Type::F32), value.dag.constant(Type::F32, identity)];
    if value.dependencies().intersects(Dependencies::ROW) { [identity, value] } else { [value, identity] }
}

impl<'d> Form<'d> {
    /// Returns the form after a multiplication by a uniform value.
    fn scale_by(self, scale: impl Fn(Value<'d>) -> Value<'d>) -> Self {
        match self {
            Self::Sum(parts) => Self::Sum(parts.map(scale)),
            Self::Product([first, second]) => Self::Product([scale(first), second]),
            Self::Root(square, factor) => Self::Root(square, scale(factor)),
        }
    }
}
