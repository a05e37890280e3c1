//! The format and size of a picture, and the timing of a stream.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{ChromaLocation, Colour, Family, HdrMetadata, Matrix, PixelFormat, Primaries, Range, Transfer};
use crate::{Error, ErrorKind, Result, limits};

/// An exact ratio, such as a frame rate.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Rational {
    /// The numerator.
    pub num: u32,
    /// The denominator.
    pub den: u32,
}

impl Rational {
    /// `num / den`.
    pub const fn new(num: u32, den: u32) -> Self {
        Self { num, den }
    }

    /// `den / num`.
    pub const fn inverse(self) -> Self {
        Self::new(self.den, self.num)
    }

    /// The nearest float.
    pub fn to_f64(self) -> f64 {
        f64::from(self.num) / f64::from(self.den)
    }
}

impl fmt::Display for Rational {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.num, self.den)
    }
}

/// Whether a frame consists of two fields, and which of them is earlier. The top field is rows 0, 2, 4 and so on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum FieldOrder {
    /// All rows show the same instant.
    #[default]
    Progressive,
    /// Interlaced, with the top field first.
    TopFirst,
    /// Interlaced, with the bottom field first.
    BottomFirst,
}

impl FieldOrder {
    /// Whether the frame consists of two fields.
    pub fn is_interlaced(self) -> bool {
        self != Self::Progressive
    }
}

/// A frame's format, size and colour.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Picture {
    /// The layout of the samples.
    pub format: PixelFormat,
    /// The width in pixels.
    pub width: u32,
    /// The height in pixels.
    pub height: u32,
    /// The colour tags.
    pub colour: Colour,
    /// The sample aspect ratio, a pixel's width divided by its height; 0/1 if unknown.
    pub pixel_aspect: Rational,
    /// Whether the frame is interlaced. If so, each field is scaled separately.
    #[serde(default)]
    pub field_order: FieldOrder,
    /// The peak luminance of HDR content, for `tonemap`.
    #[serde(default)]
    pub hdr_metadata: HdrMetadata,
    /// Whether colour is already multiplied by alpha, so that resampling and `overlay` must not multiply it again.
    #[serde(default)]
    pub is_premultiplied: bool,
}

impl Picture {
    /// A progressive picture with square pixels and no colour tags.
    pub fn new(format: PixelFormat, width: u32, height: u32) -> Self {
        Self {
            format,
            width,
            height,
            colour: Colour::default(),
            pixel_aspect: Rational::new(1, 1),
            field_order: FieldOrder::Progressive,
            hdr_metadata: HdrMetadata::default(),
            is_premultiplied: false,
        }
    }

    /// Returns an error if the width or height is zero or exceeds [`limits::FRAME_SIDE`].
    pub fn check(&self) -> Result<()> {
        let Self { width, height, .. } = *self;
        let max = limits::FRAME_SIDE;
        if [width, height].iter().all(|dimension| (1..=max).contains(dimension)) {
            return Ok(());
        }
        let message = format!("a frame of {width}x{height} is outside the limits of 1x1 to {max}x{max}");
        Err(Error::new(ErrorKind::Limit, message))
    }

    /// Whether the picture has alpha that is not premultiplied.
    #[cfg(feature = "compiler")]
    pub(crate) fn has_straight_alpha(&self) -> bool {
        self.format.has_alpha() && !self.is_premultiplied
    }

    /// The width and height of `component` in samples. Chroma rounds up.
    pub fn component_size(&self, component: usize) -> (u32, u32) {
        let (log2_x, log2_y) = self.format.component_subsampling(component);
        (self.width.div_ceil(1 << log2_x), self.height.div_ceil(1 << log2_y))
    }

    /// The bytes per row of `plane`, without padding, and its row count.
    pub fn plane_size(&self, plane: usize) -> (usize, usize) {
        let components = self.format.components().iter().enumerate();
        let sizes = components.filter(|(_, component)| component.plane == plane).map(|(index, component)| {
            let (width, height) = self.component_size(index);
            (width as usize * component.step as usize, height as usize)
        });
        sizes.max().unwrap_or_default()
    }

    /// The stride of `plane` in frames that pixjit allocates: a row padded to a complete pixel group of four
    /// chroma samples, then rounded up to a cache line.
    pub fn pooled_stride(&self, plane: usize) -> usize {
        let group_width = 4 << self.format.subsampling().0;
        Self { width: self.width.next_multiple_of(group_width), ..*self }.plane_size(plane).0.next_multiple_of(64)
    }

    /// Bytes in a tightly packed frame, as in FFmpeg's rawvideo.
    pub fn packed_bytes(&self) -> usize {
        (0..self.format.planes()).map(|plane| self.plane_size(plane)).map(|(bytes, rows)| bytes * rows).sum()
    }

    /// The tags with an unspecified matrix, range or chroma location inferred as video players do. Grey has
    /// BT.601's luma weights at any size, as in FFmpeg.
    pub fn assumed_colour(&self) -> Colour {
        let family = self.format.family();
        let is_hdr = matches!(self.colour.transfer, Some(Transfer::Pq | Transfer::Hlg));
        let matrix = match family {
            Family::Rgb => Matrix::Rgb,
            Family::Gray => Matrix::Bt470bg,
            _ if self.colour.primaries.map_or(is_hdr, |primaries| primaries == Primaries::Bt2020) => Matrix::Bt2020,
            _ if self.height > 576 || self.width >= 1280 => Matrix::Bt709,
            _ => Matrix::Bt470bg,
        };
        let range = if family == Family::Yuv && !self.format.is_jpeg() { Range::Limited } else { Range::Full };
        Colour {
            matrix: self.colour.matrix.or(Some(matrix)),
            range: self.colour.range.or(Some(range)),
            chroma_location: self.colour.chroma_location.or(Some(ChromaLocation::Left)),
            ..self.colour
        }
    }
}

impl fmt::Display for Picture {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}x{}", self.format, self.width, self.height)
    }
}

/// A sequence of frames with the same format and size: a graph's input or output.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Stream {
    /// The format, size and colour of every frame.
    pub picture: Picture,
    /// Seconds in one tick of a frame's timestamp.
    pub time_base: Rational,
    /// Frames per second.
    pub frame_rate: Rational,
}

impl Stream {
    /// A stream whose timestamps count frames at this rate.
    pub fn new(picture: Picture, frame_rate: Rational) -> Self {
        Self { picture, time_base: frame_rate.inverse(), frame_rate }
    }
}
