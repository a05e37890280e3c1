//! Static HDR metadata, as files store it: the mastering display (SMPTE ST 2086) and content light levels (CTA-861.3).

use pixjit::{HdrMetadata, Picture};
use serde_json::Value;

use super::{SourceInfo, parse_ratio};

/// Luminances are stored in units of 0.0001 cd/m².
pub const LUMINANCE_SCALE: u32 = 10_000;
const CHROMATICITY_SCALE: u32 = 50_000;

#[derive(Clone, Copy, Default, PartialEq)]
pub struct HdrSideData {
    pub mastering_display: Option<MasteringDisplay>,
    pub content_light: Option<ContentLight>,
}

/// Each chromaticity is x and y, in units of 0.00002.
#[derive(Clone, Copy, PartialEq)]
pub struct MasteringDisplay {
    pub red: [u16; 2],
    pub green: [u16; 2],
    pub blue: [u16; 2],
    pub white: [u16; 2],
    pub max_luminance: u32,
    pub min_luminance: u32,
}

/// MaxCLL and MaxFALL.
#[derive(Clone, Copy, PartialEq)]
pub struct ContentLight {
    pub max_content: u32,
    pub max_average: u32,
}

impl HdrSideData {
    /// Reads the first entry of each kind in ffprobe's `side_data_list`.
    pub fn from_ffprobe(entries: &[Value]) -> Self {
        Self {
            mastering_display: entries.iter().find_map(parse_mastering_display),
            content_light: entries.iter().find_map(parse_content_light),
        }
    }

    /// The side data of an output of `picture`: that of `input`, unless the graph has changed its light levels.
    pub fn for_output(picture: Picture, input: Option<&SourceInfo>) -> Self {
        let is_valid = |input: &&SourceInfo| {
            let original = input.stream.picture;
            original.colour.transfer == picture.colour.transfer && original.hdr_metadata == picture.hdr_metadata
        };
        input.filter(is_valid).map(|input| input.hdr_side_data).unwrap_or_default()
    }

    pub fn to_metadata(self) -> HdrMetadata {
        HdrMetadata {
            mastering_peak: self.mastering_display.map_or(0, |display| to_nits(display.max_luminance)),
            max_cll: self.content_light.map_or(0, |light| to_nits(light.max_content)),
        }
    }
}

/// Rounds a stored luminance to cd/m².
pub fn to_nits(luminance: u32) -> u32 {
    luminance.saturating_add(LUMINANCE_SCALE / 2) / LUMINANCE_SCALE
}

fn parse_mastering_display(entry: &Value) -> Option<MasteringDisplay> {
    let parse = |key: &str, scale: u32| Some((parse_ratio(entry[key].as_str()?)?.to_f64() * f64::from(scale)).round());
    let parse_point =
        |name| ["x", "y"].map(|axis| parse(&format!("{name}_{axis}"), CHROMATICITY_SCALE).unwrap_or(0.0) as u16);
    Some(MasteringDisplay {
        red: parse_point("red"),
        green: parse_point("green"),
        blue: parse_point("blue"),
        white: parse_point("white_point"),
        max_luminance: parse("max_luminance", LUMINANCE_SCALE)? as u32,
        min_luminance: parse("min_luminance", LUMINANCE_SCALE)? as u32,
    })
}

fn parse_content_light(entry: &Value) -> Option<ContentLight> {
    let parse = |key: &str| u32::try_from(entry[key].as_u64()?).ok()?.checked_mul(LUMINANCE_SCALE);
    Some(ContentLight { max_content: parse("max_content")?, max_average: parse("max_average")? })
}
