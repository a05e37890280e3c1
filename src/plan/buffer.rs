//! The memory that passes read and write.

use super::Size;
use crate::PixelFormat;
use crate::expr::Type;

/// An index into [`Program::buffers`](super::Program::buffers).
pub(crate) type BufferId = usize;

/// A plane or a set of tables. The back end chooses its stride and padding.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Buffer {
    pub role: Role,
    pub layout: Layout,
}

/// The origin and lifetime of a buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    /// A plane of an input frame. If the frame is absent, its contents are unspecified.
    Input { input: usize, plane: usize },
    /// Written for each frame: a plane of an output, or an intermediate result.
    Transient,
    /// Kept between frames. Its pass must run again only when an input or a buffer that it reads has changed.
    Persistent,
}

/// The contents of a buffer.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Layout {
    /// One plane of a picture with this format and size.
    Plane { format: PixelFormat, size: Size, plane: usize },
    /// One two-dimensional table of this size for each type.
    Tables {
        size: Size,
        types: Vec<Type>,
        /// A hint that the tables' column index is the column of the sample being computed.
        is_indexed_by_column: bool,
    },
}

/// A two-dimensional array of values in a buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum View {
    /// One component of a plane.
    Component { buffer: BufferId, field: Field, size: Size },
    /// The table with this index in [`Layout::Tables`].
    Table { buffer: BufferId, index: usize },
}

impl View {
    pub fn buffer(self) -> BufferId {
        let (Self::Component { buffer, .. } | Self::Table { buffer, .. }) = self;
        buffer
    }

    pub fn buffer_mut(&mut self) -> &mut BufferId {
        let (Self::Component { buffer, .. } | Self::Table { buffer, .. }) = self;
        buffer
    }
}

/// The position of a sample's bits in a row. They are the top bits of a little-endian element of 8, 16 or 32 bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Field {
    /// The bytes from one sample to the next.
    pub step: i32,
    /// The bytes before the first sample.
    pub offset: i32,
    /// The unused bits below the sample.
    pub shift: i32,
    /// The bits that are loaded and stored. A 10-bit plane preserves all 16 bits of each sample.
    pub bit_count: i32,
}

impl Field {
    pub fn new(format: PixelFormat, component: usize) -> Self {
        let layout = format.stored_components()[component];
        Self {
            step: layout.step as i32,
            offset: layout.offset as i32,
            shift: layout.shift as i32,
            bit_count: (format.sample_bytes() * 8 - layout.shift) as i32,
        }
    }

    pub fn ty(self) -> Type {
        if self.bit_count == 32 { Type::F32 } else { Type::I32 }
    }

    pub fn mask(self) -> i32 {
        (u32::MAX >> (32 - self.bit_count)) as i32
    }
}
