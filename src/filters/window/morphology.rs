//! `erosion`, `dilation`, `deflate` and `inflate`: morphology on a 3x3 neighbourhood.

use super::fold::Window;
use super::plane::Plane;
use super::{ALL_PLANES, FLOAT_OPTION_PEAK, get_plane_index, integer_formats, map_planes};
use crate::filters::prelude::*;
use crate::plan::Edge;

filters! {
    /// Replaces each sample with the minimum of its 3x3 neighbourhood.
    EROSION("erosion", timeline) = |options: Options| Ok(create(false, Some(options.coordinates), options.limits));
    /// Replaces each sample with the maximum of its 3x3 neighbourhood.
    DILATION("dilation", timeline) = |options: Options| Ok(create(true, Some(options.coordinates), options.limits));
    /// Replaces each sample with the mean of its eight neighbours, if that is lower.
    DEFLATE("deflate", timeline) = |limits: Limits| Ok(create(false, None, limits));
    /// Replaces each sample with the mean of its eight neighbours, if that is higher.
    INFLATE("inflate", timeline) = |limits: Limits| Ok(create(true, None, limits));
}

options! {
    struct Options {
        /// Bit mask of the neighbours to use, in row-major order.
        coordinates: i32 = integer(0..=255), "255";
        limits: Limits;
    }
}

options! {
    struct Limits {
        /// The maximum change of a sample in this plane.
        thresholds as ["threshold0", "threshold1", "threshold2", "threshold3"]: [i32; 4] = integer(0..=MAX_THRESHOLD), "65535";
    }
}

/// This threshold does not limit floats.
const MAX_THRESHOLD: i32 = 65_535;

struct Morphology {
    /// Whether samples can only increase; otherwise they can only decrease.
    increases: bool,
    /// The neighbours whose minimum or maximum is the target, or `None` for the mean of all eight.
    coordinates: Option<i32>,
    thresholds: [i32; 4],
}

fn create(increases: bool, coordinates: Option<i32>, limits: Limits) -> Filter {
    let morphology = Morphology { increases, coordinates, thresholds: limits.thresholds };
    Filter::for_formats(integer_formats(), move |context, inputs| morphology.apply(context, inputs)).with_floats()
}

impl Morphology {
    fn filter_plane<'d>(&self, plane: Plane<'_, 'd>, threshold: i32, format: PixelFormat) -> Value<'d> {
        let mut window = Window::new(plane, [1, 1], [Edge::Reflect, Edge::Clamp]);
        let centre = window.centre;
        let value = window.neighbour;
        let peak = format.peak() as i32;
        let max_change = match format.is_float() {
            true if threshold == MAX_THRESHOLD => None,
            true => Some(centre.dag.literal(Type::F32, (threshold as f32 / FLOAT_OPTION_PEAK).into())),
            false => Some(plane.literal(threshold)),
        };
        let limit_change = |target: Value<'d>| {
            let limited = match self.increases {
                true => max_change.into_iter().fold(target.max(centre), |target, change| target.min(centre + change)),
                false => max_change.into_iter().fold(target.min(centre), |target, change| target.max(centre - change)),
            };
            if format.is_float() { limited } else { limited.min(peak) & peak }
        };
        let Some(coordinates) = self.coordinates else {
            if format.is_float() {
                let weight = window.matrix_entry([1, 1, 1, 1, 0, 1, 1, 1, 1]);
                return window.sum("neighbours' mean", weight, |sum| limit_change(sum * 0.125)).value;
            }
            return window.sum("neighbours' mean", centre.dag.int(1), |sum| limit_change((sum - centre) >> 3)).value;
        };
        // Insert a zero at bit 4, which corresponds to the centre.
        let mask = plane.literal((coordinates & 0x0F) | (coordinates & 0xF0) << 1);
        let is_selected = window.set_weight(|[x, y]| !((mask >> (y * 3 + x)) & 1).equals(0));
        let accumulate = |[extremum]: [Value<'d>; 1]| {
            [is_selected.select(if self.increases { extremum.max(value) } else { extremum.min(value) }, extremum)]
        };
        window
            .fold(if self.increases { "dilation" } else { "erosion" }, [centre], accumulate, |[extremum]| {
                limit_change(extremum)
            })
            .value
    }

    fn apply<'d>(&self, context: &FilterContext<'_, 'd>, inputs: &[Image<'d>]) -> Result<Image<'d>> {
        let image = &inputs[0];
        let format = inputs[0].picture.format;
        map_planes(image, ALL_PLANES, |component| {
            Ok(match self.thresholds[get_plane_index(format, component)] {
                0 => image.components[component],
                threshold => self.filter_plane(Plane::new(context.planner, image, component), threshold, format),
            })
        })
    }
}
