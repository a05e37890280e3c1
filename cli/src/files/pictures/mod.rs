//! PNG and JPEG, alone or in numbered sequences.
//!
//! A file's [`ColourDescription`] enters the graph as colour tags, where tags can express it. It is written to a
//! picture output unchanged if the graph leaves the tags unchanged, and otherwise a new one is made from the tags.

mod convert;
mod description;
mod jpeg;
mod png;
mod reader;

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use image::ImageFormat;
use image::metadata::Orientation;
use pixjit::{Family, Frame, Picture, PixelFormat, Rational};

use super::hdr::HdrSideData;
use super::sequence::Sequence;
use super::{Sink, SourceInfo};
pub use convert::unify_colour_spaces;
pub use description::ColourDescription;
pub use reader::{may_have_profile, open, open_with_ffmpeg};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// A file's content.
#[derive(PartialEq)]
enum Decoded {
    /// The picture, with its orientation applied, and its packed planes.
    Still(Picture, Vec<u8>),
    /// Content that only FFmpeg decodes. `kind` names it in an error message.
    Unsupported { kind: String, frame_count: u64 },
}

/// The closest picture that the file format supports.
pub fn choose_stored_picture(picture: Picture, file: ImageFormat) -> Picture {
    match file {
        ImageFormat::Jpeg => jpeg::with_format(picture, jpeg::choose_format(picture.format)),
        _ => png::with_format(picture, png::choose_format(&[picture.format])),
    }
}

/// The index of the input whose colour space the others are converted to: the first that is not grey.
fn find_reference<'a>(inputs: impl IntoIterator<Item = &'a SourceInfo>) -> usize {
    inputs.into_iter().position(|input| !is_grey(input.stream.picture.format)).unwrap_or(0)
}

fn is_grey(format: PixelFormat) -> bool {
    format.family() == Family::Gray
}

fn swaps_axes(orientation: Orientation) -> bool {
    use Orientation::*;
    matches!(orientation, Rotate90 | Rotate270 | Rotate90FlipH | Rotate270FlipH)
}

/// Converts a pair of pixel densities. FFmpeg reads and writes them as the numerator and denominator.
fn to_pixel_aspect(x_density: u32, y_density: u32) -> Rational {
    let mut divisor = x_density;
    let mut remainder = y_density;
    if divisor == 0 || remainder == 0 {
        return Rational::new(1, 1);
    }
    while remainder != 0 {
        (divisor, remainder) = (remainder, divisor % remainder);
    }
    Rational::new(x_density / divisor, y_density / divisor)
}

pub struct Writer {
    path: PathBuf,
    format: ImageFormat,
    description: ColourDescription,
    hdr_side_data: HdrSideData,
    frame_count: u64,
}

impl Writer {
    pub fn new(path: &Path, format: ImageFormat, picture: Picture, inputs: &[SourceInfo]) -> Self {
        let reference = inputs.get(find_reference(inputs));
        let description = ColourDescription::for_output(picture.colour, reference);
        let hdr_side_data = HdrSideData::for_output(picture, reference);
        Self { path: path.into(), format, description, hdr_side_data, frame_count: 0 }
    }
}

impl Sink for Writer {
    fn write_frame(&mut self, frame: &Frame) -> io::Result<()> {
        let bytes = match self.format {
            ImageFormat::Jpeg => jpeg::encode(frame, &self.description),
            _ => png::encode(frame, &self.description, self.hdr_side_data),
        };
        self.frame_count += 1;
        let path = Sequence::parse(&self.path).map_or(self.path.clone(), |sequence| sequence.path(self.frame_count));
        fs::write(path, bytes.map_err(io::Error::other)?)
    }
}
