//! `tonemap`: high dynamic range to standard.

use super::dither::Dither;
use super::light::{Curve, Direction, Rgb, TransferContext, convert_primaries, get_primaries, luminance, map_rgb};
use super::scale::ANY_TO_ANY;
use super::scaler::merge_tags;
use super::tags::{ColourSpec, MatrixAndRange, PrimariesAndTransfer};
use super::{Preset, Scaler, create_curve_scope};
use crate::expr::Term;
use crate::filters::prelude::*;
use crate::{Colour, HdrMetadata, Matrix, Primaries, Transfer};

filters! {
    /// Converts high dynamic range to standard dynamic range.
    TONEMAP("tonemap") = |options: Options| create(options);
}

options! {
    struct Options {
        /// The tone curve. If omitted, `bt2390`.
        named_curve as "tonemap": Option<usize> = choice_index(0, CURVES.iter().map(|curve| curve.0));
        /// The curve's parameter, with FFmpeg's defaults. For `bt2390`, the knee's offset below white (0.5).
        param: Option<f64> = number(0.0..=1e6);
        /// Desaturates luminance above this level; 0 disables it. If omitted, 2 for FFmpeg's curves and otherwise 0.
        desat: Option<f64> = number(0.0..=1e6);
        /// The input's peak, in multiples of `npl`. 0 means the peak in its [HDR metadata](scaling-and-colour.md#tonemap).
        peak: f64 = number(0.0..=1e6), "0";
        /// A custom tone curve, instead of `tonemap`: it maps linear light `x` to linear light up to 1.
        curve: Spanned<Option<Formula>> = formula();
        /// The luminance of the output's white, in cd/m². The default is the reference white of ITU-R BT.2408.
        npl: f64 = number(1.0..=10_000.0), "203";
        coding: MatrixAndRange;
        light: PrimariesAndTransfer;
        /// The dither pattern, as in `scale`.
        dither: Option<Dither> = keyword(Dither::NAMES), "none";
        precision: Precision = PRECISION, "fast";
    }
}

/// Each curve's name, default `param`, default `desat` and formula, in the order of FFmpeg's numbers.
static CURVES: [(&str, f64, f64, Preset); 8] = [
    ("none", 0.0, 2.0, Preset::new("x")),
    ("linear", 1.0, 2.0, Preset::new("x*(param/peak)")),
    ("gamma", 1.8, 2.0, Preset::new("if(x>0.05, (x/peak)^(1/param), x*((0.05/peak)^(1/param)/0.05))")),
    ("clip", 1.0, 2.0, Preset::new("clip(x*param, 0, 1)")),
    ("reinhard", 0.5, 2.0, Preset::new("let k=(1-param)/param; x/(x+k)*((peak+k)/peak)")),
    // Hable's (v*(Av+CB)+DE)/(v*(Av+B)+DF)-E/F, as one fraction so that it is accurate near black.
    ("hable", 0.0, 2.0, Preset::new("let f(v)=v*(0.14*v+1/60)/(v*(0.15*v+0.5)+0.06); f(x)*(1/f(peak))")),
    (
        "mobius",
        0.3,
        2.0,
        Preset::new(
            "let j=param; let a=-j*j*(peak-1)/(j*j-2*j+peak); let b=(j*j-2*j*peak+peak)/max(peak-1,1e-6);
             if(x>j, (b+j)^2/(b-a)*(x+a)/(x+b), x)",
        ),
    ),
    (
        "bt2390",
        0.5,
        0.0,
        Preset::new(
            "let top=pq(peak); let white=pq(1)/top; let knee=(1+param)*white-param;
             let t=(min(pq(x)*(1/top),1)-knee)*(1/max(1-knee,1e-6));
             if(t>0, unpq(top*(knee+t*((1-knee)*(1-t)^2+(white-knee)*t*(3-2*t)))), x)",
        ),
    ),
];

struct Tonemap {
    curve: Formula,
    param: f64,
    desat: f64,
    peak: Option<f64>,
    npl: f64,
    input: ColourSpec,
    output: ColourSpec,
    dither: Option<Dither>,
    precision: Precision,
}

fn create(options: Options) -> Result<Filter> {
    if options.named_curve.is_some() && options.curve.value.is_some() {
        return Err(options.curve.error("`curve` cannot be combined with a named curve"));
    }
    let (_, default_param, default_desat, preset) = &CURVES[options.named_curve.unwrap_or(CURVES.len() - 1)];
    let [input, output] = ColourSpec::from_options(options.coding, options.light);
    let tonemap = Tonemap {
        curve: options.curve.value.unwrap_or_else(|| preset.formula().clone()),
        param: options.param.unwrap_or(*default_param),
        desat: options.desat.unwrap_or(*default_desat),
        peak: (options.peak > 0.0).then_some(options.peak),
        npl: options.npl,
        input,
        output,
        dither: options.dither,
        precision: options.precision,
    };
    Ok(Filter {
        specified_tags: vec![tonemap.input.colour, tonemap.output.colour],
        formats: ANY_TO_ANY,
        precision: Some(options.precision),
        ..Filter::new(move |context, inputs| tonemap.apply(context, inputs))
    })
}

