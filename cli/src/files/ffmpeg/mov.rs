//! A minimal fragmented MOV muxer, which pipes raw frames to ffmpeg.
//!
//! MOV carries timestamps, an exact frame rate and HDR metadata together. y4m has no timestamps and NUT no HDR
//! metadata, and ffmpeg's Matroska demuxer rounds the frame rate and drops frames over 256 MiB.

use std::sync::LazyLock;

use pixjit::{Family, Picture, PixelFormat, Rational, Stream};
use serde_json::Value;

use super::projection::encode_projection_box;
use super::{Process, ffmpeg_command};
use crate::files::hdr::{ContentLight, HdrSideData, MasteringDisplay, to_nits};

const TRACK_ID: u32 = 1;
/// The largest sample that ffmpeg's demuxer accepts.
const MAX_FRAME_BYTES: usize = (1 << 30) - 1;

/// Whether ffmpeg knows the codes of planar float RGB. FFmpeg 9 does, and FFmpeg 5 does not.
static HAS_FLOAT_FOURCCS: LazyLock<bool> = LazyLock::new(|| {
    let input = "-f rawvideo -pixel_format gbrpf32le -s 1x1 -tag:v 0x21003347 -i /dev/zero";
    let mut command = ffmpeg_command();
    command.args(input.split(' ')).args(["-frames:v", "1", "-f", "null", "-"]);
    Process::spawn(&mut command).and_then(|mut process| process.wait()).is_ok()
});

/// The code by which ffmpeg's rawvideo decoder identifies a format, if there is one.
pub fn get_fourcc(format: PixelFormat) -> Option<[u8; 4]> {
    use PixelFormat::*;
    Some(match format {
        Gray => *b"Y800",
        Yuv410p => *b"YUV9",
        Yuv411p | Yuvj411p => *b"Y41B",
        Yuv420p | Yuvj420p => *b"I420",
        Yuv422p | Yuvj422p => *b"Y42B",
        Yuv440p | Yuvj440p => *b"440P",
        Yuv444p | Yuvj444p => *b"444P",
        Nv12 => *b"NV12",
        Nv21 => *b"NV21",
        Yuyv422 => *b"YUY2",
        Uyvy422 => *b"UYVY",
        Rgb24 => *b"RGB\x18",
        Bgr24 => *b"BGR\x18",
        Rgba => *b"RGBA",
        Bgra => *b"BGRA",
        Argb => *b"ARGB",
        Abgr => *b"ABGR",
        Rgb48 => *b"RGB\x30",
        Rgba64 => *b"RBA\x40",
        Rgb48Be => *b"\x30RGB",
        Rgba64Be => *b"\x40RBA",
        Rgb0 => *b"RGB\0",
        Bgr0 => *b"BGR\0",
        ZeroRgb => *b"\0RGB",
        ZeroBgr => *b"\0BGR",
        Rgb565 => *b"RGB\x10",
        Bgr565 => *b"BGR\x10",
        Ya8 => *b"Y2\0\x08",
        Gbrpf32 if *HAS_FLOAT_FOURCCS => *b"G3\0\x21",
        Gbrapf32 if *HAS_FLOAT_FOURCCS => *b"G4\0\x21",
        Gbrap14 => return None,
        // Any other big-endian format has the reversed code of the little-endian one.
        _ if format.is_big_endian() => {
            let [a, b, c, d] = get_fourcc(format.name().replace("be", "le").parse().ok()?)?;
            [d, c, b, a]
        }
        _ if format.is_float() || !format.is_planar() => return None,
        _ => {
            let family = if format.family() == Family::Rgb { b'G' } else { b'Y' };
            let subsampling = match format.subsampling() {
                (0, 0) => 0,
                (1, 0) => 10,
                (1, 1) => 11,
                _ => return None,
            };
            [family, b'0' + format.components().len() as u8, subsampling, format.depth() as u8]
        }
    })
}

pub struct Muxer {
    picture: Picture,
    fourcc: [u8; 4],
    time_base: Rational,
    /// Ticks per second.
    timescale: u32,
    /// Ticks per frame at the nominal frame rate.
    frame_duration: u32,
}

impl Muxer {
    /// Returns `None` if the pixel format has no fourcc or a frame is too large.
    pub fn new(Stream { picture, time_base, frame_rate }: Stream) -> Option<Self> {
        let fourcc = get_fourcc(picture.format).filter(|_| picture.packed_bytes() <= MAX_FRAME_BYTES)?;
        // The frame duration is always a whole number of ticks, and so is each timestamp unless this would overflow.
        let max_factor = i32::MAX as u32 / frame_rate.num.max(frame_rate.den);
        let factor = (time_base.den / gcd(time_base.den, frame_rate.num)).min(max_factor).max(1);
        let timescale = frame_rate.num * factor;
        Some(Self { picture, fourcc, time_base, timescale, frame_duration: frame_rate.den * factor })
    }

