//! Opens a picture file, or a numbered sequence of them, as a source.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};

use image::ImageFormat;
use pixjit::{Family, Frame, Picture, PixelFormat, Rational, Stream};

use super::convert::convert_frame;
use super::{ColourDescription, Decoded, jpeg, png};
use crate::files::hdr::HdrSideData;
use crate::files::{AudioHandling, Source, SourceInfo, extension, ffmpeg, raw};

/// A sequence has the colour space of its first file, and a pixel format that holds those of all files.
pub fn open(paths: Vec<PathBuf>, rate: Rational) -> io::Result<(SourceInfo, Box<dyn Source>)> {
    if let [path] = &paths[..] {
        return open_file(path, rate);
    }
    let first = SequenceFile::open(paths[0].clone(), rate)?;
    // A file that cannot be read is reported when the sequence reaches it.
    let mut formats: Vec<_> = paths.iter().filter_map(|path| read_format(path)).collect();
    formats.dedup();
    let mut picture = first.picture;
    if formats.len() > 1 {
        formats.push(picture.format);
        let format = png::choose_format(&formats);
        let is_yuv = format == PixelFormat::Rgb24 && formats.iter().all(|format| format.family() != Family::Rgb);
        picture = jpeg::with_format(picture, if is_yuv { PixelFormat::Yuvj444p } else { format });
    }
    let description = first.description.clone();
    let info = SourceInfo {
        colour_description: Some(description.clone()),
        hdr_side_data: first.hdr_side_data,
        ..SourceInfo::new(Stream::new(picture, rate), Some(paths.len() as u64))
    };
    let mut remaining_paths = paths.into_iter();
    remaining_paths.next();
    Ok((info, Box::new(SequenceReader { file: first, remaining_paths, picture, description, rate })))
}

/// Whether the extension is that of a picture format that FFmpeg reads and that can embed an ICC profile.
pub fn may_have_profile(path: &Path) -> bool {
    ["avif", "heic", "heif", "jxl", "psd", "tif", "tiff", "webp"].contains(&extension(path).as_str())
}

/// Opens such a picture. Its description is its colour tags, or without a transfer tag its ICC profile.
pub fn open_with_ffmpeg(path: &Path) -> io::Result<(SourceInfo, Box<dyn Source>)> {
    let (mut info, source) = ffmpeg::open(path, AudioHandling::Copied)?;
    let Picture { format, mut colour, .. } = info.stream.picture;
    // Applying a profile would clip floats.
    if !format.is_float() {
        let mut description = ColourDescription::for_output(colour, Some(&info));
        if colour.transfer.is_none()
            && let Some(container) = &info.container
            && let Some(profile) = png::read_icc_profile(&ffmpeg::read_as_png(container)?).map_err(io::Error::other)?
        {
            description = ColourDescription::from_icc(Some(&profile));
            colour = description.apply_tags(colour);
        }
        info.stream.picture.colour = colour;
        info.colour_description = Some(description);
    }
    Ok((info, source))
}

fn read_format(path: &Path) -> Option<PixelFormat> {
    let mut file = BufReader::new(File::open(path).ok()?);
    match image::guess_format(file.fill_buf().ok()?).ok()? {
        ImageFormat::Jpeg => jpeg::read_format(file).ok(),
        _ => png::read_format(file).ok(),
    }
}

