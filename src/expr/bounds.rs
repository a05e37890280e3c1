//! Range analysis: interval arithmetic that bounds each value at compile time.

use super::{Op, Type};

/// An interval that contains a value, unless the value is NaN.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Bounds {
    pub min: f64,
    pub max: f64,
    pub may_be_nan: bool,
    /// Whether the value has no fractional part.
    pub is_integer: bool,
}

impl Bounds {
    const ANY: Self = Self { min: f64::NEG_INFINITY, max: f64::INFINITY, may_be_nan: true, is_integer: false };

    /// The bounds of an arbitrary value of type `ty`.
    pub fn of_type(ty: Type) -> Self {
        match ty {
            Type::Bool => Self::integers(0.0, 1.0),
            Type::I32 => Self::integers(i32::MIN.into(), i32::MAX.into()),
            Type::F32 | Type::F64 => Self::ANY,
        }
    }

    /// The integers from `min` to `max`.
    pub fn integers(min: f64, max: f64) -> Self {
        Self { min, max, may_be_nan: false, is_integer: true }
    }

    /// All numbers from `min` to `max`.
    pub fn reals(min: f64, max: f64) -> Self {
        Self { min, max, may_be_nan: false, is_integer: false }
    }

    pub fn exact(value: f64) -> Self {
        if value.is_nan() { Self::ANY } else { Self { is_integer: value.fract() == 0.0, ..Self::reals(value, value) } }
    }

    /// Whether the value is provably not NaN, and between `min` and `max`.
    pub fn is_within(self, min: f64, max: f64) -> bool {
        !self.may_be_nan && min <= self.min && self.max <= max
    }

    pub fn is_finite(self) -> bool {
        self.is_within(f64::MIN, f64::MAX)
    }

    fn magnitude(self) -> f64 {
        self.min.abs().max(self.max.abs())
    }

    /// The bounds of a pure operation's result. Rounding is monotonic, so the endpoints of an interval
    /// go through the same arithmetic as the value.
    pub fn of_result(op: Op, ty: Type, operands: [Self; 3]) -> Self {
        // A device may round the product.
        if op == Op::Fma {
            return Self::of_result(Op::Add, ty, [Self::of_result(Op::Mul, ty, operands), operands[2], operands[2]]);
        }
        let bounds = Self::exact_result(op, operands).unwrap_or(Self::ANY);
        match ty {
            Type::F64 => bounds,
            // The hardware's division and functions have an error of a few ulp.
            Type::F32 if !bounds.is_within(-16_777_216.0, 16_777_216.0) || !bounds.is_integer => {
                let widen = |endpoint: f64, direction: f64| {
                    ty.round_to(endpoint + direction * endpoint.abs().min(f64::MAX) * 1e-3)
                };
                Self { min: widen(bounds.min, -1.0), max: widen(bounds.max, 1.0), ..bounds }
            }
            Type::F32 => bounds,
            _ if bounds.is_within(Self::of_type(ty).min, Self::of_type(ty).max) => Self { is_integer: true, ..bounds },
            _ => Self::of_type(ty),
        }
    }

    /// The bounds of the minimum or maximum (`op`) of two values, which is `b` if either is NaN.
    pub fn of_extremum(op: Op, a: Self, b: Self) -> Self {
        let select = if op == Op::Min { f64::min } else { f64::max };
        let bounds = Self {
            min: select(a.min, b.min),
            max: select(a.max, b.max),
            is_integer: a.is_integer && b.is_integer,
            ..b
        };
        if a.may_be_nan { Self { min: bounds.min.min(b.min), max: bounds.max.max(b.max), ..bounds } } else { bounds }
    }