    /// The bytes before the first frame. `side_data` is ffprobe's for the stream, and `is_default` its disposition.
    pub fn encode_header(&self, hdr: HdrSideData, side_data: &[Value], is_default: bool) -> Vec<u8> {
        const NO_LANGUAGE: u32 = 0x7FFF << 16;
        const IDENTITY_MATRIX: [u32; 9] = [1 << 16, 0, 0, 0, 1 << 16, 0, 0, 0, 1 << 30];
        let Picture { width, height, pixel_aspect, .. } = self.picture;
        let mut sample_entry = encode_words(&[0, 1, 0, 0, 0, 0, width << 16 | height, 0, 0, 0]);
        sample_entry.extend([0; 34]); // Frame count and compressor name.
        sample_entry.extend([0, 24, 0xFF, 0xFF]); // Depth, and no palette.
        if pixel_aspect.num > 0 {
            sample_entry.extend(encode_leaf(b"pasp", &[pixel_aspect.num, pixel_aspect.den]));
        }
        sample_entry.extend(hdr.mastering_display.into_iter().flat_map(encode_mastering_display));
        sample_entry.extend(hdr.content_light.into_iter().flat_map(encode_content_light));
        sample_entry.extend(side_data.iter().filter_map(encode_projection_box).flatten());
        let sample_table = [
            encode_box(b"stsd", &[encode_words(&[0, 1]), encode_box(&self.fourcc, &[sample_entry])]),
            // ffmpeg takes the nominal frame rate from a table with a single entry.
            encode_leaf(b"stts", &[0, 1, 1, self.frame_duration]),
        ];
        let media = [
            encode_leaf(b"mdhd", &[0, 0, 0, self.timescale, 0, NO_LANGUAGE]),
            encode_leaf(b"hdlr", &[0, 0, u32::from_be_bytes(*b"vide"), 0, 0, 0]),
            encode_box(b"minf", &[encode_box(b"stbl", &sample_table)]),
        ];
        let track_header =
            [&[is_default.into(), 0, 0, TRACK_ID, 0, 0, 0, 0, 0, 0][..], &IDENTITY_MATRIX, &[0, 0]].concat();
        let track = encode_box(b"trak", &[encode_leaf(b"tkhd", &track_header), encode_box(b"mdia", &media)]);
        let defaults = encode_leaf(b"trex", &[0, TRACK_ID, 1, self.frame_duration, self.frame_bytes(), 0]);
        let movie_header = [&[0, 0, 0, self.timescale, 0, 0, 0, 0, 0][..], &IDENTITY_MATRIX, &[0; 7]].concat();
        encode_box(b"moov", &[encode_leaf(b"mvhd", &movie_header), track, encode_box(b"mvex", &[defaults])])
    }

    /// The bytes before a frame's samples: a fragment of one frame. `pts` is in the stream's time base.
    pub fn encode_frame_header(&self, pts: u64) -> Vec<u8> {
        const VERSION_1: u32 = 1 << 24;
        const BASE_IS_MOOF: u32 = 0x2_0000;
        const HAS_DATA_OFFSET: u32 = 1;
        let Rational { num, den } = self.time_base;
        let ticks = u128::from(pts) * u128::from(num) * u128::from(self.timescale) / u128::from(den);
        let encode = |data_offset| {
            let fragment = [
                encode_leaf(b"tfhd", &[BASE_IS_MOOF, TRACK_ID]),
                encode_leaf(b"tfdt", &[VERSION_1, (ticks >> 32) as u32, ticks as u32]),
                encode_leaf(b"trun", &[HAS_DATA_OFFSET, 1, data_offset]),
            ];
            let data_header = encode_words(&[8 + self.frame_bytes(), u32::from_be_bytes(*b"mdat")]);
            [encode_box(b"moof", &[encode_box(b"traf", &fragment)]), data_header].concat()
        };
        encode(encode(0).len() as u32)
    }

    fn frame_bytes(&self) -> u32 {
        self.picture.packed_bytes() as u32
    }
}

fn encode_mastering_display(display: MasteringDisplay) -> Vec<u8> {
    let points = [display.green, display.blue, display.red, display.white];
    let points = points.map(|[x, y]| u32::from(x) << 16 | u32::from(y));
    encode_leaf(b"mdcv", &[&points[..], &[display.max_luminance, display.min_luminance]].concat())
}

fn encode_content_light(light: ContentLight) -> Vec<u8> {
    let to_field = |luminance| to_nits(luminance).min(u16::MAX.into());
    encode_leaf(b"clli", &[to_field(light.max_content) << 16 | to_field(light.max_average)])
}

pub fn encode_box(kind: &[u8; 4], children: &[Vec<u8>]) -> Vec<u8> {
    let body = children.concat();
    [&(8 + body.len() as u32).to_be_bytes(), kind, &body[..]].concat()
}

pub fn encode_leaf(kind: &[u8; 4], words: &[u32]) -> Vec<u8> {
    encode_box(kind, &[encode_words(words)])
}

pub fn encode_words(words: &[u32]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_be_bytes()).collect()
}

fn gcd(a: u32, b: u32) -> u32 {
    if b == 0 { a } else { gcd(b, a % b) }
}
