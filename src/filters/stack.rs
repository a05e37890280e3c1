//! `hstack` and `vstack`: concatenate inputs horizontally or vertically.

use super::fields::exchange_fields;
use crate::filters::prelude::*;
use crate::limits;
use crate::plan::timing::SyncRules;

/// The inputs per pass, limited by the number of buffers that devices can bind.
const INPUTS_A_PASS: usize = 8;

filters! {
    /// Arranges inputs of equal height from left to right.
    HSTACK("hstack") = |options: Options| Ok(create(options, 0));
    /// Arranges inputs of equal width from top to bottom.
    VSTACK("vstack") = |options: Options| Ok(create(options, 1));
}

options! {
    struct Options {
        /// The number of inputs.
        inputs: i32 = integer(2..=limits::FILTERS as i32), "2";
        shortest: bool = SHORTEST;
    }
}

struct Stack {
    /// 0 for x, 1 for y.
    axis: usize,
}

fn create(options: Options, axis: usize) -> Filter {
    let rules = SyncRules { peers: true, wait_for_all: true, pass: false, shortest: options.shortest, nearest: false };
    Filter {
        input_count: options.inputs as usize,
        sync_mode: SyncMode::Sync { rules, uses_first_time_base: false },
        ..Filter::new(move |context, inputs| Stack { axis }.apply(context, inputs))
    }
}

impl Stack {
    fn apply<'d>(&self, context: &FilterContext<'_, 'd>, inputs: &[Image<'d>]) -> Result<Image<'d>> {
        let dimension = |image: &Image, axis: usize| [image.picture.width, image.picture.height][axis];
        let mut size = [0, 1].map(|axis| dimension(&inputs[0], axis));
        let cross_axis = 1 - self.axis;
        if let Some(mismatched) =
            inputs.iter().map(|image| dimension(image, cross_axis)).find(|&dimension| dimension != size[cross_axis])
        {
            let name = ["width", "height"][cross_axis];
            return Err(mismatch_error(format!(
                "the inputs must have the same {name}, but have {} and {mismatched}",
                size[cross_axis]
            )));
        }
        size[self.axis] = inputs.iter().map(|image| dimension(image, self.axis)).sum();
        let picture = Picture { width: size[0], height: size[1], ..inputs[0].picture };
        picture.check()?;
        let mut stack = inputs[0].clone();
        let mut luma_offset = 0_u32;
        for (index, image) in inputs.iter().enumerate() {
            if index > 0 && index.is_multiple_of(INPUTS_A_PASS) {
                stack = context.planner.materialize(&stack);
            }
            // Chroma starts where luma does, so inputs of odd size can overlap by one chroma sample.
            let get_offset = |component| {
                luma_offset.div_ceil(1 << <[u32; 2]>::from(picture.format.component_subsampling(component))[self.axis])
            };
            let has_fields = self.axis == 1 && image.picture.field_order.is_interlaced();
            let aligned = Image::new(image.picture, |component| match has_fields && get_offset(component) % 2 == 1 {
                true => exchange_fields(context.planner, image, component),
                false => image.components[component],
            });
            stack = Image::new(picture, |component| {
                let sampler = context.planner.sampler(&picture, component);
                let mut position = [sampler.x, sampler.y];
                position[self.axis] = position[self.axis] - context.integer(get_offset(component));
                let sample = sampler.load_once(&aligned, component, position[0], position[1]);
                if index == 0 { sample } else { position[self.axis].ge(0).select(sample, stack.components[component]) }
            });
            luma_offset += dimension(image, self.axis);
        }
        Ok(stack)
    }
}
