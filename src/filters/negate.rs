//! The `negate` filter.

use super::components::Components;
use crate::PixelFormat::{Yuva420p9, Yuva422p9, Yuva444p9, Yuvj411p};
use crate::filters::prelude::*;
use crate::planner::wrap_sample;

filters! {
    /// Subtracts each sample from the format's peak value.
    NEGATE("negate", timeline) = |options: Options| Ok(create(options));
}

options! {
    struct Options {
        /// The components to negate.
        components: Components = Components::option_type(), "y+u+v+r+g+b";
        /// Also negates alpha, if `components` has its default value.
        negate_alpha: bool = boolean(), "0";
    }
}

fn create(Options { components, negate_alpha }: Options) -> Filter {
    let formats = FormatSet::matching(|f| !f.is_float() && (f.is_planar() || f.family() == Family::Rgb));
    let filter =
        Filter::for_formats(formats.without(&[Yuvj411p, Yuva420p9, Yuva422p9, Yuva444p9]), move |_, inputs| {
            components
                .map(&inputs[0], negate_alpha, |sample, format| wrap_sample(format.peak() as i32 - sample, format))
        });
    Filter { is_cheap: true, ..filter.with_floats() }
}
