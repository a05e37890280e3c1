//! `while`, `taylor` and `root`. All loops of a sample share an iteration limit, so every loop terminates.

use std::array;

use super::Term;
use super::build::Builder;
use super::parser::NodeId;
use super::slots::{self, INITIALISED, LOOP_INCOMPLETE, REMAINING_ITERATIONS, UNINITIALISED_READS, VALUE};
use crate::expr::{Dependencies, Type, Value, ValueId};
use crate::{Error, ErrorKind, Result, limits};

/// An iteration counts once towards the limit, and once more for each multiple of this cost in its body.
const COST_PER_ITERATION: u32 = 256;

/// Builds the loop of call `id` and returns the final values of its `N` variables.
///
/// `build_body` maps the variables to their next values and the condition to continue. The body always executes once,
/// which is harmless where the path to the loop is not taken.
fn build_loop<'a, 'd, const N: usize>(
    builder: &mut Builder<'a, 'd>,
    id: NodeId,
    initial: [Value<'d>; N],
    build_body: impl FnOnce(&mut Builder<'a, 'd>, [Value<'d>; N]) -> Result<([Value<'d>; N], Value<'d>)>,
) -> Result<[Value<'d>; N]> {
    if builder.loop_depth == limits::LOOP_NESTING {
        let message = format!("loops are nested more than {} levels deep", limits::LOOP_NESTING);
        return Err(Error::new(ErrorKind::Limit, message).or_span(builder.tree.span(id)));
    }
    let dag = builder.dag;
    // Earlier error flags stay outside the loop, so that it does not inherit their dependencies.
    let earlier_incomplete = builder.state.get(LOOP_INCOMPLETE);
    let earlier_reads = builder.state.get(UNINITIALISED_READS);
    builder.state.set(LOOP_INCOMPLETE, dag.boolean(false));
    builder.state.set(UNINITIALISED_READS, dag.int(0));
    if builder.loop_depth == 0 {
        builder.state.set(REMAINING_ITERATIONS, dag.aborted().select(0, limits::LOOP_TURNS as i32));
    }
    let is_reached = builder.path_conditions.iter().fold(dag.boolean(true), |all, &condition| all & condition);

    // The loop carries its N variables, then its continue condition, then the state cells that it modifies.
    let cells = slots::find_modified_cells(builder, id);
    let initial_carried: Vec<_> = initial
        .into_iter()
        .chain([is_reached])
        .chain(cells.iter().map(|&cell| builder.state.get(cell)))
        .map(|value| if value.ty().is_float() { value.cast(builder.scope.precision.ty()) } else { value })
        .collect();

    let mut exit_state = builder.state.clone();
    let results = dag.build_loop(&initial_carried, |carried| {
        cells.iter().zip(&carried[N + 1..]).for_each(|(&cell, &value)| builder.state.set(cell, value));
        let body_start = dag.len();
        builder.loop_depth += 1;
        let (variables, condition) = build_body(builder, array::from_fn(|index| carried[index]))?;
        builder.loop_depth -= 1;
        let body_cost: u32 = (body_start..dag.len())
            .map(|id| dag.value(id as ValueId))
            .filter(|value| value.dependencies().intersects(Dependencies::LOOP_ITERATION))
            .map(|value| value.instruction().op.cost(value.ty()))
            .sum();
        let weight = dag.literal(Type::I32, f64::from(1 + body_cost / COST_PER_ITERATION));
        let remaining = builder.state.get(REMAINING_ITERATIONS) - weight;
        builder.state.set(REMAINING_ITERATIONS, remaining);
        let continues = condition & is_reached;
        let next = variables.into_iter().chain([continues]).chain(cells.iter().map(|&cell| builder.state.get(cell)));
        Ok::<_, Error>((next.collect(), continues & remaining.ge(0)))
    })?;
    exit_state.merge_possible_reads(&builder.state);
    cells.iter().zip(&results[N + 1..]).for_each(|(&cell, &value)| exit_state.set(cell, value));
    // If the continue condition still holds, the loop hit the iteration limit or the driver terminated it.
    exit_state.set(LOOP_INCOMPLETE, earlier_incomplete | exit_state.get(LOOP_INCOMPLETE) | results[N]);
    exit_state.set(UNINITIALISED_READS, earlier_reads | exit_state.get(UNINITIALISED_READS));
    builder.state = exit_state;
    Ok(array::from_fn(|index| results[index]))
}

pub(super) fn build_while<'d>(builder: &mut Builder<'_, 'd>, id: NodeId) -> Result<Term<'d>> {
    let arguments = &builder.node(id).children;
    let [last] = build_loop(builder, id, [builder.dag.float64(f64::NAN)], |builder, [last]| {
        let condition = builder.build_number(arguments[0])?.cast(Type::Bool);
        let value = builder.build_conditionally(condition, |builder| builder.build_number(arguments[1]))?;
        Ok(([condition.select(value, last)], condition))
    })?;
    Ok(Term::from([builder.to_float(last)]))
}

/// Runs `build`, which uses `slot` as a loop variable, and then restores the slot.
fn with_saved_slot<'a, 'd, T>(
    builder: &mut Builder<'a, 'd>,
    slot: Value<'d>,
    build: impl FnOnce(&mut Builder<'a, 'd>) -> Result<T>,
) -> Result<T> {
    let saved = [VALUE, INITIALISED].map(|cell| (cell, builder.state.read(slot, cell)));
    let result = build(builder)?;
    saved.into_iter().for_each(|(cell, value)| builder.state.write(slot, cell, value));
    Ok(result)
}

/// Sums a Taylor series until a non-zero derivative no longer changes the sum, for at most 1000 terms.
pub(super) fn build_taylor<'d>(builder: &mut Builder<'_, 'd>, id: NodeId) -> Result<Term<'d>> {
    let arguments = &builder.node(id).children;
    let dag = builder.dag;
    let x = builder.build_number(arguments[1])?;
    let slot = arguments.get(2).map_or(Ok(dag.int(0)), |&argument| slots::build_slot_index(builder, argument))?;
    let [sum, ..] = with_saved_slot(builder, slot, |builder| {
        let initial = [0.0, 1.0, 0.0].map(|value| dag.float64(value));
        build_loop(builder, id, initial, |builder, [sum, factor, order]| {
            builder.state.store_value(slot, order);
            let derivative = builder.build_number(arguments[0])?;
            let next_sum = sum + factor * derivative;
            let converged = next_sum.equals(sum) & derivative.cast(Type::Bool);
            Ok(([next_sum, factor * (x / (order + 1)), order + 1], !converged & order.lt(999)))
        })
    })?;
    Ok(Term::from([builder.to_float(sum)]))
}

/// Searches for a bracket, with f(`low`) <= 0 <= f(`high`), then bisects it.
pub(super) fn build_root<'d>(builder: &mut Builder<'_, 'd>, id: NodeId) -> Result<Term<'d>> {
    let arguments = &builder.node(id).children;
    let dag = builder.dag;
    let max_x = builder.build_number(arguments[1])?;
    let max_float = if builder.scope.precision.ty() == Type::F32 { f32::MAX.into() } else { f64::MAX };
    let [low, high, low_y, high_y] = [-1.0, -1.0, -max_float, max_float].map(|value| dag.float64(value));
    let initial = [low, high, low_y, high_y, dag.int(-1), dag.boolean(false)];
    let [low, high, low_y, high_y, ..] = with_saved_slot(builder, dag.int(0), |builder| {
        build_loop(builder, id, initial, |builder, [low, high, low_y, high_y, iteration, bisecting]| {
            let x = bisecting.select((low + high) * 0.5, compute_probe(iteration, max_x, low, high));
            builder.state.store_value(dag.int(0), x);
            let y = builder.build_number(arguments[0])?;
            let improves_low = y.le(0) & y.gt(low_y);
            let improves_high = y.ge(0) & y.lt(high_y);
            let failed = bisecting & y.is_nan();
            let low = failed.select(y, bisecting.select(y.le(0), improves_low).select(x, low));
            let high = failed.select(y, bisecting.select(y.ge(0), improves_high).select(x, high));
            let low_y = (improves_low & !bisecting).select(y, low_y);
            let high_y = (improves_high & !bisecting).select(y, high_y);
            let bracketed = bisecting | (low.ge(0) & high.ge(0));
            let iteration = (bracketed & !bisecting).select(0, iteration + 1);
            let midpoint = (low + high) * 0.5;
            let can_bisect = iteration.lt(1000) & !failed & !midpoint.equals(low) & !midpoint.equals(high);
            let continues = bracketed.select(can_bisect, iteration.lt(1024));
            Ok(([low, high, low_y, high_y, iteration, bracketed], continues))
        })
    })?;
    Ok(Term::from([builder.to_float((-low_y).lt(high_y).select(low, high))]))
}

/// The point that the bracket search evaluates in `iteration`: first a grid over 0 to `max_x` in bit-reversed order,
/// then geometrically decreasing offsets from `low` and `high`.
fn compute_probe<'d>(iteration: Value<'d>, max_x: Value<'d>, low: Value<'d>, high: Value<'d>) -> Value<'d> {
    let swap_bits = |bits: Value<'d>, (mask, shift): (i32, i32)| ((bits & mask) << shift) | ((bits >> shift) & mask);
    let reversed = [(0x0F, 4), (0x33, 2), (0x55, 1)].into_iter().fold(iteration, swap_bits);
    let offset = max_x * iteration.dag.float64(0.9).pow_of_positive((iteration - 255).cast(low.ty()));
    let is_on_grid = iteration.lt(255);
    let grid_point = reversed.cast(low.ty()) * max_x / 255;
    let local_point = (iteration & 1).select(-offset, offset) + (iteration & 2).select(low, high);
    is_on_grid.select(grid_point, local_point)
}
