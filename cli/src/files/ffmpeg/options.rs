//! The user's ffmpeg output options, and which of pixjit's defaults they override.

use std::ffi::OsString;

use crate::error::{Error, Result};

#[derive(Clone)]
pub struct UserOptions(Vec<OsString>);

impl UserOptions {
    pub fn parse(arguments: &[OsString]) -> Result<Self> {
        let options = Self(arguments.into());
        if options.has_any("-filter_complex -filter_complex_script -lavfi") {
            return Err(Error::usage("a complex filter graph after -- would bypass -g; use -vf or -af there"));
        }
        if options.video_encoder() == Some("copy") {
            return Err(Error::usage("filtered video cannot use the codec `copy`; name an encoder with -c:v"));
        }
        Ok(options)
    }

    /// The arguments, less the options in `names` and their values.
    pub fn to_arguments(&self, excluded_names: &str) -> impl Iterator<Item = &OsString> {
        let is_excluded = move |index: usize| is_one_of(&self.0[index], excluded_names);
        let is_kept = move |&index: &usize| !is_excluded(index) && (index == 0 || !is_excluded(index - 1));
        (0..self.0.len()).filter(is_kept).map(|index| &self.0[index])
    }

    /// The value of the last option that has one of `names`, which are separated by spaces.
    pub fn get_value(&self, names: &str) -> Option<&str> {
        self.0.array_windows().rfind(|[name, _]| is_one_of(name, names)).and_then(|[_, value]| value.to_str())
    }

    /// Whether any option has one of `names`, with or without a stream specifier.
    pub fn has_any(&self, names: &str) -> bool {
        self.names().any(|option| names.split(' ').any(|name| option.split(':').next() == Some(name)))
    }

    fn names(&self) -> impl Iterator<Item = &str> {
        self.0.iter().filter_map(|argument| argument.to_str()).filter(|argument| argument.starts_with('-'))
    }

    /// Whether the options choose how streams of a `kind` (`a` or `s`) are encoded.
    pub fn sets_encoding(&self, kind: &str) -> bool {
        let aliases = match kind {
            "a" => "-acodec -ab -ac -af -aq -ar -apad -async -ch_layout -channel_layout -sample_fmt",
            _ => "-scodec",
        };
        let is_specific = |option: &str| option.split(':').nth(1) == Some(kind) && !option.starts_with("-disposition");
        self.has_any(aliases) || self.names().any(is_specific) || self.get_value("-c -codec").is_some()
    }

    pub fn sets_timing(&self) -> bool {
        self.has_any("-r -fpsmax -fps_mode -vsync -enc_time_base -target")
    }

    pub fn limits_duration(&self) -> bool {
        self.has_any("-t -to -frames -vframes -fs -shortest")
    }

    pub fn video_encoder(&self) -> Option<&str> {
        self.get_value("-vcodec -c -c:v -c:v:0 -c:0 -codec -codec:v -codec:v:0")
    }

    /// Whether the video encoder's name contains one of `parts`, which are separated by spaces.
    pub fn has_encoder_among(&self, parts: &str) -> bool {
        self.video_encoder().is_some_and(|name| parts.split(' ').any(|part| name.contains(part)))
    }

    pub fn audio_encoder(&self) -> Option<&str> {
        self.get_value("-acodec -c:a -c:a:0 -codec:a -codec:a:0")
    }

    pub fn pixel_format(&self) -> Option<&str> {
        self.get_value("-pix_fmt -pix_fmt:v -pix_fmt:v:0")
    }

    /// Whether the options ask for lossless encoding, a 4:4:4 profile, or a format by way of a filter.
    pub fn needs_full_chroma(&self) -> bool {
        let has_value = |names, part| self.get_value(names).is_some_and(|value| value.contains(part));
        self.get_value("-qp -qp:v -crf -crf:v") == Some("0")
            || has_value("-lossless", "1")
            || has_value("-x265-params", "lossless=1")
            || has_value("-profile -profile:v", "444")
            || has_value(VIDEO_FILTER, "format=")
    }
}

pub const VIDEO_FILTER: &str = "-vf -filter:v -filter:v:0";
pub const AUDIO_FILTER: &str = "-af -filter:a -filter:a:0";

fn is_one_of(argument: &OsString, names: &str) -> bool {
    names.split(' ').any(|name| argument == name)
}
