//! The colour tags of the frames that are sent to ffmpeg.

use pixjit::{Colour, Family, Picture};

use crate::files::SourceInfo;

struct Tag {
    /// The option of ffmpeg's decoder.
    option: &'static str,
    /// The key in ffprobe's report.
    key: &'static str,
    get_code: fn(Colour) -> Option<u8>,
}

const TAGS: [Tag; 6] = [
    Tag { option: "-colorspace", key: "color_space", get_code: |colour| Some(colour.matrix? as u8) },
    Tag { option: "-color_range", key: "color_range", get_code: |colour| Some(colour.range? as u8) },
    Tag { option: "-color_primaries", key: "color_primaries", get_code: |colour| Some(colour.primaries? as u8) },
    Tag { option: "-color_trc", key: "color_transfer", get_code: |colour| Some(colour.transfer? as u8) },
    Tag {
        option: "-chroma_sample_location",
        key: "chroma_location",
        get_code: |colour| Some(colour.chroma_location? as u8),
    },
    Tag { option: "-alpha_mode", key: "alpha_mode", get_code: |_| None },
];

/// The decoder options that tag frames of `picture`. Where pixjit only assumed a tag of `input` and the graph kept it,
/// the file's own value passes through: one that pixjit lacks, or none if players will make the same assumption.
pub fn list_colour_options(picture: Picture, input: Option<&SourceInfo>) -> Vec<String> {
    let default = Picture { colour: Colour::default(), ..picture }.assumed_colour();
    let container = input.and_then(|input| input.container.as_deref());
    // The tags of an RGB input describe no YUV samples, and RGB has only one matrix and range.
    let is_comparable = |source: &Picture| ![source, &picture].iter().any(|other| other.format.family() == Family::Rgb);
    let source = input.map(|input| input.stream.picture);
    let mut options = Vec::new();
    for Tag { option, key, get_code } in TAGS {
        let code = get_code(picture.assumed_colour());
        let file_value = container.and_then(|file| file.get_tag(key));
        let is_assumed = source
            .filter(|source| code.is_none() || is_comparable(source))
            .is_some_and(|source| get_code(source.colour).is_none() && get_code(source.assumed_colour()) == code);
        let value = match is_assumed && (file_value.is_some() || code == get_code(default)) {
            true => file_value.map(String::from),
            false => code.map(|code| code.to_string()),
        };
        let is_applicable = match key {
            "chroma_location" => picture.format.subsampling() != (0, 0),
            "alpha_mode" => picture.format.has_alpha(),
            _ => true,
        };
        options.extend(value.filter(|_| is_applicable).into_iter().flat_map(|value| [option.into(), value]));
    }
    options
}
