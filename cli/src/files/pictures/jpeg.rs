//! Decodes and encodes JPEG. Y, Cb and Cr keep their values and subsampling, as in FFmpeg.

use std::io::{BufRead, Cursor, Seek};

use image::metadata::Orientation;
use image::{DynamicImage, GrayImage, RgbImage};
use img_parts::ImageICC;
use img_parts::jpeg::{Jpeg, markers};
use jpeg_encoder::{JpegColorType, PixelDensity, PixelDensityUnit, SamplingFactor};
use moxcms::{ColorProfile, DataColorSpace, Layout, TransformOptions};
use pixjit::{ChromaLocation, Family, Frame, Matrix, Picture, PixelFormat, Range, Rational};
use zune_jpeg::JpegDecoder;
use zune_jpeg::zune_core::{colorspace::ColorSpace, options::DecoderOptions};

use super::{ColourDescription, Decoded, Result, is_grey, png, swaps_axes, to_pixel_aspect};

const QUALITY: u8 = 92;
const END_MARKER: [u8; 2] = [markers::P, markers::EOI];
/// The comment with which FFmpeg marks limited range.
const LIMITED_RANGE_COMMENT: &[u8] = b"CS=ITU601";

/// The full-range YUV format with this subsampling.
fn find_yuv_format(subsampling: (u32, u32)) -> Option<PixelFormat> {
    PixelFormat::ALL.iter().copied().find(|format| format.is_jpeg() && format.subsampling() == subsampling)
}

/// The format that stores `original` with the same subsampling.
pub fn choose_format(original: PixelFormat) -> PixelFormat {
    match original.family() {
        Family::Gray => PixelFormat::Gray,
        _ => find_yuv_format(original.subsampling()).unwrap_or(PixelFormat::Yuvj420p),
    }
}

/// `picture` in `format`, with the matrix, range and chroma location that JPEG defines.
pub fn with_format(picture: Picture, format: PixelFormat) -> Picture {
    let mut picture = png::with_format(picture, format);
    if format.family() == Family::Yuv {
        picture.colour.matrix = Some(Matrix::Bt470bg);
        picture.colour.range = Some(Range::Full);
        picture.colour.chroma_location = Some(ChromaLocation::Center);
    }
    picture
}

/// Reads the headers leniently, to skip padding between segments.
fn read_header<R: BufRead + Seek>(file: R) -> Result<JpegDecoder<R>> {
    let options = DecoderOptions::default().set_strict_mode(false).set_max_width(usize::MAX).set_max_height(usize::MAX);
    let mut decoder = JpegDecoder::new_with_options(file, options);
    decoder.decode_headers().map_err(|error| format!("the JPEG header is damaged or unsupported: {error}"))?;
    Ok(decoder)
}

fn get_orientation(decoder: &JpegDecoder<impl BufRead + Seek>) -> Orientation {
    decoder.exif().and_then(|exif| Orientation::from_exif_chunk(exif)).unwrap_or(Orientation::NoTransforms)
}

/// The format that holds the file's own planes after its orientation is applied, if there is one.
fn find_subsampled_format(decoder: &mut JpegDecoder<impl BufRead + Seek>) -> Option<PixelFormat> {
    let orientation = get_orientation(decoder);
    let [luma, cb, cr, _] = decoder.raw_output().layout()?;
    let get_log2_ratio = |luma: usize, cb: usize, cr: usize| (0..3).find(|log2| cb == cr && cb << log2 == luma);
    let x =
        get_log2_ratio(luma.horizontal_sampling_factor, cb.horizontal_sampling_factor, cr.horizontal_sampling_factor)?;
    let y = get_log2_ratio(luma.vertical_sampling_factor, cb.vertical_sampling_factor, cr.vertical_sampling_factor)?;
    // Flipping a plane whose last chroma sample covers fewer pixels would shift chroma against luma.
    let is_divisible = luma.width.is_multiple_of(1 << x) && luma.height.is_multiple_of(1 << y);
    find_yuv_format(if swaps_axes(orientation) { (y, x) } else { (x, y) })
        .filter(|_| is_divisible || orientation == Orientation::NoTransforms)
}

fn get_format(decoder: &mut JpegDecoder<impl BufRead + Seek>) -> PixelFormat {
    match decoder.input_colorspace() {
        Some(ColorSpace::Luma) => PixelFormat::Gray,
        Some(ColorSpace::YCbCr) => find_subsampled_format(decoder).unwrap_or(PixelFormat::Yuvj444p),
        _ => PixelFormat::Rgb24,
    }
}

/// Reads the pixel format without decoding the pixels.
pub fn read_format(file: impl BufRead + Seek) -> Result<PixelFormat> {
    Ok(get_format(&mut read_header(file)?))
}

