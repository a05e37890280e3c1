//! Builds folds over the rectangle around each sample.

use super::plane::Plane;
use crate::expr::{Type, Value};
use crate::limits;
use crate::plan::{Accumulator, Edge, Fold, Parameter, PassOp};
use crate::planner::ResultType;

/// The indices of a fold's arguments. The offset and the position take two each.
const CENTRE: usize = 0;
const NEIGHBOUR: usize = 1;
const OFFSET: usize = 2;
const POSITION: usize = 4;
const WEIGHT: usize = 6;
const FIRST_ACCUMULATOR: usize = 7;

/// A window on a plane, and the arguments from which a fold over it is built.
#[derive(Clone)]
pub(super) struct Window<'p, 'd> {
    plane: Plane<'p, 'd>,
    radius: [i32; 2],
    edges: [Edge; 2],
    weight: Option<Parameter>,
    /// The sample being computed.
    pub centre: Value<'d>,
    /// Its column and row. The column may be in the padding past the end of the row.
    pub position: [Value<'d>; 2],
    /// The sample being accumulated.
    pub neighbour: Value<'d>,
    /// The neighbour's position relative to the centre.
    pub offset: [Value<'d>; 2],
}

impl<'p, 'd> Window<'p, 'd> {
    pub fn new(plane: Plane<'p, 'd>, radius: [i32; 2], edges: [Edge; 2]) -> Self {
        let dag = plane.planner.dag;
        Self {
            plane,
            radius,
            edges,
            weight: None,
            centre: dag.argument(CENTRE, plane.value.ty()),
            position: [0, 1].map(|axis| dag.argument(POSITION + axis, Type::I32).with_limit(limits::FRAME_SIDE)),
            neighbour: dag.argument(NEIGHBOUR, plane.value.ty()),
            offset: [0, 1].map(|axis| dag.argument(OFFSET + axis, Type::I32)),
        }
    }

    /// A window along one axis.
    pub fn along(plane: Plane<'p, 'd>, axis: usize, radius: i32, edge: Edge) -> Self {
        Self::new(plane, [0, 1].map(|other| if other == axis { radius } else { 0 }), [edge; 2])
    }

    /// Sets the weight to a function of the neighbour's column and row within the window, and returns it.
    pub fn set_weight(&mut self, weight: impl FnOnce([Value<'d>; 2]) -> Value<'d>) -> Value<'d> {
        let value = weight([0, 1].map(|axis| self.offset[axis] + self.plane.literal(self.radius[axis])));
        let argument = value.dag.argument(WEIGHT, value.ty());
        self.weight = Some(Parameter { argument: argument.id, value: value.id });
        argument
    }

    /// Like [`Self::set_weight`], with the function evaluated once into a table.
    pub fn set_weight_table(&mut self, weight: impl FnOnce([Value<'d>; 2]) -> Value<'d>) -> Value<'d> {
        let planner = self.plane.planner;
        let size = self.radius.map(|radius| 2 * radius as u32 + 1).into();
        let table = planner.build_tables("window weights", size, |x, y| vec![weight([x, y])])[0];
        self.set_weight(|[x, y]| table.load(planner, x, y))
    }

    /// The neighbour's entry in a constant 3x3 matrix.
    pub fn matrix_entry(&self, matrix: [i32; 9]) -> Value<'d> {
        let [dx, dy] = self.offset;
        (dy * 3 + dx + 4).select_from(&matrix.map(|entry| dx.dag.int(entry)))
    }

    /// Applies `accumulate` for each neighbour in row-major order, starting from `initial`, and then `finish`.
    pub fn fold<const N: usize>(
        &self,
        label: &str,
        initial: [Value<'d>; N],
        accumulate: impl FnOnce([Value<'d>; N]) -> [Value<'d>; N],
        finish: impl FnOnce([Value<'d>; N]) -> Value<'d>,
    ) -> Plane<'p, 'd> {
        let dag = self.plane.planner.dag;
        let current = std::array::from_fn(|index| dag.argument(FIRST_ACCUMULATOR + index, initial[index].ty()));
        let next = accumulate(current);
        let result = finish(current);
        let accumulator = |index: usize| Accumulator {
            argument: current[index].id,
            initial: initial[index].id,
            next: next[index].id,
        };
        let fold = Fold {
            radius: self.radius,
            edges: self.edges,
            centre: self.centre.id,
            neighbour: self.neighbour.id,
            offset: self.offset.map(|offset| offset.id),
            position: self.position.map(|coordinate| coordinate.id),
            weight: self.weight,
            accumulators: (0..N).map(accumulator).collect(),
            result: result.id,
        };
        self.plane.apply(label, PassOp::Fold(fold), ResultType::of(result))
    }

    /// Applies `finish` to the sum of the neighbours, each multiplied by `weight`.
    pub fn sum(&self, label: &str, weight: Value<'d>, finish: impl FnOnce(Value<'d>) -> Value<'d>) -> Plane<'p, 'd> {
        self.fold(label, [self.zero()], |[sum]| [self.add_weighted(sum, weight)], |[sum]| finish(sum))
    }

    /// The initial value of a sum of neighbours.
    pub fn zero(&self) -> Value<'d> {
        self.neighbour.dag.constant(self.neighbour.ty(), 0.0)
    }

    /// Adds the neighbour times `weight` to `sum`. With a weight of zero, a float that is not finite adds nothing.
    pub fn add_weighted(&self, sum: Value<'d>, weight: Value<'d>) -> Value<'d> {
        let new_sum = self.neighbour.mul_add(weight, sum);
        if sum.ty().is_float() { weight.equals(0).select(sum, new_sum) } else { new_sum }
    }
}
