//! The `pixjit` command, driven from a shell as its users drive it. The `ffmpeg` on the path makes and reads files.

mod changing_streams;
mod colour_descriptions;
mod commands;
mod containers;
mod docs;
mod errors;
mod ffmpeg_defaults;
mod ffmpeg_parity;
mod fields_and_hdr;
mod pictures;
mod pixel_formats;
mod y4m;

use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::{env, fs};

/// `ff` is a quiet ffmpeg, and `clip SIZE FRAMES ARGS...` has it write a test pattern.
const HELPERS: &str = r#"
    ff() { ffmpeg -nostdin -v error -y "$@"; }
    clip() { ff -f lavfi -i "testsrc=s=$1" -frames:v "$2" -strict -1 "${@:3}"; }
"#;

/// A temporary directory to run commands in.
struct Shell {
    directory: tempfile::TempDir,
    /// Where to find ffmpeg and ffprobe, before the `PATH`.
    ffmpeg_directory: Option<PathBuf>,
}

impl Shell {
    fn new() -> Self {
        Self { directory: tempfile::tempdir().unwrap(), ffmpeg_directory: None }
    }

    /// A shell for the `ffmpeg` on the `PATH`, and one for FFmpeg 9 if `PIXJIT_FFMPEG9_PREFIX` is set.
    fn for_each_ffmpeg() -> impl Iterator<Item = Self> {
        [Self::new()].into_iter().chain(Self::with_ffmpeg9())
    }

    fn with_ffmpeg9() -> Option<Self> {
        let prefix = PathBuf::from(env::var_os("PIXJIT_FFMPEG9_PREFIX")?);
        Some(Self { ffmpeg_directory: Some(prefix.join("bin")), ..Self::new() })
    }

    /// A directory with `in.y4m`: five frames of 32x18 yuv420p.
    fn with_clip() -> Self {
        let shell = Self::new();
        shell.run_ok("clip 32x18 5 -pix_fmt yuv420p in.y4m");
        shell
    }

    fn path(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }

    fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::write(self.path(name), bytes).unwrap();
    }

    /// The names in the directory, hidden ones included, but not the pipeline cache.
    fn list_files(&self) -> Vec<String> {
        let names =
            fs::read_dir(&self.directory).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
        let mut names: Vec<_> = names.filter(|name| name != "cache").collect();
        names.sort();
        names
    }

    fn run_script(&self, script: &str) -> Output {
        let binary_directory = Path::new(env!("CARGO_BIN_EXE_pixjit")).parent().unwrap();
        let directories = [binary_directory.into()].into_iter().chain(self.ffmpeg_directory.clone());
        let search_path = env::join_paths(directories.chain(env::split_paths(&env::var_os("PATH").unwrap()))).unwrap();
        Command::new("timeout")
            .args(["300", "bash", "-euo", "pipefail", "-c", &format!("{HELPERS}{script}")])
            .current_dir(&self.directory)
            .env("PATH", search_path)
            .env("XDG_CACHE_HOME", self.path("cache"))
            .env("PIXJIT_POISON", "1")
            .env("PIXJIT_DEVICE", env::var("PIXJIT_DEVICE").unwrap_or("cpu".into()))
            .stdin(Stdio::null())
            .output()
            .unwrap()
    }

    /// Asserts that the script succeeds, and returns its standard output.
    #[track_caller]
    fn run_ok(&self, script: &str) -> String {
        let Output { status, stdout, stderr } = self.run_script(script);
        let (stdout, stderr) = (String::from_utf8_lossy(&stdout), String::from_utf8_lossy(&stderr));
        assert!(status.success(), "{script}\n{status}\n{stdout}\n{stderr}");
        stdout.trim_end().into()
    }

    /// Asserts that the script exits with `status` and prints `expected_message`. Returns its standard error.
    #[track_caller]
    fn run_failing(&self, status: i32, expected_message: &str, script: &str) -> String {
        let output = self.run_script(script);
        let message = String::from_utf8_lossy(&output.stderr);
        assert!(
            output.status.code() == Some(status) && message.contains(expected_message),
            "{script}\n{}\n{message}",
            output.status
        );
        message.into()
    }

    /// ffprobe's values for these entries of a file's streams, with commas between values and spaces between lines.
    #[track_caller]
    fn probe(&self, file: &str, streams: &str, entries: &str) -> String {
        let lines = self
            .run_ok(&format!("ffprobe -v error -select_streams {streams} -show_entries {entries} -of csv=p=0 {file}"));
        lines.split_whitespace().map(|line| line.trim_end_matches(',')).collect::<Vec<_>>().join(" ")
    }

    /// A file's frames as ffmpeg decodes them.
    #[track_caller]
    fn decode_frames(&self, file: &str, format: &str) -> Vec<u8> {
        self.run_ok(&format!("ff -i {file} -fps_mode passthrough -pix_fmt {format} -f rawvideo decoded"));
        self.read("decoded")
    }
}

/// Asserts that the lengths are equal and that the mean absolute difference is at most `tolerance`.
#[track_caller]
fn assert_near(actual: &[u8], expected: &[u8], tolerance: f64) {
    assert!(
        !expected.is_empty() && actual.len() == expected.len(),
        "got {} bytes, expected {}",
        actual.len(),
        expected.len()
    );
    let mean = actual.iter().zip(expected).map(|(a, b)| f64::from(a.abs_diff(*b))).sum::<f64>() / expected.len() as f64;
    assert!(mean <= tolerance, "samples differ by {mean:.2} on average");
}
