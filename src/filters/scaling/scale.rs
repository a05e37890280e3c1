//! `scale`: resizes and converts the pixel format and colour space.

use super::Scaler;
use super::dither::Dither;
use super::kernel::{CustomKernel, KernelParameters, Shape, Tuning, kernel_name};
use super::light::{Curve, Direction, TransferContext, convert_primaries, get_primaries, map_rgb};
use super::scaler::merge_tags;
use super::size::{Fit, Sizing};
use super::tags::{ColourSpec, MatrixAndRange, PrimariesAndTransfer, tag};
use crate::filters::prelude::*;
use crate::planner::MatrixOrigin;
use crate::{ChromaLocation, FieldOrder, HdrMetadata, Transfer};

filters! {
    /// Resizes the picture and converts its pixel format and colour space.
    SCALE("scale") = |options: Options, arguments| create(options, arguments);
}

options! {
    pub(super) struct Options {
        /// The output width. 0 or omitted means the input's; `-n` keeps the aspect ratio, at a multiple of n.
        /// Without `h`, it must be a size such as `1280x720`.
        width as "w|width": Option<Deferred> = deferred_formula();
        /// The output height, with the same special values as `w`.
        height as "h|height": Option<Deferred> = deferred_formula();
        /// The kernel, as libswscale flags. If no option selects a kernel, the graph's `sws_flags` do.
        flags as "flags|sws_flags": Option<Scaler> = custom(
            || Kind::Flags(Scaler::flag_names().collect()),
            |argument| Scaler::from_flags(argument.text, argument.span()),
        );
        /// Whether to scale each field separately. -1 or `auto` does so if the input is flagged as interlaced.
        by_field as "interl": Option<bool> = custom(|| Kind::Text("0, 1 or -1"), parse_optional_boolean), "-1";
        /// The output size, instead of `w` and `h`.
        size as "size|s": Spanned<Option<(u32, u32)>> = size();
        coding: MatrixAndRange;
        /// Overrides the input's chroma location (`in_`), or converts to this one (`out_`).
        chroma_locations as ["in_chroma_loc", "out_chroma_loc"]: [Option<ChromaLocation>; 2] =
            tag(ChromaLocation::NAMES, ChromaLocation::from_code), "auto";
        light: PrimariesAndTransfer;
        /// FFmpeg's older form of `in_chroma_loc`: the vertical offset in 1/256 pixel. -513 means unspecified.
        in_v_chr_pos: Option<usize> = keyword(CHROMA_OFFSETS), "-513";
        /// The input's horizontal chroma offset, like `in_v_chr_pos`.
        in_h_chr_pos: Option<usize> = keyword(&CHROMA_OFFSETS[..3]), "-513";
        /// The output's vertical chroma offset, like `in_v_chr_pos`.
        out_v_chr_pos: Option<usize> = keyword(CHROMA_OFFSETS), "-513";
        /// The output's horizontal chroma offset, like `in_v_chr_pos`.
        out_h_chr_pos: Option<usize> = keyword(&CHROMA_OFFSETS[..3]), "-513";
        /// Keeps the aspect ratio by fitting inside the requested size (`decrease`) or covering it (`increase`).
        fit as "force_original_aspect_ratio": Option<Fit> =
            choice(&[("disable", None), ("decrease", Some(Fit::Inside)), ("increase", Some(Fit::Around))]), "disable";
        /// With `force_original_aspect_ratio`, rounds both dimensions to a multiple of this.
        force_divisible_by: i32 = integer(1..=256), "1";
        /// Makes pixels square. Otherwise the sample aspect ratio changes to keep the display aspect ratio.
        reset_sar: bool = boolean(), "0";
        parameters: KernelParameters;
        _eval: () = UNUSED_EVAL;
        /// The kernel. It overrides `flags`.
        scaler: Option<Shape> = kernel_name_or_auto(), "auto";
        /// The kernel for chroma, if it differs.
        scaler_sub: Option<Shape> = kernel_name_or_auto(), "auto";
        custom_kernel: CustomKernel;
        /// Resamples in linear light, which preserves the brightness of fine detail.
        linear as "linear|gamma": bool = boolean(), "0";
        /// The dither pattern. `auto` means `none`, `bayer` means `ordered`, and the last two mean `noise`.
        dither as "dither|sws_dither": Option<Dither> = keyword(Dither::NAMES), "none";
        /// The luminance of linear light 1.0, in cd/m².
        npl: f64 = number(1.0..=10_000.0), "100";
        precision: Precision = PRECISION, "fast";
    }
}

/// The formats of a filter that converts any input to the format that the next filter needs.
pub(super) const ANY_TO_ANY: Formats = Formats { first: FormatSet::ALL, others: None, output: Some(FormatSet::ALL) };

/// Chroma offsets in 1/256 pixel, each with its index into the table of [`locate_chroma`].
const CHROMA_OFFSETS: &[(&str, Option<usize>)] = &[("-513", None), ("0", Some(0)), ("128", Some(1)), ("256", Some(2))];

/// Returns the chroma location that a pair of `*_chr_pos` options selects.
fn locate_chroma(column: Option<usize>, row: Option<usize>) -> Option<ChromaLocation> {
    use ChromaLocation::{Bottom, BottomLeft, Center, Left, Top, TopLeft};
    let locations = [[TopLeft, Top], [Left, Center], [BottomLeft, Bottom]];
    column.or(row).map(|_| locations[row.unwrap_or(1)][column.unwrap_or(0)])
}

fn parse_optional_boolean(argument: Argument) -> Result<Option<bool>> {
    (!matches!(argument.text, "-1" | "auto")).then(|| types::boolean().parse(argument)).transpose()
}

