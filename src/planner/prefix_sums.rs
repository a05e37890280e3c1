//! Prefix sums of a component: along its rows, or as a summed-area table.

use super::operation::operation_of;
use super::{Image, Planner, Size, Table};
use crate::expr::{Bounds, Type, Value};
use crate::plan::{Edge, Load, Pass, PassOp, Role, Store};

/// The sums of a component from its left edge, or from its top left corner.
#[derive(Clone, Copy)]
pub(crate) struct PrefixSums<'d> {
    table: Table<'d>,
    size: Size,
}

impl<'d> PrefixSums<'d> {
    /// The sum up to and including an `I32` position, which is clamped. It is an `I32` along a row of integers, and
    /// otherwise an `F64`.
    pub fn load(&self, planner: &Planner<'d>, x: Value<'d>, y: Value<'d>) -> Value<'d> {
        let [width, height] = planner.dag.size(self.size);
        self.table.load(planner, Edge::Clamp.map_index(x, width), Edge::Clamp.map_index(y, height))
    }
}

impl<'d> Planner<'d> {
    /// Sums a component along its rows, and if `covers_area` then along its columns. Equal requests share their passes.
    pub fn build_prefix_sums(&self, image: &Image<'d>, component: usize, covers_area: bool) -> PrefixSums<'d> {
        let size = image.picture.component_size(component);
        let axis = usize::from(covers_area);
        let key = (image.components[component].id, size, axis);
        let existing = self.state.borrow().prefix_sums.get(&key).copied();
        let table = existing.unwrap_or_else(|| {
            let term = match covers_area {
                true => self.build_prefix_sums(image, component, false).table.load(self, self.x(), self.y()),
                false => self.limit_component_cost(image, component, u32::MAX),
            };
            let ty = if covers_area || image.picture.format.is_float() { Type::F64 } else { Type::I32 };
            self.dag.outside_loops(|| self.add_prefix_sum_pass(size, axis, term.cast(ty)))
        });
        self.state.borrow_mut().prefix_sums.insert(key, table);
        PrefixSums { table, size }
    }

    fn add_prefix_sum_pass(&self, size: Size, axis: usize, term: Value<'d>) -> Table<'d> {
        let pass = Pass {
            label: ["row sums", "column sums"][axis].into(),
            size,
            level: 0,
            loads: vec![Load { size, value: term.id }],
            op: PassOp::PrefixSum { axis },
            stores: Vec::new(),
        };
        let sum = self.add_typed_operation(pass, term.ty(), Bounds::of_type(term.ty()))[0];
        let table = self.add_tables(Role::Transient, size, false, &[sum])[0];
        let operation = operation_of(sum).expect("the sum is a channel");
        self.add_operation_pass(operation, vec![Store { view: table.view, value: sum.id }]);
        table
    }
}
