//! `blend` and `tblend`: blend two frames with a formula or a named mode.

mod modes;

use super::geq::create_plane_scope;
use crate::PixelFormat::{Gbrap14, Gray14};
use crate::filters::prelude::*;
use crate::planner::wrap_sample;
use modes::{MODES, NORMAL};

filters! {
    /// Blends two inputs with a named mode or a formula.
    BLEND("blend", timeline) = |options: BlendOptions| {
        let sync_mode = SyncMode::Sync { rules: options.sync.to_rules(), uses_first_time_base: false };
        Ok(Filter { input_count: 2, ..create(options.common, sync_mode) })
    };
    /// Like `blend`, for the current and the previous frame of one input.
    TBLEND("tblend", timeline) = |options: Options| Ok(create(options, SyncMode::Previous));
}

options! {
    struct Options {
        /// The blend mode of this plane.
        modes as ["c0_mode", "c1_mode", "c2_mode", "c3_mode"]: [&'static str; 4] = choice(MODES), "normal";
        /// The blend mode of all planes. It overrides the per-plane modes.
        all_mode: Option<&'static str> = optional_choice("", MODES), "";
        /// The formula for this plane. It overrides `all_expr`, the mode and the opacity.
        formulas as ["c0_expr", "c1_expr", "c2_expr", "c3_expr"]: [Option<Formula>; 4] = formula();
        /// The formula for all planes. It overrides the mode and the opacity.
        all_expr: Option<Formula> = formula();
        /// Interpolates this plane from `A` at 0 to the mode's result at 1; in `normal` mode, from `B` to `A`.
        opacities as ["c0_opacity", "c1_opacity", "c2_opacity", "c3_opacity"]: [f64; 4] = number(0.0..=1.0), "1";
        /// The opacity of all planes. If below 1, it overrides the per-plane opacities.
        all_opacity: f64 = number(0.0..=1.0), "1";
        precision: Precision = PRECISION, "exact";
    }
}

options! {
    struct BlendOptions {
        common: Options;
        sync: FrameSync;
    }
}

/// The arrays are indexed by plane.
struct Blend {
    sync_mode: SyncMode,
    formulas: [Option<Formula>; 4],
    all_expr: Option<Formula>,
    /// `None` is the mode `normal`.
    modes: [Option<Formula>; 4],
    opacities: [f64; 4],
    precision: Precision,
}

fn create(options: Options, sync_mode: SyncMode) -> Filter {
    let Options { modes, all_mode, formulas, all_expr, opacities, all_opacity, precision } = options;
    let modes = modes.map(|mode| all_mode.unwrap_or(mode));
    let modes = modes.map(|mode| (mode != NORMAL).then(|| Formula::parse_built_in(mode)));
    let opacities = if all_opacity < 1.0 { [all_opacity; 4] } else { opacities };
    let blend = Blend { sync_mode, formulas, all_expr, modes, opacities, precision };
    Filter {
        formats: Formats::same(FormatSet::matching(PixelFormat::is_planar).without(&[Gray14, Gbrap14])),
        sync_mode,
        precision: Some(precision),
        ..Filter::new(move |context, inputs| blend.apply(context, inputs))
    }
}

impl Blend {
    /// Applies a plane's blend mode and opacity.
    fn mix<'d>(&self, plane: usize, top: Value<'d>, bottom: Value<'d>, format: PixelFormat) -> Result<Value<'d>> {
        let mode = &self.modes[plane];
        let opacity = self.opacities[plane];
        let weight = top.dag.literal(Type::F32, opacity);
        let [a, b] = [top, bottom].map(|sample| sample.cast(Type::F32));
        let Some(mode) = mode else { return Ok(if opacity == 1.0 { top } else { a * weight + b * (1 - weight) }) };
        let mixed = mode.build(&modes::create_scope(top, bottom, format, self.precision))?;
        let difference = mixed.as_integer().unwrap_or(mixed) - top;
        Ok(if opacity == 1.0 && !format.is_float() { mixed } else { a + difference.cast(Type::F32) * weight })
    }

    fn apply<'d>(&self, context: &FilterContext<'_, 'd>, inputs: &[Image<'d>]) -> Result<Image<'d>> {
        let picture = require_same_size(inputs)?;
        Image::try_new(picture, |component| {
            let plane = picture.format.components()[component].plane;
            let [top, bottom] = [0, 1].map(|input| inputs[input].components[component]);
            let Some(formula) = self.formulas[plane].as_ref().or(self.all_expr.as_ref()) else {
                return Ok(wrap_sample(self.mix(plane, top, bottom, picture.format)?, picture.format));
            };
            // In both filters, `N` is 1 for the first output frame.
            let frame_number =
                if matches!(self.sync_mode, SyncMode::Previous) { context.index() } else { context.index() + 1 };
            let scope = create_plane_scope(
                context,
                context.planner.sampler(&picture, component),
                &picture,
                component,
                self.precision,
            )
            .with_variable("N", frame_number)
            .with_variable("A", top)
            .with_variable("B", bottom)
            .with_variable("TOP", top)
            .with_variable("BOTTOM", bottom);
            Ok(wrap_sample(formula.build(&scope)?, picture.format))
        })
    }
}
