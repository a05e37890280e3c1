//! Recurrences and prefix sums: a state that is carried along each row or column.
//!
//! One call of a kernel advances many independent states by [`STEP_COUNT`] samples. Along y, its lanes are columns, and
//! it loads its own samples. Along x, its lanes are every segment of several rows, which are transposed for it.

use std::array;

use smallvec::SmallVec;

use super::ring::Ring;
use super::transpose::{PADDING, transpose};
use super::{Operation, PassState, Source};
use crate::cpu::kernel::Element;
use crate::cpu::lowering::Lowering;
use crate::cpu::memory::{ALIGNMENT, Scratch};
use crate::cpu::row::{Arguments, FunctionId, Tile};
use crate::expr::{Bounds, Type, Value};
use crate::plan::{Edge, Pass, Recurrence, Size};

const STEP_COUNT: usize = Recurrence::ALIGNMENT as usize;
/// The number of lanes at which the cost of a call is small, and its arrays still stay in the cache.
const LANE_COUNT: usize = 512;
/// The most rows in a tile along x.
const MAX_ROW_COUNT: usize = 128;

pub(super) struct Scan {
    shape: Shape,
    /// Only for a scan along x.
    transposition: Option<Transposition>,
    kernels: Kernels,
    store: FunctionId,
}

/// The steps along a line, in the direction of travel. Each length is a multiple of [`STEP_COUNT`].
#[derive(Clone, Copy)]
struct Shape {
    /// The number of samples, with the padding.
    length: usize,
    is_reversed: bool,
    segment_length: usize,
    warm_up_length: usize,
    /// The number of steps before the first sample.
    lead_length: usize,
}

/// How rows become lanes. Column `c` of the source is in line `c % segment_length`, from lane
/// `c / segment_length * row_count`.
struct Transposition {
    /// It writes a line for each tap, which covers whole segments and the warm-up of the first.
    source: Source,
    tap_count: usize,
    row_count: usize,
    /// The number of rows that are transposed together.
    group_size: usize,
}

/// Functions from the state, and along x each step's taps, to the next state. Their scalar counts the steps.
struct Kernels {
    /// It is needed only if there is a warm-up.
    warm_up: Option<FunctionId>,
    /// It also writes each step's result.
    advance: FunctionId,
    result_size: usize,
}

/// From the state, the taps, the iteration and whether it is 0, to the next state and the result.
type Step<'a, 'd> = &'a dyn Fn(Value<'d>, &[Value<'d>], Value<'d>, Value<'d>) -> [Value<'d>; 2];

/// What a scan computes.
struct Definition<'a, 'd> {
    axis: usize,
    edge: Edge,
    /// The offset of each tap.
    offsets: &'a [Value<'d>],
    state_type: Type,
    step: Step<'a, 'd>,
}

impl Shape {
    fn new(length: u32, segment_length: usize, warm_up_length: usize, has_lead: bool, is_reversed: bool) -> Self {
        let length = (length as usize).next_multiple_of(STEP_COUNT);
        let segment_length = segment_length.min(length);
        let lead_length = if has_lead { warm_up_length } else { 0 };
        let warm_up_length = warm_up_length.min(lead_length + (length - 1) / segment_length * segment_length);
        Self { length, is_reversed, segment_length, warm_up_length, lead_length }
    }

    fn segment_count(self) -> usize {
        self.length.div_ceil(self.segment_length)
    }

    /// The length of whole segments, and of one warm-up.
    fn extended_length(self) -> usize {
        self.segment_count() * self.segment_length + self.warm_up_length
    }

    /// The position of a step among `length` of them.
    fn locate_step(self, step: usize, length: usize) -> usize {
        if self.is_reversed { length - 1 - step } else { step }
    }

    /// The number of samples by which whole segments start before the line.
    fn overhang(self) -> usize {
        if self.is_reversed { self.segment_count() * self.segment_length - self.length } else { 0 }
    }
}

