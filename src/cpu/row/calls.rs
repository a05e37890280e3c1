//! The kernel calls and copies that compute some columns of any row. They are planned once for each tile.
//!
//! A kernel needs contiguous arrays of whole vectors. Where a row does not provide one, it goes through a staging area.

use std::ops::Range;

use super::copy::{Elements, copy_indexed, copy_strided};
use super::{Axes, FrameState, Input, Output, RowFunction, Scalar};
use crate::cpu::kernel::{Call, Code, Table};
use crate::cpu::lowering::Array;
use crate::cpu::memory::{ALIGNMENT, Scratch};

/// The most columns in a call that stages an array.
const MAX_STAGED_WIDTH: usize = 1024;
/// The columns in a call of a kernel with a loop. An interrupt takes effect only between calls.
const LOOP_CALL_WIDTH: usize = 16;
/// The fewest columns that are worth a call of their own, in order to be read in place.
const MIN_IN_PLACE_WIDTH: usize = 256;

/// A byte offset from one of [`CallPlan::bases`].
#[derive(Clone, Copy)]
struct Position {
    base: usize,
    offset: usize,
}

/// Where an address for a row comes from.
#[derive(Clone, Copy, PartialEq)]
enum Base {
    Staging,
    Fixed(*mut u8),
    /// The caller's input or output line, which must have this many bytes.
    Line {
        index: usize,
        length: usize,
    },
    OutputLine {
        index: usize,
        length: usize,
    },
    /// A row of a buffer: that of the output, or the one that a row value selects.
    Row {
        first: *mut u8,
        stride: usize,
        last_index: usize,
        row_value: Option<usize>,
    },
}

/// Copies `count` elements, given by the first and the bytes from each to the next.
struct Copy {
    size: usize,
    count: usize,
    source: (Position, isize),
    destination: (Position, isize),
    /// Instead of consecutive sources: a column value with their indices, its first column, and the row's width.
    indices: Option<(usize, usize, usize)>,
}

struct PlannedCall {
    /// The number of columns, without the lanes that pad them.
    width: usize,
    /// Ranges of [`CallPlan::copies`].
    copies_before: Range<usize>,
    copies_after: Range<usize>,
}

#[derive(Default)]
pub(super) struct CallPlan {
    /// The tile, the lane count and the columns that it is for.
    pub key: (u64, usize, Range<usize>),
    bases: Vec<Base>,
    calls: Vec<PlannedCall>,
    /// For each call in turn, the position of each of the kernel's pointers.
    positions: Vec<Position>,
    copies: Vec<Copy>,
    staging_bytes: usize,
    addresses: Vec<*mut u8>,
    pointers: Vec<*mut u8>,
    scalars: Vec<u64>,
}

// SAFETY: the pointers are used only by the tile for which they were set.
unsafe impl Send for CallPlan {}

/// The arguments of [`Tile::run`](super::Tile::run).
pub(super) struct RowArguments<'a, 'b> {
    pub y: usize,
    pub lines: &'a [&'a [u8]],
    pub scalars: &'a [u64],
    pub outputs: &'a mut [&'b mut [u8]],
}

/// Planning.
impl CallPlan {
    pub fn rebuild(&mut self, frame: &FrameState, function: &RowFunction, axes: &Axes, code: Code) {
        let columns = self.key.2.clone();
        assert!(columns.end <= function.size.0);
        self.bases.clear();
        self.calls.clear();
        self.positions.clear();
        self.copies.clear();
        self.staging_bytes = 0;
        let mut planner = Planner { plan: self, frame, function, axes, lane_count: code.lane_count(), staged_bytes: 0 };
        let mut start = columns.start;
        while start < columns.end {
            let is_lockstep = matches!(code, Code::Interpreted(_, Some(_)));
            let end = if is_lockstep { columns.end } else { planner.choose_call_end(start..columns.end) };
            planner.add_call(start..end);
            start = end;
        }
        let read_fixed_scalar = |scalar: &Scalar| match *scalar {
            Scalar::Uniform(index) => frame.uniforms[index],
            Scalar::MaxOffset(index) => {
                let (array, table) = (&function.tables[index], function.kernel.signature.tables[index]);
                let length = frame.get_buffer(array).bytes.len();
                let length = if table.is_large { length } else { length.min(Table::MAX_SMALL_LENGTH) };
                length.strict_sub(array.offset + table.load_size()) as u64
            }
            Scalar::Argument(_) | Scalar::RowValue { .. } => 0,
        };
        self.scalars.clear();
        self.scalars.extend(function.scalars.iter().map(read_fixed_scalar));
        self.addresses.resize(self.bases.len(), std::ptr::null_mut());
        self.pointers.resize(function.kernel.signature.pointer_count(), std::ptr::null_mut());
    }
}

struct Planner<'a> {
    plan: &'a mut CallPlan,
    frame: &'a FrameState<'a>,
    function: &'a RowFunction,
    axes: &'a Axes,
    lane_count: usize,
    /// The part of the staging area that the current call uses.
    staged_bytes: usize,
}

