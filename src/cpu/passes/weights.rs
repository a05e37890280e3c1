//! The weights of one axis of a resampling pass, and their weighted sums.

use std::ops::Range;

use bytemuck::cast_slice_mut;
use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, f32x16};

use crate::cpu::lowering::Lowering;
use crate::cpu::row::{Arguments, FunctionId, Tile};
use crate::plan::{AxisGeometry, ResampleAxis};

/// The number of sums that are computed together.
pub(super) const LANE_COUNT: usize = 32;

/// Samples that have the same index along the resampled axis.
pub(super) type Lanes = [f32; LANE_COUNT];

pub(super) struct Axis {
    pub geometry: AxisGeometry,
    output_length: usize,
    /// For a tap, its weight in each output and each output's first source index.
    pub function: FunctionId,
}

/// The weights of an axis in one frame.
pub(super) struct Weights {
    /// For each output, the first of the `span` source indices that include its taps. They never decrease.
    starts: Vec<u32>,
    span: usize,
    /// For each pair of outputs, the taps that have a weight other than zero, in the order of summation.
    taps: Vec<Tap>,
    /// For each pair, the index of its first tap. The number of taps follows.
    first_taps: Vec<usize>,
    /// Whether each output is the source sample with its own index.
    pub is_identity: bool,
}

/// A source sample's weights in two adjacent outputs. They share its load, and hide each other's latency.
struct Tap {
    index: u32,
    weights: [f32; 2],
}

impl Axis {
    pub fn new(lowering: &Lowering, axis: ResampleAxis, output_length: u32) -> Self {
        let size = (output_length, axis.geometry.tap_count());
        let position = lowering.position(size);
        let block = position[0] >> AxisGeometry::BLOCK.ilog2() as i32;
        let start = axis.geometry.to_positions(lowering.dag).block_start(block);
        let results = [(lowering.evaluate_at(axis.weight, position), 4), (start, 4)];
        let function = lowering.add_line_function(size, Arguments::default(), &results);
        Self { geometry: axis.geometry, output_length: output_length as usize, function }
    }

    /// The most source samples that [`LANE_COUNT`] outputs read, if the first is a multiple of that.
    pub fn footprint(&self) -> usize {
        self.geometry.block_footprint(LANE_COUNT as u32 / AxisGeometry::BLOCK).min(self.geometry.source_length) as usize
    }

    pub fn build_weights(&self, tile: &mut Tile) -> Weights {
        let (length, span) = (self.output_length, self.geometry.tap_count() as usize);
        let stride = length.next_multiple_of(2);
        let mut table = vec![0f32; stride * span];
        let mut starts = vec![0u32; length];
        for (tap, row) in table.chunks_mut(stride).enumerate() {
            tile.run(self.function, tap, 0..length, &[], &[], &mut [cast_slice_mut(row), cast_slice_mut(&mut starts)]);
        }
        let mut taps = Vec::with_capacity(table.len() / 2);
        let mut first_taps = vec![0];
        for (pair, &start) in starts.iter().step_by(2).enumerate() {
            let weights = table.as_chunks().0[pair..].iter().step_by(stride / 2);
            let pair_taps = (start..).zip(weights).map(|(index, &weights)| Tap { index, weights });
            taps.extend(pair_taps.filter(|tap| tap.weights != [0.0; 2]));
            first_taps.push(taps.len());
        }
        let is_copy = |(index, tap): (u32, &Tap)| {
            tap.index == index && tap.weights == [[1.0, 0.0], [0.0, 1.0]][index as usize % 2]
        };
        let is_identity = taps.len() == length
            && (0..).zip(&taps).all(is_copy)
            && (0..length).step_by(2).eq(first_taps[..stride / 2].iter().copied());
        Weights { is_identity, starts, span, taps, first_taps }
    }
}

impl Weights {
    /// The source indices that these outputs may read.
    pub fn find_sources(&self, outputs: &Range<usize>) -> Range<usize> {
        self.starts[outputs.start] as usize..self.starts[outputs.end - 1] as usize + self.span
    }

    /// Writes the sums for `outputs`, whose first is even. `samples` is a circular buffer whose length is a power of two.
    /// `is_finite` states that every sample is, so that weights of zero need not be skipped.
    pub fn sum_taps(&self, outputs: &Range<usize>, samples: &[Lanes], is_finite: bool, sums: &mut [Lanes]) {
        let first_taps = &self.first_taps[outputs.start / 2..=outputs.end.div_ceil(2)];
        dispatch!(Level::new(), simd => match is_finite {
            true => sum_pairs::<_, true>(simd, &self.taps, first_taps, samples, sums),
            false => sum_pairs::<_, false>(simd, &self.taps, first_taps, samples, sums),
        });
    }
}

#[inline(always)]
fn sum_pairs<S: Simd, const IS_FINITE: bool>(
    simd: S,
    taps: &[Tap],
    first_taps: &[usize],
    samples: &[Lanes],
    sums: &mut [Lanes],
) {
    let mask = samples.len().checked_sub(1).expect("the buffer is not empty");
    for (&[start, end], pair) in first_taps.array_windows().zip(sums.as_chunks_mut::<2>().0) {
        let mut vectors = [[f32x16::splat(simd, 0.0); LANE_COUNT / 16]; 2];
        for tap in &taps[start..end] {
            let samples = samples[tap.index as usize & mask].as_chunks().0;
            for (vectors, weight) in vectors.iter_mut().zip(tap.weights) {
                if IS_FINITE || weight != 0.0 {
                    for (sum, samples) in vectors.iter_mut().zip(samples) {
                        *sum = f32x16::load_array_ref(simd, samples).mul_add_precise(weight, *sum);
                    }
                }
            }
        }
        for (sum, sums) in vectors.as_flattened().iter().zip(pair.as_flattened_mut().as_chunks_mut().0) {
            sum.store_array(sums);
        }
    }
}
