//! One ffmpeg that decodes a container's video to one pixel format. Each frame keeps its own size and tags.
//!
//! Its standard output has a line with each frame's timestamp and byte count, followed by the samples. The frame's
//! other properties come from its log.

use std::io::{self, BufReader, Read};
use std::process::{ChildStdout, Command, Stdio};
use std::sync::mpsc::Receiver;
use std::time::Duration;

use pixjit::{Frame, PixelFormat};

use super::frame_log::{FrameProperties, LOGGING_FILTER, spawn_log_parser};
use super::streams::{AudioHandling, add_clock_output};
use super::{Container, Process, ffmpeg_command, input_arguments};
use crate::files::{enlarge_pipe, raw};

const LINES_AND_FRAMES: &str = "[f=framecrc:flush_packets=1]pipe:1|[f=rawvideo:flush_packets=1]pipe:1";
/// Clears the tags after they are logged, or ffmpeg would convert every frame to the first one's range and matrix.
const UNTAGGING_FILTER: &str = "setparams=range=unknown:colorspace=unknown";
/// ffmpeg logs a frame before it sends it, so this expires only if the log is missing.
const LOG_TIMEOUT: Duration = Duration::from_secs(30);

pub struct FramePipe {
    pub format: PixelFormat,
    /// The number of headers that have been read.
    pub frame_count: u64,
    /// The size of the latest frame's samples, until they have been read.
    unread_bytes: u64,
    stdout: BufReader<ChildStdout>,
    log: Receiver<FrameProperties>,
    pub process: Process,
}

pub struct FrameHeader {
    pub pts: Option<i64>,
    /// As decoded, before the conversion to the pipe's format.
    pub properties: FrameProperties,
}

impl FramePipe {
    pub fn spawn(container: &Container, format: PixelFormat, audio: AudioHandling) -> io::Result<Self> {
        let mut command = create_decode_command(container, &format!("{LOGGING_FILTER},{UNTAGGING_FILTER}"));
        // Metadata would be logged among the frames' properties.
        let no_metadata = ["-map_metadata", "-1", "-map_chapters", "-1"];
        command.args(no_metadata).args(["-nostats", "-noautoscale", "-pix_fmt", format.name()]);
        command.args(["-fps_mode", "passthrough", "-enc_time_base", &container.time_base().to_string()]);
        command.args(["-c:v", "rawvideo", "-f", "tee", LINES_AND_FRAMES]);
        add_clock_output(&mut command, 0, container, audio);
        // Standard error has only errors. The full log goes to a pipe on descriptor 0, which ffmpeg does not read.
        let (log_reader, log_writer) = io::pipe()?;
        command.env("FFREPORT", "file=/dev/fd/0:level=32").stdin(log_writer);
        let mut process = Process::spawn(command.stdout(Stdio::piped()))?;
        let stdout = BufReader::new(process.child.stdout.take().expect("stdout is piped"));
        enlarge_pipe(stdout.get_ref());
        Ok(Self { format, frame_count: 0, unread_bytes: 0, stdout, log: spawn_log_parser(log_reader), process })
    }

    /// Advances to the next frame, skipping any unread samples. Returns `None` at the end of the stream.
    pub fn read_header(&mut self) -> io::Result<Option<FrameHeader>> {
        io::copy(&mut self.stdout.by_ref().take(std::mem::take(&mut self.unread_bytes)), &mut io::sink())?;
        let mut line = raw::read_line(&mut self.stdout)?;
        while line.starts_with('#') {
            line = raw::read_line(&mut self.stdout)?;
        }
        if line.is_empty() {
            return Ok(None);
        }
        // The fields are stream, dts, pts, duration, size and checksum.
        let parse_field = |index: usize| line.split(',').nth(index)?.trim().parse::<i64>().ok();
        self.unread_bytes = parse_field(4).unwrap_or(0) as u64;
        self.frame_count += 1;
        let properties = self.log.recv_timeout(LOG_TIMEOUT);
        let properties = properties.map_err(|_| io::Error::other("FFmpeg did not log the frame's size and format"))?;
        Ok(Some(FrameHeader { pts: parse_field(2), properties }))
    }

    pub fn read_samples(&mut self, frame: &mut Frame) -> io::Result<()> {
        let byte_count = std::mem::take(&mut self.unread_bytes);
        if byte_count != frame.picture().packed_bytes() as u64 {
            return Err(io::Error::other(format!("FFmpeg sent {byte_count} bytes for {}", frame.picture())));
        }
        raw::read_frame(&mut self.stdout, frame)
    }
}

/// An ffmpeg command that selects the container's video, with its tiles joined, and applies `filters` to it.
pub fn create_decode_command(container: &Container, filters: &str) -> Command {
    let mut command = ffmpeg_command();
    command.args(input_arguments(&container.path));
    if container.is_tile() {
        command.args(["-filter_complex", &format!("[0:g:0]{filters}")]);
    } else {
        command.args(["-map", &format!("0:{}", container.video["index"]), "-vf", filters]);
    }
    command
}
