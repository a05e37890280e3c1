//! Descriptions of video: pixel formats, colour tags, picture sizes and stream timing. No pixel data is stored here.
//!
//! Input: FFmpeg's names and codes, and frame dimensions. Output: [`Picture`] and [`Stream`] values, and the memory
//! layout of each plane and component.
//!
//! Invariants: components are ordered Y, U, V, A or R, G, B, A, whatever their order in memory; samples are
//! little-endian; subsampled dimensions round up. A picture's size is within the limits only after [`Picture::check`].

mod colour;
mod layout;
mod pixel_format;
mod stream;

pub use colour::{ChromaLocation, Colour, HdrMetadata, Matrix, Primaries, Range, Transfer};
pub use pixel_format::{Component, Family, PixelFormat};
pub use stream::{FieldOrder, Picture, Rational, Stream};
