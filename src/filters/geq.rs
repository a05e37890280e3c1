//! `geq`: a formula for each sample, which may read the input anywhere.

use std::sync::LazyLock;

use crate::PixelFormat::{Gbrap14, Yuv440p12, Yuva422p12, Yuva444p12};
use crate::expr::Scope;
use crate::filters::prelude::*;
use crate::planner::{PlaneSampler, Planner, wrap_sample};

filters! {
    /// Computes each sample with a formula that can read the input at any position.
    GEQ("geq", timeline) = |options: Options| create(options);
}

options! {
    struct Options {
        /// The formula for luma. The filter then works in YUV or grey.
        luma as "lum|lum_expr": Spanned<Option<Formula>> = formula();
        /// The formula for this chroma plane. If omitted, the other chroma formula, or else the **luma** formula.
        chroma as ["cb|cb_expr", "cr|cr_expr"]: [Spanned<Option<Formula>>; 2] = formula();
        /// The formula for alpha. If omitted, the output is opaque.
        alpha as "a|alpha_expr": Option<Formula> = formula();
        /// The formula for this component. The filter then works in RGB. If omitted, the input is copied.
        rgb as ["r|red_expr", "g|green_expr", "b|blue_expr"]: [Spanned<Option<Formula>>; 3] = formula();
        /// How fractional coordinates are sampled. `nearest` truncates them.
        nearest as "interpolation|i": bool = choice(&[("nearest|n", true), ("bilinear|b", false)]), "bilinear";
        precision: Precision = PRECISION, "exact";
    }
}

/// The names of each component's sampling function and sum function.
const YUV: [[&str; 2]; 4] = [["lum", "lumsum"], ["cb", "cbsum"], ["cr", "crsum"], ["alpha", "alphasum"]];
const RGB: [[&str; 2]; 4] = [["r", "rsum"], ["g", "gsum"], ["b", "bsum"], ["alpha", "alphasum"]];

struct Geq {
    is_rgb: bool,
    formulas: [Option<Formula>; 4],
    nearest: bool,
    precision: Precision,
}

fn create(options: Options) -> Result<Filter> {
    static FORMATS: LazyLock<[FormatSet; 2]> = LazyLock::new(|| {
        let planar =
            |is_rgb| FormatSet::matching(|f| f.is_planar() && !f.is_jpeg() && (f.family() == Family::Rgb) == is_rgb);
        [false, true].map(|is_rgb| planar(is_rgb).without(&[Yuv440p12, Yuva422p12, Yuva444p12, Gbrap14]))
    });
    let Options { luma, chroma: [cb, cr], alpha, rgb, nearest, precision } = options;
    let yuv = [luma, cb, cr];
    let is_rgb = match [&yuv, &rgb].map(|formulas| formulas.iter().find(|formula| formula.value.is_some())) {
        [Some(yuv), Some(rgb)] => {
            let error = rgb.error(format!("`{}` cannot be mixed with `{}`", rgb.name, yuv.name));
            return Err(error.with_help("set either lum, cb and cr, or r, g and b"));
        }
        [None, Some(_)] => true,
        _ if yuv[0].value.is_some() => false,
        _ => return Err(yuv[0].error("`geq` needs a formula for `lum`, or for `r`, `g` or `b`")),
    };
    let [first, second, third] = if is_rgb { rgb } else { yuv }.map(|formula| formula.value);
    let geq = Geq { is_rgb, formulas: [first, second, third, alpha], nearest, precision };
    Ok(Filter {
        formats: Formats::same(FORMATS[usize::from(is_rgb)]),
        precision: Some(precision),
        ..Filter::new(move |context, inputs| geq.apply(context, inputs))
    })
}

