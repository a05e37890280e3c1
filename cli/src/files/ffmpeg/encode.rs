//! Writes a container: ffmpeg encodes the frames and adds the inputs' audio, subtitles and metadata.

use std::io;
use std::path::Path;
use std::process::ChildStdin;

use pixjit::{Frame, Stream};

use super::job::Job;
use super::{Container, Process, UserOptions, mov};
use crate::error::print_note;
use crate::files::{Sink, SourceInfo, extension, is_pipe};
use crate::timeline::Clip;

/// What an encoder needs to know about the run.
#[derive(Clone)]
pub struct EncoderConfig {
    pub options: UserOptions,
    pub inputs: Vec<SourceInfo>,
    pub timeline: Vec<Clip>,
    /// The value of `--frames`, to which the other streams are trimmed.
    pub max_frames: Option<u64>,
}

impl EncoderConfig {
    pub(super) fn get_container(&self, input: usize) -> Option<&Container> {
        self.inputs.get(input)?.container.as_deref()
    }

    pub(super) fn containers(&self) -> impl Iterator<Item = (usize, &Container)> {
        (0..self.inputs.len()).filter_map(|input| Some((input, self.get_container(input)?)))
    }

    /// The first input that has a stream of `codec_type`, and its index.
    pub(super) fn find_container(&self, codec_type: &str) -> Option<(usize, &Container)> {
        self.containers().find(|(_, container)| container.count_streams(codec_type) > 0)
    }

    pub(super) fn has_variable_rate(&self) -> bool {
        self.containers().any(|(_, container)| container.has_variable_rate())
    }
}

pub struct Encoder {
    job: Job,
    /// Started at the first frame, whose timestamp is an argument.
    process: Option<Process>,
    pipe: Option<ChildStdin>,
    notes: Vec<String>,
}

impl Encoder {
    pub fn new(path: &Path, mut stream: Stream, config: EncoderConfig) -> io::Result<Self> {
        if extension(path).is_empty() && !config.options.has_any("-f") {
            return Err(io::Error::other("the file name needs an extension, such as .mp4, .y4m or .png"));
        }
        // The graph gets the average of a variable frame rate, but ffmpeg converts to the nominal one.
        let source =
            config.get_container(0).filter(|file| file.has_variable_rate() && file.frame_rate() == stream.frame_rate);
        stream.frame_rate = source.and_then(|file| file.get_ratio("r_frame_rate")).unwrap_or(stream.frame_rate);
        let job = Job { path: path.into(), stream, muxer: mov::Muxer::new(stream), first_pts: 0, config };
        Ok(Self { job, process: None, pipe: None, notes: Vec::new() })
    }

    fn start(&mut self, first_frame: &Frame) -> io::Result<()> {
        self.job.first_pts = first_frame.pts.unwrap_or(0);
        let job = &self.job;
        let selections = job.choose_selections(first_frame);
        let (process, pipe) = job.spawn(&job.path, &selections, job.max_duration())?;
        self.process = Some(process);
        self.pipe = Some(pipe);
        self.notes = selections.into_iter().filter_map(|selection| selection.note).collect();
        Ok(())
    }
}

impl Sink for Encoder {
    fn write_frame(&mut self, frame: &Frame) -> io::Result<()> {
        let is_first = self.process.is_none();
        if is_first {
            self.start(frame)?;
        }
        match self.pipe.as_mut().map_or(Ok(()), |pipe| self.job.send_frame(pipe, frame, is_first)) {
            // ffmpeg has all the frames that it needs, or has failed. `finish` tells which.
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => self.pipe = None,
            result => result?,
        }
        Ok(())
    }

    fn is_complete(&self) -> bool {
        self.pipe.is_none()
    }

    fn finish(&mut self) -> io::Result<()> {
        self.pipe = None;
        let log = self.process.as_mut().map_or(Ok(String::new()), Process::wait)?;
        // ffmpeg 5 exits with status 0 even if it could not finish the file.
        let has_failed = log.contains("Error writing") || log.contains("Error closing");
        let path = &self.job.path;
        if has_failed || !is_pipe(path) && path.with_file_name("").read_dir()?.next().is_none() {
            return Err(io::Error::other(format!("FFmpeg did not write the file{log}")));
        }
        self.notes.iter().for_each(|note| print_note(format!("a .{} file {note}", extension(path))));
        Ok(())
    }
}