/// The peak luminance of an input without HDR metadata, in cd/m².
const DEFAULT_PEAK: f64 = 1000.0;
/// The largest luminance that PQ encodes, in cd/m².
const PQ_PEAK: f64 = 10_000.0;

impl Tonemap {
    /// Returns the input's peak in linear light. As in FFmpeg, MaxCLL takes precedence over the mastering display.
    fn compute_default_peak(&self, metadata: HdrMetadata, transfer: Option<Transfer>) -> f64 {
        let stated = [metadata.max_cll, metadata.mastering_peak].into_iter().find(|&luminance| luminance > 0);
        let max_luminance = if transfer == Some(Transfer::Hlg) { TransferContext::HLG_PEAK } else { PQ_PEAK };
        let white = if transfer == Some(Transfer::Linear) { TransferContext::NPL } else { self.npl };
        // A peak below white would make the curves brighten the picture.
        stated.map_or(DEFAULT_PEAK / white, |luminance| (f64::from(luminance).min(max_luminance) / white).max(1.0))
    }

    /// Scales a colour so that its brightest component follows the curve, which keeps its hue.
    fn compress<'d>(
        &self,
        light: TransferContext<'_, 'd>,
        rgb: Rgb<'d>,
        primaries: Primaries,
        peak: f64,
    ) -> Result<Rgb<'d>> {
        let number = |value: f64| light.planner.dag.literal(Type::F64, value);
        let rgb = if self.desat > 0.0 {
            let grey = luminance(rgb, primaries);
            let excess = (grey - number(self.desat)).max(0) / grey.max(1e-6);
            rgb.map(|component| (grey - component).mul_add(excess, component))
        } else {
            rgb
        };
        let brightest = rgb[0].max(rgb[1]).max(rgb[2]).max(1e-6);
        let mut scope = create_curve_scope(light.planner, self.precision, brightest);
        for (name, direction) in [("pq", Direction::ToEncoded), ("unpq", Direction::ToLinear)] {
            let transform = move |x| light.transform(&Curve::Tagged(Transfer::Pq), direction, x);
            scope = scope.with_vector_function(name, 1, move |arguments| Ok(Term::from([transform(arguments[0])?])));
        }
        let mapped =
            self.curve.build(&scope.with_variable("peak", number(peak)).with_variable("param", number(self.param)))?;
        let gain = mapped.cast(Type::F32) / brightest;
        Ok(rgb.map(|component| component * gain))
    }

    fn apply<'d>(&self, context: &FilterContext<'_, 'd>, inputs: &[Image<'d>]) -> Result<Image<'d>> {
        let planner = context.planner;
        let input = self.input.override_tags(&inputs[0]);
        let from = input.picture;
        let in_curve = self.input.curve_or(Curve::of(&from));
        let input_primaries = get_primaries(&from);
        // A linear input stays linear, as in FFmpeg.
        let is_linear = in_curve.tag() == Some(Transfer::Linear);
        // An SDR input keeps its curve too, so that an identity tone curve changes nothing.
        let kept_transfer = in_curve.tag().filter(|transfer| {
            matches!(transfer, Transfer::Linear | Transfer::Srgb | Transfer::Gamma22 | Transfer::Gamma28)
        });
        let out_curve = self.output.curve_or(Curve::Tagged(kept_transfer.unwrap_or(Transfer::Bt709)));
        let output_primaries =
            self.output.colour.primaries.unwrap_or(if is_linear { input_primaries } else { Primaries::Bt709 });
        let peak = self.peak.unwrap_or_else(|| self.compute_default_peak(from.hdr_metadata, in_curve.tag()));
        let matrix = self.output.colour.matrix.or((output_primaries == Primaries::Bt709).then_some(Matrix::Bt709));
        let specified = Colour { matrix, primaries: Some(output_primaries), ..self.output.colour };
        let mut to = merge_tags(
            &input.picture,
            Picture { format: context.format, hdr_metadata: HdrMetadata::default(), ..from },
            specified,
        );
        to.colour.transfer = out_curve.tag();

        let is_unclipped = from.format.is_float() || to.format.is_float();
        let light = TransferContext { planner, precision: self.precision, npl: self.npl, is_unclipped };
        let scaler = Scaler { dither: self.dither, ..context.scaler.clone() };
        let mapped = map_rgb(&scaler.to_rgb(planner, &input, (from.width, from.height), to.format)?, |rgb| {
            let rgb = convert_primaries(
                light.transform_rgb(&in_curve, input_primaries, Direction::ToLinear, rgb)?,
                input_primaries,
                output_primaries,
            );
            let rgb = self.compress(light, rgb, output_primaries, peak)?;
            let clipped = if to.format.is_float() { rgb } else { rgb.map(|component| component.min(1)) };
            let light = TransferContext { is_unclipped: to.format.is_float(), ..light };
            light.transform_rgb(&out_curve, output_primaries, Direction::ToEncoded, clipped)
        })?;
        // This check is last so that `Script::check`, whose placeholder input is untagged, reports formula errors.
        if from.colour.transfer.is_none() && self.input.curve.is_none() {
            return Err(mismatch_error("input transfer characteristic is unspecified; set `in_transfer`")
                .with_help("HDR video uses `in_transfer=pq` or `in_transfer=hlg`"));
        }
        scaler.finish(planner, &mapped, to)
    }
}