impl Scan {
    pub fn of_recurrence(lowering: &Lowering, pass: &Pass, recurrence: &Recurrence) -> Self {
        let Recurrence { axis, edge, accumulator, .. } = *recurrence;
        let shape = Shape::new(
            <[u32; 2]>::from(pass.size)[axis],
            recurrence.segment_length as usize,
            recurrence.warm_up_length as usize,
            edge.is_some(),
            recurrence.is_reversed,
        );
        let definition = Definition {
            axis,
            edge: edge.unwrap_or(Edge::Clamp),
            offsets: &Vec::from_iter(recurrence.taps.iter().map(|tap| lowering.dag.value(tap.value))),
            state_type: lowering.dag.value(accumulator.argument).ty(),
            step: &|state, samples, iteration, is_first| {
                let taps = recurrence.taps.iter().map(|tap| tap.argument).zip(samples.iter().copied());
                let arguments = Vec::from_iter(taps.chain([(recurrence.iteration, iteration)]));
                let input = lowering.evaluate_with(&[recurrence.input.value], &arguments)[0];
                let arguments = [
                    (accumulator.argument, state),
                    (recurrence.input.argument, input),
                    (recurrence.is_first, is_first),
                ];
                let next = lowering.evaluate_with(&[accumulator.next], &arguments)[0];
                [next, lowering.evaluate_with(&[recurrence.result], &[(accumulator.argument, next)])[0]]
            },
        };
        Self::new(lowering, pass, shape, &definition)
    }

    pub fn of_prefix_sum(lowering: &Lowering, pass: &Pass, axis: usize) -> Self {
        let definition = Definition {
            axis,
            edge: Edge::Clamp,
            offsets: &[lowering.dag.int(0)],
            state_type: lowering.dag.value(pass.loads[0].value).ty(),
            step: &|sum, samples, _, _| [sum + samples[0]; 2],
        };
        let shape = Shape::new(<[u32; 2]>::from(pass.size)[axis], usize::MAX, 0, false, false);
        Self::new(lowering, pass, shape, &definition)
    }

