//! Selects the audio and subtitle streams that go with the filtered video.

use std::path::PathBuf;
use std::process::Command;

use super::formats::is_image;
use super::options::AUDIO_FILTER;
use super::{Container, EncoderConfig, UserOptions};
use crate::args::RunArgs;
use crate::error::Result;
use crate::files::Format;

/// One way to write the streams of a kind. The encoder uses the first one that the output accepts.
#[derive(Clone, Default)]
pub struct Selection {
    pub arguments: Vec<String>,
    /// The `codec_type` of a stream that the output must then have.
    pub codec_type: Option<&'static str>,
    /// What to tell the user if this one is used.
    pub note: Option<String>,
}

impl Selection {
    pub fn new(arguments: &[&str]) -> Self {
        Self { arguments: arguments.iter().map(|&argument| argument.into()).collect(), ..Self::default() }
    }
}

/// What the encoding process does with an input's audio.
#[derive(Clone, Copy, PartialEq)]
pub enum AudioHandling {
    Omitted,
    Copied,
    Decoded,
}

impl AudioHandling {
    pub fn for_run(args: &RunArgs) -> Result<Self> {
        let holds_audio = |path: &PathBuf| Format::from_path(path, false) == Format::Container && !is_image(path);
        let options = UserOptions::parse(&args.encoder_options)?;
        Ok(if args.outputs.iter().any(holds_audio) { Self::from_options(&options) } else { Self::Omitted })
    }

    pub(super) fn from_options(options: &UserOptions) -> Self {
        if options.has_any("-an") {
            Self::Omitted
        } else if options.sets_encoding("a") && options.audio_encoder() != Some("copy") {
            Self::Decoded
        } else {
            Self::Copied
        }
    }
}

/// Adds an output that discards an MPEG stream's packets. ffmpeg derives such an input's start time and repairs its
/// discontinuities from the streams in use, and the repair depends on whether audio is decoded. The decoding and the
/// encoding process must therefore use the streams in the same way.
pub fn add_clock_output(command: &mut Command, input: usize, container: &Container, audio: AudioHandling) {
    if container.is_mpeg_stream() && audio != AudioHandling::Omitted {
        command.args(["-map", &format!("{input}:{}", container.video["index"]), "-map", &format!("{input}:a:0?")]);
        command.args(["-c:v", "copy", "-c:a", if audio == AudioHandling::Decoded { "pcm_s16le" } else { "copy" }]);
        // Renumbering the packets stops the muxer from logging errors about their order.
        command.args(["-bsf", "setts=ts=N", "-map_metadata", "-1", "-f", "null", "-"]);
    }
}

/// The ways to write the streams of `codec_type`, best first: copied, re-encoded, or omitted. `duration` is the
/// output's, in seconds, if it is limited.
pub fn list_selections(config: &EncoderConfig, codec_type: &'static str, duration: Option<f64>) -> Vec<Selection> {
    let kind = &codec_type[..1];
    let options = &config.options;
    // Subtitles would be out of step with clips that are joined.
    let is_excluded = options.has_any(&format!("-{kind}n")) || kind == "s" && !config.timeline.is_empty();
    let source = config.find_container(codec_type).filter(|_| !is_excluded);
    let Some((input, container)) = source else { return vec![Selection::default()] };
    let path = container.path.display();
    let is_mapped = options.has_any("-map");
    let crossfade = if kind == "a" && !is_mapped { build_crossfade(config, duration) } else { None };
    let map = match &crossfade {
        Some(graph) => Selection::new(&["-filter_complex", &format!("{graph}[mixed]"), "-map", "[mixed]"]),
        None if is_mapped => Selection::default(),
        None => Selection::new(&["-map", &format!("{input}:{kind}")]),
    };
    if options.sets_encoding(kind) {
        return vec![map];
    }

    let create_note = |action| Some(format!("cannot hold the {codec_type} of {path} as it is, so it is {action}"));
    let with_codec = |codec: Option<&str>, note| {
        let codec = codec.into_iter().flat_map(|codec| [format!("-c:{kind}"), codec.into()]);
        Selection {
            arguments: map.arguments.iter().cloned().chain(codec).collect(),
            codec_type: Some(codec_type),
            note,
        }
    };
    let mut selections = match (kind, crossfade) {
        ("a", Some(_)) => vec![with_codec(None, None)],
        ("a", None) => vec![with_codec(Some("copy"), None), with_codec(None, create_note("re-encoded"))],
        _ => [Some("copy"), None, Some("mov_text")].map(|codec| with_codec(codec, None)).into(),
    };
    selections.push(if is_mapped { map } else { Selection { note: create_note("omitted"), ..Selection::default() } });
    selections
}

/// A filter graph that fades each clip's first audio stream in and out with its video, if the timeline has any audio.
fn build_crossfade(config: &EncoderConfig, duration: Option<f64>) -> Option<String> {
    let mut chains = Vec::new();
    let first_input = config.timeline.first()?.input;
    let first_delay = first_input.and_then(|input| config.get_container(input)).map_or(0.0, Container::video_delay);
    for clip in &config.timeline {
        let Some(input) = clip.input else { continue };
        let Some(container) = config.get_container(input).filter(|file| file.count_streams("audio") > 0) else {
            continue;
        };
        // Time 0 is the clip's first video frame.
        let mut chain =
            format!("[{input}:a:0]asetpts=PTS-({})/TB,aresample=async=1:first_pts=0", container.video_delay());
        if clip.fade_in > 0.0 {
            chain += &format!(",afade=in:d={}", clip.fade_in);
        }
        if let Some(start) = clip.fade_out_start {
            chain += &format!(",afade=out:st={start}:d={},atrim=end={}", clip.fade_out, clip.min_duration());
        }
        let delay = (clip.start + first_delay) * 1e3;
        chains.push(format!("{chain},adelay={delay}:all=1[clip{}];", chains.len()));
    }
    let count = chains.len();
    let labels: String = (0..count).map(|index| format!("[clip{index}]")).collect();
    let trim = duration.map(|duration| format!("atrim=end={duration},")).unwrap_or_default();
    let user_filters = config.options.get_value(AUDIO_FILTER).unwrap_or("anull");
    (count > 0)
        .then(|| format!("{}{labels}amix={count}:normalize=0,asetpts=N/SR/TB,{trim}{user_filters}", chains.concat()))
}
