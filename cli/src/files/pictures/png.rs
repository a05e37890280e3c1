//! Decodes and encodes PNG.

use std::io::{BufRead, Cursor, Seek};

use image::metadata::Orientation;
use image::{DynamicImage, ImageFormat, ImageReader};
use pixjit::{Colour, Frame, Picture, PixelFormat};
use png::{BitDepth, ColorType, ScaledFloat};

use super::description::{CodePoints, ColourDescription};
use super::{Decoded, Result, is_grey, swaps_axes, to_pixel_aspect};
use crate::files::hdr::{ContentLight, HdrSideData, MasteringDisplay};

/// The formats that PNG supports, smallest first. Grey with alpha is read as RGBA.
const LAYOUTS: [(PixelFormat, ColorType, BitDepth); 6] = [
    (PixelFormat::Gray, ColorType::Grayscale, BitDepth::Eight),
    (PixelFormat::Gray16, ColorType::Grayscale, BitDepth::Sixteen),
    (PixelFormat::Rgb24, ColorType::Rgb, BitDepth::Eight),
    (PixelFormat::Rgb48, ColorType::Rgb, BitDepth::Sixteen),
    (PixelFormat::Rgba, ColorType::Rgba, BitDepth::Eight),
    (PixelFormat::Rgba64, ColorType::Rgba, BitDepth::Sixteen),
];

/// The smallest format that keeps the colour, alpha and depth (up to 16 bits) of all `originals`.
pub fn choose_format(originals: &[PixelFormat]) -> PixelFormat {
    let is_superset = |&format: &PixelFormat| {
        originals.iter().all(|&original| {
            format.depth() >= original.depth().min(16)
                && format.has_alpha() >= original.has_alpha()
                && is_grey(format) <= is_grey(original)
        })
    };
    LAYOUTS.into_iter().map(|(format, ..)| format).find(is_superset).unwrap_or(PixelFormat::Rgba64)
}

/// `picture` in one of PNG's formats, which have full range and no matrix.
pub fn with_format(picture: Picture, format: PixelFormat) -> Picture {
    let colour = Colour { matrix: None, range: None, chroma_location: None, ..picture.colour };
    Picture { format, colour, ..picture }
}

fn read_header<R: BufRead + Seek>(file: R) -> Result<png::Reader<R>> {
    let mut decoder = png::Decoder::new(file);
    decoder.set_ignore_text_chunk(true);
    decoder.set_transformations(png::Transformations::EXPAND);
    Ok(decoder.read_info()?)
}

fn get_format(header: &png::Reader<impl BufRead + Seek>) -> Result<PixelFormat> {
    let layout = match header.output_color_type() {
        (ColorType::GrayscaleAlpha, depth) => (ColorType::Rgba, depth),
        layout => layout,
    };
    let entry = LAYOUTS.into_iter().find(|&(_, colour_type, depth)| (colour_type, depth) == layout);
    Ok(entry.ok_or_else(|| format!("the PNG has the unsupported layout {layout:?}"))?.0)
}

/// Reads the pixel format without decoding the pixels.
pub fn read_format(file: impl BufRead + Seek) -> Result<PixelFormat> {
    get_format(&read_header(file)?)
}

pub fn read_icc_profile(bytes: &[u8]) -> Result<Option<Vec<u8>>> {
    Ok(read_header(Cursor::new(bytes))?.info().icc_profile.as_deref().map(Vec::from))
}

/// Reads the `mDCV` and `cLLI` chunks.
pub fn read_hdr_side_data(bytes: &[u8]) -> Result<HdrSideData> {
    let header = read_header(Cursor::new(bytes))?;
    // The decoder has doubled the stored chromaticities.
    let to_point = |(x, y): (ScaledFloat, ScaledFloat)| [x, y].map(|value| (value.into_scaled() / 2) as u16);
    Ok(HdrSideData {
        mastering_display: header.info().mastering_display_color_volume.map(|display| MasteringDisplay {
            red: to_point(display.chromaticities.red),
            green: to_point(display.chromaticities.green),
            blue: to_point(display.chromaticities.blue),
            white: to_point(display.chromaticities.white),
            max_luminance: display.max_luminance,
            min_luminance: display.min_luminance,
        }),
        content_light: header.info().content_light_level.map(|light| ContentLight {
            max_content: light.max_content_light_level,
            max_average: light.max_frame_average_light_level,
        }),
    })
}

