//! Chooses the pixel formats in which frames come from ffmpeg and go to it.

use std::path::Path;

use pixjit::{Colour, Family, Matrix, Picture, PixelFormat, Primaries};
use serde_json::Value;

use super::{EncoderConfig, UserOptions, has_extension, is_still, mov};
use crate::graph_settings::GraphSettings;

/// Parts of the names of encoders whose output many players decode only as 4:2:0.
const DELIVERY_ENCODERS: &str = "264 265 hevc vvc vp8 vp9 vpx av1 mpeg xvid theora h263 flv wmv";
/// Parts of the names of other encoders that take only YUV.
const YUV_ENCODERS: &str = "prores dnxhd dvvideo v210 speedhq vc2";
/// Parts of the names of encoders that store colour tags in their own bitstream.
const TAGGING_ENCODERS: &str = "264 265 hevc vvc vp9 av1 mpeg2 prores";
const ANIMATIONS: &str = "apng gif webp";
/// Containers in which the usual codecs have no colour tags.
const UNTAGGED_CONTAINERS: &str = "3gp asf avi flv mpeg mpg nut wmv";

/// Whether the file holds pictures only, with no other streams.
pub fn is_image(path: &Path) -> bool {
    is_still(path) || has_extension(path, ANIMATIONS)
}

/// The smallest format that loses nothing of the one in ffprobe's `descriptor`.
pub fn choose_decoded_format(descriptor: &Value) -> PixelFormat {
    let name = descriptor["name"].as_str().unwrap_or("");
    if let Ok(format) = name.replace("be", "le").parse() {
        return format;
    }
    let get_integer = |value: &Value| value.as_u64().unwrap_or(0) as u32;
    let has_alpha = descriptor["flags"]["alpha"] == 1;
    let is_float = name.contains("f16") || name.contains("f32");
    let depth = if is_float { 32 } else { get_integer(&descriptor["components"][0]["bit_depth"]).min(16) };
    let is_rgb = descriptor["flags"]["rgb"] == 1 || descriptor["flags"]["palette"] == 1 || name.starts_with("xyz");
    let family = match get_integer(&descriptor["nb_components"]) {
        1 if !is_rgb => Family::Gray,
        3.. if !is_rgb => Family::Yuv,
        _ => Family::Rgb,
    };
    match (family, depth, has_alpha) {
        (Family::Rgb, ..=8, false) if !name.contains("16") => PixelFormat::Rgb24,
        (Family::Rgb, ..=8, true) => PixelFormat::Rgba,
        (Family::Rgb, ..=16, false) => PixelFormat::Rgb48,
        (Family::Rgb, ..=16, true) => PixelFormat::Rgba64,
        _ => {
            let subsampling = (get_integer(&descriptor["log2_chroma_w"]), get_integer(&descriptor["log2_chroma_h"]));
            find_format(family, subsampling, depth, has_alpha)
        }
    }
}

/// The picture to send to the encoder. It is the graph's own, and ffmpeg converts it, unless ffmpeg would choose
/// 4:4:4 for a delivery codec or a matrix that players do not assume.
pub fn choose_stored_picture(
    picture: Picture,
    path: &Path,
    config: &EncoderConfig,
    settings: &GraphSettings,
) -> Picture {
    let format = picture.format;
    // If `ya16` is sent as RGBA, ffmpeg would choose 4:4:4.
    if format.family() == Family::Gray
        && !is_image(path)
        && choose_piped_format(format, path, config).family() == Family::Rgb
    {
        let rgba = Picture { format: PixelFormat::Rgba64, ..picture };
        return choose_stored_picture(rgba, path, config, settings);
    }
    let is_bt601 =
        |picture: Picture| matches!(picture.assumed_colour().matrix, Some(Matrix::Bt470bg | Matrix::Smpte170m));
    let source = config.inputs.first().map(|input| input.stream.picture);
    let mut stored = picture;
    if is_image(path) {
        // Image formats have no tag for any matrix but BT.601.
        if format.family() == Family::Yuv && !is_bt601(picture) {
            stored.format = find_format(Family::Rgb, (0, 0), format.depth(), format.has_alpha());
            stored.colour = Colour::default();
        }
    } else if let Some(yuv_format) = choose_yuv_format(picture, config, settings.formats.contains(&format)) {
        stored.format = yuv_format;
        if format.family() == Family::Rgb {
            let original = source.filter(|source| source.format.family() == Family::Yuv).map(|source| source.colour);
            let original = original.filter(|colour| colour.primaries == picture.colour.primaries).unwrap_or_default();
            let wide_gamut = (picture.colour.primaries == Some(Primaries::Bt2020)).then_some(Matrix::Bt2020);
            stored.colour = Colour { matrix: original.matrix.or(wide_gamut), range: None, ..original };
        }
    }
    let options = &config.options;
    if !is_image(path) && !settings.sets_matrix() && stored.format.family() == Family::Yuv {
        if options.has_encoder_among("mjpeg") {
            // JPEG has one matrix, which its decoders assume whatever the container says.
            stored.colour.matrix =
                if is_bt601(stored) { stored.assumed_colour().matrix } else { Some(Matrix::Bt470bg) };
        } else if has_extension(path, UNTAGGED_CONTAINERS) && !options.has_encoder_among(TAGGING_ENCODERS) {
            // Players guess the matrix from the size alone, and assume limited range. ffmpeg converts yuvj itself.
            stored.colour.matrix = Picture { colour: Colour::default(), ..stored }.assumed_colour().matrix;
            stored.colour.range = stored.colour.range.filter(|_| stored.format.is_jpeg());
        }
    }
    stored.format = choose_piped_format(stored.format, path, config);
    stored
}

