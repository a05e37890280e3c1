//! Filters that compute each sample from its neighbours.
//!
//! Each processes one [`plane::Plane`] at a time, as a [`fold`] over a rectangle, with [`separable`] weights, or as a
//! [`recurrence`], whose cost is independent of the radius.

mod boxes;
mod convolution;
mod factor;
mod fold;
mod formula;
mod gblur;
mod median;
mod morphology;
mod plane;
mod recurrence;
mod separable;
mod unsharp;

pub(super) use boxes::{AVGBLUR, BOXBLUR};
pub(super) use convolution::{CONVOLUTION, PREWITT, ROBERTS, SCHARR, SOBEL};
pub(super) use formula::WINDOW;
pub(super) use gblur::GBLUR;
pub(super) use median::MEDIAN;
pub(super) use morphology::{DEFLATE, DILATION, EROSION, INFLATE};
pub(super) use unsharp::UNSHARP;

use super::FormatSet;
use crate::expr::Value;
use crate::planner::Image;
use crate::{Picture, PixelFormat, Result};

const ALL_PLANES: i32 = 0b1111;
const CHROMA_PLANES: i32 = 0b0110;

/// The code value, in an option such as a bias, that corresponds to a float sample of 1.
const FLOAT_OPTION_PEAK: f32 = 65_535.0;

/// The formats that most of FFmpeg's neighbourhood filters support.
fn integer_formats() -> FormatSet {
    FormatSet::matching(|format| format.is_planar() && !format.is_float())
        .without(&[PixelFormat::Yuv440p10, PixelFormat::Gbrap14])
}

/// Returns a component's plane index as options number it: Y, U, V, A or G, B, R, A.
fn get_plane_index(format: PixelFormat, component: usize) -> usize {
    format.planar().components()[component].plane
}

/// Whether FFmpeg treats a component as luma (0), chroma (1) or alpha (2).
fn get_plane_group(format: PixelFormat, component: usize) -> usize {
    get_plane_index(format, component).div_ceil(2)
}

/// Replaces each component whose plane is in the bit mask `planes` with the result of `filter`.
fn map_planes<'d>(image: &Image<'d>, planes: i32, filter: impl Fn(usize) -> Result<Value<'d>>) -> Result<Image<'d>> {
    Image::try_new(image.picture, |component| match planes >> get_plane_index(image.picture.format, component) & 1 {
        0 => Ok(image.components[component]),
        _ => filter(component),
    })
}

/// Limits `radius` as FFmpeg does: for every plane, to `max_radius` of the smallest one in the bit mask `planes`.
fn limit_radius(picture: &Picture, planes: i32, radius: [i32; 2], max_radius: fn(i32) -> i32) -> [i32; 2] {
    let has_chroma = planes & CHROMA_PLANES != 0;
    let (width, height) = picture.component_size(has_chroma.into());
    [radius[0].min(max_radius(width as i32)), radius[1].min(max_radius(height as i32))]
}
