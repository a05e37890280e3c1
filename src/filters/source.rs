//! `color` and `nullsrc`: sources of constant frames.

use crate::PixelFormat::{Rgba64, Uyvy422, Yuyv422};
use crate::filters::prelude::*;
use crate::planner::wrap_sample;
use crate::{Colour, Range, Rational};

filters! {
    /// Generates frames of one colour.
    COLOR("color") = |options: ColorOptions| create(options.stream, Some(options.colour));
    /// Generates frames in which every sample is 0.
    NULLSRC("nullsrc") = |options: StreamOptions| create(options, None);
}

options! {
    struct ColorOptions {
        /// The fill colour.
        colour as "color|c": Rgba = colour(), "black";
        stream: StreamOptions;
    }
}

options! {
    struct StreamOptions {
        /// The frame size.
        size as "size|s": Spanned<(u32, u32)> = size(), "320x240";
        /// The frame rate.
        rate as "rate|r": Rational = rate(), "25";
        /// The length of the stream. If omitted or negative, the stream never ends.
        duration as "duration|d": Option<i64> = duration();
        /// The sample aspect ratio.
        sar: Rational = ratio(), "1";
    }
}

struct Source {
    /// If `None`, every sample is 0.
    colour: Option<Rgba>,
    picture: Picture,
}

fn create(options: StreamOptions, colour: Option<Rgba>) -> Result<Filter> {
    let (width, height) = options.size.value;
    let mut picture = Picture::new(PixelFormat::Yuv420p, width, height);
    picture.check().map_err(|error| error.at(options.size.span()))?;
    picture.pixel_aspect = options.sar;
    let source = Source { colour, picture };
    Ok(Filter {
        input_count: 0,
        formats: Formats::same(if colour.is_some() { list_fillable_formats() } else { FormatSet::ALL }),
        sync_mode: SyncMode::Source {
            rate: options.rate,
            duration: options.duration.filter(|&duration| duration >= 0),
        },
        ..Filter::new(move |context, inputs| source.apply(context, inputs))
    })
}

impl Source {
    fn apply<'d>(&self, context: &FilterContext<'_, 'd>, _: &[Image<'d>]) -> Result<Image<'d>> {
        let mut picture = Picture { format: context.format, ..self.picture };
        // `nullsrc` leaves its output untagged, so that it adopts the tags of the stream it is combined with.
        let Some(colour) = self.colour else {
            return Ok(Image::new(picture, |_| wrap_sample(context.planner.dag.int(0), context.format)));
        };
        if context.format.family() == Family::Yuv {
            picture.colour =
                Colour { range: context.colour.range.filter(|_| !context.format.is_jpeg()), ..context.colour };
        }
        picture.colour = picture.assumed_colour();
        require_encodable_colour(&picture, colour)?;
        Ok(fill_picture(context, picture, colour))
    }
}

/// The formats that FFmpeg can fill with a colour.
pub(super) fn list_fillable_formats() -> FormatSet {
    FormatSet::ALL
        .filter(|format| !(format.is_float() || format.is_big_endian() || format.has_bit_fields()))
        .without(&[Rgba64, Yuyv422, Uyvy422])
}

/// Returns an error if `colour` cannot be encoded in `picture`. A grey has the same samples under every matrix.
pub(super) fn require_encodable_colour(picture: &Picture, [red, green, blue, _]: Rgba) -> Result<()> {
    if red == green && green == blue { Ok(()) } else { super::scaling::require_convertible_matrix(picture) }
}

/// Creates an image of one colour. As in FFmpeg, 8-bit levels are scaled to the peak of deeper formats.
pub(super) fn fill_picture<'d>(context: &FilterContext<'_, 'd>, picture: Picture, colour: Rgba) -> Image<'d> {
    let tags = picture.assumed_colour();
    let [red, green, blue, alpha] = colour.map(|level| f64::from(level) / 255.0);
    let mut levels = [red, green, blue, alpha];
    if picture.format.family() != Family::Rgb {
        let (kr, kb) = super::scaling::luma_weights(tags.matrix);
        let luma = kr * red + (1.0 - kr - kb) * green + kb * blue;
        let (black, luma_range, chroma_range, neutral) = match tags.range {
            Some(Range::Limited) => (16.0 / 255.0, 219.0 / 255.0, 224.0 / 255.0, 128.0 / 255.0),
            _ => (0.0, 1.0, 1.0, 0.5),
        };
        // The epsilon keeps rounding error from taking a grey's chroma below neutral.
        let chroma = |level: f64, weight: f64| (level - luma) / (2.0 - 2.0 * weight) * chroma_range + neutral + 1e-12;
        levels = [luma * luma_range + black, chroma(blue, kb), chroma(red, kr), alpha];
    }
    match picture.format.alpha_index() {
        Some(index) => levels[index] = alpha,
        // FFmpeg fills padding with zeros.
        None => levels[3] = 0.0,
    }
    if picture.format.is_float() {
        return Image::new(picture, |component| context.number(levels[component]).cast(Type::F32));
    }
    let peak = picture.format.peak();
    // The mask tells the planner that the sample is in range, whatever the colour.
    Image::new(picture, |component| context.integer((levels[component] * f64::from(peak)).round()) & peak as i32)
}