impl Planner<'_> {
    /// Returns the end of the call that starts `columns`. It ends where a stream starts or stops being contiguous.
    fn choose_call_end(&self, columns: Range<usize>) -> usize {
        let function = self.function;
        let is_strided = |array: &Array| array.step != array.element_size;
        let mut is_staged = !function.kernel.status_words.is_empty()
            || function.inputs.iter().any(|input| matches!(input, Input::Stream { array, .. } if is_strided(array)))
            || function.outputs.iter().any(|output| matches!(output, Output::Buffer(array) if is_strided(array)));
        let mut width =
            columns.len().min(if function.has_loop { self.lane_count.max(LOOP_CALL_WIDTH) } else { usize::MAX });
        for map in &self.axes.index_maps {
            match map.find_consecutive_run(columns.start, MIN_IN_PLACE_WIDTH) {
                Some(run) if run.start > columns.start => {
                    is_staged = true;
                    width = width.min((run.start - columns.start).next_multiple_of(self.lane_count));
                }
                Some(run) if run.end - columns.start >= self.lane_count => width = width.min(run.end - columns.start),
                Some(_) => width = width.min(self.lane_count),
                None => is_staged = true,
            }
        }
        let width = if is_staged { width.min(MAX_STAGED_WIDTH) } else { width };
        columns.start + if width < self.lane_count { width } else { width - width % self.lane_count }
    }

    fn locate(&mut self, base: Base, offset: usize) -> Position {
        let bases = &mut self.plan.bases;
        let index = bases.iter().position(|&other| other == base).unwrap_or(bases.len());
        bases.extend((index == bases.len()).then_some(base));
        Position { base: index, offset }
    }

    /// The element with this index in a row of an array.
    fn locate_element(&mut self, array: &Array, row_value: Option<usize>, index: usize) -> Position {
        let buffer = self.frame.get_buffer(array);
        let base =
            Base::Row { first: buffer.bytes.cast(), stride: buffer.stride, last_index: array.height - 1, row_value };
        self.locate(base, array.offset + index * array.step)
    }

    fn reserve_staging(&mut self, bytes: usize) -> Position {
        let position = self.locate(Base::Staging, self.staged_bytes);
        self.staged_bytes += bytes.next_multiple_of(ALIGNMENT);
        self.plan.staging_bytes = self.plan.staging_bytes.max(self.staged_bytes);
        position
    }

    fn add_call(&mut self, columns: Range<usize>) {
        let function = self.function;
        let signature = &function.kernel.signature;
        self.staged_bytes = 0;
        let first_copy = self.plan.copies.len();
        for (input, element) in function.inputs.iter().zip(&signature.inputs) {
            let position = self.add_input(input, element.size, &columns);
            self.plan.positions.push(position);
        }
        let copies_before = first_copy..self.plan.copies.len();
        for (index, &size) in signature.outputs.iter().enumerate() {
            let position = self.add_output(function.outputs.get(index), size, &columns);
            self.plan.positions.push(position);
        }
        for array in &function.tables {
            let position = self.locate(Base::Fixed(self.frame.get_buffer(array).bytes.cast()), array.offset);
            self.plan.positions.push(position);
        }
        let copies_after = copies_before.end..self.plan.copies.len();
        self.plan.calls.push(PlannedCall { width: columns.len(), copies_before, copies_after });
    }

    fn add_input(&mut self, input: &Input, size: usize, columns: &Range<usize>) -> Position {
        let all_columns = self.plan.key.2.clone();
        let width = columns.len();
        let in_place = match *input {
            Input::Line(index) => Some(self.locate(
                Base::Line { index, length: all_columns.len() * size },
                (columns.start - all_columns.start) * size,
            )),
            Input::ColumnValue(index) => {
                let values = &self.axes.values[0][index].bytes()[..all_columns.end * size];
                Some(self.locate(Base::Fixed(values.as_ptr().cast_mut()), columns.start * size))
            }
            Input::Stream { array, columns: map, row } => {
                let run = self.axes.index_maps[map].list_runs(columns.clone(), array.width).next();
                let run =
                    run.filter(|run| run.columns == *columns && array.step == size).and_then(|run| run.progression);
                run.filter(|&(_, step)| step == 1).map(|(first, _)| self.locate_element(&array, Some(row), first))
            }
        };
        if let Some(position) = in_place.filter(|_| width >= self.lane_count) {
            return position;
        }
        let staged = self.reserve_staging(width.max(self.lane_count) * size);
        let get_staged = |index: usize| Position { offset: staged.offset + index * size, ..staged };
        let create_copy = |source, first: usize, count, indices| Copy {
            size,
            count,
            source,
            destination: (get_staged(first), size as isize),
            indices,
        };
        match (in_place, *input) {
            (None, Input::Stream { array, columns: map, row }) => {
                for run in self.axes.index_maps[map].list_runs(columns.clone(), array.width) {
                    let (first, step) = run.progression.unwrap_or((0, 1));
                    let source = (self.locate_element(&array, Some(row), first), step * array.step as isize);
                    let indices = run
                        .progression
                        .is_none()
                        .then(|| (self.function.index_values[map], run.columns.start, array.width));
                    self.plan.copies.push(create_copy(
                        source,
                        run.columns.start - columns.start,
                        run.columns.len(),
                        indices,
                    ));
                }
            }
            _ => self.plan.copies.extend(in_place.map(|source| create_copy((source, size as isize), 0, width, None))),
        }
        // Spare lanes repeat the last column, so that they report no error of their own.
        if width < self.lane_count {
            self.plan.copies.push(create_copy((get_staged(width - 1), 0), width, self.lane_count - width, None));
        }
        staged
    }

    /// `output` is `None` for status bits, which stay in the staging area.
    fn add_output(&mut self, output: Option<&Output>, size: usize, columns: &Range<usize>) -> Position {
        let all_columns = self.plan.key.2.clone();
        let destination = output.map(|output| match *output {
            Output::Line(index) => {
                let base = Base::OutputLine { index, length: all_columns.len() * size };
                (self.locate(base, (columns.start - all_columns.start) * size), size as isize)
            }
            Output::Buffer(array) => (self.locate_element(&array, None, columns.start), array.step as isize),
        });
        match destination {
            Some((position, step)) if step == size as isize && columns.len() >= self.lane_count => position,
            _ => {
                let staged = self.reserve_staging(columns.len().max(self.lane_count) * size);
                let source = (staged, size as isize);
                self.plan.copies.extend(destination.map(|destination| Copy {
                    size,
                    count: columns.len(),
                    source,
                    destination,
                    indices: None,
                }));
                staged
            }
        }
    }
}

