//! `pad`: adds a border of one colour around the input.

use super::crop::{SIZE_NAMES, evaluate_pair};
use super::fields::realign_shifted_fields;
use super::list_input_variables;
use super::source::{fill_picture, list_fillable_formats, require_encodable_colour};
use crate::PixelFormat::{Gbrapf32, Gbrpf32, Grayf32};
use crate::Rational;
use crate::filters::prelude::*;

filters! {
    /// Adds a border of one colour around the input.
    PAD("pad") = |pad: Pad| {
        let fillable = list_fillable_formats();
        let formats = FormatSet::ALL.filter(|format| fillable.contains(format) || [Grayf32, Gbrpf32, Gbrapf32].contains(&format));
        let filter = Filter::for_formats(formats, move |context, inputs| pad.apply(context, inputs));
        Ok(Filter { is_cheap: true, ..filter })
    };
}

options! {
    struct Pad {
        /// The output width. 0 means the input's.
        width as "w|width": Formula = formula(), "iw";
        /// The output height. 0 means the input's.
        height as "h|height": Formula = formula(), "ih";
        /// This coordinate of the input's top left corner. If the input would not fit there, it is centred.
        position as ["x", "y"]: [Formula; 2] = formula(), "0";
        /// The border colour.
        colour as "color": Rgba = colour(), "black";
        _eval: () = UNUSED_EVAL;
        /// Increases the width or the height to reach this display aspect ratio. 0 disables it.
        aspect: Rational = ratio(), "0";
    }
}

/// Both fields are multiples of the chroma subsampling.
struct Layout {
    /// The output size.
    size: [i32; 2],
    /// The input's top left corner in the output.
    position: [i32; 2],
}

impl Pad {
    fn compute_layout(&self, input: &Picture) -> Result<Layout> {
        let input_size = [input.width, input.height].map(f64::from);
        let mut variables = list_input_variables(input);
        let or_input = |axis: usize, value: f64| if value.trunc() == 0.0 { input_size[axis] } else { value };
        let mut size =
            evaluate_pair([&self.width, &self.height], SIZE_NAMES, &mut variables, or_input)?.map(f64::trunc);
        if self.aspect.num > 0 {
            let sar = input.pixel_aspect;
            let storage_aspect = self.aspect.to_f64() / if sar.num == 0 { 1.0 } else { sar.to_f64() };
            let height_for_width = (size[0] / storage_aspect).round();
            let (axis, dimension) = if size[1] < height_for_width {
                (1, height_for_width)
            } else {
                (0, (size[1] * storage_aspect).round())
            };
            size[axis] = dimension;
            variables.extend(SIZE_NAMES[axis].iter().map(|&name| (name, dimension)));
        }
        let position = evaluate_pair(self.position.each_ref(), [&["x"], &["y"]], &mut variables, |_, value| value)?
            .map(f64::trunc);
        let (shift_x, shift_y) = input.format.subsampling();
        let masks = [-1 << shift_x, -1 << shift_y];
        let rounded = [0, 1].map(|axis| size[axis] as i32 & masks[axis]);
        if (0..2).any(|axis| f64::from(rounded[axis]) < input_size[axis]) {
            return Err(mismatch_error(format!(
                "cannot pad {input} to {}x{}, which is smaller than the input",
                rounded[0], rounded[1]
            )));
        }
        let position = [0, 1].map(|axis| {
            let max_offset = size[axis] - input_size[axis];
            (if (0.0..=max_offset).contains(&position[axis]) { position[axis] } else { max_offset / 2.0 }) as i32
                & masks[axis]
        });
        if (0..2).any(|axis| f64::from(rounded[axis] - position[axis]) < input_size[axis]) {
            return Err(mismatch_error(format!(
                "{input} at {},{} does not fit in {}x{}, the size rounded down to the chroma subsampling",
                position[0], position[1], rounded[0], rounded[1]
            )));
        }
        Ok(Layout { size: rounded, position })
    }

    fn apply<'d>(&self, context: &FilterContext<'_, 'd>, inputs: &[Image<'d>]) -> Result<Image<'d>> {
        let input = inputs[0].picture;
        let Layout { size: [width, height], position: [left, top] } = self.compute_layout(&input)?;
        let source = realign_shifted_fields(context.planner, inputs[0].clone(), top as u32);
        let picture = Picture { width: width as u32, height: height as u32, ..source.picture };
        picture.check()?;
        // As in FFmpeg, the border overwrites input columns that share a chroma sample with it.
        let visible = Picture { width: input.width & (!0 << input.format.subsampling().0), ..input };
        require_encodable_colour(&picture, self.colour)?;
        let background = fill_picture(context, picture, self.colour);
        Ok(Image::new(picture, |component| {
            let sampler = context.planner.sampler(&picture, component);
            let (shift_x, shift_y) = input.format.component_subsampling(component);
            let (x, y) = (sampler.x - context.integer(left >> shift_x), sampler.y - context.integer(top >> shift_y));
            let (columns, rows) = visible.component_size(component);
            let inside = x.ge(0) & y.ge(0) & x.lt(context.integer(columns)) & y.lt(context.integer(rows));
            inside.select(sampler.load_once(&source, component, x, y), background.components[component])
        }))
    }
}
