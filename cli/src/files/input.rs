//! Opens an input by its name.

use std::fs::File;
use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::thread;

use pixjit::{Context, Frame, Residence};
use same_file::Handle;

use super::sequence::Sequence;
use super::{AudioHandling, Format, Source, SourceInfo, enlarge_pipe, ffmpeg, is_stdio, pictures, raw, y4m};
use crate::args::GraphArgs;
use crate::error::{Error, ErrorContext, Result};

pub struct Input {
    pub info: SourceInfo,
    /// The files that are read, which no output may replace.
    pub(super) paths: Vec<PathBuf>,
    name: String,
    source: Box<dyn Source>,
    frame_count: u64,
    /// How many times a single picture is sent.
    repeat_count: u64,
    still: Option<Frame>,
}

impl Input {
    /// Opens the inputs concurrently: one program may be writing to several of them, and ffmpeg is slow to start.
    pub fn open_all(graph_args: &GraphArgs, audio: AudioHandling) -> Vec<Self> {
        thread::scope(|scope| {
            let open =
                |index| scope.spawn(move || Self::open(index, graph_args, audio).unwrap_or_else(|error| error.exit()));
            let threads: Vec<_> = (0..graph_args.inputs.len()).map(open).collect();
            threads.into_iter().map(|thread| thread.join().expect("a panic ends the process")).collect()
        })
    }

    fn open(index: usize, graph_args: &GraphArgs, audio: AudioHandling) -> Result<Self> {
        let path = graph_args.inputs[index].as_path();
        let raw_stream = graph_args.get_raw_stream(index);
        let name = if is_stdio(path) { "standard input".into() } else { path.display().to_string() };
        let paths = match Sequence::parse(path).filter(|_| !path.exists()) {
            Some(sequence) => sequence.list_files().context(&name)?,
            None if is_stdio(path) => vec!["/dev/stdin".into()],
            None => vec![path.into()],
        };
        let opened = match (Format::from_path(path, raw_stream.is_some()), raw_stream) {
            (Format::Y4m, _) => open_file(path).and_then(y4m::open),
            (Format::Raw, Some(stream)) => open_file(path).and_then(|file| raw::open(file, stream)),
            (Format::Raw, None) => {
                return Err(Error::usage(format!("{name} is raw; describe it with --raw PIX_FMT:WxH")));
            }
            (Format::Picture(_), _) => pictures::open(paths.clone(), graph_args.rate),
            (Format::Container, _) if pictures::may_have_profile(path) => {
                paths[0].metadata().and_then(|_| pictures::open_with_ffmpeg(path))
            }
            (Format::Container, _) => paths[0].metadata().and_then(|_| ffmpeg::open(path, audio)),
        };
        let (info, source) = opened.context(&name)?;
        info.stream.picture.check().map_err(io::Error::other).context(&name)?;
        Ok(Self { info, paths, name, source, frame_count: 0, repeat_count: 0, still: None })
    }

    /// If the input is a single picture, repeats it for at least `duration` seconds.
    pub fn extend_still(&mut self, duration: f64) {
        if self.info.frame_count == Some(1) {
            let count = (duration * self.info.stream.frame_rate.to_f64()).round() as u64;
            self.repeat_count = self.repeat_count.max(count);
        }
    }

    /// The number of frames, including the repeats of a single picture, if it is known.
    pub fn total_frame_count(&self) -> Option<u64> {
        self.info.frame_count.map(|count| count.max(self.repeat_count))
    }

    /// Reads the next frame directly into device-visible memory.
    pub fn read_frame(&mut self, context: &Context) -> Result<Option<Frame>> {
        self.frame_count += 1;
        if let Some(still) = self.still.as_ref().filter(|_| self.frame_count <= self.repeat_count) {
            return Ok(Some(still.clone()));
        }
        match self.read_source(context).context(format_args!("{}, frame {}", self.name, self.frame_count))? {
            None if self.frame_count == 1 => Err(Error::new(format!("{}: the input has no frames", self.name))),
            Some(mut frame) if self.repeat_count > 1 => {
                frame.pts = None;
                Ok(Some(self.still.insert(frame).clone()))
            }
            frame => Ok(frame),
        }
    }

    fn read_source(&mut self, context: &Context) -> io::Result<Option<Frame>> {
        let Some(mut picture) = self.source.read_header()? else { return Ok(None) };
        if self.info.colour_description.is_some() {
            // The description applies to every frame, and replaces the decoder's tags.
            let first = self.info.stream.picture;
            picture.colour.primaries = first.colour.primaries;
            picture.colour.transfer = first.colour.transfer;
            picture.hdr_metadata = first.hdr_metadata;
        }
        let mut frame = Frame::new(context, picture, Residence::Host).map_err(io::Error::other)?;
        self.source.read_samples(&mut frame).map(|()| Some(frame))
    }

    pub(super) fn map_source(self, wrap: impl FnOnce(Box<dyn Source>) -> Box<dyn Source>) -> Self {
        Self { source: wrap(self.source), ..self }
    }
}

fn open_file(path: &Path) -> io::Result<File> {
    let file = if is_stdio(path) { Handle::stdin()?.as_file().try_clone()? } else { File::open(path)? };
    if file.is_terminal() {
        return Err(io::Error::other("cannot read video from a terminal; use a pipe or a file"));
    }
    enlarge_pipe(&file);
    Ok(file)
}
