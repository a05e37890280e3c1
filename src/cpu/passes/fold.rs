//! Folds over the rectangle around each sample.
//!
//! A small window is unrolled into the kernel that stores the result. A large one calls a kernel for each tap.

use smallvec::SmallVec;

use super::ring::Ring;
use super::{Operation, PassState, Source, choose_window_tile_size};
use crate::cpu::kernel::Element;
use crate::cpu::lowering::Lowering;
use crate::cpu::memory::Scratch;
use crate::cpu::row::{Arguments, FunctionId, Tile};
use crate::expr::{Bounds, Type, Value};
use crate::plan::{Accumulator, Fold, Pass};

/// The most taps that are unrolled, and the most that they may cost together.
const MAX_UNROLLED_TAPS: usize = 81;
const MAX_UNROLLED_COST: usize = 4096;
/// The columns whose accumulators stay in the first-level cache while every tap is applied.
const STRIP_WIDTH: usize = 512;

pub(super) struct WindowFold {
    radius: [usize; 2],
    source: Source,
    /// If the window is not unrolled.
    steps: Option<Steps>,
    /// From a line for each tap if the window is unrolled, and otherwise from the centre and the accumulators.
    store: FunctionId,
}

struct Steps {
    accumulator_count: usize,
    /// From the centre to the accumulators.
    start: FunctionId,
    /// From the centre, the accumulators and the neighbour to the accumulators. Its row is the tap's index, and its
    /// scalar the output's row.
    accumulate: FunctionId,
    work_per_tap: usize,
}

/// Evaluates the expressions of a fold around one centre.
struct Evaluator<'a, 'd> {
    lowering: &'a Lowering<'d>,
    fold: &'a Fold,
    centre: Value<'d>,
}

impl<'d> Evaluator<'_, 'd> {
    fn evaluate(&self, roots: &[u32], state: &[Value<'d>], others: &[(u32, Value<'d>)]) -> Vec<Value<'d>> {
        let accumulators =
            self.fold.accumulators.iter().map(|accumulator| accumulator.argument).zip(state.iter().copied());
        let arguments: Vec<_> =
            accumulators.chain([(self.fold.centre, self.centre)]).chain(others.iter().copied()).collect();
        self.lowering.evaluate_with(roots, &arguments)
    }

    fn select_roots(&self, select: fn(&Accumulator) -> u32) -> Vec<u32> {
        self.fold.accumulators.iter().map(select).collect()
    }

    fn start(&self) -> Vec<Value<'d>> {
        self.evaluate(&self.select_roots(|accumulator| accumulator.initial), &[], &[])
    }

    /// The state after the tap with this index, in row-major order.
    fn accumulate(
        &self,
        state: &[Value<'d>],
        tap: Value<'d>,
        neighbour: Value<'d>,
        position: [Value<'d>; 2],
    ) -> Vec<Value<'d>> {
        let fold = self.fold;
        let width = 2 * fold.radius[0] + 1;
        let offset = [tap - tap / width * width - fold.radius[0], tap / width - fold.radius[1]];
        let mut arguments: Vec<_> = fold.offset.into_iter().zip(offset).collect();
        let weight =
            fold.weight.map(|weight| (weight.argument, self.lowering.evaluate_with(&[weight.value], &arguments)[0]));
        arguments.extend(fold.position.into_iter().zip(position).chain([(fold.neighbour, neighbour)]).chain(weight));
        self.evaluate(&self.select_roots(|accumulator| accumulator.next), state, &arguments)
    }

    fn finish(&self, state: &[Value<'d>]) -> Vec<Value<'d>> {
        self.evaluate(&[self.fold.result], state, &[])
    }
}

impl WindowFold {
    pub fn new(lowering: &Lowering, pass: &Pass, fold: &Fold) -> Self {
        let dag = lowering.dag;
        let radius = fold.radius.map(|radius| radius as usize);
        let tap_count = (2 * radius[0] + 1) * (2 * radius[1] + 1);
        let (source, sample) = lowering.add_source(pass.loads[0], fold.edges, fold.radius);
        let work_per_tap: usize =
            fold.accumulators.iter().map(|accumulator| dag.value(accumulator.next).cost() as usize).sum();
        if tap_count <= MAX_UNROLLED_TAPS && tap_count * work_per_tap <= MAX_UNROLLED_COST {
            let taps: Vec<_> = (0..tap_count).map(|_| lowering.create_argument_like(sample)).collect();
            let evaluator = Evaluator { lowering, fold, centre: taps[tap_count / 2] };
            let state = (0..).zip(&taps).fold(evaluator.start(), |state, (tap, &neighbour)| {
                evaluator.accumulate(&state, dag.int(tap), neighbour, lowering.position(pass.size))
            });
            let store = lowering.add_stores(pass, Arguments { lines: &taps, scalars: &[] }, &evaluator.finish(&state));
            return Self { radius, source, steps: None, store };
        }

        let [centre, neighbour] = [(); 2].map(|()| lowering.create_argument_like(sample));
        let evaluator = Evaluator { lowering, fold, centre };
        let state: Vec<_> = fold
            .accumulators
            .iter()
            .map(|accumulator| lowering.create_argument_like(dag.value(accumulator.argument)))
            .collect();
        let with_sizes =
            |values: Vec<_>| Vec::from_iter(values.into_iter().zip(state.iter().map(|&line| Element::of(line).size)));
        let lines = [&[centre], &state[..], &[neighbour]].concat();
        let start = lowering.add_line_function(
            pass.size,
            Arguments { lines: &lines[..1], scalars: &[] },
            &with_sizes(evaluator.start()),
        );
        let size = (pass.size.0, tap_count as u32);
        let [x, tap] = lowering.position(size);
        let y = lowering.create_argument(Type::I32, Bounds::integers(0.0, f64::from(pass.size.1 - 1)));
        let next = with_sizes(evaluator.accumulate(&state, tap, neighbour, [x, y]));
        let accumulate = lowering.add_line_function(size, Arguments { lines: &lines, scalars: &[y] }, &next);
        let store = lowering.add_stores(pass, Arguments { lines: &lines, scalars: &[] }, &evaluator.finish(&state));
        Self {
            radius,
            source,
            steps: Some(Steps { accumulator_count: state.len(), start, accumulate, work_per_tap }),
            store,
        }
    }

    /// The line of each tap for output row `y`, from the tile's column `start`.
    fn get_taps<'a>(&self, sources: &'a Ring, y: usize, start: usize) -> impl Iterator<Item = &'a [u8]> {
        let (size, last_offset) = (self.source.element_size, 2 * self.radius[0]);
        sources
            .lines_from(y)
            .flat_map(move |line| (start..=start + last_offset).map(move |column| &line[column * size..]))
    }

    fn fold_by_steps(&self, steps: &Steps, tile: &mut Tile, y: usize, sources: &Ring, states: &mut [Ring; 2]) {
        let columns = tile.columns();
        for start in columns.clone().step_by(STRIP_WIDTH) {
            let strip = start..columns.end.min(start + STRIP_WIDTH);
            let offset = start - columns.start;
            let centre = &sources.line(y + self.radius[1])[(offset + self.radius[0]) * self.source.element_size..];
            let [mut state, mut next] = states.each_mut();
            tile.run(steps.start, y, strip.clone(), &[centre], &[], &mut state.lines_mut().collect::<SmallVec<_, 4>>());
            for (tap, neighbour) in self.get_taps(sources, y, offset).enumerate() {
                let lines: SmallVec<_, 6> =
                    [centre].into_iter().chain(state.lines_from(0)).chain([neighbour]).collect();
                tile.run(
                    steps.accumulate,
                    tap,
                    strip.clone(),
                    &lines,
                    &[y as u64],
                    &mut next.lines_mut().collect::<SmallVec<_, 4>>(),
                );
                drop(lines);
                std::mem::swap(&mut state, &mut next);
            }
            let lines: SmallVec<_, 6> = [centre].into_iter().chain(state.lines_from(0)).collect();
            tile.run(self.store, y, strip, &lines, &[], &mut []);
            if tile.is_stopped_after(0) {
                return;
            }
        }
    }
}