impl Geq {
    fn apply<'d>(&self, context: &FilterContext<'_, 'd>, inputs: &[Image<'d>]) -> Result<Image<'d>> {
        let input = &inputs[0];
        let dag = context.planner.dag;
        let format = input.picture.format;
        Image::try_new(input.picture, |component| {
            // A missing chroma formula defaults to the other chroma formula, and then to the luma formula.
            let fallbacks = if matches!(component, 1 | 2) && !self.is_rgb { &[3 - component, 0][..] } else { &[] };
            let Some(formula) = [component].iter().chain(fallbacks).find_map(|&c| self.formulas[c].as_ref()) else {
                let opaque = || wrap_sample(dag.int(format.peak() as i32), format);
                return Ok(if component == 3 { opaque() } else { input.components[component] });
            };
            let sampler = context.planner.sampler(&input.picture, component);
            let mut scope = create_plane_scope(context, sampler, &input.picture, component, self.precision)
                .with_variable("N", context.index());
            let names = if self.is_rgb { RGB } else { YUV };
            for (source, [name, sum]) in names.into_iter().enumerate().chain([(component, ["p", "psum"])]) {
                let is_missing = source >= input.components.len();
                scope = scope.with_function(name, 2, move |coordinates| match (is_missing, self.nearest) {
                    (true, _) => dag.int(0),
                    (false, true) => sampler.sample_nearest(input, source, coordinates[0], coordinates[1]),
                    (false, false) => sampler.sample_bilinear(input, source, coordinates[0], coordinates[1]),
                });
                scope = scope.with_function(sum, 2, move |coordinates| {
                    if is_missing {
                        dag.int(0)
                    } else {
                        build_mirrored_sum(sampler.planner, input, source, coordinates[0], coordinates[1])
                    }
                });
            }
            Ok(wrap_sample(formula.build(&scope)?, format))
        })
    }
}

/// Creates a scope with the position, plane size and time variables of `geq` and `blend`.
pub(super) fn create_plane_scope<'p, 'd>(
    context: &FilterContext<'_, 'd>,
    sampler: PlaneSampler<'p, 'd>,
    picture: &Picture,
    component: usize,
    precision: Precision,
) -> Scope<'p, 'd> {
    let [width, height] = context.planner.dag.size((picture.width, picture.height));
    let (shift_x, shift_y) = picture.format.component_subsampling(component);
    let scale_factor = |shift: u32, dimension: Value<'d>, frame_dimension| {
        if shift == 0 { dimension.dag.int(1) } else { dimension.to_float() / frame_dimension }
    };
    sampler
        .create_scope(precision, component)
        .with_condition(context.enabled)
        .with_float_result(picture.format.is_float())
        .with_variable("X", sampler.x)
        .with_variable("Y", sampler.y)
        .with_variable("W", sampler.width)
        .with_variable("H", sampler.height)
        .with_variable("SW", scale_factor(shift_x, sampler.width, width))
        .with_variable("SH", scale_factor(shift_y, sampler.height, height))
        .with_variable("T", context.time())
}

/// Builds the sum of a component from (0, 0) to (`x`, `y`), with the picture mirrored at its edges.
fn build_mirrored_sum<'d>(
    planner: &Planner<'d>,
    image: &Image<'d>,
    component: usize,
    x: Value<'d>,
    y: Value<'d>,
) -> Value<'d> {
    let sums = planner.build_prefix_sums(image, component, true);
    let [width, height] = planner.dag.size(image.picture.component_size(component));
    let sum_along = |position: Value<'d>, dimension: Value<'d>, sum: &dyn Fn(Value<'d>) -> Value<'d>| {
        let position =
            position.as_integer().unwrap_or(position).clamp(-dimension, dimension * 2).rint().cast(Type::I32);
        let is_past_end = position.ge(dimension);
        let mirrored = is_past_end.select(dimension * 2 - 2 - position, position);
        let partial_sum = sum(mirrored.lt(0).select(-2 - mirrored, mirrored));
        let partial_sum = mirrored.lt(0).select(mirrored.equals(-1).select(0.0, -partial_sum), partial_sum);
        is_past_end.select(sum(dimension - 1) * 2 - partial_sum, partial_sum)
    };
    sum_along(x, width, &|x| sum_along(y, height, &|y| sums.load(planner, x, y)))
}
