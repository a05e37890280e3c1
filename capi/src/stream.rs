//! Descriptions of streams, and of frames in the caller's memory.

use std::ffi::{CString, c_char};
use std::mem::offset_of;
use std::ptr;
use std::sync::LazyLock;

use pixjit::{
    ChromaLocation, Colour, FieldOrder, Frame, HdrMetadata, Matrix, Picture, PixelFormat, Primaries, Range, Rational,
    RawPlane, Result, Stream, Transfer,
};

use crate::ffi::{self, SizedStruct, to_c_string, usage_error};

/// An exact ratio, like AVRational. 0/0 means unspecified.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct pixjit_rational {
    /// The numerator.
    pub num: i32,
    /// The denominator.
    pub den: i32,
}

/// The description of a graph's input or output.
///
/// The colour tags are the numbers of FFmpeg's enumerations. 0, FFmpeg's "unspecified" and values that pixjit
/// does not know all mean unspecified; matrix, range and chroma location are then inferred as players infer them.
/// pixjit knows every value of ITU-T H.273. A matrix that it cannot convert, such as YCgCo, passes through.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct pixjit_stream {
    /// `sizeof(pixjit_stream)`.
    pub size: usize,
    /// FFmpeg's name for the pixel format, such as "yuv420p". The names that pixjit returns are static.
    pub format: *const c_char,
    /// The width in pixels.
    pub width: u32,
    /// The height in pixels.
    pub height: u32,
    /// Frames per second. The default is 25.
    pub frame_rate: pixjit_rational,
    /// The unit of timestamps, in seconds. The default is one frame.
    pub time_base: pixjit_rational,
    /// A pixel's width over its height. The default is square, and 0/1 is unknown.
    pub pixel_aspect: pixjit_rational,
    /// An AVColorSpace.
    pub matrix: i32,
    /// An AVColorRange.
    pub range: i32,
    /// An AVColorPrimaries.
    pub primaries: i32,
    /// An AVColorTransferCharacteristic.
    pub transfer: i32,
    /// An AVChromaLocation.
    pub chroma_location: i32,
    /// The peak luminance of the mastering display in cd/m², or 0 if unknown. It is rounded to an integer.
    pub mastering_peak: f64,
    /// The maximum content light level (MaxCLL) in cd/m², or 0 if unknown.
    pub max_cll: u32,
    /// An AVFieldOrder. As in FFmpeg's muxers, TT and TB mean top field first, and BB and BT bottom field first.
    /// 0 means progressive. pixjit returns PROGRESSIVE, TT or BB.
    pub field_order: i32,
    /// An AVAlphaMode: 1 if colour is premultiplied by alpha. Any other value means straight, and pixjit returns 0.
    pub alpha_mode: i32,
}

// SAFETY: it is repr(C), starts with its size, and is valid when zeroed.
unsafe impl SizedStruct for pixjit_stream {
    // The alignment of `mastering_peak` skips the padding that ended the first version, which may be uninitialised.
    const MIN_SIZE: usize = offset_of!(Self, mastering_peak);
}

/// The values of AVFieldOrder. The first one for each order is the one that pixjit returns.
const FIELD_ORDERS: [(i32, FieldOrder); 6] = [
    (1, FieldOrder::Progressive),
    (2, FieldOrder::TopFirst),
    (3, FieldOrder::BottomFirst),
    (4, FieldOrder::TopFirst),
    (5, FieldOrder::BottomFirst),
    (0, FieldOrder::Progressive),
];

/// A frame's samples in host memory, as in an AVFrame.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct pixjit_planes {
    /// `sizeof(pixjit_planes)`.
    pub size: usize,
    /// The width in pixels.
    pub width: u32,
    /// The height in pixels.
    pub height: u32,
    /// Each plane's top row, at any alignment.
    pub data: [*mut u8; 4],
    /// Bytes from each row to the one below it, which may be negative. The bytes between rows are not modified.
    pub stride: [isize; 4],
}

// SAFETY: it is repr(C), starts with its size, and is valid when zeroed.
unsafe impl SizedStruct for pixjit_planes {}

impl pixjit_rational {
    fn to_positive(self, name: &str) -> Result<Option<Rational>> {
        match (self.num, self.den) {
            (0, 0..) => Ok(None),
            (num @ 1.., den @ 1..) => Ok(Some(Rational::new(num as u32, den as u32))),
            (num, den) => Err(usage_error(format!("`{name}` is {num}/{den}, which is not positive"))),
        }
    }
}

impl pixjit_stream {
    /// # Safety
    /// `stream` is null or follows the header's rules.
    pub(crate) unsafe fn read_picture(stream: *const Self) -> Result<Picture> {
        // SAFETY: the caller guarantees the struct and its string.
        Ok(unsafe { ffi::read_struct(stream, "stream")?.to_stream() }?.picture)
    }

