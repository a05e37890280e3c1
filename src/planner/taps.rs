//! Weighted sums of samples. Every interpolation that is an expression, rather than a pass's operation, is built here.

use smallvec::SmallVec;

use crate::expr::{Type, Value};

/// A source sample along one axis, and its weight.
#[derive(Clone, Copy)]
pub(crate) struct Tap<'d> {
    pub index: Value<'d>,
    pub weight: Value<'d>,
}

/// How weighted samples are added. Each way rounds differently, so a filter's choice is part of its definition.
#[derive(Clone, Copy)]
pub(crate) enum Summation {
    /// In this type, rounding each product and each sum, as FFmpeg's formula filters do.
    Unfused(Type),
    /// In binary32, by fused multiply-add.
    Fused,
    /// Like `Fused`, but a sample of weight zero is ignored even if it is infinite or NaN.
    FusedSkippingZeros,
}

/// Whether a float is infinite or NaN.
pub(crate) fn is_non_finite(value: Value) -> Value {
    value.is_nan() | value.is_infinite()
}

/// The taps of one output along one axis.
#[derive(Clone)]
pub(crate) enum Taps<'d> {
    /// The sample at this index, unweighted.
    Single(Value<'d>),
    Weighted(SmallVec<Tap<'d>, 2>),
}

impl<'d> Taps<'d> {
    /// The `2 * radius` taps around a position between sample `base` and the next. `weight` receives a tap's offset
    /// from `base`.
    pub fn around(base: Value<'d>, radius: i32, weight: impl Fn(i32) -> Value<'d>) -> Self {
        Self::Weighted(
            (1 - radius..=radius).map(|offset| Tap { index: base + offset, weight: weight(offset) }).collect(),
        )
    }

    /// The weighted sum of the samples that `load` returns for each index.
    pub fn sum(&self, summation: Summation, load: impl Fn(Value<'d>) -> Value<'d>) -> Value<'d> {
        let taps = match self {
            Self::Single(index) => return load(*index),
            Self::Weighted(taps) => taps,
        };
        let ty = if let Summation::Unfused(ty) = summation { ty } else { Type::F32 };
        let load = |tap: &Tap<'d>| match summation {
            Summation::FusedSkippingZeros => tap.weight.equals(0).select(0, load(tap.index).cast(ty)),
            _ => load(tap.index).cast(ty),
        };
        taps[1..].iter().fold(load(&taps[0]) * taps[0].weight, |sum, tap| match summation {
            Summation::Unfused(_) => sum + load(tap) * tap.weight,
            Summation::Fused | Summation::FusedSkippingZeros => load(tap).mul_add(tap.weight, sum),
        })
    }

    /// The weighted sum over both axes: along x, and then along y.
    pub fn sum_2d(
        [x_taps, y_taps]: &[Self; 2],
        summation: Summation,
        load: impl Fn(Value<'d>, Value<'d>) -> Value<'d>,
    ) -> Value<'d> {
        y_taps.sum(summation, |y| x_taps.sum(summation, |x| load(x, y)))
    }
}

/// The `F32` sum of the weights of `count` taps and the sum of their weighted samples, by a loop. It uses Kahan's
/// compensated summation, since thousands of similar terms would otherwise drift by a 16-bit code value.
/// `is_finite` states that every sample is finite, which saves instructions.
pub(super) fn sum_in_loop<'d>(
    count: Value<'d>,
    is_finite: bool,
    tap: impl Fn(Value<'d>) -> Tap<'d>,
    load: impl Fn(Value<'d>) -> Value<'d>,
) -> [Value<'d>; 2] {
    let add = |[sum, compensation]: [Value<'d>; 2], term: Value<'d>| {
        let next = sum + (term - compensation);
        let error = (next - sum) - (term - compensation);
        [next, if is_finite { error } else { is_non_finite(next).select(0, error) }]
    };
    let sums = count.dag.build_counted_loop(count, &[count.dag.constant(Type::F32, 0.0); 4], |counter, sums| {
        let Tap { index, weight } = tap(counter);
        let product = weight * load(index);
        let product = if is_finite { product } else { weight.equals(0).select(0, product) };
        [add([sums[0], sums[1]], weight), add([sums[2], sums[3]], product)].concat()
    });
    [sums[0], sums[2]]
}
