//! `boxblur` and `avgblur`: unweighted means, each with FFmpeg's rounding.

use super::plane::Plane;
use super::recurrence::box_sum;
use super::separable::Separable;
use super::{ALL_PLANES, get_plane_group, integer_formats, limit_radius, map_planes};
use crate::filters::prelude::*;
use crate::plan::Edge;
use crate::planner::ResultType;
use crate::{Error, limits};

filters! {
    /// Applies a box blur one or more times.
    BOXBLUR("boxblur", timeline) = |options: BoxBlurOptions| Ok(create_box_blur(options));
    /// Replaces each sample with the mean of a rectangle, rounded down in an integer format.
    AVGBLUR("avgblur", timeline) = |blur: AvgBlur| {
        Ok(Filter::for_formats(integer_formats(), move |context, inputs| blur.apply(context, inputs)).with_floats())
    };
}

options! {
    struct BoxBlurOptions {
        /// The luma radius, in terms of `w`, `h`, `cw`, `ch`, `hsub` and `vsub`.
        luma_radius as "luma_radius|lr": Formula = formula(), "2";
        /// The number of times that luma is blurred.
        luma_power as "luma_power|lp": i32 = integer(0..=limits::BLUR_POWER), "2";
        /// The chroma radius. If omitted, `luma_radius`.
        chroma_radius as "chroma_radius|cr": Option<Formula> = formula();
        /// The number of times that chroma is blurred. -1 means `luma_power`.
        chroma_power as "chroma_power|cp": i32 = integer(-1..=limits::BLUR_POWER), "-1";
        /// The alpha radius. If omitted, `luma_radius`.
        alpha_radius as "alpha_radius|ar": Option<Formula> = formula();
        /// The number of times that alpha is blurred. -1 means `luma_power`.
        alpha_power as "alpha_power|ap": i32 = integer(-1..=limits::BLUR_POWER), "-1";
    }
}

/// The arrays are indexed by luma, chroma and alpha.
struct BoxBlur {
    radii: [Formula; 3],
    powers: [i32; 3],
}

fn create_box_blur(options: BoxBlurOptions) -> Filter {
    let BoxBlurOptions { luma_radius, luma_power, chroma_radius, chroma_power, alpha_radius, alpha_power } = options;
    let [chroma_radius, alpha_radius] =
        [chroma_radius, alpha_radius].map(|radius| radius.unwrap_or_else(|| luma_radius.clone()));
    let blur = BoxBlur {
        radii: [luma_radius, chroma_radius, alpha_radius],
        powers: [luma_power, chroma_power, alpha_power].map(|power| if power < 0 { luma_power } else { power }),
    };
    let formats = FormatSet::matching(|format| (format.is_planar() || format.planes() == 2) && !format.is_float());
    Filter::for_formats(formats, move |context, inputs| blur.apply(context, inputs)).with_floats()
}

fn evaluate_radius(formula: &Formula, picture: &Picture) -> Result<i32> {
    let Picture { width, height, .. } = *picture;
    let (shift_x, shift_y) = picture.format.subsampling();
    let variables = [
        ("w", width),
        ("h", height),
        ("cw", width >> shift_x),
        ("ch", height >> shift_y),
        ("hsub", 1 << shift_x),
        ("vsub", 1 << shift_y),
    ];
    match formula.evaluate(&variables.map(|(name, value)| (name, value.into())))? {
        radius if radius > -1.0 => Ok(radius as i32),
        radius => Err(Error::text(formula.span(), format!("a radius must be at least 0, not {radius}"))),
    }
}

