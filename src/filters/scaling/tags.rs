//! The `in_*` and `out_*` colour options that `scale` and `tonemap` share.

use super::light::Curve;
use super::scaler::merge_tags;
use crate::filters::prelude::*;
use crate::{Colour, Matrix, Primaries, Range, Transfer};

options! {
    pub(super) struct MatrixAndRange {
        /// Overrides the input's YUV matrix (`in_`), or converts to this one (`out_`).
        matrices as ["in_color_matrix", "out_color_matrix"]: [Option<Matrix>; 2] =
            tag(&Matrix::NAMES[2..], Matrix::from_code), "auto";
        /// Overrides the input's range (`in_`), or converts to this one (`out_`).
        ranges as ["in_range", "out_range"]: [Option<Range>; 2] = tag(Range::NAMES, Range::from_code), "auto";
    }
}

options! {
    pub(super) struct PrimariesAndTransfer {
        /// Overrides the input's primaries (`in_`), or converts to these (`out_`).
        primaries as ["in_primaries", "out_primaries"]: [Option<Primaries>; 2] =
            tag(Primaries::NAMES, Primaries::from_code), "auto";
        /// Overrides the input's transfer (`in_`), or converts to this one (`out_`). Also accepts a formula in `x`.
        curves as ["in_transfer", "out_transfer"]: [Option<Curve>; 2] =
            custom(|| tag(Transfer::NAMES, Transfer::from_code).kind(), parse_curve), "auto";
    }
}

/// The option type of a colour tag, by name or by FFmpeg's number. `auto` is `None`.
pub(super) fn tag<T: Copy>(
    entries: &'static [(&str, T)],
    from_code: fn(i32) -> Option<T>,
) -> impl OptionType<Value = Option<T>> {
    let names = move || [vec!["auto|unknown|unspecified"], types::list_names(entries)].concat();
    let parse = move |argument: Argument| match argument.text {
        "auto" | "unknown" | "unspecified" | "-1" | "0" => Ok(None),
        text => text.parse().ok().and_then(from_code).map_or_else(|| argument.look_up(text, entries), Ok).map(Some),
    };
    types::custom(move || Kind::Choice { names: names(), first_number: None }, parse)
}

fn parse_curve(argument: Argument) -> Result<Option<Curve>> {
    // No transfer name contains the word `x`, a parenthesis or a `$`.
    let mut words = argument.text.split(|c: char| !c.is_ascii_alphanumeric());
    if words.any(|word| word == "x") || argument.text.contains(['(', '$']) {
        return Ok(Some(Curve::Custom(argument.parse_formula()?)));
    }
    Ok(tag(Transfer::NAMES, Transfer::from_code).parse(argument)?.map(Curve::Tagged))
}

/// The colour properties that the options specify for the input or for the output.
pub(super) struct ColourSpec {
    pub colour: Colour,
    pub curve: Option<Curve>,
}

impl ColourSpec {
    /// Returns the input's specification and the output's.
    pub fn from_options(coding: MatrixAndRange, light: PrimariesAndTransfer) -> [Self; 2] {
        let create = |index: usize, curve: Option<Curve>| {
            let colour = Colour {
                matrix: coding.matrices[index].filter(|&matrix| matrix != Matrix::Rgb),
                range: coding.ranges[index],
                primaries: light.primaries[index],
                transfer: curve.as_ref().and_then(Curve::tag),
                chroma_location: None,
            };
            Self { colour, curve }
        };
        let [input_curve, output_curve] = light.curves;
        [create(0, input_curve), create(1, output_curve)]
    }

    /// Returns `input` with its tags overridden by the specified ones.
    pub fn override_tags<'d>(&self, input: &Image<'d>) -> Image<'d> {
        let Colour { primaries, transfer, .. } = merge_tags(&input.picture, input.picture, self.colour).colour;
        let colour = Colour { primaries, transfer, ..input.picture.colour };
        let image = input.clone().with_tags(colour, self.colour.matrix.is_some());
        Image { picture: merge_tags(&image.picture, image.picture, self.colour), ..image }
    }

    pub fn curve_or(&self, default: Curve) -> Curve {
        self.curve.clone().unwrap_or(default)
    }
}
