//! Lowers the passes without a neighbourhood of their own: maps, prefix sums and users' templates.

use super::store::{GROUP_WIDTH, PlaneStores, as_group_index};
use super::{Launch, Lowering, Substitution};
use crate::expr::{Dependencies, Op, Type, Value, ValueId};
use crate::limits;
use crate::plan::{BufferId, Custom, Edge, Pass, View};
use crate::templates::{BuiltIn, Hole, Instantiation, Template, TemplateId, map, map_pairs, prefix_sum};

/// The maximum width and height of a table: one entry for each 16-bit code value.
const MAX_TABLE_LENGTH: u32 = 1 << 16;
/// The number of lines that a GPU's workgroup sums.
const PREFIX_SUM_TILE_LINES: u32 = 8;

impl<'d> Lowering<'d> {
    pub(super) fn lower_map(&self, pass: &Pass) -> Launch<'d> {
        let map::Store { pixel_group, y } = map::Store::new(self.dag);
        let roots: Vec<_> = pass.stores.iter().map(|store| store.value).collect();
        if matches!(pass.stores[0].view, View::Table { .. }) {
            return self.lower_table_map(pass, &roots, [pixel_group, y]);
        }
        let stores = PlaneStores::new(pass);
        let group_width = stores.min_group_width();
        let position = [as_group_index(pixel_group, group_width), y.with_limit(limits::FRAME_SIDE)];
        let hole_store = self.store_pixel_group(&stores, group_width, position, &[]);
        let (group_count, row_count) = (pass.size.0.div_ceil(group_width), pass.size.1);
        let max_paired_cost = self.profile.target.costs.max_paired_rows_pixel;
        let mut launch = match roots.iter().all(|&root| self.dag.value(root).cost() < max_paired_cost) {
            true => Launch::of_invocations(map_pairs::Bindings { hole_store }, (group_count, row_count.div_ceil(2))),
            false => Launch::of_invocations(map::Bindings { hole_store }, (group_count, row_count)),
        };
        launch.store_extent = Some((group_count, row_count));
        launch.stored_position = Some(position);
        launch.sequential_buffers = self.find_sequential_buffers(&roots);
        launch
    }

    /// An invocation computes one entry. The padding up to a multiple of four columns repeats the last column, since
    /// other passes may load it.
    fn lower_table_map(&self, pass: &Pass, roots: &[ValueId], position: [Value<'d>; 2]) -> Launch<'d> {
        let [x, y] = position.map(|coordinate| coordinate.with_limit(MAX_TABLE_LENGTH));
        let clamped = Some([x.min(self.dag.size(pass.size)[0] - 1), y]);
        let entries =
            pass.stores.iter().zip(self.substitute(roots, Substitution { position: clamped, ..<_>::default() }));
        let hole_store = entries.flat_map(|(store, entry)| self.store_table_entry(store.view, [x, y], entry)).collect();
        let extent = (pass.size.0.next_multiple_of(GROUP_WIDTH), pass.size.1);
        let mut launch = Launch::of_invocations(map::Bindings { hole_store }, extent);
        launch.store_extent = Some(extent);
        launch
    }

    /// The planes that these expressions sample at a single position, whose column depends only on the output's column
    /// and whose row only on the output's row. A flip or a crop reads its input so.
    fn find_sequential_buffers(&self, roots: &[ValueId]) -> Vec<BufferId> {
        let mut reads: Vec<(BufferId, [Value; 2])> = Vec::new();
        for value in self.dag.post_order(&self.dag.values(roots), |value| value.depends_on(Dependencies::MEMORY)) {
            if value.op() == Op::Sample
                && let View::Component { buffer, .. } = self.program.views[value.instruction().index()]
            {
                reads.push((buffer, [value.operand(0), value.operand(1)]));
            }
        }
        reads.sort_by_key(|read| read.0);
        let varies_only_with = |value: Value, axis| !value.depends_on(Dependencies::VARYING - axis);
        let is_sequential = |reads: &&[(BufferId, [Value; 2])]| {
            let [x, y] = reads[0].1;
            reads.iter().all(|read| read.1 == [x, y])
                && varies_only_with(x, Dependencies::COLUMN)
                && varies_only_with(y, Dependencies::ROW)
        };
        reads.chunk_by(|a, b| a.0 == b.0).filter(is_sequential).map(|reads| reads[0].0).collect()
    }

    pub(super) fn lower_prefix_sum(&self, pass: &Pass, axis: usize) -> Launch<'d> {
        let dag = self.dag;
        let is_vertical = axis == 1;
        let term = pass.loads[0].value;
        let decode = |words: [Value<'d>; 2]| Value::from_words(dag.value(term).ty(), words);
        let to_position = |line: Value<'d>, index: Value<'d>| {
            let position = if is_vertical { [line, index] } else { [index, line] };
            position.map(|coordinate| coordinate.with_limit(limits::FRAME_SIDE))
        };
        let extent = if is_vertical { pass.size } else { (pass.size.1, pass.size.0) };
        let [invocation_count, _] = BuiltIn::PrefixSum.template().workgroup_size();
        let line_count = if self.profile.is_software { invocation_count } else { PREFIX_SUM_TILE_LINES };

        let load = prefix_sum::Load::new(dag);
        let [x, y] = to_position(load.line, load.index);
        let add = prefix_sum::Add::new(dag);
        let store = prefix_sum::Store::new(dag);
        let position = to_position(store.line, store.index);
        let substitution = Substitution { position: Some(position), channels: &[decode(store.sum)], arguments: &[] };
        let entry = self.substitute(&[pass.stores[0].value], substitution)[0];
        let bindings = prefix_sum::Bindings {
            line_count: line_count as i32,
            is_vertical: is_vertical.into(),
            hole_extent: dag.size(extent),
            hole_load: self.to_words(&[self.evaluate_at(term, x, y)]),
            hole_add: self.to_words(&[decode(add.sum) + decode(add.value)]),
            hole_store: self.store_table_entry(pass.stores[0].view, position, entry),
        };
        Launch::of_workgroups(bindings, [extent.0.div_ceil(line_count), 1])
    }

    pub(super) fn lower_custom(&self, pass: &Pass, custom: &Custom) -> Launch<'d> {
        let dag = self.dag;
        let size = dag.size(pass.size);
        // Both `hole_load` and `hole_store` start with two integers.
        let arguments = [0, 1].map(|index| dag.argument(index, Type::I32));
        let build_body = |hole: &Hole| match hole.name.as_str() {
            "extent" => size.into(),
            "load" => {
                let position = Some([0, 1].map(|axis| Edge::Clamp.map_index(arguments[axis], size[axis])));
                let loads: Vec<_> = pass.loads.iter().map(|load| load.value).collect();
                self.substitute(&loads, Substitution { position, ..Substitution::default() })
            }
            "store" => {
                let channel = |index: usize| [2, 3, 4, 5].map(|first| dag.argument(first + 4 * index, Type::F32));
                self.build_store_hole(pass, arguments[0], arguments[1], &[0, 1, 2, 3].map(channel))
            }
            name => {
                let formula = custom.holes.iter().find(|(other, _)| other == name);
                formula.map_or(Vec::new(), |(_, results)| self.evaluate_with(results, &[]))
            }
        };
        let instantiation = Instantiation {
            template: TemplateId::User(custom.module.clone()),
            constants: custom.overrides.clone(),
            hole_bodies: Template::of_module(&custom.module).holes.iter().map(build_body).collect(),
        };
        let extent = (pass.size.0.div_ceil(GROUP_WIDTH), pass.size.1);
        let mut launch = Launch::of_invocations(instantiation, extent);
        launch.store_extent = Some(extent);
        launch
    }
}