/// The format in which frames of `format` go to ffmpeg. One without a fourcc goes as rawvideo, which has no timestamps.
fn choose_piped_format(mut format: PixelFormat, path: &Path, config: &EncoderConfig) -> PixelFormat {
    if format.is_float() {
        // ffmpeg clips binary16 when it converts it, and cannot convert from every packed float format.
        format = find_format(format.family(), (0, 0), 32, format.has_alpha());
    }
    let needs_timestamps = config.has_variable_rate() && !is_still(path);
    if mov::get_fourcc(format).is_some() || !needs_timestamps && needs_own_format(format, &config.options) {
        return format;
    }
    find_format(format.family(), format.subsampling(), format.depth().min(16), format.has_alpha())
}

/// Whether ffmpeg could not restore the samples from a format that has a fourcc.
fn needs_own_format(format: PixelFormat, options: &UserOptions) -> bool {
    let is_requested = options.pixel_format().is_some_and(|name| name.parse().ok() == Some(format));
    // FFmpeg 5 has no conversion to `nv16`.
    format.is_float() || is_requested && (format.family() != Family::Yuv || format == PixelFormat::Nv16)
}

/// The YUV format that pixjit converts to, or `None` to leave the conversion to ffmpeg.
fn choose_yuv_format(picture: Picture, config: &EncoderConfig, sets_format: bool) -> Option<PixelFormat> {
    let format = picture.format;
    let options = &config.options;
    let is_rgb = format.family() == Family::Rgb;
    let encoder = options.video_encoder().or(options.get_value("-f").filter(|muxer| is_rgb_muxer(muxer)));
    if options.has_encoder_among("rgb mjpeg") {
        return None;
    }
    if let Some(name) = options.pixel_format() {
        let requested = name.parse::<PixelFormat>().ok();
        return requested.filter(|requested| is_rgb && requested.family() == Family::Yuv && !requested.is_jpeg());
    }

    // The built-in JPEG reader upsamples chroma, so its format says nothing about the file's.
    let videos =
        config.inputs.iter().filter(|input| input.container.is_some() || !input.stream.picture.format.is_jpeg());
    let sources = videos.map(|input| input.stream.picture.format).filter(|format| format.family() == Family::Yuv);
    let source_depth = sources.clone().map(PixelFormat::depth).fold(10, u32::max);
    let depth = if is_rgb { format.depth().min(source_depth) } else { format.depth() };
    let (x, y) = sources.map(PixelFormat::subsampling).fold((1, 1), |a, b| (a.0.min(b.0), a.1.min(b.1)));
    let is_divisible = picture.width.is_multiple_of(1 << x) && picture.height.is_multiple_of(1 << y);
    let is_delivery = encoder.is_none() || options.has_encoder_among(DELIVERY_ENCODERS);
    let is_upsampled = format.family() == Family::Yuv && format.subsampling() == (0, 0) && !sets_format;
    if is_delivery && is_divisible && !options.needs_full_chroma() && (is_rgb || is_upsampled && (x, y) != (0, 0)) {
        let subsampled = find_format(Family::Yuv, (x, y), depth, format.has_alpha());
        Some(if format.is_jpeg() { subsampled.name().replace("yuv", "yuvj").parse().ok()? } else { subsampled })
    } else if is_rgb && is_delivery {
        Some(find_format(Family::Yuv, (0, 0), depth, format.has_alpha()))
    } else {
        let depth = format.depth().clamp(10, 16);
        (is_rgb && options.has_encoder_among(YUV_ENCODERS))
            .then(|| find_format(Family::Yuv, (0, 0), depth, format.has_alpha()))
    }
}

/// Whether the muxer's default encoder takes RGB.
fn is_rgb_muxer(muxer: &str) -> bool {
    ["rawvideo", "image2", "image2pipe", "gif", "apng", "webp"].contains(&muxer)
}

/// The smallest planar format with at least this much chroma and depth.
fn find_format(family: Family, (x, y): (u32, u32), depth: u32, has_alpha: bool) -> PixelFormat {
    // No planar grey format has alpha.
    let family = if family == Family::Gray && has_alpha { Family::Rgb } else { family };
    let is_usable = |format: &PixelFormat| format.is_planar() && !format.is_jpeg();
    let is_superset = |format: &PixelFormat| {
        (format.family() == family && format.has_alpha() == has_alpha && format.depth() >= depth)
            && (format.subsampling().0 <= x && format.subsampling().1 <= y)
            && (format.depth() == 32 || mov::get_fourcc(*format).is_some())
    };
    let candidates = PixelFormat::ALL.iter().copied().filter(is_usable).filter(is_superset);
    let size_key = |&format: &PixelFormat| (format.depth(), Picture::new(format, 16, 16).packed_bytes());
    candidates.min_by_key(size_key).unwrap_or(PixelFormat::Gbrapf32)
}
