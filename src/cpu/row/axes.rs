//! The values of a row function that depend only on the column or only on the row.

use std::ops::Range;

use bytemuck::{cast_slice, pod_read_unaligned};
use smallvec::SmallVec;

use super::{FrameState, FunctionId, Tile, TileScratch};
use crate::cpu::memory::Scratch;

/// The fewest evenly spaced indices that are copied as one run.
const MIN_RUN_LENGTH: usize = 8;

#[derive(Default)]
pub(in crate::cpu) struct Axes {
    /// For each axis, an array for each value.
    pub(super) values: [Vec<Scratch>; 2],
    pub(super) index_maps: Vec<IndexMap>,
}

/// The source column for each column of a stream, as runs in ascending order.
#[derive(Default)]
pub(super) struct IndexMap(Vec<Run>);

#[derive(Clone)]
pub(super) struct Run {
    pub columns: Range<usize>,
    /// The first index and the step to each next one, if the indices are evenly spaced.
    pub progression: Option<(usize, isize)>,
}

impl Axes {
    /// Computes the values of one axis of a function. `frame` need not hold that function's own axes.
    pub fn update(&mut self, id: FunctionId, axis: usize, frame: &FrameState, scratch: &mut TileScratch) {
        let function = &frame.functions[id];
        let Some(axis_id) = function.axis_functions[axis] else { return };
        let axis_function = &frame.functions[axis_id];
        let length = axis_function.size.0;
        let sizes = &axis_function.kernel.signature.outputs[..axis_function.outputs.len()];
        self.values[axis].resize_with(sizes.len(), Scratch::default);
        let arrays = self.values[axis].iter_mut().zip(sizes).map(|(array, size)| array.reserve(length * size));
        let mut indices = std::mem::take(&mut scratch.indices);
        indices.extend(indices.len() as i32..length as i32);
        let mut tile = Tile::new(frame, scratch, 0..0, 0..0);
        tile.run(axis_id, 0, 0..length, &[cast_slice(&indices)], &[], &mut arrays.collect::<SmallVec<_, 16>>());
        scratch.indices = indices;
        if axis == 0 {
            let mut maps = std::mem::take(&mut self.index_maps);
            maps.resize_with(function.index_values.len(), IndexMap::default);
            maps.iter_mut()
                .zip(&function.index_values)
                .for_each(|(map, &value)| map.find_runs(self.get_indices(value, 0..length)));
            self.index_maps = maps;
        }
    }

    /// Part of a column value that holds indices.
    pub(super) fn get_indices(&self, value: usize, columns: Range<usize>) -> &[i32] {
        cast_slice(&self.values[0][value].bytes()[4 * columns.start..4 * columns.end])
    }

    /// The bits of a row value of 4 or 8 bytes.
    #[inline]
    pub(super) fn read_row_value(&self, value: usize, size: usize, y: usize) -> u64 {
        let bytes = &self.values[1][value].bytes()[y * size..];
        if size == 8 { pod_read_unaligned(&bytes[..8]) } else { pod_read_unaligned::<u32>(&bytes[..4]).into() }
    }
}

impl IndexMap {
    fn find_runs(&mut self, indices: &[i32]) {
        self.0.clear();
        let mut start = 0;
        while let [first, rest @ ..] = &indices[start..] {
            let step = rest.first().map_or(0, |&second| second as isize - *first as isize);
            let length =
                1 + indices[start..].array_windows().take_while(|&&[a, b]| b as isize - a as isize == step).count();
            let progression = (length >= MIN_RUN_LENGTH).then_some((*first as usize, step));
            let end = start + if progression.is_some() { length } else { 1 };
            match self.0.last_mut() {
                Some(last) if last.progression.is_none() && progression.is_none() => last.columns.end = end,
                _ => self.0.push(Run { columns: start..end, progression }),
            }
            start = end;
        }
    }

    fn runs_from(&self, column: usize) -> impl Iterator<Item = &Run> {
        self.0[self.0.partition_point(|run| run.columns.end <= column)..].iter()
    }

    /// The columns of the first long run of consecutive indices that ends after `column`.
    pub fn find_consecutive_run(&self, column: usize, min_length: usize) -> Option<Range<usize>> {
        let is_consecutive = |run: &&Run| matches!(run.progression, Some((_, 1))) && run.columns.len() >= min_length;
        self.runs_from(column).find(is_consecutive).map(|run| run.columns.clone())
    }

    /// The runs for `columns`. Each progression among them is inside a row of `row_width` elements.
    pub fn list_runs(&self, columns: Range<usize>, row_width: usize) -> impl Iterator<Item = Run> {
        self.runs_from(columns.start).take_while(move |run| run.columns.start < columns.end).map(move |run| {
            let part = run.columns.start.max(columns.start)..run.columns.end.min(columns.end);
            let get_index = |column: usize| {
                let (first, step) = run.progression?;
                Some(first.wrapping_add_signed((column - run.columns.start) as isize * step))
                    .filter(|&index| index < row_width)
            };
            let progression = match (get_index(part.start), get_index(part.end - 1), run.progression) {
                (Some(first), Some(_), Some((_, step))) => Some((first, step)),
                _ => None,
            };
            Run { columns: part, progression }
        })
    }
}
