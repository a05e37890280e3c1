//! `lut`, `lutyuv` and `lutrgb`: a formula of each sample's value.

use crate::PixelFormat::{Gbrap14, Yuvj411p};
use crate::expr::Scope;
use crate::expr::status::NOT_A_NUMBER;
use crate::filters::prelude::*;

filters! {
    /// Maps each sample value through a formula, in any colour family.
    LUT("lut", timeline) = |options: Lut| Ok(options.into_filter(None));
    /// Like `lut`, in a YUV format.
    LUTYUV("lutyuv", timeline) = |options: Lut| Ok(options.into_filter(Some(Family::Yuv)));
    /// Like `lut`, in an RGB format.
    LUTRGB("lutrgb", timeline) = |options: Lut| Ok(options.into_filter(Some(Family::Rgb)));
}

options! {
    struct Lut {
        /// The formula for this component. If omitted, `clipval`.
        formulas as ["c0|y|r", "c1|u|g", "c2|v|b", "c3|a"]: [Option<Formula>; 4] = formula();
        precision: Precision = PRECISION, "exact";
    }
}

/// Returns `minval`, `maxval` and the maximum output value.
fn get_limits(format: PixelFormat, component: usize) -> [i32; 3] {
    let peak = format.peak() as i32;
    let scaled = |value: i32| value << (format.depth() - 8);
    match (format.family() == Family::Yuv && !format.is_jpeg(), component) {
        (true, 0) => [scaled(16), scaled(235), peak],
        (true, 1 | 2) => [scaled(16), scaled(240), peak],
        (false, _) if format.is_planar() => [0, scaled(255), scaled(255)],
        _ => [0, peak, peak],
    }
}

impl Lut {
    fn into_filter(self, family: Option<Family>) -> Filter {
        let is_supported = |f: PixelFormat| {
            let is_unsupported_yuv =
                f.family() == Family::Yuv && (!f.is_planar() || f.has_alpha() && !f.depth().is_multiple_of(8));
            family.is_none_or(|family| family == f.family()) && !f.is_float() && !is_unsupported_yuv
        };
        Filter {
            formats: Formats::same(FormatSet::matching(is_supported).without(&[Yuvj411p, Gbrap14])),
            is_cheap: true,
            precision: Some(self.precision),
            ..Filter::new(move |context, inputs| self.apply(context, inputs))
        }
    }

    fn apply<'d>(&self, context: &FilterContext<'_, 'd>, inputs: &[Image<'d>]) -> Result<Image<'d>> {
        let picture = inputs[0].picture;
        let dag = context.planner.dag;
        Image::try_new(picture, |component| {
            let [min, max, max_output] = get_limits(picture.format, component);
            let sample = inputs[0].components[component];
            let Some(formula) = &self.formulas[component] else { return Ok(sample.clamp(min, max)) };
            let build = |[value, _]: [Value<'d>; 2]| {
                let clipped = value.clamp(min, max);
                let range = max - min;
                let level = move || self.precision.convert(clipped - min) / range;
                let rec709 = move |gamma: Value<'d>| {
                    level().lt(0.018).select(4.5 * level(), 1.099 * level().pow(1 / gamma) - 0.099)
                };
                let scope =
                    create_table_scope(context, &inputs[0], self.precision, vec![dag.int(component as i32), value])
                        .with_variable("val", value)
                        .with_variable("minval", dag.int(min))
                        .with_variable("maxval", dag.int(max))
                        .with_variable("clipval", clipped)
                        .with_variable("negval", (min + max - value).clamp(min, max))
                        .with_function("gammaval", 1, |gamma| level().pow(gamma[0]) * range + min)
                        .with_function("gammaval709", 1, |gamma| rec709(gamma[0]) * range + min);
                formula.build(&scope)
            };
            let samples = [(sample, picture.format.peak()), (dag.int(0), 0)];
            build_lookup(context, formula, samples, build, |value| value.to_int().clamp(0, max_output))
        })
    }
}

/// Creates the scope of a lookup formula. Its random numbers depend only on `entry`, which identifies the table entry.
pub(super) fn create_table_scope<'s, 'd: 's>(
    context: &FilterContext<'_, 'd>,
    image: &Image<'d>,
    precision: Precision,
    entry: Vec<Value<'d>>,
) -> Scope<'s, 'd> {
    let [width, height] = context.planner.dag.size((image.picture.width, image.picture.height));
    Scope::new(context.planner.dag, precision)
        .with_sample_id(move || entry.clone())
        .with_variable("w", width)
        .with_variable("h", height)
}

/// Builds a formula of two `samples`, each paired with its peak value, and converts the result with `to_sample`. A
/// formula that may be NaN is precomputed into a table, so that NaN is reported for any possible sample value.
pub(super) fn build_lookup<'d>(
    context: &FilterContext<'_, 'd>,
    formula: &Formula,
    samples: [(Value<'d>, u32); 2],
    build: impl Fn([Value<'d>; 2]) -> Result<Value<'d>>,
    to_sample: impl Fn(Value<'d>) -> Value<'d>,
) -> Result<Value<'d>> {
    let planner = context.planner;
    let direct = build(samples.map(|sample| sample.0))?;
    if !direct.bounds().may_be_nan {
        return Ok(to_sample(direct));
    }
    let status_word = planner.dag.add_check(formula.span());
    let mut result = Ok(());
    let tables = planner.build_tables("lookup table", (samples[0].1 + 1, samples[1].1 + 1), |x, y| {
        let value = build([x, y]).unwrap_or_else(|error| {
            result = Err(error);
            x
        });
        vec![to_sample(value).report_status(status_word, value.is_nan().select(NOT_A_NUMBER, 0))]
    });
    let [x, y] = samples.map(|(sample, peak)| sample.min(peak as i32));
    result.map(|()| tables[0].load(planner, x, y))
}
