//! One component of an image, as the input or the result of a neighbourhood operation.

use crate::expr::Value;
use crate::plan::{Load, PassOp};
use crate::planner::{Image, Planner, ResultType, Size, evaluate_at};

/// Samples as a function of the position, with a [`ResultType`].
#[derive(Clone, Copy)]
pub(super) struct Plane<'p, 'd> {
    pub planner: &'p Planner<'d>,
    pub size: Size,
    pub value: Value<'d>,
}

impl<'p, 'd> Plane<'p, 'd> {
    /// A component, made cheap enough to load many times.
    pub fn new(planner: &'p Planner<'d>, image: &Image<'d>, component: usize) -> Self {
        let value = planner.limit_cost(image, planner.costs().max_fused_load).components[component];
        Self { planner, size: image.picture.component_size(component), value }
    }

    /// The width (axis 0) or height (axis 1).
    pub fn length(self, axis: usize) -> i32 {
        [self.size.0, self.size.1][axis] as i32
    }

    /// An integer that kernels receive as data.
    pub fn literal(self, value: i32) -> Value<'d> {
        self.planner.dag.int_literal(value)
    }

    pub fn map(self, function: impl FnOnce(Value<'d>) -> Value<'d>) -> Self {
        Self { value: function(self.value), ..self }
    }

    /// The same samples, made cheap enough to load many times.
    pub fn limit_cost(self) -> Self {
        self.map(|value| self.planner.limit_result_cost(value, self.size))
    }

    /// The sample at a position inside the plane.
    pub fn load(self, x: Value<'d>, y: Value<'d>) -> Value<'d> {
        evaluate_at(self.value, x, y)
    }

    /// The result of an operation on this plane.
    pub fn apply(self, label: &str, op: PassOp, result_type: ResultType) -> Self {
        let loads = vec![Load { size: self.size, value: self.value.id }];
        self.map(|_| self.planner.add_operation(label, self.size, loads, op, result_type)[0])
    }
}
