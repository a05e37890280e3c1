//! Every other container, through the `ffmpeg` and `ffprobe` on the `PATH`.
//!
//! The goal is the file that `ffmpeg -i INPUT -vf GRAPH OPTIONS OUTPUT` writes. One ffmpeg decodes the video. A second
//! opens the same inputs, for their audio, subtitles and metadata, and reads the filtered frames as one more input.
//! Everything about those frames is declared on that input, so the user's options act as they do in ffmpeg alone.

mod decode;
mod encode;
mod formats;
mod frame_log;
mod frame_pipe;
mod job;
mod mov;
mod options;
mod probe;
mod projection;
mod streams;
mod tags;

use std::ffi::OsString;
use std::io::{self, BufRead, BufReader, ErrorKind};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::thread::{self, JoinHandle};

use super::extension;
use super::sequence::Sequence;
pub use decode::{open, read_as_png};
pub use encode::{Encoder, EncoderConfig};
pub use formats::choose_stored_picture;
pub use options::UserOptions;
pub use probe::Container;
pub use streams::AudioHandling;

/// The maximum number of lines of ffmpeg's log that are shown.
const MAX_LOG_LINES: usize = 8;

/// Whether the extension is that of a format with one picture per file.
pub fn is_still(path: &Path) -> bool {
    let extensions = "bmp dpx exr hdr j2k jls jp2 jxl pam pbm pcx pfm pgm phm ppm qoi ras sgi tga tif tiff xbm xwd";
    has_extension(path, extensions)
}

/// `extensions` are separated by spaces.
fn has_extension(path: &Path, extensions: &str) -> bool {
    let actual = extension(path);
    extensions.split(' ').any(|candidate| candidate == actual)
}

fn ffmpeg_command() -> Command {
    let mut command = Command::new("ffmpeg");
    command.args(["-nostdin", "-v", "error"]).stdin(Stdio::null()).stdout(Stdio::null());
    command
}

/// A name in which ffmpeg finds no option or protocol, and a `%d` pattern only in the last component.
fn file_url(path: &Path) -> OsString {
    let directory = path.with_file_name("");
    let is_pattern = is_still(path) && Sequence::parse(path).is_some();
    let parts: Vec<_> = directory.as_os_str().as_bytes().split(|&byte| byte == b'%').collect();
    let directory = parts.join(if is_pattern { &b"%%"[..] } else { b"%" });
    let path = Path::new(&OsString::from_vec(directory)).join(path.file_name().unwrap_or_default());
    OsString::from_iter(["file:".as_ref(), path.as_os_str()])
}

/// Whether ffmpeg must be told that the path of a single picture is not a pattern.
fn resembles_pattern(path: &Path) -> bool {
    is_still(path) && Sequence::parse(path).is_none() && path.as_os_str().as_bytes().contains(&b'%')
}

/// The arguments with which ffmpeg or ffprobe opens a file.
fn input_arguments(path: &Path) -> Vec<OsString> {
    let options: &[_] =
        if resembles_pattern(path) { &["-f", "image2", "-pattern_type", "none", "-i"] } else { &["-i"] };
    options.iter().map(OsString::from).chain([file_url(path)]).collect()
}

/// A running ffmpeg or ffprobe, which is killed on drop.
struct Process {
    child: Child,
    log: Option<JoinHandle<String>>,
}

impl Process {
    fn spawn(command: &mut Command) -> io::Result<Self> {
        let mut child = command.stderr(Stdio::piped()).spawn().map_err(|error| {
            let program = command.get_program().display();
            let help = "install FFmpeg, or use .y4m, .png, .jpg or .raw files";
            if error.kind() == ErrorKind::NotFound {
                io::Error::other(format!("{program} is not on the PATH; {help}"))
            } else {
                error
            }
        })?;
        let lines = BufReader::new(child.stderr.take().expect("it is piped")).split(b'\n').map_while(Result::ok);
        let first_lines = move || {
            let shown = lines.enumerate().filter(|(index, _)| *index < MAX_LOG_LINES);
            shown.map(|(_, line)| format!("\n  {}", String::from_utf8_lossy(&line))).collect()
        };
        Ok(Self { child, log: Some(thread::spawn(first_lines)) })
    }

    /// Waits for the process to exit. Returns its error log if the exit status is 0.
    fn wait(&mut self) -> io::Result<String> {
        let status = self.child.wait()?;
        let log = self.log.take().and_then(|log| log.join().ok()).unwrap_or_default();
        if status.success() { Ok(log) } else { Err(io::Error::other(format!("FFmpeg failed ({status}){log}"))) }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}
