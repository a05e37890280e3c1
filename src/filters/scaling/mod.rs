//! Scaling and colour: `scale`, `warp`, `tonemap`, `pixel`, and the conversions that graphs insert.

mod alpha;
mod coding;
mod dither;
mod kernel;
mod light;
mod pixel;
mod scale;
mod scaler;
mod size;
mod tags;
mod tonemap;
mod warp;

use std::sync::OnceLock;

pub(crate) use coding::{luma_weights, require_convertible_matrix};
pub(super) use pixel::PIXEL;
pub(super) use scale::SCALE;
pub(crate) use scaler::{Scaler, convert};
pub(super) use tonemap::TONEMAP;
pub(super) use warp::WARP;

use crate::expr::{Formula, Precision, Scope, Value};
use crate::plan::HostInput;
use crate::planner::Planner;

/// A built-in formula, parsed on first use.
#[derive(Debug)]
struct Preset(&'static str, OnceLock<Formula>);

impl Preset {
    const fn new(text: &'static str) -> Self {
        Self(text, OnceLock::new())
    }

    fn formula(&self) -> &Formula {
        self.1.get_or_init(|| Formula::parse_built_in(self.0))
    }
}

/// Creates the scope of a kernel or curve formula, with the variables `x`, `T` and `N`.
fn create_curve_scope<'s, 'd>(planner: &Planner<'d>, precision: Precision, x: Value<'d>) -> Scope<'s, 'd> {
    let [time, index] = [HostInput::Time, HostInput::Index].map(|input| planner.frame_input(input));
    Scope::new(planner.dag, precision).with_variable("x", x).with_variable("T", time).with_variable("N", index)
}