    /// The bounds of `op` in binary64, before any narrowing to the result type. `None` if nothing is known.
    fn exact_result(op: Op, [a, b, c]: [Self; 3]) -> Option<Self> {
        let map_endpoints = |f: fn(f64) -> f64| Self { min: f(a.min), max: f(a.max), ..a };
        let map_corners = |f: fn(f64, f64) -> f64, is_integer: bool| {
            let values = [f(a.min, b.min), f(a.min, b.max), f(a.max, b.min), f(a.max, b.max)];
            let min = values.into_iter().fold(values[0], f64::min);
            let max = values.into_iter().fold(values[0], f64::max);
            Self { is_integer, ..Self::reals(min, max) }
        };
        let both_finite = a.is_finite() && b.is_finite();
        let both_integer = a.is_integer && b.is_integer;
        let is_non_negative = |bounds: Self| bounds.min >= 0.0;
        let is_valid_shift = b.is_within(0.0, 31.0);
        Some(match op {
            Op::Add if both_finite => map_corners(|a, b| a + b, both_integer),
            Op::Sub if both_finite => map_corners(|a, b| a - b, both_integer),
            Op::Mul | Op::IntMul if both_finite => map_corners(|a, b| a * b, both_integer),
            Op::Div if both_finite && (b.min > 0.0 || b.max < 0.0) => map_corners(|a, b| a / b, false),
            Op::UintDiv if is_non_negative(a) && b.min > 0.0 => map_corners(|a, b| (a / b).floor(), true),
            Op::Min if both_finite => map_corners(f64::min, both_integer),
            Op::Max if both_finite => map_corners(f64::max, both_integer),
            Op::Shl if is_valid_shift => map_corners(|a, b| a * b.exp2(), true),
            Op::Sar | Op::Shr if is_valid_shift && (op == Op::Sar || is_non_negative(a)) => {
                map_corners(|a, b| (a / b.exp2()).floor(), true)
            }
            Op::Shr if is_valid_shift => {
                Self::integers(if b.min > 0.0 { 0.0 } else { -1e10 }, (32.0 - b.min).exp2() - 1.0)
            }
            Op::And if is_non_negative(a) || is_non_negative(b) => Self::integers(
                0.0,
                [a, b].iter().filter(|&&x| is_non_negative(x)).fold(f64::MAX, |max, x| max.min(x.max)),
            ),
            Op::Or | Op::Xor if is_non_negative(a) && is_non_negative(b) => Self::integers(0.0, a.max + b.max),
            Op::Neg => Self { min: -a.max, max: -a.min, ..a },
            Op::Abs => Self { min: a.min.max(-a.max).max(0.0), max: a.magnitude(), ..a },
            Op::Sqrt if is_non_negative(a) => Self { is_integer: false, ..map_endpoints(f64::sqrt) },
            Op::Floor => Self { is_integer: true, ..map_endpoints(f64::floor) },
            Op::Trunc | Op::ToI32 => Self { is_integer: true, ..map_endpoints(f64::trunc) },
            Op::Rint => Self { is_integer: true, ..map_endpoints(f64::round_ties_even) },
            Op::ToF32 | Op::ToF64 => a,
            Op::Select => Self {
                min: b.min.min(c.min),
                max: b.max.max(c.max),
                may_be_nan: b.may_be_nan || c.may_be_nan,
                is_integer: b.is_integer && c.is_integer,
            },
            Op::Sin | Op::Cos | Op::NearSin | Op::NearCos => {
                Self { may_be_nan: !a.is_finite(), ..Self::reals(-1.01, 1.01) }
            }
            Op::Atan2 if both_finite => Self::reals(-3.2, 3.2),
            Op::Exp => Self { may_be_nan: a.may_be_nan, ..Self::reals(0.0, a.max.exp() * 1.01 + 1.0) },
            Op::Log | Op::Log2 | Op::Log10 if is_non_negative(a) => {
                let limit = if a.min > 0.0 && a.is_finite() { 1100.0 } else { f64::INFINITY };
                Self { may_be_nan: a.may_be_nan, ..Self::reals(-limit, limit) }
            }
            Op::Pow if is_non_negative(a) && both_finite => {
                Self::reals(0.0, map_corners(f64::powf, false).max.max(1.0) * 1.01)
            }
            Op::Hypot if both_finite => Self::reals(0.0, (a.magnitude() + b.magnitude()) * 1.01),
            _ => return None,
        })
    }
}