/// Accepts a file without an end marker, unless its last scan is truncated.
pub fn decode(bytes: &[u8]) -> Result<(Decoded, ColourDescription)> {
    let decoded = decode_terminated([bytes, &END_MARKER].concat().into())?;
    // The decoder detects truncation only in a sequential scan. Bytes after a complete scan have no effect.
    let is_progressive = read_header(Cursor::new(bytes))?.info().is_some_and(|info| info.sof.is_progressive());
    if is_progressive && !bytes.ends_with(&END_MARKER) {
        let padded = decode_terminated([bytes, &[0xaa; 64], &END_MARKER].concat().into());
        if !padded.is_ok_and(|padded| padded == decoded) {
            return Err("the JPEG is truncated within a progressive scan".into());
        }
    }
    Ok(decoded)
}

fn decode_terminated(bytes: img_parts::Bytes) -> Result<(Decoded, ColourDescription)> {
    let segments = Jpeg::from_bytes(bytes.clone()).map_err(|error| format!("the JPEG header is damaged: {error}"))?;
    let icc_profile = segments.icc_profile();
    let description = ColourDescription::from_icc(icc_profile.as_deref());
    let mut decoder = read_header(Cursor::new(&bytes[..]))?;
    let info = decoder.info().ok_or("the JPEG has no frame header")?;
    // The field `pixel_density` holds the sample precision.
    if info.pixel_density != 8 || info.sof.is_lossless() {
        let kind =
            format!("a {}-bit{} JPEG", info.pixel_density, if info.sof.is_lossless() { " lossless" } else { "" });
        return Ok((Decoded::Unsupported { kind, frame_count: 1 }, description));
    }

    let format = get_format(&mut decoder);
    let mut picture = with_format(Picture::new(format, info.width.into(), info.height.into()), format);
    picture.check()?;
    picture.pixel_aspect = read_pixel_aspect(&segments).unwrap_or(picture.pixel_aspect);
    let mut comments = segments.segments_by_marker(markers::COM);
    if format.is_jpeg() && comments.any(|comment| comment.contents().starts_with(LIMITED_RANGE_COMMENT)) {
        picture.format = format.name().replace("yuvj", "yuv").parse()?;
        picture.colour.range = Some(Range::Limited);
    }
    decoder.set_options(decoder.options().set_strict_mode(true));
    let planes = match format.family() {
        Family::Rgb => decode_rgb(&mut decoder, picture, icc_profile.as_deref()).map(|image| vec![image.into()]),
        _ if format.subsampling() == (0, 0) => decode_upsampled_planes(&mut decoder, picture),
        _ => decode_subsampled_planes(&mut decoder),
    };

    let orientation = get_orientation(&decoder);
    let mut samples = Vec::with_capacity(picture.packed_bytes());
    for mut plane in planes.map_err(|error| format!("the JPEG is truncated or damaged: {error}"))? {
        plane.apply_orientation(orientation);
        samples.extend_from_slice(plane.as_bytes());
    }
    if swaps_axes(orientation) {
        std::mem::swap(&mut picture.width, &mut picture.height);
        picture.pixel_aspect = picture.pixel_aspect.inverse();
    }
    Ok((Decoded::Still(picture, samples), description))
}

fn read_pixel_aspect(segments: &Jpeg) -> Option<Rational> {
    let jfif = segments.segments_by_marker(markers::APP0).find_map(|app| app.contents().strip_prefix(b"JFIF\0"))?;
    // The densities follow two bytes of version and one of unit.
    let read_density = |offset| Some(u16::from_be_bytes(*jfif.get(offset..)?.first_chunk()?).into());
    Some(to_pixel_aspect(read_density(3)?, read_density(5)?))
}

type Decoder<'a> = JpegDecoder<Cursor<&'a [u8]>>;

fn decode_interleaved(decoder: &mut Decoder, space: ColorSpace) -> Result<Vec<u8>> {
    decoder.set_options(decoder.options().jpeg_set_out_colorspace(space));
    Ok(decoder.decode()?)
}

