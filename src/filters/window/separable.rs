//! Separable convolutions: a separable pass for a short kernel, and a resampling pass for a long one.

use super::plane::Plane;
use crate::expr::{Type, Value};
use crate::plan::{self, Edge, PassOp};
use crate::planner::{Axis, Channel, ResultType, distance};

/// The shape of a separable filter.
#[derive(Clone, Copy)]
pub(super) struct Separable {
    pub label: &'static str,
    pub radius: [i32; 2],
    /// [`Edge::Clamp`], or another mode if [`Self::supports_any_edge`].
    pub edge: Edge,
    /// Whether the weights of each axis are scaled to sum to 1.
    pub is_normalised: bool,
    /// Whether a weight of zero must hide a sample that is not finite. Only a resampling pass does that.
    pub skips_zero_weights: bool,
}

impl Separable {
    /// A weighted mean, with clamped edges.
    pub fn mean(label: &'static str, radius: [i32; 2]) -> Self {
        Self { label, radius, edge: Edge::Clamp, is_normalised: true, skips_zero_weights: false }
    }

    fn uses_separable_pass(self) -> bool {
        !self.skips_zero_weights && self.radius.iter().all(|&radius| radius <= plan::Separable::MAX_RADIUS)
    }

    /// A resampling pass maps an index across an edge only once, so its radius must not exceed the plane.
    pub fn supports_any_edge(self, plane: Plane) -> bool {
        self.uses_separable_pass() || (0..2).all(|axis| self.radius[axis] <= plane.length(axis))
    }

    /// Returns the `F32` result. `weight` receives an axis and an `I32` offset, and varies with nothing else in a frame.
    pub fn apply<'p, 'd>(self, plane: Plane<'p, 'd>, weight: impl Fn(usize, Value<'d>) -> Value<'d>) -> Plane<'p, 'd> {
        let dag = plane.planner.dag;
        let weight = |axis, offset| weight(axis, offset).cast(Type::F32);
        if !self.uses_separable_pass() {
            let axes = [0, 1].map(|axis| Axis {
                support: f64::from(self.radius[axis]) + 0.5,
                weight: weight(axis, distance(dag).cast(Type::I32)),
                is_normalised: self.is_normalised,
                edge: self.edge,
                ..Axis::identity(dag, plane.length(axis) as u32)
            });
            return resample_plane(self.label, plane, axes);
        }
        let weights = [0, 1].map(|axis| {
            let offsets = -self.radius[axis]..=self.radius[axis];
            let weights: Vec<_> = offsets.map(|offset| weight(axis, plane.literal(offset))).collect();
            let total = weights.iter().copied().reduce(|total, weight| total + weight).filter(|_| self.is_normalised);
            let divisor = total.unwrap_or(dag.literal(Type::F32, 1.0));
            weights.iter().map(|&weight| (weight / divisor).id).collect()
        });
        let op = PassOp::Separable(plan::Separable { edge: self.edge, weights });
        plane.map(|sample| sample.cast(Type::F32)).apply(self.label, op, ResultType::Float)
    }
}

/// Resamples a plane to `F32` samples, which may change its size.
pub(super) fn resample_plane<'p, 'd>(label: &str, plane: Plane<'p, 'd>, axes: [Axis<'d>; 2]) -> Plane<'p, 'd> {
    let value = plane.planner.resample(label, &[Channel { source: plane.value.cast(Type::F32), axes }])[0];
    Plane { size: (axes[0].output_length, axes[1].output_length), value, ..plane }
}