/// The file format is detected from the content, not the extension.
fn open_file(path: &Path, rate: Rational) -> io::Result<(SourceInfo, Box<dyn Source>)> {
    let bytes = fs::read(path)?;
    let file_format = image::guess_format(&bytes);
    let (decoded, description) = match file_format {
        Ok(ImageFormat::Jpeg) => jpeg::decode(&bytes),
        Ok(ImageFormat::Png) => png::decode(&bytes),
        _ => Err("the file is neither PNG nor JPEG".into()),
    }
    .map_err(io::Error::other)?;
    let (mut info, source): (_, Box<dyn Source>) = match decoded {
        Decoded::Still(picture, samples) => (
            SourceInfo::new(Stream::new(picture, rate), Some(1)),
            Box::new(StillReader { picture: Some(picture), samples }),
        ),
        Decoded::Unsupported { kind, frame_count } => {
            let (mut info, source) = ffmpeg::open(path, AudioHandling::Copied)
                .map_err(|error| io::Error::other(format!("reading {kind} needs FFmpeg: {error}")))?;
            info.frame_count = Some(frame_count);
            if frame_count == 1 {
                info.stream = Stream::new(info.stream.picture, rate);
            }
            (info, source)
        }
    };
    if matches!(file_format, Ok(ImageFormat::Png)) {
        info.hdr_side_data = png::read_hdr_side_data(&bytes).map_err(io::Error::other)?;
    }
    let picture = &mut info.stream.picture;
    picture.hdr_metadata = info.hdr_side_data.to_metadata();
    picture.colour = description.apply_tags(picture.colour);
    Ok((SourceInfo { colour_description: Some(description), ..info }, source))
}

struct StillReader {
    /// `None` once it has been read.
    picture: Option<Picture>,
    /// The packed planes.
    samples: Vec<u8>,
}

impl Source for StillReader {
    fn read_header(&mut self) -> io::Result<Option<Picture>> {
        Ok(self.picture.take())
    }

    fn read_samples(&mut self, frame: &mut Frame) -> io::Result<()> {
        raw::read_frame(&mut &std::mem::take(&mut self.samples)[..], frame)
    }
}

struct SequenceFile {
    path: PathBuf,
    picture: Picture,
    description: ColourDescription,
    hdr_side_data: HdrSideData,
    source: Box<dyn Source>,
}

impl SequenceFile {
    fn open(path: PathBuf, rate: Rational) -> io::Result<Self> {
        let (info, source) = open_file(&path, rate).map_err(|error| add_path(&path, error))?;
        Ok(Self {
            path,
            picture: info.stream.picture,
            description: info.colour_description.unwrap_or_default(),
            hdr_side_data: info.hdr_side_data,
            source,
        })
    }

    /// Reads the samples, converted to the pixel format of `frame` and to the colour space `description`.
    fn read_samples(&mut self, frame: &mut Frame, description: &ColourDescription) -> super::Result<()> {
        let get_coding = |picture: Picture| (picture.format, picture.colour.range);
        if get_coding(self.picture) == get_coding(frame.picture()) && !self.description.needs_conversion(description) {
            return Ok(self.source.read_samples(frame)?);
        }
        let mut original = Frame::new(frame.context(), self.picture, frame.residence())?;
        self.source.read_samples(&mut original)?;
        convert_frame(&original, &self.description, frame, description)
    }
}

fn add_path(path: &Path, error: impl std::fmt::Display) -> io::Error {
    io::Error::other(format!("{}: {error}", path.display()))
}

struct SequenceReader {
    file: SequenceFile,
    remaining_paths: std::vec::IntoIter<PathBuf>,
    /// The pixel format and tags of every frame.
    picture: Picture,
    description: ColourDescription,
    rate: Rational,
}

impl Source for SequenceReader {
    fn read_header(&mut self) -> io::Result<Option<Picture>> {
        while self.file.source.read_header().map_err(|error| add_path(&self.file.path, error))?.is_none() {
            let Some(path) = self.remaining_paths.next() else { return Ok(None) };
            self.file = SequenceFile::open(path, self.rate)?;
        }
        let Picture { width, height, pixel_aspect, .. } = self.file.picture;
        Ok(Some(Picture { width, height, pixel_aspect, ..self.picture }))
    }

    fn read_samples(&mut self, frame: &mut Frame) -> io::Result<()> {
        self.file.read_samples(frame, &self.description).map_err(|error| add_path(&self.file.path, error))?;
        // FFmpeg's timestamps start again in each file.
        frame.pts = None;
        Ok(())
    }
}