fn kernel_name_or_auto() -> impl OptionType<Value = Option<Shape>> {
    let kind = || Kind::Choice { names: ["auto"].into_iter().chain(Shape::names()).collect(), first_number: None };
    types::custom(kind, |argument| (argument.text != "auto").then(|| kernel_name().parse(argument)).transpose())
}

struct Scale {
    sizing: Sizing,
    scaler: Scaler,
    input: ColourSpec,
    output: ColourSpec,
    /// `None` follows the input's field order.
    by_field: Option<bool>,
    in_linear_light: bool,
    npl: f64,
}

fn create(options: Options, arguments: &Arguments) -> Result<Filter> {
    let sizing = Sizing::new(&options, arguments);
    let flags = options.flags.unwrap_or_default();
    let scaler = Scaler {
        kernel: options.custom_kernel.or_named(options.scaler.or(flags.kernel))?,
        chroma_kernel: options.scaler_sub.or(flags.chroma_kernel),
        tuning: Tuning::new(options.parameters, options.precision),
        dither: options.dither,
    };
    let [mut input, mut output] = ColourSpec::from_options(options.coding, options.light);
    let [input_location, output_location] = options.chroma_locations;
    input.colour.chroma_location = input_location.or(locate_chroma(options.in_h_chr_pos, options.in_v_chr_pos));
    output.colour.chroma_location = output_location.or(locate_chroma(options.out_h_chr_pos, options.out_v_chr_pos));
    let scale = Scale {
        sizing: sizing?,
        scaler,
        input,
        output,
        by_field: options.by_field,
        in_linear_light: options.linear,
        npl: options.npl,
    };
    Ok(Filter {
        specified_tags: vec![scale.input.colour, scale.output.colour],
        formats: ANY_TO_ANY,
        precision: Some(options.precision),
        ..Filter::new(move |context, inputs| scale.apply(context, inputs))
    })
}

impl Scale {
    fn apply<'d>(&self, context: &FilterContext<'_, 'd>, inputs: &[Image<'d>]) -> Result<Image<'d>> {
        let from = inputs[0].picture;
        let by_field = self.by_field.unwrap_or(from.field_order.is_interlaced());
        let mut input = self.input.override_tags(&inputs[0]);
        // Resampling does not depend on which field is first.
        input.picture.field_order = if by_field { FieldOrder::TopFirst } else { FieldOrder::Progressive };
        if self.output.colour.matrix.is_some() {
            input.annotations.matrix_origin = Some(MatrixOrigin::Specified);
        }
        let mut output = self.convert(context, &input)?.inherit_annotations(&input);
        let blends_fields = !by_field && output.picture.height != from.height;
        output.picture.field_order = if blends_fields { FieldOrder::Progressive } else { from.field_order };
        Ok(output)
    }

    fn convert<'d>(&self, context: &FilterContext<'_, 'd>, input: &Image<'d>) -> Result<Image<'d>> {
        let planner = context.planner;
        let mut scaler = self.scaler.clone();
        if scaler.kernel.is_none() {
            scaler.kernel = context.scaler.kernel.clone();
            scaler.chroma_kernel = scaler.chroma_kernel.or(context.scaler.chroma_kernel.clone());
        }
        // Report errors in a custom kernel even if nothing is resampled.
        if let Some(kernel @ Shape::Custom { .. }) = &scaler.kernel {
            scaler.tuning.build(planner, kernel, 1.0)?;
        }
        let from = input.picture;
        let mut to = merge_tags(&from, self.sizing.apply(&from, context.format)?, self.output.colour);
        let in_curve = self.input.curve_or(Curve::of(&from));
        let out_curve = self.output.curve_or(Curve::of(&from));
        let input_primaries = get_primaries(&from);
        let output_primaries = self.output.colour.primaries.unwrap_or(input_primaries);

        let old_size = (from.width, from.height);
        let new_size = (to.width, to.height);
        let scales_linear = self.in_linear_light && old_size != new_size;
        if in_curve.is_same_curve(&out_curve) && input_primaries == output_primaries && !scales_linear {
            return scaler.recode(planner, input, to);
        }
        if self.output.curve.is_some() {
            to.colour.transfer = out_curve.tag();
        }
        // Only PQ and linear light can still reach the peak in the metadata.
        if !in_curve.is_same_curve(&out_curve) && !matches!(out_curve.tag(), Some(Transfer::Pq | Transfer::Linear)) {
            to.hdr_metadata = HdrMetadata::default();
        }
        let is_unclipped = from.format.is_float() || to.format.is_float();
        let transfer = TransferContext { planner, precision: scaler.tuning.precision, npl: self.npl, is_unclipped };
        // Convert colours at the size with the fewest pixels.
        let size = if scales_linear { old_size } else { (from.width.min(to.width), from.height.min(to.height)) };
        let mut image = map_rgb(&scaler.to_rgb(planner, input, size, to.format)?, |rgb| {
            Ok(convert_primaries(
                transfer.transform_rgb(&in_curve, input_primaries, Direction::ToLinear, rgb)?,
                input_primaries,
                output_primaries,
            ))
        })?;
        if scales_linear {
            image = scaler.to_rgb(planner, &image, new_size, to.format)?;
        }
        let transfer = TransferContext { is_unclipped: to.format.is_float(), ..transfer };
        scaler.finish(
            planner,
            &map_rgb(&image, |rgb| transfer.transform_rgb(&out_curve, output_primaries, Direction::ToEncoded, rgb))?,
            to,
        )
    }
}
