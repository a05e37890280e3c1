//! Order statistics of a sliding rectangle, after Perreault and Hébert's "Median Filtering in Constant Time".
//!
//! Each column has a histogram of the window's rows, and the window's histogram slides by adding one column's and
//! subtracting another's. A histogram is a tree with one level for each hexadecimal digit of a sample. A node counts the
//! samples that start with its digits, by their next digit. A node of the window slides only when a search visits it.

use bytemuck::cast_slice_mut;
use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, u8x16, u16x16};

/// For each digit, the number of samples whose next digit is less. A column has at most 255 samples.
type Node<Count> = [Count; 16];

/// For each digit, the node that holds one sample with it.
const UNIT_NODES: [Node<u8>; 16] = {
    let mut nodes = [[0; 16]; 16];
    let mut index = 0;
    while index < 256 {
        nodes[index / 16][index % 16] = (index / 16 < index % 16) as u8;
        index += 1;
    }
    nodes
};

/// Nodes are ordered by level, and then by their digits.
pub(super) struct Histograms<'a> {
    level_count: usize,
    /// For each node, a line with an element for each column.
    columns: &'a mut [Node<u8>],
    stride: usize,
    window: &'a mut [Node<u16>],
    /// For each node of the window, the position to which it has slid.
    positions: &'a mut [usize],
    /// The position of column 0. It advances with each row, so that every node of the window is out of date.
    row_position: usize,
}

impl<'a> Histograms<'a> {
    /// The number of levels, and the number of nodes up to the last one that `max_sample` needs.
    fn measure_tree(max_sample: u16) -> (usize, usize) {
        let max_sample = usize::from(max_sample.max(0xFF));
        let last_level = max_sample.ilog2() as usize / 4;
        (last_level + 1, find_first_node(last_level) + max_sample / 16 + 1)
    }

    pub fn count_bytes(column_count: usize, max_sample: u16) -> usize {
        let node_bytes = size_of::<Node<u16>>() + (column_count | 1) * size_of::<Node<u8>>() + size_of::<usize>();
        Self::measure_tree(max_sample).1 * node_bytes
    }

    /// Empty histograms for samples up to `max_sample`, in at least [`Self::count_bytes`] of aligned memory.
    pub fn new(memory: &'a mut [u8], column_count: usize, max_sample: u16) -> Self {
        let (level_count, node_count) = Self::measure_tree(max_sample);
        let stride = column_count | 1;
        memory.fill(0);
        let (window, memory) = memory.split_at_mut(node_count * size_of::<Node<u16>>());
        let (columns, positions) = memory.split_at_mut(node_count * stride * size_of::<Node<u8>>());
        Self {
            level_count,
            columns: cast_slice_mut(columns),
            stride,
            window: cast_slice_mut(window),
            positions: cast_slice_mut(positions),
            row_position: 0,
        }
    }

    /// Adds each sample of a row to its column's histogram, or with `IS_REMOVED` subtracts it.
    pub fn count_row<const IS_REMOVED: bool>(&mut self, samples: &[u16]) {
        let (columns, stride) = (&mut *self.columns, self.stride);
        for level in 0..self.level_count {
            let shift = 4 * (self.level_count - 1 - level);
            let columns = &mut columns[find_first_node(level) * stride..];
            dispatch!(Level::new(), simd => count_digits::<_, IS_REMOVED>(simd, samples, shift, columns, stride));
        }
    }

    /// For each window of `width` columns, finds the sample whose index in ascending order is in `ranks`. It overwrites
    /// `ranks`.
    pub fn select_row(&mut self, width: usize, ranks: &mut [u16], results: &mut [u16]) {
        self.row_position += self.stride + width;
        results.fill(0);
        for level in 0..self.level_count {
            dispatch!(Level::new(), simd => self.search_level(simd, level, width, ranks, results));
        }
    }

    /// Appends a digit to each result, and makes its rank relative to the samples that start with those digits.
    #[inline(always)]
    fn search_level<S: Simd>(&mut self, simd: S, level: usize, width: usize, ranks: &mut [u16], results: &mut [u16]) {
        let Self { stride, row_position, .. } = *self;
        let (all_columns, window, positions) = (&*self.columns, &mut *self.window, &mut *self.positions);
        for (x, (rank, result)) in ranks.iter_mut().zip(results).enumerate() {
            let node = find_first_node(level) + usize::from(*result);
            let columns = &all_columns[node * stride..][..x + width];
            let distance = row_position + x - std::mem::replace(&mut positions[node], row_position + x);
            let mut counts = u16x16::load_array_ref(simd, &window[node]);
            if distance == 1 {
                counts += widen(simd, &columns[x + width - 1]) - widen(simd, &columns[x - 1]);
            } else if 2 * distance < width {
                for (leaving, entering) in columns[x - distance..x].iter().zip(&columns[x + width - distance..]) {
                    counts += widen(simd, entering) - widen(simd, leaving);
                }
            } else {
                counts = u16x16::splat(simd, 0);
                for column in &columns[x..] {
                    counts += widen(simd, column);
                }
            }
            counts.store_array(&mut window[node]);
            let digit = (counts.simd_le(*rank).to_bitmask() as u16 >> 1).count_ones() as u16;
            *rank -= window[node][usize::from(digit)];
            *result = 16 * *result + digit;
        }
    }
}

/// The number of nodes in the levels above `level`.
#[inline]
fn find_first_node(level: usize) -> usize {
    (1 << (4 * level)) / 15
}

#[inline(always)]
fn widen<S: Simd>(simd: S, node: &Node<u8>) -> u16x16<S> {
    u16x16::from_fn(simd, |digit| node[digit].into())
}

/// Counts each sample, shifted right by `shift`, in the nodes of one level.
#[inline(always)]
fn count_digits<S: Simd, const IS_REMOVED: bool>(
    simd: S,
    samples: &[u16],
    shift: usize,
    columns: &mut [Node<u8>],
    stride: usize,
) {
    for (column, &sample) in samples.iter().enumerate() {
        let digits = usize::from(sample) >> shift;
        let node = &mut columns[digits / 16 * stride + column];
        let counts = u8x16::load_array_ref(simd, node);
        let unit = u8x16::load_array_ref(simd, &UNIT_NODES[digits % 16]);
        (if IS_REMOVED { counts - unit } else { counts + unit }).store_array(node);
    }
}
