//! Box sums and recursive filters along one axis, whose work per sample does not grow with their support.

use super::fold::Window;
use super::plane::Plane;
use crate::expr::{Type, Value};
use crate::limits;
use crate::plan::{Accumulator, Edge, Parameter, PassOp, Recurrence};
use crate::planner::ResultType;

/// The minimum and maximum number of samples in a segment. Short segments give more parallelism, and long ones repeat
/// less warm-up. The length affects the rounding of a recursive filter, so it is the same on every device.
const SEGMENT_LENGTHS: (i32, i32) = (64, 256);

/// The indices of a recurrence's arguments.
const ITERATION: usize = 0;
const INPUT: usize = 1;
const IS_FIRST: usize = 2;
const STATE: usize = 3;
const FIRST_TAP: usize = 4;

/// The shape of one pass along rows or columns.
struct Scan<'p, 'd> {
    plane: Plane<'p, 'd>,
    axis: usize,
    is_reversed: bool,
    /// The number of earlier samples that the state depends on.
    history_length: i32,
    edge: Option<Edge>,
}

impl<'p, 'd> Scan<'p, 'd> {
    /// Adds the pass. `input` receives the samples at `offsets` and the iteration. `update` receives the state, that
    /// input and whether it is the first.
    fn apply<const N: usize>(
        &self,
        label: &str,
        offsets: [Value<'d>; N],
        input: impl FnOnce([Value<'d>; N], Value<'d>) -> Value<'d>,
        update: impl FnOnce(Value<'d>, Value<'d>, Value<'d>) -> Value<'d>,
        finish: impl FnOnce(Value<'d>) -> Value<'d>,
    ) -> Plane<'p, 'd> {
        let dag = self.plane.planner.dag;
        let taps = std::array::from_fn(|index| dag.argument(FIRST_TAP + index, self.plane.value.ty()));
        let iteration = dag.argument(ITERATION, Type::I32);
        let input = input(taps, iteration);
        let [input_argument, state] = [INPUT, STATE].map(|index| dag.argument(index, input.ty()));
        let is_first = dag.argument(IS_FIRST, Type::Bool);
        let next = update(state, input_argument, is_first);
        let result = finish(state);
        let warm_up_length = (self.history_length as u32).next_multiple_of(Recurrence::ALIGNMENT as u32) as i32;
        let recurrence = Recurrence {
            axis: self.axis,
            is_reversed: self.is_reversed,
            segment_length: warm_up_length.clamp(SEGMENT_LENGTHS.0, SEGMENT_LENGTHS.1),
            warm_up_length,
            edge: self.edge,
            taps: taps
                .iter()
                .zip(offsets)
                .map(|(tap, offset)| Parameter { argument: tap.id, value: offset.id })
                .collect(),
            iteration: iteration.id,
            input: Parameter { argument: input_argument.id, value: input.id },
            is_first: is_first.id,
            accumulator: Accumulator { argument: state.id, initial: dag.constant(state.ty(), 0.0).id, next: next.id },
            result: result.id,
        };
        self.plane.apply(label, PassOp::Recurrence(recurrence), ResultType::of(result))
    }
}

/// Applies `finish` to the sum of the integer samples within `radius`, which is less than the plane's length.
pub(super) fn box_sum<'p, 'd>(
    label: &str,
    plane: Plane<'p, 'd>,
    (axis, radius, edge): (usize, i32, Edge),
    finish: impl FnOnce(Value<'d>) -> Value<'d>,
) -> Plane<'p, 'd> {
    if radius <= plane.planner.costs().max_direct_box_radius {
        return Window::along(plane, axis, radius, edge).sum(label, plane.planner.dag.int(1), finish);
    }
    let scan = Scan { plane, axis, is_reversed: false, history_length: 2 * radius, edge: Some(edge) };
    let radius = plane.literal(radius);
    // A sample leaves the box only if it has entered it.
    let difference = |[entering, leaving]: [Value<'d>; 2], iteration: Value<'d>| {
        entering - iteration.gt(radius * 2).cast(Type::I32) * leaving
    };
    scan.apply(label, [radius, -radius - 1], difference, |sum, difference, _| sum + difference, finish)
}

/// A first-order recursive low-pass filter with this feedback coefficient, forward and then backward, in `F32`.
pub(super) fn smooth_bidirectionally<'p, 'd>(
    label: &str,
    plane: Plane<'p, 'd>,
    axis: usize,
    decay: f64,
) -> Plane<'p, 'd> {
    let dag = plane.planner.dag;
    // The influence of earlier samples is below the rounding error.
    let history_length = (f64::from(f32::EPSILON).ln() / decay.ln()).ceil().min(limits::FRAME_SIDE.into()) as i32;
    let gain = dag.literal(Type::F32, 1.0 - decay);
    let update = |previous: Value<'d>, input: Value<'d>, is_first: Value<'d>| {
        is_first.select(input, (input - previous).mul_add(gain, previous))
    };
    [false, true].into_iter().fold(plane, |plane, is_reversed| {
        let scan = Scan { plane: plane.limit_cost(), axis, is_reversed, history_length, edge: None };
        scan.apply(label, [dag.int(0)], |[sample], _| sample.cast(Type::F32), update, |state| state)
    })
}