    fn new<'d>(lowering: &Lowering<'d>, pass: &Pass, shape: Shape, definition: &Definition<'_, 'd>) -> Self {
        let Definition { axis, edge, offsets, state_type, step } = *definition;
        let length = lowering.dag.int(<[u32; 2]>::from(pass.size)[axis] as i32);
        let load_taps = |position: [Value<'d>; 2]| {
            Vec::from_iter(offsets.iter().map(|&offset| {
                let mut position = position;
                position[axis] = edge.map_index(position[axis] + offset, length);
                lowering.evaluate_at(pass.loads[0].value, position)
            }))
        };
        let sample = lowering.evaluate_at(pass.loads[0].value, lowering.position(pass.size));
        let create_taps = || Vec::from_iter(offsets.iter().map(|_| lowering.create_argument_like(sample)));
        let state = lowering.create_argument(state_type, Bounds::of_type(state_type));
        let counter = lowering.create_argument(Type::I32, Bounds::integers(0.0, f64::from(1 << 29)));
        let result = [lowering.create_argument_like(step(state, &create_taps(), counter, counter.equals(0))[1])];
        let result_size = Element::of(result[0]).size;

        let add_kernels = |size: Size, taps: [Vec<_>; STEP_COUNT], lines: &[Value<'d>], iteration: Value<'d>| {
            let mut next = iteration.equals(0).select(lowering.dag.constant(state_type, 0.0), state);
            let mut results = Vec::new();
            for (index, taps) in (0..).zip(taps) {
                let is_first = if index == 0 { iteration.equals(0) } else { lowering.dag.constant(Type::Bool, 0.0) };
                let [updated, result] = step(next, &taps, iteration + index, is_first);
                results.push((result, result_size));
                next = updated;
            }
            results.insert(0, (next, Element::of(state).size));
            let lines = [&[state], lines].concat();
            let add =
                |results| lowering.add_line_function(size, Arguments { lines: &lines, scalars: &[counter] }, results);
            Kernels {
                warm_up: (shape.warm_up_length > 0).then(|| add(&results[..1])),
                advance: add(&results),
                result_size,
            }
        };
        let (transposition, kernels) = if axis == 0 {
            let size = (shape.extended_length() as u32, pass.size.1);
            let [column, y] = lowering.position(size);
            let x = column - if shape.is_reversed { shape.overhang() } else { shape.warm_up_length } as i32;
            let element_size = Element::of(sample).size;
            let samples = Vec::from_iter(load_taps([x, y]).into_iter().map(|sample| (sample, element_size)));
            let function = lowering.add_line_function(size, Arguments::default(), &samples);
            let group_size = (ALIGNMENT / element_size.min(result_size)).min(PADDING);
            let row_count = (LANE_COUNT / shape.segment_count()).next_power_of_two().clamp(group_size, MAX_ROW_COUNT);

            // The height only tells how many samples the kernels compute.
            let call_count = (pass.size.1 as usize).div_ceil(row_count) * shape.segment_length / STEP_COUNT;
            let size =
                ((shape.segment_count() * row_count).next_multiple_of(Tile::ALIGNMENT) as u32, call_count as u32);
            let segment = lowering.position(size)[0] >> row_count.ilog2() as i32;
            let segment = if shape.is_reversed { (shape.segment_count() as i32 - 1) - segment } else { segment };
            // A segment whose warm-up is cut short by the start of the line stays at iteration 0 until then.
            let delay =
                (shape.warm_up_length as i32 - shape.lead_length as i32) - segment * shape.segment_length as i32;
            let taps = array::from_fn(|_| create_taps());
            let kernels = add_kernels(size, taps.clone(), &taps.concat(), (counter - delay.max(0)).max(0));
            let source = Source { function, element_size };
            (Some(Transposition { source, tap_count: offsets.len(), row_count, group_size }), kernels)
        } else {
            let size = (pass.size.0, ((shape.lead_length + shape.length) / STEP_COUNT) as u32);
            let [x, call] = lowering.position(size);
            let taps = array::from_fn(|step| {
                let distance = call * STEP_COUNT as i32 + (step as i32 - shape.lead_length as i32);
                load_taps([x, if shape.is_reversed { (shape.length as i32 - 1) - distance } else { distance }])
            });
            (None, add_kernels(size, taps, &[], counter))
        };
        let store = lowering.add_stores(pass, Arguments { lines: &result, scalars: &[] }, &result);
        Self { shape, transposition, kernels, store }
    }

    fn scan_columns(&self, tile: &mut Tile, memory: &mut Scratch) {
        let Shape { length, segment_length, warm_up_length, lead_length, .. } = self.shape;
        let columns = tile.columns();
        let sizes = [(2, 8 * columns.len()), (STEP_COUNT, self.kernels.result_size * columns.len())];
        let [mut states, mut results] = Ring::create_all(memory, sizes);
        for segment_start in (lead_length..lead_length + length).step_by(segment_length) {
            let first_step = segment_start.saturating_sub(warm_up_length);
            for step in (first_step..(lead_length + length).min(segment_start + segment_length)).step_by(STEP_COUNT) {
                let outputs = (step >= segment_start).then(|| results.lines_mut().collect());
                let call = (step / STEP_COUNT, columns.clone());
                self.kernels.run(tile, call, step - first_step, &mut states, [], outputs);
                for (step, line) in (step..).zip(results.lines_from(0)).filter(|_| step >= segment_start) {
                    let y = self.shape.locate_step(step - lead_length, length);
                    if tile.rows().contains(&y) {
                        tile.store_row(self.store, y, &[line], &[]);
                    }
                }
            }
        }
    }

    fn scan_rows(&self, transposition: &Transposition, tile: &mut Tile, memory: &mut Scratch) {
        let Transposition { source, tap_count, row_count, group_size } = *transposition;
        let Shape { segment_length, warm_up_length, .. } = self.shape;
        let [sample_size, result_size] = [source.element_size, self.kernels.result_size];
        let (segment_count, width) = (self.shape.segment_count(), self.shape.extended_length());
        let lane_count = (segment_count * row_count).next_multiple_of(Tile::ALIGNMENT);
        // Each line holds one tap after another.
        let row_bytes = (width.next_multiple_of(segment_length) + PADDING) * sample_size.max(result_size);
        let tap_bytes = (lane_count + warm_up_length.div_ceil(segment_length) * row_count) * sample_size;
        let line_count = segment_length.next_multiple_of(PADDING);
        let sizes = [
            (group_size, tap_count * row_bytes),
            (line_count, tap_count * tap_bytes),
            (line_count, lane_count * result_size),
            (2, 8 * lane_count),
        ];
        let [mut rows, mut samples, mut results, mut states] = Ring::create_all(memory, sizes);
        let tile_rows = tile.rows();
        let groups = (0..tile_rows.len()).step_by(group_size).map(|lane| (lane, tile_rows.start + lane..tile_rows.end));

        for (first_lane, group) in groups.clone() {
            for (y, line) in group.zip(rows.lines_mut()) {
                let mut taps: SmallVec<_, 2> = line.chunks_exact_mut(row_bytes).take(tap_count).collect();
                tile.run(source.function, y, 0..width, &[], &[], &mut taps);
            }
            for tap in 0..tap_count {
                for segment in 0..width.div_ceil(segment_length) {
                    let from = rows.strided(tap * row_bytes + segment * segment_length * sample_size);
                    let to = samples.strided_mut(tap * tap_bytes + (segment * row_count + first_lane) * sample_size);
                    transpose(from, to, (segment_length, group_size), sample_size);
                }
            }
        }
        let step_count = warm_up_length + segment_length;
        for first_step in (0..step_count).step_by(STEP_COUNT) {
            let taps = (first_step..first_step + STEP_COUNT).flat_map(|step| {
                let column = self.shape.locate_step(step, step_count);
                let line = &samples.line(column % segment_length)[column / segment_length * row_count * sample_size..];
                (0..tap_count).map(move |tap| &line[tap * tap_bytes..])
            });
            let outputs = first_step.checked_sub(warm_up_length).map(|step| match self.shape.is_reversed {
                true => results.lines_mut().take(segment_length - step).rev().take(STEP_COUNT).collect(),
                false => results.lines_mut().skip(step).take(STEP_COUNT).collect(),
            });
            self.kernels.run(tile, (0, 0..lane_count), first_step, &mut states, taps, outputs);
        }
        for (first_lane, group) in groups {
            // Each segment overwrites the padding of the one before.
            for segment in 0..segment_count {
                let from = results.strided((segment * row_count + first_lane) * result_size);
                let to = rows.strided_mut(segment * segment_length * result_size);
                transpose(from, to, (group_size, segment_length), result_size);
            }
            for (y, line) in group.zip(rows.lines_from(0)) {
                tile.store_row(self.store, y, &[&line[self.shape.overhang() * result_size..]], &[]);
            }
        }
    }
}

