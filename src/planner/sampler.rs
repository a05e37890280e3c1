//! Sampling an image at positions other than the one being computed.

use super::{Image, Planner, Size, Summation, Taps, evaluate_at};
use crate::Picture;
use crate::expr::{Dependencies, Precision, Scope, Type, Value};
use crate::plan::{Edge, HostInput};

/// Samples images on behalf of the plane being computed. Every position is clamped.
#[derive(Clone, Copy)]
pub(crate) struct PlaneSampler<'p, 'd> {
    pub planner: &'p Planner<'d>,
    size: Size,
    /// The position in the plane, as `I32`s.
    pub x: Value<'d>,
    pub y: Value<'d>,
    /// The size of the plane, as `I32`s.
    pub width: Value<'d>,
    pub height: Value<'d>,
}

impl<'d> Planner<'d> {
    /// The sampler for one component of a picture.
    pub fn sampler(&self, picture: &Picture, component: usize) -> PlaneSampler<'_, 'd> {
        let size = picture.component_size(component);
        let [width, height] = self.dag.size(size);
        PlaneSampler { planner: self, size, x: self.x(), y: self.y(), width, height }
    }

    /// The same image, with [`Self::limit_component_cost`] applied to each component.
    pub fn limit_cost(&self, image: &Image<'d>, max_cost: u32) -> Image<'d> {
        Image::new(image.picture, |component| self.limit_component_cost(image, component, max_cost))
    }

    /// A component that is cheap to evaluate many times: its slowly varying parts come from tables, and if it still
    /// costs more than `max_cost`, it is loaded from a plane.
    pub fn limit_component_cost(&self, image: &Image<'d>, component: usize, max_cost: u32) -> Value<'d> {
        let value = image.components[component];
        let size = image.picture.component_size(component);
        // A value that can report an error is materialized, so that it is never evaluated in the padding of a row.
        let can_fuse =
            |value: Value| value.cost() <= max_cost && !value.depends_on(Dependencies::CHANNEL | Dependencies::REPORT);
        if can_fuse(value) {
            return value;
        }
        if let Some(load) = self.find_materialized(value, size) {
            return load;
        }
        let hoisted = (!value.depends_on(Dependencies::CHANNEL)).then(|| self.hoist(&[value], size)[0]);
        hoisted.filter(|&value| can_fuse(value)).unwrap_or_else(|| self.materialize(image).components[component])
    }
}

impl<'p, 'd> PlaneSampler<'p, 'd> {
    /// The scope of a formula that computes this plane. `plane` only seeds its random numbers.
    pub fn create_scope(self, precision: Precision, plane: usize) -> Scope<'p, 'd> {
        Scope::new(self.planner.dag, precision).with_sample_id(move || {
            let index = self.planner.frame_input(HostInput::Index);
            let frame = index.as_integer().unwrap_or_else(|| (index - (index / 1e9).floor() * 1e9).cast(Type::I32));
            vec![frame, self.planner.dag.int_literal(plane as i32), self.y, self.x]
        })
    }

    /// A component at an `I32` position, for a filter that loads each sample about once.
    pub fn load_once(self, image: &Image<'d>, component: usize, x: Value<'d>, y: Value<'d>) -> Value<'d> {
        self.load_clamped(image, component, [x, y], self.planner.costs().max_fused_single_load)
    }

    /// A component at an `I32` position, for a filter that may load each sample many times.
    pub fn load(self, image: &Image<'d>, component: usize, x: Value<'d>, y: Value<'d>) -> Value<'d> {
        self.load_clamped(image, component, [x, y], self.planner.costs().max_fused_load)
    }

    fn load_clamped(self, image: &Image<'d>, component: usize, position: [Value<'d>; 2], max_cost: u32) -> Value<'d> {
        let size = image.picture.component_size(component);
        let lengths = self.planner.dag.size(size);
        let covers_plane = [self.size.0 <= size.0, self.size.1 <= size.1];
        let [x, y] = [0, 1].map(|axis| match position[axis] {
            own if own == [self.x, self.y][axis] && covers_plane[axis] => own,
            other => Edge::Clamp.map_index(other, lengths[axis]),
        });
        if (x, y) == (self.x, self.y) {
            return image.components[component];
        }
        evaluate_at(self.planner.limit_component_cost(image, component, max_cost), x, y)
    }

    /// The sample that contains a point. Coordinates are truncated, and NaN is 0.
    pub fn sample_nearest(self, image: &Image<'d>, component: usize, x: Value<'d>, y: Value<'d>) -> Value<'d> {
        let [width, height] = self.planner.dag.size(image.picture.component_size(component));
        let to_index = |coordinate: Value<'d>, length: Value<'d>| {
            coordinate.as_integer().unwrap_or_else(|| coordinate.clamp(0, length - 1).cast(Type::I32))
        };
        self.load(image, component, to_index(x, width), to_index(y, height))
    }

    /// Bilinear interpolation, in FFmpeg's order of operations. A coordinate that is NaN is 0.
    pub fn sample_bilinear(self, image: &Image<'d>, component: usize, x: Value<'d>, y: Value<'d>) -> Value<'d> {
        let dag = self.planner.dag;
        let [width, height] = dag.size(image.picture.component_size(component));
        let ty = if x.ty() == Type::F32 || y.ty() == Type::F32 { Type::F32 } else { Type::F64 };
        // In FFmpeg a tap of weight zero still propagates an infinity or a NaN.
        let keeps_zero_weights = image.picture.format.is_float() && ty == Type::F64;
        let linear =
            |base, fraction: Value<'d>| Taps::around(base, 1, |offset| [1 - fraction, fraction][offset as usize]);
        let taps = |coordinate: Value<'d>, length: Value<'d>| match coordinate.as_integer() {
            Some(index) if keeps_zero_weights => linear(index.max(0), dag.float64(0.0)),
            Some(index) => Taps::Single(index),
            None => {
                let clamped = coordinate.clamp(0, length - 1);
                let base = clamped.cast(Type::I32);
                let has_fraction = keeps_zero_weights || !coordinate.bounds().is_integer;
                if has_fraction { linear(base, clamped - clamped.floor()) } else { Taps::Single(base) }
            }
        };
        let load = |x, y| self.load(image, component, x, y);
        Taps::sum_2d(&[taps(x, width), taps(y, height)], Summation::Unfused(ty), load)
    }
}