/// Execution.
impl CallPlan {
    /// Finds the addresses and scalars of a row.
    #[inline]
    pub fn bind_row(&mut self, function: &RowFunction, axes: &Axes, row: RowArguments, staging: &mut Scratch) {
        assert!(row.y < function.size.1);
        for (address, base) in self.addresses.iter_mut().zip(&self.bases) {
            *address = match *base {
                Base::Staging => staging.reserve(self.staging_bytes).as_mut_ptr(),
                Base::Fixed(address) => address,
                Base::Line { index, length } => row.lines[index][..length].as_ptr().cast_mut(),
                Base::OutputLine { index, length } => row.outputs[index][..length].as_mut_ptr(),
                Base::Row { first, stride, last_index, row_value } => {
                    let index =
                        row_value.map_or(row.y, |value| (axes.read_row_value(value, 4, row.y) as i32).max(0) as usize);
                    first.wrapping_add(index.min(last_index) * stride)
                }
            };
        }
        for (bits, scalar) in self.scalars.iter_mut().zip(&function.scalars) {
            match *scalar {
                Scalar::Argument(index) => *bits = row.scalars[index],
                Scalar::RowValue { index, size } => *bits = axes.read_row_value(index, size, row.y),
                Scalar::Uniform(_) | Scalar::MaxOffset(_) => {}
            }
        }
    }

    pub fn call_count(&self) -> usize {
        self.calls.len()
    }

    /// Makes one of the calls. Returns its width, and the address of each array of status bits.
    ///
    /// # Safety
    ///
    /// The plan must have been built for this frame, function and code, and what was passed to [`Self::bind_row`] must
    /// still be borrowed. No other thread may access the columns that the function stores.
    #[inline]
    pub unsafe fn run_call(
        &mut self,
        index: usize,
        function: &RowFunction,
        axes: &Axes,
        code: Code,
        scratch: &mut Scratch,
    ) -> (usize, &[*mut u8]) {
        let PlannedCall { width, copies_before, copies_after } = &self.calls[index];
        let resolve = |Position { base, offset }| self.addresses[base].wrapping_add(offset);
        let positions = &self.positions[index * self.pointers.len()..];
        self.pointers.iter_mut().zip(positions).for_each(|(pointer, &position)| *pointer = resolve(position));
        let run_copy = |copy: &Copy| {
            let [source, destination] =
                [copy.source, copy.destination].map(|(first, step)| Elements { first: resolve(first), step });
            // SAFETY: planning keeps each copy inside its row, line or staging area.
            unsafe {
                match copy.indices {
                    None => copy_strided(copy.size, copy.count, source, destination),
                    Some((value, first, row_width)) => {
                        copy_indexed(
                            copy.size,
                            axes.get_indices(value, first..first + copy.count),
                            row_width,
                            source,
                            destination,
                        );
                    }
                }
            }
        };
        self.copies[copies_before.clone()].iter().for_each(run_copy);
        // SAFETY: each array is in a row, a line or the staging area, and has this many elements there.
        unsafe {
            code.run(
                Call { pointers: &self.pointers, scalars: &self.scalars, count: code.lane_count().max(*width) },
                scratch,
            )
        };
        self.copies[copies_after.clone()].iter().for_each(run_copy);
        (*width, &self.pointers[function.inputs.len() + function.outputs.len()..])
    }
}