impl BoxBlur {
    fn apply<'d>(&self, context: &FilterContext<'_, 'd>, inputs: &[Image<'d>]) -> Result<Image<'d>> {
        let image = &inputs[0];
        let format = inputs[0].picture.format;
        let radii =
            self.radii.iter().map(|radius| evaluate_radius(radius, &image.picture)).collect::<Result<Vec<_>>>()?;
        map_planes(image, ALL_PLANES, |component| {
            let group = get_plane_group(format, component);
            let (width, height) = image.picture.component_size(component);
            let radius = [width, height].map(|dimension| radii[group].min((dimension as i32 - 1) / 2));
            let passes =
                (0..2).filter(|&axis| radius[axis] > 0).flat_map(|axis| (0..self.powers[group]).map(move |_| axis));
            let blurred = passes.fold(None, |previous: Option<Plane>, axis| {
                let plane = previous.map_or_else(|| Plane::new(context.planner, image, component), Plane::limit_cost);
                if format.is_float() {
                    let radius = [0, 1].map(|other| if other == axis { radius[axis] } else { 0 });
                    return Some(float_mean("boxblur", plane, radius, Edge::Mirror));
                }
                let mean = |sum| rounded_mean(sum, 2 * radius[axis] + 1, format.peak() as i32);
                Some(box_sum("boxblur", plane, (axis, radius[axis], Edge::Mirror), mean))
            });
            Ok(blurred.map_or(image.components[component], |plane| plane.value))
        })
    }
}

/// Multiplies by a 16-bit reciprocal as FFmpeg does, unless that would change a constant plane.
fn rounded_mean(sum: Value, count: i32, peak: i32) -> Value {
    let literal = |number: i32| sum.dag.literal(Type::I32, number.into());
    let reciprocal = ((1 << 16) + count / 2) / count;
    let mean = match (reciprocal * count - (1 << 16)).abs() * peak < 1 << 15 {
        true => (sum * literal(reciprocal) + (1 << 15)) >> 16,
        false => (sum + literal(count / 2)) / literal(count),
    };
    mean.min(peak) & peak
}

options! {
    struct AvgBlur {
        /// The horizontal radius.
        radius_x as "sizeX": i32 = integer(1..=1024), "1";
        planes: i32 = PLANES;
        /// The vertical radius. 0 means `sizeX`.
        radius_y as "sizeY": i32 = integer(0..=1024), "0";
    }
}

impl AvgBlur {
    fn apply<'d>(&self, context: &FilterContext<'_, 'd>, inputs: &[Image<'d>]) -> Result<Image<'d>> {
        let image = &inputs[0];
        let peak = inputs[0].picture.format.peak() as i32;
        let radius_y = if self.radius_y == 0 { self.radius_x } else { self.radius_y };
        let radius = limit_radius(&image.picture, ALL_PLANES, [self.radius_x, radius_y], |dimension| dimension / 2);
        map_planes(image, self.planes, |component| {
            let plane = Plane::new(context.planner, image, component);
            Ok(match image.picture.format.is_float() {
                true => float_mean("avgblur", plane, radius, Edge::Clamp).value,
                false => floored_mean(plane, radius, peak).min(peak) & peak,
            })
        })
    }
}

/// The `F32` mean of a rectangle. Unlike a running sum, it carries no sample's effect beyond the rectangle.
fn float_mean<'p, 'd>(label: &'static str, plane: Plane<'p, 'd>, radius: [i32; 2], edge: Edge) -> Plane<'p, 'd> {
    Separable { edge, ..Separable::mean(label, radius) }.apply(plane, |_, _| plane.literal(1))
}

/// The mean of a rectangle of samples up to `peak`, rounded down.
fn floored_mean<'d>(plane: Plane<'_, 'd>, radius: [i32; 2], peak: i32) -> Value<'d> {
    let [width, height] = radius.map(|radius| 2 * radius + 1);
    let max_sum = i64::from(width * height) * i64::from(peak);
    // Possible means are 1/area apart. Under this condition, binary32 rounding error is less than half of that.
    if max_sum * i64::from(width + height + 8) < 1 << 23 {
        let mean = float_mean("avgblur", plane, radius, Edge::Clamp).value;
        let epsilon = plane.planner.dag.literal(Type::F32, 0.5 / f64::from(width * height));
        return (mean + epsilon).cast(Type::I32);
    }
    let sums = |plane, axis| box_sum("avgblur", plane, (axis, radius[axis], Edge::Clamp), |sum| sum);
    let rows = sums(plane, 0).limit_cost();
    let [width, height] = [width, height].map(|dimension| plane.literal(dimension));
    if max_sum <= ResultType::MAX_INTEGER.into() {
        return sums(rows, 1).value / (width * height);
    }
    let quotient = sums(rows.map(|sum| sum / width), 1).value;
    let remainder = sums(rows.map(|sum| sum - sum / width * width), 1).value;
    (quotient + remainder / width) / height
}
