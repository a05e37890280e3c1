//! Weighting colour by alpha while resampling, so that transparent pixels leave no fringe.
//!
//! Each colour sample is multiplied by its opacity. The resampled product is divided by the resampled opacity.

use crate::PixelFormat;
use crate::expr::{Type, Value};
use crate::filters::fields::locate_covered_pixel;
use crate::planner::{Image, Planner, is_non_finite};

/// The opacity of a transparent sample. It is negligible beside any visible sample, and it is not zero so that a fully
/// transparent area keeps its colour.
const MIN_OPACITY: f64 = 1.0 / (1u64 << 60) as f64;

/// Builds the `F32` opacity of each sample of `component`, which is 1 where it is opaque. A subsampled component has
/// the mean of the pixels that a sample covers.
pub(super) fn build_opacity<'d>(planner: &Planner<'d>, image: &Image<'d>, component: usize) -> Value<'d> {
    let format = image.picture.format;
    let alpha_index = format.alpha_index().expect("the image has alpha");
    let (shift_x, shift_y) = format.component_subsampling(component);
    let pixel_count = 1 << (shift_x + shift_y);
    let load_alpha = |pixel: i32| {
        let [x, y] = locate_covered_pixel(planner, &image.picture, component, planner.dag.int(pixel));
        image.component_at(alpha_index, x, y)
    };
    let first = if pixel_count == 1 { image.components[alpha_index] } else { load_alpha(0) };
    let sum = (1..pixel_count).map(load_alpha).fold(first, |sum, alpha| sum + alpha);
    to_opacity(sum.cast(Type::F32) * f64::from(pixel_count).recip(), format)
}

/// Converts an `F32` alpha code value of `format` to an opacity.
pub(super) fn to_opacity(alpha: Value, format: PixelFormat) -> Value {
    alpha.equals(0).select(MIN_OPACITY, alpha * f64::from(format.peak()).recip())
}

/// Converts a resampled opacity to an alpha code value of `format`.
pub(super) fn to_alpha(opacity: Value, format: PixelFormat) -> Value {
    opacity.abs().lt(16.0 * MIN_OPACITY).select(0, opacity * f64::from(format.peak()))
}

/// Multiplies a colour sample of `format` by its opacity. A transparent sample that is not finite yields 0.
pub(super) fn premultiply<'d>(colour: Value<'d>, opacity: Value<'d>, format: PixelFormat) -> Value<'d> {
    let product = colour.cast(Type::F32) * opacity;
    if format.is_float() { (opacity.equals(MIN_OPACITY) & is_non_finite(colour)).select(0, product) } else { product }
}

/// Divides a resampled product by the resampled opacity, which negative weights can cancel to 0.
pub(super) fn unpremultiply<'d>(product: Value<'d>, opacity: Value<'d>) -> Value<'d> {
    opacity.equals(0).select(0, product / opacity)
}