impl Operation for WindowFold {
    fn choose_tile_size(&self, size: (usize, usize), tile_count: usize) -> (usize, usize) {
        // The steps outweigh loading the neighbours' rows again.
        choose_window_tile_size(size, tile_count, if self.steps.is_some() { 0 } else { self.radius[1] })
    }

    fn work_per_sample(&self) -> usize {
        self.steps.as_ref().map_or(0, |steps| steps.work_per_tap * (2 * self.radius[0] + 1) * (2 * self.radius[1] + 1))
    }

    fn run_tile(&self, tile: &mut Tile, _: &PassState, memory: &mut Scratch) {
        let rows = tile.rows();
        let extra_rows = 2 * self.radius[1];
        let source_columns = tile.columns().start..tile.columns().end + 2 * self.radius[0];
        let state_size = (self.steps.as_ref().map_or(0, |steps| steps.accumulator_count), 8 * STRIP_WIDTH);
        let sizes = [(extra_rows + 1, self.source.element_size * source_columns.len()), state_size, state_size];
        let [mut sources, mut states @ ..] = Ring::create_all(memory, sizes);
        for row in rows.start..rows.end + extra_rows {
            tile.run(self.source.function, row, source_columns.clone(), &[], &[], &mut [sources.line_mut(row)]);
            let Some(y) = row.checked_sub(extra_rows).filter(|&y| y >= rows.start) else { continue };
            match &self.steps {
                None => tile.store_row(
                    self.store,
                    y,
                    &self.get_taps(&sources, y, 0).collect::<SmallVec<_, MAX_UNROLLED_TAPS>>(),
                    &[],
                ),
                Some(_) if tile.is_stopped_after(0) => return,
                Some(steps) => self.fold_by_steps(steps, tile, y, &sources, &mut states),
            }
        }
    }
}
