//! The size of `scale`'s output, by FFmpeg's rules.

use super::scale::Options;
use crate::Rational;
use crate::filters::crop::{SIZE_NAMES, evaluate_pair};
use crate::filters::prelude::*;
use crate::filters::{approximate_ratio, list_input_variables};
use crate::text::Snippet;

/// A mode of `force_original_aspect_ratio`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Fit {
    Inside,
    Around,
}

pub(super) struct Sizing {
    dimensions: [Formula; 2],
    fit: Option<Fit>,
    multiple: f64,
    square_pixels: bool,
}

impl Sizing {
    pub fn new(options: &Options, arguments: &Arguments) -> Result<Self> {
        let [width, height] = [options.width, options.height].map(|option| option.map(|option| arguments.get(option)));
        let size =
            match (width, height, options.size.value) {
                (None, None, size) => size,
                (.., Some(_)) => return Err(options.size.error("`size` cannot be combined with `w` or `h`")),
                (Some(width), None, None) => Some(types::size().parse(width).map_err(|_| {
                    width.error("a width needs a height").with_help("add `:-2` to keep the aspect ratio")
                })?),
                (_, Some(_), None) => None,
            };
        let from_number = |dimension: u32| Formula::parse(&Snippet::from_text(&dimension.to_string()));
        let from_argument = |argument: Option<Argument>| match argument {
            Some(argument) => argument.parse_formula(),
            None => Ok(Formula::parse_built_in("0")),
        };
        Ok(Self {
            dimensions: match size {
                Some((width, height)) => [from_number(width)?, from_number(height)?],
                None => [from_argument(width)?, from_argument(height)?],
            },
            fit: options.fit,
            multiple: options.force_divisible_by.into(),
            square_pixels: options.reset_sar,
        })
    }

    /// Returns `input` with the output size, sample aspect ratio and `format`.
    pub fn apply(&self, input: &Picture, format: PixelFormat) -> Result<Picture> {
        let input_size = [input.width, input.height].map(f64::from);
        let mut variables = list_input_variables(input);
        let (shift_x, shift_y) = format.subsampling();
        variables.extend([("ohsub", f64::from(1 << shift_x)), ("ovsub", f64::from(1 << shift_y))]);
        let normalise =
            |axis: usize, dimension: f64| if dimension.trunc() == 0.0 { input_size[axis] } else { dimension.trunc() };
        let requested = evaluate_pair(self.dimensions.each_ref(), SIZE_NAMES, &mut variables, normalise)?;

        let aspect = input.pixel_aspect.to_f64();
        let aspect_size =
            [input_size[0] * if self.square_pixels && aspect > 0.0 { aspect } else { 1.0 }, input_size[1]];
        let match_aspect = |axis: usize, other: f64, multiple: f64| {
            (other * aspect_size[axis] / (aspect_size[1 - axis] * multiple)).round() * multiple
        };
        let dimensions = [0, 1].map(|axis| match (requested[axis] < 0.0, requested[1 - axis] < 0.0) {
            (true, true) => aspect_size[axis].trunc(),
            (true, false) => match_aspect(axis, requested[1 - axis], -requested[axis]),
            (false, _) => requested[axis],
        });
        let [width, height] = [0, 1].map(|axis| {
            let fitted = match_aspect(axis, dimensions[1 - axis], self.multiple);
            match self.fit {
                None => dimensions[axis],
                Some(Fit::Inside) => (dimensions[axis].min(fitted) / self.multiple).floor() * self.multiple,
                Some(Fit::Around) => (dimensions[axis].max(fitted) / self.multiple).ceil() * self.multiple,
            }
        });
        if requested.iter().any(|dimension| !dimension.is_finite()) {
            return Err(mismatch_error(format!("cannot scale {input} to {}x{}", requested[0], requested[1])));
        }
        let picture = Picture { format, width: width as u32, height: height as u32, ..*input };
        picture.check()?;
        let scaled_aspect =
            || approximate_ratio(aspect * (height * input_size[0]) / (width * input_size[1]), i32::MAX as u32);
        Ok(Picture { pixel_aspect: if self.square_pixels { Rational::new(1, 1) } else { scaled_aspect() }, ..picture })
    }
}