    /// # Safety
    /// `format` is null or a C string.
    pub(crate) unsafe fn to_stream(self) -> Result<Stream> {
        // SAFETY: the caller guarantees the string.
        let format = unsafe { ffi::read_str(self.format, "format") }?.parse()?;
        let colour = Colour {
            matrix: Matrix::from_code(self.matrix).filter(|&matrix| matrix != Matrix::Rgb),
            range: Range::from_code(self.range),
            primaries: Primaries::from_code(self.primaries),
            transfer: Transfer::from_code(self.transfer),
            chroma_location: ChromaLocation::from_code(self.chroma_location),
        };
        let default_aspect = Rational::new((self.pixel_aspect.den == 0).into(), 1);
        let pixel_aspect = self.pixel_aspect.to_positive("pixel_aspect")?.unwrap_or(default_aspect);
        let Some(&(_, field_order)) = FIELD_ORDERS.iter().find(|(code, _)| *code == self.field_order) else {
            return Err(usage_error(format!("`field_order` is {}, which is not an AVFieldOrder", self.field_order)));
        };
        if !(0.0..f64::INFINITY).contains(&self.mastering_peak) {
            let peak = self.mastering_peak;
            return Err(usage_error(format!("`mastering_peak` is {peak}, but must be finite and non-negative")));
        }
        let hdr_metadata = HdrMetadata { mastering_peak: self.mastering_peak.round() as u32, max_cll: self.max_cll };
        let picture = Picture {
            colour,
            pixel_aspect,
            field_order,
            hdr_metadata,
            is_premultiplied: self.alpha_mode == 1,
            ..Picture::new(format, self.width, self.height)
        };
        picture.check()?;
        let frame_rate = self.frame_rate.to_positive("frame_rate")?.unwrap_or(Rational::new(25, 1));
        Ok(Stream {
            picture,
            frame_rate,
            time_base: self.time_base.to_positive("time_base")?.unwrap_or(frame_rate.inverse()),
        })
    }
}

impl From<Stream> for pixjit_stream {
    fn from(Stream { picture, time_base, frame_rate }: Stream) -> Self {
        static NAMES: LazyLock<Vec<CString>> =
            LazyLock::new(|| PixelFormat::ALL.iter().map(|format| to_c_string(format.name())).collect());
        let to_c_rational = |ratio: Rational| pixjit_rational { num: ratio.num as i32, den: ratio.den as i32 };
        let colour = picture.colour;
        Self {
            size: 0,
            format: NAMES[picture.format as usize].as_ptr(),
            width: picture.width,
            height: picture.height,
            frame_rate: to_c_rational(frame_rate),
            time_base: to_c_rational(time_base),
            pixel_aspect: to_c_rational(picture.pixel_aspect),
            matrix: colour.matrix.map_or(0, |tag| tag as i32),
            range: colour.range.map_or(0, |tag| tag as i32),
            primaries: colour.primaries.map_or(0, |tag| tag as i32),
            transfer: colour.transfer.map_or(0, |tag| tag as i32),
            chroma_location: colour.chroma_location.map_or(0, |tag| tag as i32),
            mastering_peak: picture.hdr_metadata.mastering_peak.into(),
            alpha_mode: picture.is_premultiplied.into(),
            max_cll: picture.hdr_metadata.max_cll,
            field_order: FIELD_ORDERS.iter().find(|entry| entry.1 == picture.field_order).map_or(0, |entry| entry.0),
        }
    }
}

impl pixjit_planes {
    /// Fails unless the planes can hold this picture.
    pub(crate) fn to_raw_planes(self, picture: Picture) -> Result<Vec<RawPlane>> {
        if (self.width, self.height) != (picture.width, picture.height) {
            return Err(usage_error(format!(
                "the planes are {}x{}, but the frame is {picture}",
                self.width, self.height
            )));
        }
        picture.check()?;
        let to_raw_plane = |plane: usize| {
            let (row_bytes, row_count) = picture.plane_size(plane);
            let data = self.data[plane];
            let stride = self.stride[plane];
            if data.is_null() {
                return Err(usage_error(format!("`data[{plane}]` is null, but {} has that plane", picture.format)));
            }
            if !(row_bytes..=isize::MAX as usize / row_count).contains(&stride.unsigned_abs()) {
                return Err(usage_error(format!(
                    "`stride[{plane}]` is {stride}, but a row of {picture} has {row_bytes} bytes"
                )));
            }
            let last_row_offset = stride * (row_count as isize - 1);
            let lowest_row = data.wrapping_offset(last_row_offset.min(0));
            let rows = ptr::slice_from_raw_parts_mut(lowest_row, last_row_offset.unsigned_abs() + row_bytes);
            Ok(RawPlane { rows, stride })
        };
        (0..picture.format.planes()).map(to_raw_plane).collect()
    }

    /// # Safety
    /// The planes' rows are readable, and are not the frame's own.
    pub(crate) unsafe fn copy_to(&self, frame: &mut Frame) -> Result<()> {
        for (plane, RawPlane { rows, stride }) in self.to_raw_planes(frame.picture())?.into_iter().enumerate() {
            // SAFETY: the range extends from the plane's lowest row to the end of its highest.
            frame.write_plane(plane, unsafe { &*rows }, stride)?;
        }
        Ok(())
    }

    /// # Safety
    /// The planes' rows are writable, and are not the frame's own.
    pub(crate) unsafe fn copy_from(&self, frame: &Frame) -> Result<()> {
        for (plane, RawPlane { rows, stride }) in self.to_raw_planes(frame.picture())?.into_iter().enumerate() {
            // SAFETY: the range extends from the plane's lowest row to the end of its highest.
            frame.read_plane(plane, unsafe { &mut *rows }, stride)?;
        }
        Ok(())
    }
}
