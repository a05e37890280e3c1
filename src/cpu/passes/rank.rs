//! Order statistics of the rectangle around each sample.
//!
//! The histograms cover every bit of a sample, so they need no [`Rank::range`].

use bytemuck::{cast_slice, cast_slice_mut};

use super::histogram::Histograms;
use super::ring::Ring;
use super::{Operation, PassState, choose_window_tile_size};
use crate::cpu::lowering::Lowering;
use crate::cpu::memory::Scratch;
use crate::cpu::row::{Arguments, FunctionId, Tile};
use crate::expr::{Bounds, Type};
use crate::plan::{Edge, Pass, Rank};

pub(super) struct RankFilter {
    radius: [usize; 2],
    rank: u16,
    max_sample: u16,
    source: FunctionId,
    store: FunctionId,
}

impl RankFilter {
    pub fn new(lowering: &Lowering, pass: &Pass, rank: &Rank) -> Self {
        let (size, sample) = lowering.extend_load(pass.loads[0], [Edge::Clamp; 2], rank.radius);
        let sample = sample & if rank.range.is_some() { 0xFFFF } else { 0xFF };
        let source = lowering.add_line_function(size, Arguments::default(), &[(sample, 2)]);
        let result = [lowering.create_argument(Type::I32, Bounds::integers(0.0, 65_535.0))];
        let channel = if rank.range.is_some() { result[0] } else { result[0] & 0xFF };
        Self {
            radius: rank.radius.map(|radius| radius as usize),
            rank: rank.rank as u16,
            max_sample: sample.bounds().max as u16,
            source,
            store: lowering.add_stores(pass, Arguments { lines: &result, scalars: &[] }, &[channel]),
        }
    }
}

impl Operation for RankFilter {
    fn choose_tile_size(&self, size: (usize, usize), tile_count: usize) -> (usize, usize) {
        // The histogram of a column has about one byte for each value of a sample.
        let max_width = if self.max_sample < 1 << 12 { 512 } else { 128 };
        let column_count = size.0.div_ceil(max_width);
        let (_, height) = choose_window_tile_size(size, tile_count.div_ceil(column_count), self.radius[1]);
        (size.0.div_ceil(column_count).next_multiple_of(Tile::ALIGNMENT), height)
    }

    fn work_per_sample(&self) -> usize {
        512
    }

    fn run_tile(&self, tile: &mut Tile, _: &PassState, memory: &mut Scratch) {
        let (columns, rows) = (tile.columns(), tile.rows());
        let [extra_columns, extra_rows] = self.radius.map(|radius| 2 * radius);
        let source_columns = columns.start..columns.end + extra_columns;
        let source_width = source_columns.len();
        let histogram_bytes = Histograms::count_bytes(source_width, self.max_sample);
        let sizes =
            [(extra_rows + 1, 2 * source_width), (1, 2 * columns.len()), (1, 2 * columns.len()), (1, histogram_bytes)];
        let [mut sources, mut ranks, mut results, mut histograms] = Ring::create_all(memory, sizes);
        let mut histograms = Histograms::new(histograms.line_mut(0), source_width, self.max_sample);
        let [ranks, results] =
            [&mut ranks, &mut results].map(|ring| &mut cast_slice_mut(ring.line_mut(0))[..columns.len()]);
        for row in rows.start..rows.end + extra_rows {
            tile.run(self.source, row, source_columns.clone(), &[], &[], &mut [sources.line_mut(row)]);
            // The row is incomplete if the frame has been abandoned.
            if tile.is_stopped_after(columns.len() * self.work_per_sample()) {
                return;
            }
            histograms.count_row::<false>(&cast_slice(sources.line(row))[..source_width]);
            let Some(y) = row.checked_sub(extra_rows).filter(|&y| y >= rows.start) else { continue };
            ranks.fill(self.rank);
            histograms.select_row(extra_columns + 1, ranks, results);
            tile.store_row(self.store, y, &[cast_slice(results)], &[]);
            histograms.count_row::<true>(&cast_slice(sources.line(y))[..source_width]);
        }
    }
}
