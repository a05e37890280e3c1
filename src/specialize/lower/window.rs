//! Lowers the passes that read a window of one plane: separable filters, folds, recurrences and rank filters.

use std::array;

use super::store::{GROUP_WIDTH, as_group_index, encode_result};
use super::{Launch, Lowering};
use crate::expr::{Dependencies, Immediate, Value, ValueId, status};
use crate::limits;
use crate::plan::{Edge, Fold, Load, Pass, Rank, Recurrence, Separable};
use crate::templates::{fold, rank, recurrence, separable};

/// The loop iterations that lavapipe 22 allows one invocation.
const MAX_SOFTWARE_ITERATIONS: i32 = 65_535;
/// The loop iterations that take one invocation of a GPU about a tenth of a second.
const MAX_GPU_ITERATIONS: i32 = 1 << 20;

/// A pass's input, extended past its edges.
#[derive(Clone, Copy)]
struct ExtendedPlane<'a, 'd> {
    lowering: &'a Lowering<'d>,
    load: Load,
    edges: [Edge; 2],
    /// How far outside the plane an index may be, on each axis.
    radius: [i32; 2],
}

impl<'d> ExtendedPlane<'_, 'd> {
    fn map_index(self, axis: usize, index: Value<'d>) -> Value<'d> {
        let length = <[u32; 2]>::from(self.load.size)[axis];
        let length_value = self.lowering.dag.size(self.load.size)[axis];
        self.edges[axis].map_distant_index(index, self.radius[axis], length, length_value)
    }

    /// The sample at any position.
    fn load_sample(self, x: Value<'d>, y: Value<'d>) -> Value<'d> {
        self.lowering.evaluate_at(self.load.value, self.map_index(0, x), self.map_index(1, y))
    }

    /// The samples of a pixel group that starts within the plane's columns, on any row.
    fn load_group(self, group: Value<'d>, y: Value<'d>) -> [Value<'d>; 4] {
        let x = as_group_index(group, GROUP_WIDTH) * GROUP_WIDTH as i32;
        array::from_fn(|index| self.lowering.evaluate_at(self.load.value, x + index as i32, self.map_index(1, y)))
    }
}

impl<'d> Lowering<'d> {
    fn extend_input(&self, pass: &Pass, edges: [Edge; 2], radius: [i32; 2]) -> ExtendedPlane<'_, 'd> {
        ExtendedPlane { lowering: self, load: pass.loads[0], edges, radius }
    }

    /// Marks a launch as long if its instructions per sample make it so.
    fn with_sample_cost(&self, mut launch: Launch<'d>, pass: &Pass, cost: u64) -> Launch<'d> {
        let total = cost * u64::from(pass.size.0 * pass.size.1);
        launch.is_long = total > self.profile.target.costs.max_unbanded_window_instructions;
        launch
    }

    /// Pairs each of the plan's arguments with its value, decoded from consecutive words.
    fn decode_arguments(
        &self,
        arguments: impl IntoIterator<Item = ValueId>,
        words: &[Value<'d>],
    ) -> Vec<(ValueId, Value<'d>)> {
        let mut words = words.iter().copied();
        arguments.into_iter().map(|id| (id, Value::from_words(self.dag.value(id).ty(), &mut words))).collect()
    }

    pub(super) fn lower_separable(&self, pass: &Pass, separable: &Separable) -> Launch<'d> {
        let dag = self.dag;
        let radius = separable.weights.each_ref().map(|weights| weights.len() as i32 / 2);
        let input = self.extend_input(pass, [separable.edge; 2], radius);
        // Every radius has the same number of weights, and so the same kernel.
        let select_weight = |axis: usize, tap: Value<'d>| {
            let ids = separable.weights[axis].iter().cycle().take(2 * Separable::MAX_RADIUS as usize + 1);
            [tap.select_from(&Vec::from_iter(ids.map(|&id| dag.value(id))))]
        };
        // Tall bands repeat fewer of their neighbours' rows, and short ones give more parallelism.
        let band_height = (pass.size.1 / 64).clamp(8, 32);
        let [width, height] = dag.size(pass.size);
        let (group, sample, store) =
            (separable::Group::new(dag), separable::Sample::new(dag), separable::Store::new(dag));
        let bindings = separable::Bindings {
            radius_x: radius[0],
            radius_y: radius[1],
            hole_extent: [width, height, dag.int_literal(band_height as i32)],
            hole_group: input.load_group(group.pixel_group, group.y),
            hole_sample: [input.load_sample(sample.x, sample.y)],
            hole_weight_x: select_weight(0, separable::WeightX::new(dag).tap),
            hole_weight_y: select_weight(1, separable::WeightY::new(dag).tap),
            hole_store: self.build_store_hole(pass, store.pixel_group, store.y, &[store.results]),
        };
        let invocations = (pass.size.0.div_ceil(GROUP_WIDTH), pass.size.1.div_ceil(band_height));
        self.with_sample_cost(Launch::of_invocations(bindings, invocations), pass, 8 * Separable::MAX_RADIUS as u64)
    }

