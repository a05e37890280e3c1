//! The ffmpeg command that encodes one output, and the trial runs that choose its options.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::{ChildStdin, Command, Stdio};

use pixjit::{FieldOrder, Frame, Stream};

use super::formats::is_image;
use super::options::{AUDIO_FILTER, VIDEO_FILTER};
use super::probe::{count_streams, run_ffprobe};
use super::streams::{self, AudioHandling, Selection};
use super::tags::list_colour_options;
use super::{
    Container, EncoderConfig, Process, ffmpeg_command, file_url, has_extension, input_arguments, mov, resembles_pattern,
};
use crate::files::hdr::HdrSideData;
use crate::files::{enlarge_pipe, is_pipe, raw};

/// Containers whose usual codecs need a constant frame rate.
const CONSTANT_RATE_CONTAINERS: &str = "3gp avi dv m2ts m2v mpeg mpg mts mxf ogv ts vob";
/// Parts of the names of encoders that mark their output as progressive unless interlaced coding is enabled.
const INTERLACING_ENCODERS: &str = "264 mpeg2 mpeg4";
/// Seconds of each input that a trial run reads.
const TRIAL_DURATION: f64 = 0.2;

pub struct Job {
    pub path: PathBuf,
    pub stream: Stream,
    /// `None` if the frames are sent without timestamps, as rawvideo.
    pub muxer: Option<mov::Muxer>,
    pub first_pts: i64,
    pub config: EncoderConfig,
}

impl Job {
    /// The first frame's time in seconds.
    fn start_time(&self) -> f64 {
        self.first_pts.max(0) as f64 * self.stream.time_base.to_f64()
    }

    /// The output's duration in seconds, if `--frames` limits it.
    pub fn max_duration(&self) -> Option<f64> {
        self.config.max_frames.map(|count| self.start_time() + count as f64 / self.stream.frame_rate.to_f64())
    }

    /// Finds the best timing, interlacing, audio and subtitles that the output accepts, by encoding one frame with
    /// each. If none works the last is used, and the real run reports the cause.
    pub fn choose_selections(&self, frame: &Frame) -> Vec<Selection> {
        let mut choices = vec![self.list_timings()];
        if !is_image(&self.path) {
            choices.push(self.list_interlacing_modes());
            choices.extend(
                ["audio", "subtitle"]
                    .map(|codec_type| streams::list_selections(&self.config, codec_type, self.max_duration())),
            );
        }
        let mut chosen = Vec::new();
        for mut candidates in choices {
            let fallback = candidates.pop().unwrap_or_default();
            let is_accepted = |candidate: &Selection| {
                let selections = [&chosen[..], std::slice::from_ref(candidate)].concat();
                self.run_trial(frame, &selections, candidate.codec_type).unwrap_or(false)
            };
            chosen.push(candidates.into_iter().find(is_accepted).unwrap_or(fallback));
        }
        chosen
    }

    /// ffmpeg rounds a variable frame rate's timestamps, or duplicates frames. They are kept if the codec allows it.
    fn list_timings(&self) -> Vec<Selection> {
        let is_constant = self.config.options.sets_timing() || has_extension(&self.path, CONSTANT_RATE_CONTAINERS);
        if is_constant || !self.config.has_variable_rate() {
            return vec![Selection::default()];
        }
        let exact = ["-fps_mode", "passthrough", "-enc_time_base:v", &self.stream.time_base.to_string()];
        vec![Selection::new(&exact), Selection::default()]
    }

    /// Interlaced frames are coded as such if the codec and its profile allow it. The user's `-vf` may deinterlace them.
    fn list_interlacing_modes(&self) -> Vec<Selection> {
        let options = &self.config.options;
        let is_interlaced =
            self.stream.picture.field_order != FieldOrder::Progressive && options.get_value(VIDEO_FILTER).is_none();
        let needs_flags = options.video_encoder().is_none() || options.has_encoder_among(INTERLACING_ENCODERS);
        // H.264's baseline profile has no interlacing, and libx264 would switch to the main profile.
        let is_baseline = options.get_value("-profile -profile:v") == Some("baseline");
        if !is_interlaced || !needs_flags || is_baseline {
            return vec![Selection::default()];
        }
        // Without a stream specifier, so that ffmpeg merges the user's `-flags` into these.
        vec![Selection::new(&["-flags", "+ildct+ilme"]), Selection::default()]
    }

    /// Whether ffmpeg writes one frame with these `selections`, to a file that then has a stream of `codec_type`.
    fn run_trial(&self, frame: &Frame, selections: &[Selection], codec_type: Option<&str>) -> io::Result<bool> {
        let parent = if is_pipe(&self.path) { std::env::temp_dir() } else { self.path.with_file_name("") };
        let directory = tempfile::tempdir_in(parent)?;
        let path = directory.path().join(self.path.file_name().unwrap_or_default());
        let (mut process, mut pipe) = self.spawn(&path, selections, Some(TRIAL_DURATION))?;
        self.send_frame(&mut pipe, frame, true)?;
        drop(pipe);
        process.wait()?;
        // MPEG-TS accepts any codec, as a data stream that no player decodes.
        match codec_type.filter(|_| has_extension(&path, "ts m2ts mts")) {
            Some(codec_type) => Ok(count_streams(&run_ffprobe(&path, "-show_streams")?, codec_type) > 0),
            None => Ok(true),
        }
    }

