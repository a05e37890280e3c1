//! Resampling along y and then along x, in square blocks that stay in the first-level cache.
//!
//! ```text
//! source rows ─► floats ─► sums along y ─► transposed ─► sums along x ─► transposed ─► result rows
//! ```
//!
//! The lanes of a sum along x are rows, so both axes use one inner loop, whatever the ratio.

use std::ops::Range;

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use fearless_simd::{Level, dispatch};
use smallvec::SmallVec;

use super::ring::Ring;
use super::transpose::transpose;
use super::weights::{Axis, LANE_COUNT, Lanes, Weights};
use super::{Operation, PassState, Source};
use crate::cpu::kernel::Element;
use crate::cpu::lowering::Lowering;
use crate::cpu::memory::Scratch;
use crate::cpu::row::{Arguments, FunctionId, Tile};
use crate::expr::{Bounds, Op, Type};
use crate::plan::{Load, Pass, ResampleAxis, is_always_finite};

/// The bytes of a tile's source rows and result rows, which should stay in the second-level cache.
const TILE_BYTES: usize = 320 << 10;
const LANES_BYTES: usize = size_of::<Lanes>();

pub(super) struct Resample {
    /// Channels share the axes that are equal.
    axes: Vec<Axis>,
    channels: Vec<Channel>,
    store: FunctionId,
}

struct Channel {
    /// Its elements are `u8`, `u16` or `f32`.
    source: Source,
    is_finite: bool,
    /// Indices into [`Resample::axes`].
    axes: [usize; 2],
}

/// The rows of one channel in a tile.
struct ChannelRows<'a> {
    weights: [&'a Weights; 2],
    channel: &'a Channel,
    /// The columns of `sources`. The first is a multiple of [`LANE_COUNT`].
    columns: Range<usize>,
    sources: Ring<'a>,
    /// The row after the last one in `sources`.
    next_row: usize,
    results: Ring<'a>,
}

/// The intermediate values of a block.
struct Blocks<'a> {
    /// For each axis, a circular buffer of the samples that its sums read.
    samples: [&'a mut [Lanes]; 2],
    sums: &'a mut [Lanes],
}

impl Resample {
    pub fn new(lowering: &Lowering, pass: &Pass, channel_axes: &[[ResampleAxis; 2]]) -> Self {
        let mut distinct_axes = Vec::new();
        let create_channel = |(load, &[x_axis, y_axis]): (&Load, &[ResampleAxis; 2])| {
            let axes = [(x_axis, pass.size.0), (y_axis, pass.size.1)].map(|axis| {
                distinct_axes.iter().position(|&other| other == axis).unwrap_or_else(|| {
                    distinct_axes.push(axis);
                    distinct_axes.len() - 1
                })
            });
            let sample = lowering.evaluate_at(load.value, lowering.position(load.size));
            let is_finite = is_always_finite(sample);
            // Narrow integers are converted a block at a time, since their rows take less of the cache.
            let sample = sample.operand_if(Op::ToF32).filter(|&value| Element::of(value).size < 4).unwrap_or(sample);
            let element_size = Element::of(sample).size;
            let function = lowering.add_line_function(load.size, Arguments::default(), &[(sample, element_size)]);
            Channel { source: Source { function, element_size }, is_finite, axes }
        };
        let channels: Vec<_> = pass.loads.iter().zip(channel_axes).map(create_channel).collect();
        let axes = distinct_axes.into_iter().map(|(axis, length)| Axis::new(lowering, axis, length)).collect();
        let lines: Vec<_> =
            channels.iter().map(|_| lowering.create_argument(Type::F32, Bounds::of_type(Type::F32))).collect();
        Self { axes, channels, store: lowering.add_stores(pass, Arguments { lines: &lines, scalars: &[] }, &lines) }
    }
}

impl Operation for Resample {
    fn choose_tile_size(&self, (width, height): (usize, usize), tile_count: usize) -> (usize, usize) {
        let count_bytes = |channel: &Channel| {
            let [x_axis, y_axis] = channel.axes.map(|axis| &self.axes[axis]);
            x_axis.geometry.source_length as usize * y_axis.footprint() * channel.source.element_size
                + width * LANES_BYTES
        };
        let column_count = self.channels.iter().map(count_bytes).sum::<usize>().div_ceil(TILE_BYTES);
        let tile_height = height.div_ceil(tile_count.div_ceil(column_count));
        (width.div_ceil(column_count).next_multiple_of(Tile::ALIGNMENT), tile_height.next_multiple_of(LANE_COUNT))
    }

    fn work_per_sample(&self) -> usize {
        let axes = self.channels.iter().flat_map(|channel| channel.axes);
        axes.map(|axis| 2 * self.axes[axis].geometry.tap_count() as usize).sum()
    }

    fn update_state(&self, tile: &mut Tile, is_changed: &[bool], state: &mut PassState) {
        if self.axes.iter().any(|axis| is_changed[axis.function]) {
            *state = Some(Box::new(Vec::from_iter(self.axes.iter().map(|axis| axis.build_weights(tile)))));
        }
    }