    pub(super) fn lower_fold(&self, pass: &Pass, fold: &Fold) -> Launch<'d> {
        let dag = self.dag;
        let input = self.extend_input(pass, fold.edges, fold.radius);
        let decode_state = |centre: Value<'d>, state: [Value<'d>; 4]| {
            let accumulators = fold.accumulators.iter().map(|accumulator| accumulator.argument);
            self.decode_arguments([fold.centre].into_iter().chain(accumulators), &[&[centre], &state[..]].concat())
        };

        let offset = self.decode_arguments(fold.offset, &fold::Weight::new(dag).offset);
        let weight = self.evaluate_with(&Vec::from_iter(fold.weight.map(|weight| weight.value)), &offset);
        let initial_ids: Vec<_> = fold.accumulators.iter().map(|accumulator| accumulator.initial).collect();
        let initial =
            self.evaluate_with(&initial_ids, &self.decode_arguments([fold.centre], &[fold::Start::new(dag).centre]));

        let accumulate = fold::Accumulate::new(dag);
        let arguments = [
            decode_state(accumulate.centre, accumulate.state),
            self.decode_arguments([fold.neighbour], &[accumulate.neighbour]),
            self.decode_arguments(fold.weight.map(|weight| weight.argument), &accumulate.weight),
            self.decode_arguments(fold.offset, &accumulate.offset),
            self.decode_arguments(
                fold.position,
                &accumulate.position.map(|value| value.with_limit(limits::FRAME_SIDE)),
            ),
        ];
        let next_ids: Vec<_> = fold.accumulators.iter().map(|accumulator| accumulator.next).collect();
        let next = self.evaluate_with(&next_ids, &arguments.concat());

        let finish = fold::Finish::new(dag);
        let mut result = self.evaluate_with(&[fold.result], &decode_state(finish.centre, finish.state))[0];
        // If a formula's loops use up lavapipe's iteration limit, the template's own loops end early.
        let reporting = dag.post_order(&next, |value| value.depends_on(Dependencies::REPORT));
        if let Some(Immediate::Status { word, .. }) = reporting.first().map(|value| value.instruction().immediate) {
            result = result.report_status(word, finish.is_complete.select(0, status::LOOP_LIMIT_EXCEEDED));
        }

        let (group, sample, store) = (fold::Group::new(dag), fold::Sample::new(dag), fold::Store::new(dag));
        let bindings = fold::Bindings {
            radius_x: fold.radius[0],
            radius_y: fold.radius[1],
            hole_extent: dag.size(pass.size),
            hole_group: self.to_words(&input.load_group(group.pixel_group, group.y)),
            hole_sample: self.to_words(&[input.load_sample(sample.x, sample.y)]),
            hole_weight: self.to_words(&weight),
            hole_start: self.to_words(&initial),
            hole_accumulate: self.to_words(&next),
            hole_finish: [encode_result(result)],
            hole_store: self.build_store_hole(pass, store.pixel_group, store.y, &[store.results]),
        };
        let tap_count: u64 = fold.radius.iter().map(|&radius| 2 * radius as u64 + 1).product();
        let load_cost = u64::from(dag.value(input.load.value).cost() / GROUP_WIDTH);
        let tap_cost = next.iter().map(|value| u64::from(value.cost())).sum::<u64>() + load_cost;
        let launch = Launch::of_invocations(bindings, (pass.size.0.div_ceil(GROUP_WIDTH), pass.size.1));
        self.with_sample_cost(launch, pass, tap_count * tap_cost)
    }

    pub(super) fn lower_recurrence(&self, pass: &Pass, recurrence: &Recurrence) -> Launch<'d> {
        let dag = self.dag;
        let Recurrence { axis, is_reversed, accumulator, .. } = *recurrence;
        let mut edges = [Edge::Clamp; 2];
        edges[axis] = recurrence.edge.unwrap_or(Edge::Clamp);
        let plane = self.extend_input(pass, edges, [0; 2]);

        let recurrence::Load { pixel_group, y, block_iteration } = recurrence::Load::new(dag);
        let inputs = [0, 1, 2, 3].map(|column: i32| {
            let load_tap = |offset: Value<'d>| match axis {
                0 => plane.load_sample(pixel_group * GROUP_WIDTH as i32 + column + offset, y),
                _ => plane.load_group(pixel_group, y + offset)[column as usize],
            };
            let index_in_block = if axis == 0 { dag.int(column) } else { y & 3 };
            let iteration = block_iteration + if is_reversed { 3 - index_in_block } else { index_in_block };
            let taps = recurrence.taps.iter().map(|tap| (tap.argument, load_tap(dag.value(tap.value))));
            self.evaluate_with(
                &[recurrence.input.value],
                &Vec::from_iter(taps.chain([(recurrence.iteration, iteration)])),
            )[0]
        });
        let update = recurrence::Update::new(dag);
        let mut arguments =
            self.decode_arguments([accumulator.argument, recurrence.input.argument], &[update.state, update.input]);
        arguments.push((recurrence.is_first, update.is_first));
        let next = self.evaluate_with(&[accumulator.next], &arguments)[0];
        let state = self.decode_arguments([accumulator.argument], &[recurrence::Finish::new(dag).state]);

        let block_counts = <[u32; 2]>::from(pass.size).map(|length| length.div_ceil(GROUP_WIDTH));
        let [segment, warm_up] =
            [recurrence.segment_length, recurrence.warm_up_length].map(|length| length as u32 / GROUP_WIDTH);
        let lengths = [segment, warm_up, if recurrence.edge.is_some() { warm_up } else { 0 }];
        let store = recurrence::Store::new(dag);
        let bindings = recurrence::Bindings {
            is_vertical: axis as i32,
            is_reversed: is_reversed.into(),
            hole_extent: dag.size((block_counts[0], pass.size.1)),
            hole_lengths: lengths.map(|length| dag.int_literal(length as i32)),
            hole_load: self.to_words(&inputs),
            hole_update: self.to_words(&[next]),
            hole_finish: [encode_result(self.evaluate_with(&[recurrence.result], &state)[0])],
            hole_store: self.build_store_hole(pass, store.pixel_group, store.y, &[store.results]),
        };
        let visits_per_sample = 1 + warm_up.min(block_counts[axis]) / segment;
        let launch = Launch::of_invocations(bindings, (block_counts[1 - axis], block_counts[axis].div_ceil(segment)));
        self.with_sample_cost(launch, pass, u64::from(inputs[0].cost() + next.cost()) * u64::from(visits_per_sample))
    }

    pub(super) fn lower_rank(&self, pass: &Pass, rank: &Rank) -> Launch<'d> {
        let dag = self.dag;
        let input = self.extend_input(pass, [Edge::Clamp; 2], rank.radius);
        let rank::Range { x, y } = rank::Range::new(dag);
        let bound = |value| ExtendedPlane { load: Load { value, ..input.load }, ..input }.load_sample(x, y);

        // The worst-case loop iterations to build a histogram, and to compute one row of a pixel group.
        let [window_width, window_height] = rank.radius.map(|radius| 2 * radius + 1);
        let rebuild_iterations = 128 + window_height * (window_width / 5 + 3);
        let slide_iterations = 2 * (window_width.max(window_height) / 5 + 2);
        let row_iterations = 4 * (slide_iterations + 2 * 256 + rank.range.map_or(0, |_| rebuild_iterations)) + 16;
        // The rows of an invocation share the cost of its first histogram.
        let max_iterations = if self.profile.is_software { MAX_SOFTWARE_ITERATIONS } else { MAX_GPU_ITERATIONS };
        let max_rows = (max_iterations - rebuild_iterations) / row_iterations;
        let row_count = (window_width.min(window_height) / 2).clamp(8, 48).min(max_rows).max(1);

        let group_count = pass.size.0.div_ceil(GROUP_WIDTH);
        let [groups, height] = dag.size((group_count, pass.size.1));
        let (sample, store) = (rank::Sample::new(dag), rank::Store::new(dag));
        let bindings = rank::Bindings {
            radius_x: rank.radius[0],
            radius_y: rank.radius[1],
            hole_extent: [groups, height, dag.int_literal(row_count)],
            hole_rank: [dag.int_literal(rank.rank)],
            hole_sample: [input.load_sample(sample.x, sample.y)],
            hole_range: rank.range.map_or([dag.int(0), dag.int(0xFF)], |ids| ids.map(bound)),
            hole_finish: [encode_result(rank::Finish::new(dag).result)],
            hole_store: self.build_store_hole(pass, store.pixel_group, store.y, &[store.results]),
        };
        let launch = Launch::of_invocations(bindings, (group_count, pass.size.1.div_ceil(row_count as u32)));
        self.with_sample_cost(launch, pass, 25 * row_iterations as u64 / 4)
    }
}