impl Kernels {
    /// Advances the state, which alternates between the two lines of `states`. A warm-up has no `results`.
    fn run<'a>(
        &self,
        tile: &mut Tile,
        (row, lanes): (usize, std::ops::Range<usize>),
        counter: usize,
        states: &'a mut Ring,
        taps: impl IntoIterator<Item = &'a [u8]>,
        results: Option<SmallVec<&'a mut [u8], STEP_COUNT>>,
    ) {
        let (bytes, stride) = states.strided_mut(0);
        let mut states: [_; 2] = bytes.split_at_mut(stride).into();
        states.swap(0, counter / STEP_COUNT % 2);
        let [state, next] = states;
        let function = self.warm_up.filter(|_| results.is_none()).unwrap_or(self.advance);
        let lines: SmallVec<_, 9> = [&*state].into_iter().chain(taps).collect();
        let mut outputs: SmallVec<_, 5> = [next].into_iter().chain(results.into_iter().flatten()).collect();
        tile.run(function, row, lanes, &lines, &[counter as u64], &mut outputs);
    }
}

impl Operation for Scan {
    fn choose_tile_size(&self, (width, height): (usize, usize), tile_count: usize) -> (usize, usize) {
        match &self.transposition {
            Some(transposition) => (width, transposition.row_count),
            None => {
                let tile_width = width.div_ceil(tile_count).clamp(LANE_COUNT / 2, 2 * LANE_COUNT);
                (tile_width.next_multiple_of(Tile::ALIGNMENT), height)
            }
        }
    }

    fn run_tile(&self, tile: &mut Tile, _: &PassState, memory: &mut Scratch) {
        match &self.transposition {
            Some(transposition) => self.scan_rows(transposition, tile, memory),
            None => self.scan_columns(tile, memory),
        }
    }
}