/// Decodes an RGB or CMYK file. No pixel format holds CMYK, so its profile is applied here.
fn decode_rgb(decoder: &mut Decoder, picture: Picture, icc_profile: Option<&[u8]>) -> Result<RgbImage> {
    let is_cmyk = matches!(decoder.input_colorspace(), Some(ColorSpace::CMYK | ColorSpace::YCCK));
    let profile = icc_profile.and_then(|bytes| ColorProfile::new_from_slice(bytes).ok());
    let pixels = match profile.filter(|profile| is_cmyk && profile.color_space == DataColorSpace::Cmyk) {
        Some(profile) => {
            // JPEG stores inverted CMYK, and moxcms uses its RGBA layout for four inks.
            let inks: Vec<_> = decode_interleaved(decoder, ColorSpace::CMYK)?.into_iter().map(|ink| !ink).collect();
            let mut pixels = vec![0; picture.packed_bytes()];
            profile
                .create_transform_8bit(
                    Layout::Rgba,
                    &ColorProfile::new_srgb(),
                    Layout::Rgb,
                    TransformOptions::default(),
                )?
                .transform(&inks, &mut pixels)?;
            pixels
        }
        None => decode_interleaved(decoder, ColorSpace::RGB)?,
    };
    Ok(RgbImage::from_raw(picture.width, picture.height, pixels).ok_or("it has too few pixels")?)
}

/// Decodes to grey or 4:4:4.
fn decode_upsampled_planes(decoder: &mut Decoder, picture: Picture) -> Result<Vec<DynamicImage>> {
    let space = if is_grey(picture.format) { ColorSpace::Luma } else { ColorSpace::YCbCr };
    let pixels = decode_interleaved(decoder, space)?;
    let plane_count = picture.format.planes();
    let extract_plane = |index| {
        let samples = pixels.chunks_exact(plane_count).map(|pixel| pixel[index]).collect();
        Ok(GrayImage::from_raw(picture.width, picture.height, samples).ok_or("it has too few pixels")?.into())
    };
    (0..plane_count).map(extract_plane).collect()
}

fn decode_subsampled_planes(decoder: &mut Decoder) -> Result<Vec<DynamicImage>> {
    let mut session = decoder.raw_output();
    let layouts = &session.layout().ok_or("it has no plane layout")?[..3];
    let mut planes: Vec<_> =
        layouts.iter().map(|plane| GrayImage::new(plane.width as u32, plane.height as u32)).collect();
    let strides: Vec<_> = layouts.iter().map(|plane| plane.width).collect();
    let mut buffers: Vec<&mut [u8]> = planes.iter_mut().map(|plane| &mut **plane).collect();
    session.set_input_complete();
    session.decode_into_planes_strided(&mut buffers, &strides)?;
    Ok(planes.into_iter().map(Into::into).collect())
}

pub fn encode(frame: &Frame, description: &ColourDescription) -> Result<Vec<u8>> {
    let picture = frame.picture();
    let (log2_x, log2_y) = picture.format.subsampling();
    let sampling = SamplingFactor::from_factors(1 << log2_x, 1 << log2_y);
    let mut file = Vec::new();
    let mut encoder = jpeg_encoder::Encoder::new(&mut file, QUALITY);
    encoder.set_sampling_factor(sampling.ok_or_else(|| format!("JPEG cannot hold {}", picture.format))?);
    let Rational { num, den } = picture.pixel_aspect;
    if num != 0 {
        let divisor = num.max(den).div_ceil(u16::MAX.into());
        let density = ((num / divisor).max(1) as u16, (den / divisor).max(1) as u16);
        encoder.set_density(PixelDensity { density, unit: PixelDensityUnit::PixelAspectRatio });
    }
    if let Some(profile) = description.to_icc(is_grey(picture.format))? {
        encoder.add_icc_profile(&profile)?;
    }
    let planes = (0..picture.format.planes()).map(|index| frame.plane(index)).collect::<pixjit::Result<_>>()?;
    encoder.encode_image(PlanarImage { frame, planes })?;
    Ok(file)
}

/// Gives the encoder a planar frame. It takes 4:4:4 and subsamples that, so repeating chroma samples loses nothing.
struct PlanarImage<'a> {
    frame: &'a Frame,
    planes: Vec<&'a [u8]>,
}

impl jpeg_encoder::ImageBuffer for PlanarImage<'_> {
    fn get_jpeg_color_type(&self) -> JpegColorType {
        if self.planes.len() == 1 { JpegColorType::Luma } else { JpegColorType::Ycbcr }
    }

    fn width(&self) -> u16 {
        self.frame.picture().width as u16
    }

    fn height(&self) -> u16 {
        self.frame.picture().height as u16
    }

    fn fill_buffers(&self, y: u16, buffers: &mut [Vec<u8>; 4]) {
        let Picture { format, width, .. } = self.frame.picture();
        for (index, (plane, buffer)) in self.planes.iter().zip(buffers).enumerate() {
            let (log2_x, log2_y) = format.component_subsampling(index);
            let row = &plane[usize::from(y >> log2_y) * self.frame.stride(index)..];
            buffer.extend((0..width as usize).map(|x| row[x >> log2_x]));
        }
    }
}
