//! `xfade`: a transition from one input to the other, by a formula or by name.

mod transitions;

use crate::PixelFormat::{Gbrap14, Gray9, Gray14, Yuv444p9};
use crate::filters::prelude::*;
use crate::plan::HostInput;
use crate::planner::wrap_sample;
use transitions::{PRELUDE, TRANSITIONS};

filters! {
    /// Transitions from the first input to the second.
    XFADE("xfade") = |options: Options, arguments| create(options, arguments);
}

options! {
    struct Options {
        /// The transition. `custom` uses `expr`.
        transition: Spanned<Option<&'static str>> = optional_choice("custom", TRANSITIONS), "fade";
        /// The length of the transition, at most 60 seconds.
        duration: i64 = duration().and_then(validate_duration), "1";
        /// The start of the transition, relative to the first frame of the first input.
        offset: i64 = duration(), "0";
        /// The formula of the `custom` transition.
        expr: Option<Deferred> = deferred_formula();
        precision: Precision = PRECISION, "exact";
    }
}

const SAMPLERS: [[&str; 4]; 2] = [["a0", "a1", "a2", "a3"], ["b0", "b1", "b2", "b3"]];
const SECOND: i64 = 1_000_000;

struct Xfade {
    formula: Formula,
    is_named: bool,
    precision: Precision,
}

fn validate_duration(duration: i64, argument: Argument) -> Result<i64> {
    if (0..=60 * SECOND).contains(&duration) { Ok(duration) } else { Err(argument.type_error("from 0 to 60 seconds")) }
}

fn create(options: Options, arguments: &Arguments) -> Result<Filter> {
    let Options { transition, duration, offset, expr, precision } = options;
    let formula = match (transition.value, expr) {
        (Some(body), _) => Formula::parse_built_in(&[PRELUDE, body].concat()),
        (None, Some(expr)) => arguments.get(expr).parse_formula()?,
        (None, None) => return Err(transition.error("`custom` needs a formula in `expr`")),
    };
    let xfade = Xfade { formula, is_named: transition.value.is_some(), precision };
    let formats = FormatSet::matching(|f| f.is_planar() && f.subsampling() == (0, 0) && !f.is_float());
    Ok(Filter {
        input_count: 2,
        formats: Formats::same(formats.without(&[Gray9, Gray14, Yuv444p9, Gbrap14])),
        sync_mode: SyncMode::Transition { offset, duration },
        precision: Some(if xfade.is_named { Precision::Single } else { precision }),
        ..Filter::new(move |context, inputs| xfade.apply(context, inputs)).with_floats()
    })
}

impl Xfade {
    fn apply<'d>(&self, context: &FilterContext<'_, 'd>, inputs: &[Image<'d>]) -> Result<Image<'d>> {
        let picture = require_same_size(inputs)?;
        let planner = context.planner;
        let layout = picture.format.components();
        let [has_first, has_second] =
            [0, 1].map(|input| planner.frame_input(HostInput::Present(input)).cast(Type::Bool));
        Image::try_new(picture, |component| {
            let sampler = planner.sampler(&picture, component);
            let plane = layout[component].plane;
            let [first, second] = [0, 1].map(|input| inputs[input].components[component]);
            let mut scope = sampler
                .create_scope(if self.is_named { Precision::Single } else { self.precision }, plane)
                .with_condition(has_first & has_second)
                .with_variable("X", sampler.x)
                .with_variable("Y", sampler.y)
                .with_variable("W", sampler.width)
                .with_variable("H", sampler.height)
                .with_variable("A", first)
                .with_variable("B", second)
                .with_variable("PLANE", planner.dag.int(plane as i32))
                .with_variable("P", planner.frame_input(HostInput::Progress));
            for (input, names) in inputs.iter().zip(SAMPLERS) {
                for (plane, name) in names.into_iter().enumerate() {
                    let source = layout.iter().position(|c| c.plane == plane.min(layout.len() - 1)).unwrap_or(0);
                    scope = scope.with_function(name, 2, move |coordinates| {
                        sampler.sample_nearest(input, source, coordinates[0], coordinates[1])
                    });
                }
            }
            if self.is_named {
                scope = transitions::extend_scope(scope, sampler, inputs, component, self.precision);
            }
            let mixed = wrap_sample(self.formula.build(&scope)?, picture.format);
            Ok(has_second.select(has_first.select(mixed, second), first))
        })
    }
}