    pub fn send_frame(&self, pipe: &mut ChildStdin, frame: &Frame, is_first: bool) -> io::Result<()> {
        let Some(muxer) = &self.muxer else { return raw::write_frame(pipe, &[], frame) };
        if is_first {
            let hdr = HdrSideData::for_output(self.stream.picture, self.config.inputs.first());
            let side_data = self.config.get_container(0).map_or(&[][..], Container::stream_side_data);
            let is_default = self.config.get_container(0).is_some_and(|file| file.video["disposition"]["default"] == 1);
            pipe.write_all(&muxer.encode_header(hdr, side_data, is_default))?;
        }
        let pts = (frame.pts.unwrap_or(0) - self.first_pts).max(0) as u64;
        raw::write_frame(pipe, &muxer.encode_frame_header(pts), frame)
    }

    /// Starts ffmpeg. It reads only the first `duration` seconds of the input files.
    pub fn spawn(
        &self,
        path: &Path,
        selections: &[Selection],
        duration: Option<f64>,
    ) -> io::Result<(Process, ChildStdin)> {
        let EncoderConfig { options, inputs, .. } = &self.config;
        let mut command = ffmpeg_command();
        // The inputs keep their indices, for the user's -map options.
        for input in inputs {
            match &input.container {
                Some(file) => {
                    command.args(duration.iter().flat_map(|duration| ["-t".into(), format!("{duration:.6}")]));
                    command.args(input_arguments(&file.path))
                }
                None => command.args(["-f", "ffmetadata", "-i", "/dev/null"]),
            };
        }
        self.add_video_input(&mut command);

        command.args(["-map", &format!("{}:0", inputs.len())]);
        command.args(selections.iter().flat_map(|selection| &selection.arguments));
        self.add_metadata(&mut command);
        let has_crossfade =
            selections.iter().flat_map(|selection| &selection.arguments).any(|name| name == "-filter_complex");
        let merged_options = if has_crossfade { format!("{VIDEO_FILTER} {AUDIO_FILTER}") } else { VIDEO_FILTER.into() };
        command.args(options.to_arguments(&merged_options));
        // A fourcc cannot distinguish the yuvj formats, whose conversions differ. rawvideo has no aspect ratio.
        let format = self.stream.picture.format;
        let to_jpeg = format.is_jpeg().then(|| format!("scale=in_range=pc:out_range=pc,format={format}"));
        let set_aspect = self.muxer.is_none().then(|| format!("setsar={}:max=65535", self.stream.picture.pixel_aspect));
        let filters: Vec<_> = [to_jpeg.as_deref(), set_aspect.as_deref(), options.get_value(VIDEO_FILTER)]
            .into_iter()
            .flatten()
            .collect();
        if !filters.is_empty() {
            command.args(["-vf", &filters.join(",")]);
        }
        for (input, file) in self.config.containers().filter(|_| options.has_any("-map")) {
            // The filtered video replaces the original.
            command.args(["-map", &format!("-{input}:{}", file.video["index"])]);
        }
        if resembles_pattern(path) {
            command.args(["-update", "1"]);
        }
        command.arg("-y").arg(file_url(path));
        if let Some((input, file)) = self.config.find_container("audio").filter(|_| !is_image(path)) {
            streams::add_clock_output(&mut command, input, file, AudioHandling::from_options(options));
        }

        let mut process = Process::spawn(command.stdin(Stdio::piped()))?;
        let pipe = process.child.stdin.take().expect("stdin is piped");
        enlarge_pipe(&pipe);
        Ok((process, pipe))
    }

    /// Adds the pipe as an input. Its tags are decoder options, which puts them on the frames.
    fn add_video_input(&self, command: &mut Command) {
        let Stream { picture, frame_rate, .. } = self.stream;
        if self.muxer.is_some() {
            command.args(["-f", "mov", "-c:v", "rawvideo"]);
        } else {
            command.args([
                "-f",
                "rawvideo",
                "-pixel_format",
                picture.format.name(),
                "-framerate",
                &frame_rate.to_string(),
            ]);
            command.args(["-video_size", &format!("{}x{}", picture.width, picture.height)]);
        }
        let first_input = self.config.inputs.first();
        let field_order = match picture.field_order {
            FieldOrder::Progressive => "progressive",
            FieldOrder::TopFirst => "tt",
            FieldOrder::BottomFirst => "bb",
        };
        command.args(["-field_order", field_order]).args(list_colour_options(picture, first_input));
        // ffmpeg starts an MPEG stream's clock at the first stream that the output uses.
        let has_audio = self.config.find_container("audio").is_some() && !self.config.options.has_any("-an");
        let is_video_clock =
            self.config.get_container(0).is_some_and(Container::is_mpeg_stream) && (!has_audio || is_image(&self.path));
        let start_time = if is_video_clock { 0.0 } else { self.start_time() };
        command.args(["-itsoffset", &format!("{start_time:.6}"), "-i", "pipe:0"]);
    }

    /// Copies the metadata of the first input's video stream, which ffmpeg does not map.
    fn add_metadata(&self, command: &mut Command) {
        command.args(["-metadata:s:v:0", "vendor_id="]);
        if self.config.options.has_any("-map_metadata") {
            return;
        }
        if let Some((input @ 1.., _)) = self.config.find_container("audio").or(self.config.containers().next()) {
            command.args(["-map_metadata", &input.to_string()]);
        }
        let tags = self.config.get_container(0).and_then(|file| file.video["tags"].as_object());
        for (key, value) in tags.into_iter().flatten().filter(|(key, _)| !key.eq_ignore_ascii_case("encoder")) {
            command.args(["-metadata:s:v:0", &format!("{key}={}", value.as_str().unwrap_or(""))]);
        }
    }
}
