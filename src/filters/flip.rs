//! `hflip`, `vflip` and `transpose`.

use super::fields::realign_fields;
use crate::FieldOrder;
use crate::PixelFormat::{Uyvy422, Yuyv422};
use crate::filters::prelude::*;
use crate::planner::Grid;

filters! {
    /// Mirrors the picture horizontally.
    HFLIP("hflip", timeline) = |_: ()| Ok(Flip::new([true, false]).into_filter());
    /// Mirrors the picture vertically.
    VFLIP("vflip", timeline) = |_: ()| Ok(Flip::new([false, true]).into_filter());
    /// Exchanges rows and columns, to rotate by 90 degrees.
    TRANSPOSE("transpose") = |options: Transpose| {
        let Transpose { direction, passthrough } = options;
        let passthrough = if direction >= 4 { Some(Orientation::Landscape) } else { passthrough };
        Ok(Flip { transpose: true, mirror: [direction & 1 != 0, direction & 2 != 0], passthrough }.into_filter())
    };
}

const DIRECTIONS: [&str; 8] = ["cclock_flip", "clock", "cclock", "clock_flip", "4", "5", "6", "7"];

options! {
    struct Transpose {
        /// The direction of rotation. 4 to 7 are the first four with `passthrough=landscape`.
        direction as "dir": usize = choice_index(0, DIRECTIONS.into_iter()), "cclock_flip";
        /// Leaves pictures of this orientation unchanged.
        passthrough: Option<Orientation> = choice(&[
            ("none", None),
            ("landscape", Some(Orientation::Landscape)),
            ("portrait", Some(Orientation::Portrait)),
        ]), "none";
    }
}

#[derive(Clone, Copy)]
enum Orientation {
    Landscape,
    Portrait,
}

struct Flip {
    transpose: bool,
    /// Whether to mirror in x and in y, after transposing.
    mirror: [bool; 2],
    passthrough: Option<Orientation>,
}

impl Flip {
    fn new(mirror: [bool; 2]) -> Self {
        Self { transpose: false, mirror, passthrough: None }
    }

    fn into_filter(self) -> Filter {
        let formats = match (self.transpose, self.mirror[0]) {
            (true, _) => FormatSet::ALL.filter(|format| format.subsampling().0 == format.subsampling().1),
            (false, true) => FormatSet::ALL.without(&[Yuyv422, Uyvy422]),
            (false, false) => FormatSet::ALL,
        };
        Filter { is_cheap: true, ..Filter::for_formats(formats, move |context, inputs| self.apply(context, inputs)) }
    }

    fn apply<'d>(&self, context: &FilterContext<'_, 'd>, inputs: &[Image<'d>]) -> Result<Image<'d>> {
        let mut picture = inputs[0].picture;
        let is_unchanged = self.passthrough.is_some_and(|orientation| match orientation {
            Orientation::Landscape => picture.width >= picture.height,
            Orientation::Portrait => picture.width <= picture.height,
        });
        if is_unchanged {
            return Ok(inputs[0].clone());
        }
        if self.transpose {
            (picture.width, picture.height) = (picture.height, picture.width);
            // The fields become columns, so no row belongs to one of them.
            picture.field_order = FieldOrder::Progressive;
            if picture.pixel_aspect.num != 0 {
                picture.pixel_aspect = picture.pixel_aspect.inverse();
            }
        }
        let output = Image::new(picture, |component| {
            let sampler = context.planner.sampler(&picture, component);
            // Using the input's dimensions lets square and non-square pictures share a kernel.
            let [input_width, input_height] = context.planner.dag.size(inputs[0].picture.component_size(component));
            let [width, height] =
                if self.transpose { [input_height, input_width] } else { [input_width, input_height] };
            let x = if self.mirror[0] { width - 1 - sampler.x } else { sampler.x };
            let y = if self.mirror[1] { height - 1 - sampler.y } else { sampler.y };
            if self.transpose {
                sampler.load_once(&inputs[0], component, y, x)
            } else {
                sampler.load_once(&inputs[0], component, x, y)
            }
        });
        let get_distance = |component| if self.mirror[1] { picture.component_size(component).1 - 1 } else { 0 };
        let output = realign_fields(context.planner, output, get_distance);
        Ok(output.with_chroma_grid(self.transform_grid(inputs[0].compute_grid(1), &picture)))
    }

    /// Returns where the chroma samples on the input's `grid` lie in the `output`.
    fn transform_grid(&self, grid: Grid, output: &Picture) -> Grid {
        let pixel_counts = [output.width, output.height];
        let sample_counts: [u32; 2] = output.component_size(1).into();
        [0, 1].map(|axis| {
            let (spacing, offset) = grid[axis ^ usize::from(self.transpose)];
            let last_position = offset + spacing * f64::from(sample_counts[axis] - 1);
            (spacing, if self.mirror[axis] { f64::from(pixel_counts[axis] - 1) - last_position } else { offset })
        })
    }
}
