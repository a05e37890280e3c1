//! `gblur`: a Gaussian blur, or with `steps`, FFmpeg's recursive approximation of one.

use super::plane::Plane;
use super::recurrence::smooth_bidirectionally;
use super::separable::{Separable, resample_plane};
use super::{integer_formats, map_planes};
use crate::PixelFormat::{Gbrapf32, Gbrpf32, Grayf32};
use crate::expr::Dag;
use crate::filters::prelude::*;
use crate::planner::{Axis, distance, saturate_sample};

filters! {
    /// Applies a Gaussian blur.
    GBLUR("gblur", timeline) = |options: Options| Ok(create(options));
}

options! {
    struct Options {
        /// The horizontal standard deviation, in samples.
        sigma: f64 = number(0.0..=1024.0), "0.5";
        /// The number of steps of FFmpeg's recursive approximation. If omitted, a true Gaussian is used.
        steps: Option<i32> = integer(1..=6);
        planes: i32 = PLANES;
        /// The vertical standard deviation. A negative value means `sigma`.
        sigma_y as "sigmaV": f64 = number(-1.0..=1024.0), "-1";
    }
}

/// Above this sigma, the blur runs on a downscaled picture.
const DIRECT_SIGMA: f64 = 6.0;
/// The downscaling factor.
const SHRINK: u32 = 4;
/// The sigma of the downscaling and upscaling kernels, which keeps aliasing below 1 in 10,000.
const SHRINK_SIGMA: f64 = 3.5;
/// The support of those kernels in downscaled samples, and therefore the downscaled picture's padding.
const MARGIN: u32 = 4;

struct Gblur {
    sigma: [f64; 2],
    steps: Option<i32>,
    planes: i32,
}

fn create(Options { sigma, steps, planes, sigma_y }: Options) -> Filter {
    let blur = Gblur { sigma: [sigma, if sigma_y < 0.0 { sigma } else { sigma_y }], steps, planes };
    let integers = integer_formats();
    let formats = FormatSet::matching(|f| integers.contains(f) || matches!(f, Grayf32 | Gbrpf32 | Gbrapf32));
    Filter::for_formats(formats, move |context, inputs| blur.apply(context, inputs))
}

impl Gblur {
    fn apply<'d>(&self, context: &FilterContext<'_, 'd>, inputs: &[Image<'d>]) -> Result<Image<'d>> {
        let image = &inputs[0];
        map_planes(image, if self.sigma == [0.0; 2] { 0 } else { self.planes }, |component| {
            let plane = Plane::new(context.planner, image, component);
            let blurred = match self.steps {
                Some(steps) => build_recursive_blur(plane, self.sigma, steps),
                None => build_gaussian_blur(plane, self.sigma),
            };
            Ok(saturate_sample(blurred.value, image.picture.format, component))
        })
    }
}

/// Alvarez and Mazorra's filter: each step is a two-sided exponential with 1/`steps` of the variance.
fn build_recursive_blur<'p, 'd>(plane: Plane<'p, 'd>, sigma: [f64; 2], steps: i32) -> Plane<'p, 'd> {
    (0..2).filter(|&axis| sigma[axis] > 0.0).fold(plane, |plane, axis| {
        let lambda = sigma[axis].powi(2) / f64::from(2 * steps);
        let decay = 2.0 * lambda / (1.0 + 2.0 * lambda + (1.0 + 4.0 * lambda).sqrt());
        (0..steps).fold(plane, |plane, _| smooth_bidirectionally("gblur", plane, axis, decay))
    })
}

fn build_gaussian_blur<'p, 'd>(plane: Plane<'p, 'd>, sigma: [f64; 2]) -> Plane<'p, 'd> {
    let dag = plane.planner.dag;
    let is_wide = sigma.map(|sigma| sigma > DIRECT_SIGMA);
    if is_wide == [false; 2] {
        let weights = sigma.map(|sigma| discrete_gaussian(dag, sigma));
        return Separable::mean("gblur", sigma.map(compute_radius))
            .apply(plane, |axis, offset| offset.abs().select_from(&weights[axis]));
    }
    let shrink = f64::from(SHRINK);
    let margin = f64::from(MARGIN);
    // `unit` is the number of source samples per downscaled sample.
    let resize = |from: Plane<'p, 'd>, label, sizes: [u32; 2], step: f64, origin: f64, unit: f64| {
        let deviations = distance(dag) * (shrink / unit / SHRINK_SIGMA);
        let weight = (deviations * deviations * -0.5).exp();
        let axis = |axis: usize| match Axis::identity(dag, from.length(axis) as u32) {
            identity if is_wide[axis] => {
                Axis { output_length: sizes[axis], step, origin, support: margin * unit, weight, ..identity }
            }
            identity => identity,
        };
        resample_plane(label, from, [axis(0), axis(1)])
    };
    let sizes = [plane.size.0, plane.size.1];
    let small = sizes.map(|dimension| dimension.div_ceil(SHRINK) + 2 * MARGIN + 1);
    let shrunk = resize(plane, "gblur shrink", small, shrink, -margin * shrink, shrink);
    let residual_sigma = |sigma: f64| (sigma.powi(2) - 2.0 * SHRINK_SIGMA.powi(2)).sqrt() / shrink;
    let blurred = build_gaussian_blur(
        shrunk.limit_cost(),
        sigma.map(|sigma| if sigma > DIRECT_SIGMA { residual_sigma(sigma) } else { sigma }),
    );
    resize(blurred.limit_cost(), "gblur enlarge", sizes, 1.0 / shrink, margin, 1.0)
}

/// Returns the weight at each distance `n`: `exp(-t) * I_n(t)` for variance `t`. This is the limit of FFmpeg's
/// recursion, and unlike a sampled Gaussian it has variance `t` even for a small sigma.
fn discrete_gaussian(dag: &Dag, sigma: f64) -> Vec<Value<'_>> {
    let half_variance = sigma * sigma / 2.0;
    let bessel = |order: i32| {
        let first: f64 = (1..=order).map(|index| half_variance / f64::from(index)).product();
        let next = |term: &mut f64, index| {
            Some(std::mem::replace(term, *term * half_variance * half_variance / f64::from(index * (index + order))))
        };
        (1..).scan(first, next).take(half_variance as usize * 2 + 12).sum::<f64>()
    };
    (0..=compute_radius(DIRECT_SIGMA))
        .map(|order| dag.literal(Type::F32, bessel(order) * (-2.0 * half_variance).exp()))
        .collect()
}

fn compute_radius(sigma: f64) -> i32 {
    (3.0 * sigma).ceil() as i32
}