    fn run_tile(&self, tile: &mut Tile, state: &PassState, memory: &mut Scratch) {
        let weights: &Vec<Weights> =
            state.as_ref().and_then(|state| state.downcast_ref()).expect("the state is updated");
        let (columns, rows) = (tile.columns(), tile.rows());
        let find_columns = |channel: &Channel| {
            let sources = weights[channel.axes[0]].find_sources(&columns);
            sources.start / LANE_COUNT * LANE_COUNT..sources.end
        };
        let get_ring_sizes = |channel: &Channel| {
            let source_bytes = find_columns(channel).len().next_multiple_of(LANE_COUNT) * channel.source.element_size;
            let result_bytes = 4 * columns.len().next_multiple_of(LANE_COUNT);
            [(self.axes[channel.axes[1]].footprint(), source_bytes), (LANE_COUNT, result_bytes)]
        };
        // Along x, samples are added in whole blocks.
        let [x_length, y_length] = [(0, LANE_COUNT), (1, 0)].map(|(axis, extra_length)| {
            let footprints = self.channels.iter().map(|channel| self.axes[channel.axes[axis]].footprint());
            (footprints.max().unwrap_or(0) + extra_length).next_power_of_two()
        });
        let block_bytes = (x_length + y_length + LANE_COUNT) * LANES_BYTES;
        let ring_bytes: usize = self.channels.iter().map(|channel| Ring::count_bytes(&get_ring_sizes(channel))).sum();
        let (blocks, mut memory) = memory.reserve(block_bytes + ring_bytes).split_at_mut(block_bytes);
        let (samples, sums) = cast_slice_mut(blocks).split_at_mut(x_length + y_length);
        let mut blocks = Blocks { samples: samples.split_at_mut(x_length).into(), sums };
        let mut channels = SmallVec::<_, 4>::new();
        for channel in &self.channels {
            let [sources, results] = get_ring_sizes(channel).map(|size| Ring::take(&mut memory, size));
            let weights = channel.axes.map(|axis| &weights[axis]);
            let columns = find_columns(channel);
            channels.push(ChannelRows { weights, channel, columns, sources, next_row: 0, results });
        }

        for band in split_into_blocks(rows) {
            if tile.is_stopped_after(band.len() * columns.len() * self.work_per_sample()) {
                return;
            }
            for channel in &mut channels {
                channel.load_sources(tile, &band);
                channel.resample_band(&columns, &band, &mut blocks);
            }
            for (line, y) in band.enumerate() {
                let lines: SmallVec<_, 4> = channels.iter().map(|channel| channel.results.line(line)).collect();
                tile.store_row(self.store, y, &lines, &[]);
            }
        }
    }
}

fn split_into_blocks(indices: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    indices.clone().step_by(LANE_COUNT).map(move |start| start..indices.end.min(start + LANE_COUNT))
}

impl ChannelRows<'_> {
    /// Loads the source rows that the output rows `band` read, unless the previous band has.
    fn load_sources(&mut self, tile: &mut Tile, band: &Range<usize>) {
        let rows = self.weights[1].find_sources(band);
        for row in rows.start.max(self.next_row)..rows.end {
            tile.run(
                self.channel.source.function,
                row,
                self.columns.clone(),
                &[],
                &[],
                &mut [self.sources.line_mut(row)],
            );
        }
        self.next_row = rows.end;
    }

    /// Computes `results` for these output columns and rows.
    fn resample_band(&mut self, columns: &Range<usize>, band: &Range<usize>, blocks: &mut Blocks) {
        let x_weights = self.weights[0];
        let mut next_column = self.columns.start;
        for outputs in split_into_blocks(columns.clone()) {
            let offset = 4 * (outputs.start - columns.start);
            if x_weights.is_identity {
                self.sum_along_y(outputs.start, band, blocks);
                for (line, sums) in self.results.lines_mut().zip(&*blocks.sums) {
                    // A sum along x would turn -0 into 0.
                    line[offset..][..LANES_BYTES].copy_from_slice(cast_slice(&sums.map(|sum| sum + 0.0)));
                }
                continue;
            }
            while next_column < x_weights.find_sources(&outputs).end {
                self.sum_along_y(next_column, band, blocks);
                let index = next_column & (blocks.samples[0].len() - 1);
                transpose_block(blocks.sums, (cast_slice_mut(&mut blocks.samples[0][index..]), LANES_BYTES));
                next_column += LANE_COUNT;
            }
            x_weights.sum_taps(&outputs, blocks.samples[0], self.channel.is_finite, blocks.sums);
            transpose_block(blocks.sums, self.results.strided_mut(offset));
        }
    }

    /// Computes `blocks.sums` for the source columns from `column`.
    fn sum_along_y(&self, column: usize, band: &Range<usize>, blocks: &mut Blocks) {
        let rows = self.weights[1].find_sources(band);
        let (column, samples) = (column - self.columns.start, &mut *blocks.samples[1]);
        dispatch!(Level::new(), _ => match self.channel.source.element_size {
            1 => convert_block::<u8>(&self.sources, column, rows, samples),
            2 => convert_block::<u16>(&self.sources, column, rows, samples),
            _ => convert_block::<f32>(&self.sources, column, rows, samples),
        });
        self.weights[1].sum_taps(band, blocks.samples[1], self.channel.is_finite, blocks.sums);
    }
}

fn transpose_block(block: &[Lanes], destination: (&mut [u8], usize)) {
    transpose((cast_slice(block), LANES_BYTES), destination, (LANE_COUNT, LANE_COUNT), 4);
}

/// Converts the elements from `column` in `rows` of `sources`, into the circular buffer `samples`.
#[inline(always)]
fn convert_block<T: Pod + Into<f32>>(sources: &Ring, column: usize, rows: Range<usize>, samples: &mut [Lanes]) {
    let (bytes, stride) = sources.strided(0);
    let elements: &[T] = cast_slice(bytes);
    let stride = stride / size_of::<T>();
    let mut start = rows.start * stride % elements.len() + column;
    for row in rows {
        let source: [T; LANE_COUNT] = *elements[start..].first_chunk().expect("lines have whole blocks");
        for (sample, element) in samples[row & (samples.len() - 1)].iter_mut().zip(source) {
            *sample = element.into();
        }
        start += stride;
        if start >= elements.len() {
            start = column;
        }
    }
}
