//! `crop`: a rectangle of the input, which may move from frame to frame.

use super::fields::realign_shifted_fields;
use super::{approximate_ratio, list_input_variables};
use crate::PixelFormat::{Uyvy422, Yuyv422};
use crate::expr::{Dependencies, Scope};
use crate::filters::prelude::*;

filters! {
    /// Extracts a rectangle of the input, which may move from frame to frame.
    CROP("crop") = |crop: Crop| {
        let formats = FormatSet::ALL.without(&[Yuyv422, Uyvy422]);
        Ok(Filter::for_formats(formats, move |context, inputs| crop.apply(context, inputs)))
    };
}

options! {
    struct Crop {
        /// The output width.
        width as "w|out_w": Formula = formula(), "iw";
        /// The output height.
        height as "h|out_h": Formula = formula(), "ih";
        /// The left edge, evaluated for each frame and clamped so that the rectangle is inside the input.
        x: Formula = formula(), "(iw-ow)/2";
        /// The top edge, evaluated and clamped like `x`.
        y: Formula = formula(), "(ih-oh)/2";
        /// Changes the sample aspect ratio to keep the display aspect ratio.
        keep_aspect: bool = boolean(), "0";
        /// Does not round the size and position down to a multiple of the chroma subsampling.
        exact: bool = boolean(), "0";
    }
}

/// The variable names of the output's width and height.
pub(super) const SIZE_NAMES: [&[&str]; 2] = [&["ow", "out_w"], &["oh", "out_h"]];

/// Evaluates two formulas that can reference each other's result, applies `normalise` to each result, and adds both to
/// `variables`. If the first references either result, it is evaluated again after the second.
pub(super) fn evaluate_pair(
    formulas: [&Formula; 2],
    names: [&[&'static str]; 2],
    variables: &mut Vec<(&'static str, f64)>,
    normalise: impl Fn(usize, f64) -> f64,
) -> Result<[f64; 2]> {
    let mut values = [f64::NAN; 2];
    variables.extend(names.iter().copied().flatten().map(|&name| (name, f64::NAN)));
    let is_circular = names.iter().copied().flatten().any(|name| formulas[0].references(name));
    for &axis in if is_circular { &[0, 1, 0][..] } else { &[0, 1] } {
        values[axis] = normalise(axis, formulas[axis].evaluate(variables)?);
        variables.extend(names[axis].iter().map(|&name| (name, values[axis])));
    }
    Ok(values)
}

/// Builds the per-frame `x` and `y`, which can reference each other, `constants`, `n` and `t`.
pub(super) fn build_position<'d>(
    context: &FilterContext<'_, 'd>,
    formulas: [&Formula; 2],
    constants: &[(&str, f64)],
    [index, time]: [Value<'d>; 2],
) -> Result<[Value<'d>; 2]> {
    let build = |axis: usize, other: Value<'d>| {
        let scope =
            Scope::new(context.planner.dag, Precision::Exact).with_variable("n", index).with_variable("t", time);
        let scope =
            constants.iter().fold(scope, |scope, &(name, value)| scope.with_variable(name, context.number(value)));
        // Unseeded `random` differs between frames, as in FFmpeg, where its state persists.
        let scope = scope.with_sample_id(move || vec![index.to_int(), index.dag.int(axis as i32)]);
        formulas[axis].build(&scope.with_variable(["y", "x"][axis], other))
    };
    let x = build(0, context.number(f64::NAN))?;
    let y = build(1, x)?;
    Ok([if formulas[0].references("y") { build(0, y)? } else { x }, y])
}

impl Crop {
    /// Returns the value of the formula `y`, which was built as `built_y`, if it is the same for all frames.
    fn evaluate_constant_y(&self, built_y: Value, mut variables: Vec<(&'static str, f64)>) -> Option<f64> {
        if built_y.depends_on(Dependencies::FRAME) {
            return None;
        }
        variables.extend([("n", 0.0), ("t", 0.0), ("y", f64::NAN)]);
        variables.push(("x", self.x.evaluate(&variables).unwrap_or(f64::NAN)));
        self.y.evaluate(&variables).ok()
    }

    fn apply<'d>(&self, context: &FilterContext<'_, 'd>, inputs: &[Image<'d>]) -> Result<Image<'d>> {
        let input = inputs[0].picture;
        let mut variables = list_input_variables(&inputs[0].picture);
        let size = evaluate_pair([&self.width, &self.height], SIZE_NAMES, &mut variables, |_, value| value)?;
        let position = build_position(context, [&self.x, &self.y], &variables, [context.index(), context.time()])?;

        let (shift_x, shift_y) = if self.exact { (0, 0) } else { input.format.subsampling() };
        let masks = [-1 << shift_x, -1 << shift_y];
        let input_size = [input.width, input.height];
        let [width, height] = [0, 1].map(|axis| size[axis].round_ties_even() as i32 & masks[axis]);
        if !(1..=input.width as i32).contains(&width) || !(1..=input.height as i32).contains(&height) {
            return Err(mismatch_error(format!("cannot crop {}x{} from {input}", size[0], size[1])));
        }
        let mut picture = Picture { width: width as u32, height: height as u32, ..input };
        if self.keep_aspect {
            let aspect = |picture: &Picture| f64::from(picture.width) / f64::from(picture.height);
            picture.pixel_aspect =
                approximate_ratio(input.pixel_aspect.to_f64() * aspect(&input) / aspect(&picture), i32::MAX as u32);
        }
        let max_offsets = [0, 1].map(|axis| f64::from(input_size[axis] as i32 - [width, height][axis]));
        let [left, mut top] = [0, 1].map(|axis| {
            position[axis].clamp(0, context.number(max_offsets[axis])).rint().cast(Type::I32) & masks[axis]
        });
        let mut source = inputs[0].clone();
        if input.field_order.is_interlaced() {
            match self.evaluate_constant_y(position[1], variables) {
                Some(y) => {
                    let row_count = y.clamp(0.0, max_offsets[1]).round_ties_even() as i32 & masks[1];
                    source = realign_shifted_fields(context.planner, source, row_count as u32);
                    picture.field_order = source.picture.field_order;
                }
                // The field order is the same for all frames, so a moving crop keeps every row in its field.
                None => top = top & (-2 << input.format.subsampling().1),
            }
        }
        Ok(Image::new(picture, |component| {
            let sampler = context.planner.sampler(&picture, component);
            let (shift_x, shift_y) = input.format.component_subsampling(component);
            sampler.load_once(
                &source,
                component,
                sampler.x + (left >> shift_x as i32),
                sampler.y + (top >> shift_y as i32),
            )
        }))
    }
}
