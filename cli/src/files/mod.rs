//! The files that frames come from and go to. Each format is a [`Source`] and a [`Sink`].

mod ffmpeg;
mod hdr;
mod input;
mod output;
mod pictures;
mod raw;
mod sequence;
mod staging;
mod y4m;

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use image::ImageFormat;
use pixjit::{Frame, Picture, Rational, Stream};

pub use ffmpeg::AudioHandling;
pub use input::Input;
pub use output::Output;
pub use pictures::unify_colour_spaces;
pub use staging::discard_staged_outputs;

trait Source: Send {
    /// Advances to the next frame and returns its picture, or `None` at the end of the stream.
    fn read_header(&mut self) -> io::Result<Option<Picture>>;

    /// Fills a frame of that size and pixel format.
    fn read_samples(&mut self, frame: &mut Frame) -> io::Result<()>;
}

pub trait Sink: Send {
    fn write_frame(&mut self, frame: &Frame) -> io::Result<()>;

    /// Whether the output needs no more frames, as after `-- -t 1`.
    fn is_complete(&self) -> bool {
        false
    }

    fn finish(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// A source's properties that are known before its first frame is read. Later frames may have another picture.
#[derive(Clone)]
pub struct SourceInfo {
    pub stream: Stream,
    /// Set for PNG and JPEG.
    colour_description: Option<pictures::ColourDescription>,
    /// The approximate number of frames, if known.
    pub frame_count: Option<u64>,
    hdr_side_data: hdr::HdrSideData,
    /// Set if ffmpeg reads the input.
    container: Option<Arc<ffmpeg::Container>>,
}

impl SourceInfo {
    fn new(stream: Stream, frame_count: Option<u64>) -> Self {
        Self { stream, colour_description: None, frame_count, hdr_side_data: Default::default(), container: None }
    }

    /// The approximate duration in seconds, unless it is unknown or the input is a single picture.
    pub fn duration(&self) -> Option<f64> {
        self.frame_count.filter(|&count| count > 1).map(|count| count as f64 / self.stream.frame_rate.to_f64())
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Format {
    Y4m,
    Raw,
    Picture(ImageFormat),
    /// Any other format, which ffmpeg reads and writes.
    Container,
}

impl Format {
    fn from_path(path: &Path, raw_pipes: bool) -> Self {
        match extension(path).as_str() {
            "y4m" => Self::Y4m,
            "raw" | "yuv" | "rgb" => Self::Raw,
            "png" => Self::Picture(ImageFormat::Png),
            "jpg" | "jpeg" => Self::Picture(ImageFormat::Jpeg),
            "" if raw_pipes && is_pipe(path) => Self::Raw,
            "" if is_pipe(path) => Self::Y4m,
            _ => Self::Container,
        }
    }
}

fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

/// Whether the path means standard input or output.
pub fn is_stdio(path: &Path) -> bool {
    ["-", "/dev/stdin", "/dev/stdout"].map(Path::new).contains(&path)
}

/// Writes a file atomically. Fails if it is one of `input_paths`.
pub fn write_atomically(path: &Path, bytes: &[u8], input_paths: &[PathBuf]) -> crate::error::Result<()> {
    let write = || {
        let registry = staging::FileRegistry::new(input_paths.iter().map(PathBuf::as_path));
        registry.check_not_input(if is_stdio(path) { Path::new("/dev/stdout") } else { path })?;
        if is_stdio(path) {
            return io::stdout().write_all(bytes).and_then(|()| io::stdout().flush());
        }
        let staging = (!is_pipe(path)).then(|| staging::Staging::new(path, registry.into())).transpose()?;
        std::fs::write(staging.as_ref().map_or(path.into(), staging::Staging::path), bytes)?;
        staging.map_or(Ok(()), staging::Staging::commit)
    };
    crate::error::ErrorContext::context(write(), path.display())
}

/// Whether the path is a pipe or a device, which is used in place and only once.
fn is_pipe(path: &Path) -> bool {
    is_stdio(path) || path.metadata().is_ok_and(|metadata| !metadata.is_file() && !metadata.is_dir())
}

/// Enlarges a pipe's buffer, to reduce context switches between its reader and writer.
fn enlarge_pipe(pipe: impl std::os::fd::AsFd) {
    #[cfg(target_os = "linux")]
    let _ = rustix::pipe::fcntl_setpipe_size(pipe, 1 << 20);
}

/// Parses `30000/1001` or `30000:1001`.
pub fn parse_ratio(text: &str) -> Option<Rational> {
    let (num, den) = text.split_once(['/', ':'])?;
    Some(Rational::new(num.parse().ok()?, den.parse().ok().filter(|&den| den > 0)?))
}
