//! Row functions: kernels that are bound to a frame's buffers, and compute part of one row at a time.
//!
//! Work is done at the slowest rate at which it varies. What depends only on the column or only on the row is computed
//! by another row function, into [`Axes`]. A sample whose column depends only on the column, and whose row only on the
//! row, is a *stream*: the kernel reads it as a plain array, in place wherever its indices are consecutive. So clamping,
//! mirroring and cropping never reach the inner loop. Any other sample is gathered.

mod axes;
mod build;
mod calls;
mod copy;
mod memory;
mod tile;

pub(super) use axes::Axes;
pub(super) use build::Arguments;
#[cfg(test)]
pub(super) use memory::divide_by_constant;
pub(super) use tile::{BoundBuffer, FrameState, Tile, TileScratch};

use super::kernel::Kernel;
use super::lowering::Array;
use crate::plan::BufferId;

/// An index into a program's row functions.
pub(super) type FunctionId = usize;

pub(super) struct RowFunction {
    pub kernel: Kernel,
    /// The columns and rows at which it is defined.
    pub size: (usize, usize),
    /// The functions that compute its column values and its row values. Each takes a line of consecutive indices.
    pub axis_functions: [Option<FunctionId>; 2],
    /// The column values that are indices of streams.
    index_values: Vec<usize>,
    /// These three follow the kernel's signature.
    inputs: Vec<Input>,
    scalars: Vec<Scalar>,
    tables: Vec<Array>,
    outputs: Vec<Output>,
    /// Whether it has a formula's loop, which may run long.
    pub has_loop: bool,
}

/// The source of an input array.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Input {
    /// The caller's line with this index.
    Line(usize),
    ColumnValue(usize),
    /// `columns` is an index into [`RowFunction::index_values`], and `row` into the row values.
    Stream {
        array: Array,
        columns: usize,
        row: usize,
    },
}

/// The source of a scalar.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Scalar {
    /// The caller's scalar with this index.
    Argument(usize),
    Uniform(usize),
    RowValue {
        index: usize,
        size: usize,
    },
    /// That of the table with this index.
    MaxOffset(usize),
}

/// The destination of a result.
#[derive(Clone, Copy)]
enum Output {
    /// The caller's output line with this index.
    Line(usize),
    Buffer(Array),
}

impl RowFunction {
    /// The uniforms that it reads, apart from those of its axis functions.
    pub fn uniforms(&self) -> impl Iterator<Item = usize> {
        self.scalars.iter().filter_map(|scalar| if let Scalar::Uniform(index) = scalar { Some(*index) } else { None })
    }

    /// The buffers that it reads, apart from those of its axis functions.
    pub fn read_buffers(&self) -> impl Iterator<Item = BufferId> {
        let streams = self.inputs.iter().filter_map(|input| match input {
            Input::Stream { array, .. } => Some(array),
            _ => None,
        });
        streams.chain(&self.tables).map(|array| array.buffer)
    }

    /// An estimate of the work for its whole size, in instructions.
    pub fn estimate_work(&self) -> usize {
        self.size.0 * self.size.1 * self.kernel.instruction_count() * if self.has_loop { 16 } else { 1 }
    }
}
