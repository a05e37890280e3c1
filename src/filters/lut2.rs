//! `lut2` and `tlut2`: a formula of two samples' values.

use super::lut::{build_lookup, create_table_scope};
use crate::PixelFormat::Yuv440p10;
use crate::filters::prelude::*;
use crate::plan::timing::SyncRules;

filters! {
    /// Maps each pair of samples from two inputs through a formula.
    LUT2("lut2", timeline) = |options: Lut2Options| {
        let Lut2Options { planes, depth, sync, precision } = options;
        let rules = SyncRules { wait_for_all: true, ..sync.to_rules() };
        let sync_mode = SyncMode::Sync { rules, uses_first_time_base: false };
        Ok(Filter { input_count: 2, sync_mode, ..Lut2 { formulas: planes.formulas, depth, precision }.into_filter() })
    };
    /// Like `lut2`, for the current and the previous frame of one input.
    TLUT2("tlut2", timeline) = |options: Tlut2Options| {
        let lut = Lut2 { formulas: options.planes.formulas, depth: None, precision: options.precision };
        Ok(Filter { sync_mode: SyncMode::Previous, ..lut.into_filter() })
    };
}

options! {
    struct PlaneFormulas {
        /// The formula for this plane. If omitted, `x`.
        formulas as ["c0", "c1", "c2", "c3"]: [Option<Formula>; 4] = formula();
    }
}

options! {
    struct Lut2Options {
        planes: PlaneFormulas;
        /// The output's bit depth, which also lets the inputs' depths differ. 0 keeps the first input's.
        depth as "d": Option<u32> = integer(0..=16).and_then(validate_depth), "0";
        sync: FrameSync;
        precision: Precision = PRECISION, "exact";
    }
}

options! {
    struct Tlut2Options {
        planes: PlaneFormulas;
        precision: Precision = PRECISION, "exact";
    }
}

fn validate_depth(depth: i32, argument: Argument) -> Result<Option<u32>> {
    match depth as u32 {
        0 => Ok(None),
        depth if PixelFormat::ALL.iter().any(|format| format.is_planar() && format.depth() == depth) => Ok(Some(depth)),
        _ => Err(argument.error(format!("`d` must be 8, 9, 10, 12, 14 or 16, not {depth}"))),
    }
}

struct Lut2 {
    /// Indexed by plane.
    formulas: [Option<Formula>; 4],
    depth: Option<u32>,
    precision: Precision,
}

impl Lut2 {
    fn into_filter(self) -> Filter {
        let first = FormatSet::matching(|format| format.is_planar() && format.depth() <= 12).without(&[Yuv440p10]);
        let output =
            self.depth.map(|depth| FormatSet::matching(|format| format.is_planar() && format.depth() == depth));
        Filter {
            formats: Formats { first, others: output.and(Some(first)), output },
            precision: Some(self.precision),
            ..Filter::new(move |context, inputs| self.apply(context, inputs))
        }
    }

    fn apply<'d>(&self, context: &FilterContext<'_, 'd>, inputs: &[Image<'d>]) -> Result<Image<'d>> {
        let dag = context.planner.dag;
        let [first, second] = [0, 1].map(|input| inputs[input].picture.format);
        let layout = |format: PixelFormat| (format.family(), format.subsampling(), format.has_alpha());
        if layout(first) != layout(second) {
            return Err(mismatch_error(format!("the inputs may differ only in depth, but are {first} and {second}")));
        }
        let depth = self.depth.unwrap_or(first.depth());
        let is_match =
            |&format: &PixelFormat| format.is_planar() && layout(format) == layout(first) && format.depth() == depth;
        let format = [first].iter().chain(PixelFormat::ALL).copied().find(is_match);
        let format = format
            .ok_or_else(|| mismatch_error(format!("there is no {depth}-bit format with the planes of {first}")))?;
        Image::try_new(Picture { format, ..require_same_size(inputs)? }, |component| {
            let to_sample = |value: Value<'d>| (value.to_int() & 0xffff).min(format.peak() as i32);
            let samples = [0, 1].map(|i| (inputs[i].components[component], inputs[i].picture.format.peak()));
            let Some(formula) = &self.formulas[format.components()[component].plane] else {
                return Ok(if format == first { samples[0].0 } else { to_sample(samples[0].0) });
            };
            let build = |[x, y]: [Value<'d>; 2]| {
                let scope =
                    create_table_scope(context, &inputs[0], self.precision, vec![dag.int(component as i32), x, y])
                        .with_variable("x", x)
                        .with_variable("y", y)
                        .with_variable("bdx", dag.int(first.depth() as i32))
                        .with_variable("bdy", dag.int(second.depth() as i32));
                formula.build(&scope)
            };
            build_lookup(context, formula, samples, build, to_sample)
        })
    }
}