pub fn decode(bytes: &[u8]) -> Result<(Decoded, ColourDescription)> {
    let header = read_header(Cursor::new(bytes))?;
    let info = header.info();
    let format = get_format(&header)?;
    Picture::new(format, info.width, info.height).check()?;
    let cicp = info.coding_independent_code_points;
    let mut description = ColourDescription {
        srgb_intent: info.srgb,
        gamma: info.gama_chunk,
        chromaticities: info.chrm_chunk,
        ..ColourDescription::from_icc(info.icc_profile.as_deref())
    };
    let code_points = cicp.map(|cicp| CodePoints { primaries: cicp.color_primaries, transfer: cicp.transfer_function });
    description.code_points = code_points.or(description.code_points);
    if let Some(animation) = info.animation_control.filter(|animation| animation.num_frames > 1) {
        let frame_count = animation.num_frames.into();
        return Ok((Decoded::Unsupported { kind: "an animated PNG".into(), frame_count }, description));
    }

    let mut reader = ImageReader::with_format(Cursor::new(bytes), ImageFormat::Png);
    reader.no_limits();
    let mut image: DynamicImage = match format {
        PixelFormat::Rgba => reader.decode()?.into_rgba8().into(),
        PixelFormat::Rgba64 => reader.decode()?.into_rgba16().into(),
        _ => reader.decode()?,
    };
    let orientation = info.exif_metadata.as_deref().and_then(Orientation::from_exif_chunk);
    image.apply_orientation(orientation.unwrap_or(Orientation::NoTransforms));
    let mut picture = Picture::new(format, image.width(), image.height());
    if let Some(density) = info.pixel_dims {
        let aspect = to_pixel_aspect(density.xppu, density.yppu);
        picture.pixel_aspect = if orientation.is_some_and(swaps_axes) { aspect.inverse() } else { aspect };
    }
    let mut samples = image.into_bytes();
    if cicp.is_some_and(|cicp| !cicp.is_video_full_range_image) {
        expand_range(&mut samples, format);
    }
    Ok((Decoded::Still(picture, samples), description))
}

/// Converts limited-range samples to full range, which filters assume for RGB. Alpha already has full range.
fn expand_range(samples: &mut [u8], format: PixelFormat) {
    let sample_bytes = format.sample_bytes() as usize;
    let scale = 1 << (format.depth() - 8);
    for (index, sample) in samples.chunks_exact_mut(sample_bytes).enumerate() {
        if !format.has_alpha() || index % 4 != 3 {
            let limited = sample.iter().rfold(0, |value, &byte| value << 8 | u32::from(byte));
            let full =
                ((limited.clamp(16 * scale, 235 * scale) - 16 * scale) * format.peak() + 109 * scale) / (219 * scale);
            sample.copy_from_slice(&full.to_le_bytes()[..sample_bytes]);
        }
    }
}

pub fn encode(frame: &Frame, description: &ColourDescription, hdr_side_data: HdrSideData) -> Result<Vec<u8>> {
    let Picture { format, width, height, pixel_aspect, .. } = frame.picture();
    let layout = LAYOUTS.into_iter().find(|layout| layout.0 == format);
    let mut info = png::Info::with_size(width, height);
    (_, info.color_type, info.bit_depth) = layout.ok_or_else(|| format!("PNG cannot hold {format}"))?;
    if description.icc_profile.is_some() {
        info.icc_profile = description.to_icc(is_grey(format))?.map(Into::into);
    } else {
        info.srgb = description.srgb_intent;
    }
    info.source_gamma = description.gamma;
    info.source_chromaticities = description.chromaticities;
    if pixel_aspect.num != 0 && pixel_aspect.num != pixel_aspect.den {
        let unit = png::Unit::Unspecified;
        info.pixel_dims = Some(png::PixelDimensions { xppu: pixel_aspect.num, yppu: pixel_aspect.den, unit });
    }
    let mut samples = frame.to_packed()?;
    if format.depth() == 16 {
        samples.as_chunks_mut::<2>().0.iter_mut().for_each(|sample| sample.reverse());
    }

    let mut file = Vec::new();
    let mut encoder = png::Encoder::with_info(&mut file, info)?;
    encoder.set_compression(png::Compression::Fast);
    let mut writer = encoder.write_header()?;
    if let Some(CodePoints { primaries, transfer }) = description.code_points {
        // The last two fields mean RGB and full range.
        writer.write_chunk(png::chunk::cICP, &[primaries, transfer, 0, 1])?;
    }
    if let Some(display) = hdr_side_data.mastering_display {
        let points = [display.red, display.green, display.blue, display.white].into_iter().flatten();
        let luminances = [display.max_luminance, display.min_luminance].into_iter().flat_map(u32::to_be_bytes);
        let chunk: Vec<_> = points.flat_map(u16::to_be_bytes).chain(luminances).collect();
        writer.write_chunk(png::chunk::mDCV, &chunk)?;
    }
    if let Some(ContentLight { max_content, max_average }) = hdr_side_data.content_light {
        writer.write_chunk(png::chunk::cLLI, [max_content, max_average].map(u32::to_be_bytes).as_flattened())?;
    }
    writer.write_image_data(&samples)?;
    writer.finish()?;
    Ok(file)
}
