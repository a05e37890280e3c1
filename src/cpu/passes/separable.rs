//! Convolutions along x and then along y. Each is one kernel with its taps unrolled.

use smallvec::SmallVec;

use super::ring::Ring;
use super::{Operation, PassState, Source, choose_window_tile_size};
use crate::cpu::lowering::Lowering;
use crate::cpu::memory::Scratch;
use crate::cpu::row::{Arguments, FunctionId, Tile};
use crate::expr::{Bounds, Type};
use crate::plan::{Pass, Separable};

pub(super) struct Convolution {
    radius: [usize; 2],
    source: Source,
    /// From a source line at each offset to a filtered line.
    filter_row: FunctionId,
    /// From a filtered line for each row.
    store: FunctionId,
}

impl Convolution {
    pub fn new(lowering: &Lowering, pass: &Pass, separable: &Separable) -> Self {
        let dag = lowering.dag;
        let radius = separable.weights.each_ref().map(|weights| weights.len() / 2);
        let (source, _) = lowering.add_source(pass.loads[0], [separable.edge; 2], radius.map(|radius| radius as i32));
        let [(row_taps, row_sum), (column_taps, column_sum)] = separable.weights.each_ref().map(|weights| {
            let taps: Vec<_> =
                weights.iter().map(|_| lowering.create_argument(Type::F32, Bounds::of_type(Type::F32))).collect();
            let terms = taps.iter().zip(dag.values(weights));
            let sum = terms.fold(dag.constant(Type::F32, 0.0), |sum, (tap, weight)| tap.mul_add(weight, sum));
            (taps, sum)
        });
        let size = (pass.size.0, pass.size.1 + 2 * radius[1] as u32);
        let filter_row =
            lowering.add_line_function(size, Arguments { lines: &row_taps, scalars: &[] }, &[(row_sum, 4)]);
        let store = lowering.add_stores(pass, Arguments { lines: &column_taps, scalars: &[] }, &[column_sum]);
        Self { radius, source, filter_row, store }
    }
}

impl Operation for Convolution {
    fn choose_tile_size(&self, size: (usize, usize), tile_count: usize) -> (usize, usize) {
        choose_window_tile_size(size, tile_count, self.radius[1])
    }

    fn run_tile(&self, tile: &mut Tile, _: &PassState, memory: &mut Scratch) {
        let (columns, rows) = (tile.columns(), tile.rows());
        let [extra_columns, extra_rows] = self.radius.map(|radius| 2 * radius);
        let source_columns = columns.start..columns.end + extra_columns;
        let sizes = [(1, 4 * source_columns.len()), (extra_rows + 1, 4 * columns.len())];
        let [mut source, mut filtered] = Ring::create_all(memory, sizes);
        for row in rows.start..rows.end + extra_rows {
            tile.run(self.source.function, row, source_columns.clone(), &[], &[], &mut [source.line_mut(0)]);
            let line = source.line(0);
            let taps: SmallVec<_, 32> = (0..=extra_columns).map(|offset| &line[4 * offset..]).collect();
            tile.run(self.filter_row, row, columns.clone(), &taps, &[], &mut [filtered.line_mut(row)]);
            if let Some(y) = row.checked_sub(extra_rows).filter(|&y| y >= rows.start) {
                tile.store_row(self.store, y, &filtered.lines_from(y).collect::<SmallVec<_, 32>>(), &[]);
            }
        }
    }
}
