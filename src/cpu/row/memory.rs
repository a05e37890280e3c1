//! Turns samples into loads of elements, and stores into elements. It also replaces division by a constant.

use crate::cpu::kernel::Element;
use crate::cpu::lowering::{Array, Lowering};
use crate::expr::{Dependencies, Immediate, Instruction, Interner, Op, Type, Value};
use crate::plan::{Store, View};

/// Whether a value varies within a frame only with the column (axis 0) or the row (axis 1), if at all.
pub(super) fn is_function_of_axis(value: Value, axis: usize) -> bool {
    !value.depends_on(Dependencies::VARYING - Dependencies::MEMORY - [Dependencies::COLUMN, Dependencies::ROW][axis])
}

/// Returns `roots` with each sample as a stream (`Op::Sample`) or a gather (`Op::Load`) from one of `arrays`.
pub(super) fn lower_loads<'d>(
    lowering: &Lowering<'d>,
    roots: &[Value<'d>],
    arrays: &mut Interner<Array>,
) -> Vec<Value<'d>> {
    lowering.dag.rewrite(roots, Dependencies::VARYING, |old, operands| match (old.op(), operands) {
        (Op::Sample, &[x, y]) => Some(lower_sample(lowering, old, [x, y], arrays)),
        (Op::UintDiv, &[dividend, divisor]) => match divisor.as_constant() {
            Some(constant) => divide_by_constant(dividend, constant as i32 as u32),
            None => divide_small_integers(dividend, divisor),
        },
        (Op::Div, &[dividend, divisor]) => {
            let reciprocal = divisor.as_constant()?.recip();
            let is_power_of_two = reciprocal.to_bits() << 12 == 0 && (reciprocal as f32).is_normal();
            is_power_of_two.then(|| if reciprocal == 1.0 { dividend } else { dividend * reciprocal })
        }
        _ => None,
    })
}

fn lower_sample<'d>(
    lowering: &Lowering<'d>,
    sample: Value<'d>,
    [x, y]: [Value<'d>; 2],
    arrays: &mut Interner<Array>,
) -> Value<'d> {
    let view = lowering.program.views[sample.instruction().index()];
    let (array, shift) = lowering.locate_view(view);
    let ty = if sample.ty().is_float() { sample.ty() } else { Type::I32 };
    let bounds = match view {
        View::Table { .. } => sample.bounds(),
        View::Component { .. } => Element::compute_bounds(ty, array.element_size),
    };
    let immediate = Immediate::Index(arrays.insert_full(array).0 as u32);
    let varies_with_both = x.depends_on(Dependencies::COLUMN) && y.depends_on(Dependencies::ROW);
    let instruction = if varies_with_both && is_function_of_axis(x, 0) && is_function_of_axis(y, 1) {
        Instruction::new(Op::Sample, ty, &[x.id, y.id], immediate)
    } else {
        let column_offset =
            if array.step.is_power_of_two() { x << array.step.ilog2() as i32 } else { x * array.step as i32 };
        let offset = if array.height == 1 { column_offset } else { y * lowering.stride(array.buffer) + column_offset };
        Instruction::new(Op::Load, ty, &[offset.id], immediate)
    };
    let element = lowering.dag.intern(instruction, bounds);
    match view {
        View::Component { field, .. } if ty == Type::I32 => element.logical_shift_right(shift) & field.mask(),
        _ => element.cast(sample.ty()),
    }
}

/// Returns the elements that a pass stores, given the value of each store. Components that share an element are merged.
pub(super) fn lower_stores<'d>(
    lowering: &Lowering<'d>,
    stores: &[Store],
    values: &[Value<'d>],
) -> Vec<(Array, Value<'d>)> {
    let mut elements: Vec<(Array, Value)> = Vec::new();
    for (store, &value) in stores.iter().zip(values) {
        let (array, shift) = lowering.locate_view(store.view);
        let element = match store.view {
            View::Component { field, .. } if field.ty() == Type::I32 => (value.cast(Type::I32) & field.mask()) << shift,
            View::Component { field, .. } => value.cast(field.ty()),
            View::Table { .. } => to_storable(value),
        };
        match elements.iter_mut().find(|entry| entry.0 == array) {
            Some((_, merged)) => *merged = *merged | element,
            None => elements.push((array, element)),
        }
    }
    elements
}

/// Arrays hold a `Bool` as an `I32`.
pub(super) fn to_storable(value: Value) -> Value {
    if value.ty() == Type::Bool { value.cast(Type::I32) } else { value }
}

/// Multiplies by a fixed-point reciprocal, if one is exact for the dividend's bounds and the product fits in 32 bits.
pub(in crate::cpu) fn divide_by_constant(dividend: Value, divisor: u32) -> Option<Value> {
    if divisor.is_power_of_two() {
        return Some(dividend.logical_shift_right(divisor.ilog2() as i32));
    }
    let max = (dividend.bounds().min >= 0.0 && divisor > 0).then_some(dividend.bounds().max as u64)?;
    // With a shift of at least 16, a 16-bit dividend needs only the high half of a 16-bit product.
    let first_shift = if Element::of(dividend).size <= 2 { 16 } else { 1 };
    let to_multiplier = |shift: i32| (1u64 << shift).div_ceil(divisor.into());
    let is_exact = |&shift: &i32| (to_multiplier(shift) * u64::from(divisor) - (1 << shift)) * max < 1 << shift;
    Some(match (first_shift..32).find(is_exact).filter(|&shift| to_multiplier(shift) * max < 1 << 32) {
        Some(shift) => (dividend * to_multiplier(shift) as i32).logical_shift_right(shift),
        None => ((dividend.cast(Type::F64) + 0.5) * f64::from(divisor).recip()).cast(Type::I32),
    })
}

/// A binary32 quotient never rounds up to an integer if the sum of the operands is below 2^24.
fn divide_small_integers<'d>(dividend: Value<'d>, divisor: Value<'d>) -> Option<Value<'d>> {
    let [a, b] = [dividend, divisor].map(Value::bounds);
    let is_small = a.min >= 0.0 && b.min >= 1.0 && a.max + b.max < f64::from(1 << 24);
    is_small.then(|| (dividend.cast(Type::F32) / divisor.cast(Type::F32)).cast(Type::I32))
}
