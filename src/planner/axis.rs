//! One axis of a resampling filter: its taps and their weights.

use super::taps::sum_in_loop;
use super::{Planner, Tap};
use crate::cost::CostModel;
use crate::expr::{Dag, Dependencies, Op, Type, Value, math32};
use crate::plan::{AxisGeometry, AxisPositions, Edge};

/// One sample, in the 16.16 fixed point of [`AxisPositions`].
const ONE: i32 = 1 << 16;

/// The `F32` argument of an [`Axis::weight`]: the position of a source sample minus that of the output.
pub(crate) fn distance(dag: &Dag) -> Value<'_> {
    // No function has this many arguments, so the index is unique.
    dag.argument(1 << 20, Type::F32)
}

/// Evaluates a function of [`distance`] at a distance.
pub(crate) fn weight_at<'d>(weight: Value<'d>, tap_distance: Value<'d>) -> Value<'d> {
    let argument = distance(weight.dag);
    let replace = |old, _: &[Value]| (old == argument).then_some(tap_distance);
    weight.dag.rewrite(&[weight], Dependencies::DEVICE, replace)[0].cast(Type::F32)
}

/// How a line of outputs is computed from a line of source samples.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Axis<'d> {
    pub source_length: u32,
    pub output_length: u32,
    /// Output `i` lies at `origin + i * step` in the source.
    pub step: f64,
    pub origin: f64,
    /// A sample contributes if its distance is in `(-support, support]`.
    pub support: f64,
    /// A function of [`distance`].
    pub weight: Value<'d>,
    /// Whether each output's weights are scaled to sum to 1.
    pub is_normalised: bool,
    pub edge: Edge,
}

impl<'d> Axis<'d> {
    /// The axis that changes nothing.
    pub fn identity(dag: &'d Dag, length: u32) -> Self {
        Self {
            source_length: length,
            output_length: length,
            step: 1.0,
            origin: 0.0,
            support: 0.5,
            weight: dag.constant(Type::F32, 1.0),
            is_normalised: true,
            edge: Edge::Clamp,
        }
    }

    pub(super) fn geometry(&self) -> AxisGeometry {
        AxisGeometry::new(self.source_length, self.origin, self.step, self.support)
    }

    fn positions(&self) -> AxisPositions<'d> {
        self.geometry().to_positions(self.weight.dag)
    }

    fn map_index(&self, edge: Edge, index: Value<'d>) -> Value<'d> {
        // An output lies less than one step outside the source.
        let max_distance = (self.support + self.step).ceil() as i32;
        let length = self.weight.dag.int_literal(self.source_length as i32);
        edge.map_distant_index(index, max_distance, self.source_length, length)
    }

    /// The index of the source sample nearest to an output.
    pub(super) fn nearest_index(&self, output: Value<'d>) -> Value<'d> {
        self.map_index(Edge::Clamp, (self.positions().centre(output) + ONE / 2) >> 16)
    }

    /// The unnormalised weight of an output's tap.
    fn tap_weight(&self, output: Value<'d>, tap: Value<'d>) -> Value<'d> {
        let positions = self.positions();
        let distance = ((positions.first_tap(output) + tap) << 16) - positions.centre(output);
        let weight = weight_at(self.weight, distance.cast(Type::F32) * f64::from(ONE).recip());
        // A device's own functions would give it weights of its own.
        let make_portable = |old: Value<'d>, operands: &[Value<'d>]| match old.op() {
            Op::Div => Some(math32::divide(operands[0], operands[1])),
            op => math32::expand(op, operands),
        };
        let weight = weight.dag.rewrite(&[weight], Dependencies::VARYING, make_portable)[0];
        distance.le(positions.support).select(weight, 0)
    }

    /// The sum of an output's weights and that of its weighted samples, given the weight of each tap and the source
    /// sample at each index. `is_finite` states that every source sample is finite.
    fn sum_taps(
        &self,
        output: Value<'d>,
        is_finite: bool,
        weight: impl Fn(Value<'d>) -> Value<'d>,
        load: impl Fn(Value<'d>) -> Value<'d>,
    ) -> [Value<'d>; 2] {
        let tap_count = self.weight.dag.int_literal(self.geometry().footprint(1) as i32);
        let index = |tap| self.map_index(self.edge, self.positions().first_tap(output) + tap);
        sum_in_loop(tap_count, is_finite, |tap| Tap { weight: weight(tap), index: index(tap) }, load)
    }

    /// Computes an output from [`Self::sum_taps`]. Where normalised weights sum to zero, it is the nearest sample.
    fn normalise(
        &self,
        output: Value<'d>,
        [total, sum]: [Value<'d>; 2],
        load: impl Fn(Value<'d>) -> Value<'d>,
    ) -> Value<'d> {
        if self.is_normalised {
            total.equals(0).select(load(self.nearest_index(output)), math32::divide(sum, total))
        } else {
            sum
        }
    }

    /// The weight in an output of the source sample at `tap` from its block's start, including the taps that the edge
    /// maps to that sample. That is the output's response to an impulse there.
    pub(super) fn block_weight(&self, output: Value<'d>, tap: Value<'d>, costs: &CostModel) -> Value<'d> {
        let impulse_index = self.positions().block_start(output >> AxisGeometry::BLOCK.ilog2() as i32) + tap;
        let impulse = |index: Value<'d>| index.equals(impulse_index).cast(Type::F32);
        let weight = |tap| self.tap_weight(output, tap);
        let tap_count = self.geometry().footprint(1);
        let sum = self.sum_taps(output, true, weight, impulse);
        if tap_count < costs.min_split_weight_taps {
            return self.normalise(output, sum, impulse);
        }
        // The total does not depend on `tap`, and away from the edges only one term of the other sum is not zero.
        let [total, _] = self.sum_taps(output, true, weight, |index| index.dag.constant(Type::F32, 0.0));
        let first_tap = self.positions().first_tap(output);
        let own_tap = impulse_index - first_tap;
        let own_weight = (own_tap.ge(0) & own_tap.lt(tap_count as i32)).select(weight(own_tap), 0);
        let is_inside = first_tap.ge(0) & (first_tap + tap_count as i32).le(self.source_length as i32);
        self.normalise(output, [total, is_inside.select(own_weight, sum[1])], impulse)
    }

    /// Computes an output by a loop over a table of weights. `load` returns the source sample at an index.
    pub(super) fn filter_in_loop(
        &self,
        planner: &Planner<'d>,
        output: Value<'d>,
        is_finite: bool,
        load: impl Fn(Value<'d>) -> Value<'d>,
    ) -> Value<'d> {
        let size = (self.output_length, self.geometry().footprint(1));
        let weights = planner.build_tables("weights", size, |output, tap| vec![self.tap_weight(output, tap)])[0];
        self.normalise(output, self.sum_taps(output, is_finite, |tap| weights.load(planner, output, tap), &load), &load)
    }
}
