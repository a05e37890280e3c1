//! Splits a very large formula into several passes, since a driver's compile time grows faster than a kernel's size.
//!
//! The parts of a generated formula are usually similar, so they also share one pipeline.

use std::collections::{BTreeSet, HashMap, HashSet};

use ahash::RandomState;

use super::{Planner, Table};
use crate::expr::{Dependencies, Op, Value, ValueId};

/// The maximum number of values that are live across a split.
const MAX_LIVE_VALUES: usize = 32;
/// The maximum number of those that earlier parts wrote. Each may need a buffer binding of its own.
const MAX_EARLIER_VALUES: usize = 8;

impl<'d> Planner<'d> {
    /// Whether these values are too large for one pass.
    pub(super) fn should_split(&self, roots: &[Value<'d>]) -> bool {
        let may_be_large = |root: &Value| root.cost() >= Op::Loop.cost(root.ty());
        let count_operations = || {
            let nodes = self.dag.post_order(roots, |value| !value.is_uniform());
            nodes.iter().map(|value| value.instruction().count_operations()).sum::<usize>()
        };
        let max_operations = self.costs().max_unsplit_parts * self.costs().split_part_operations;
        roots.iter().any(may_be_large) && count_operations() > max_operations
    }

    /// The same values, with all but their last part in tables. `write_part` builds those, and they are loaded at
    /// `position`.
    pub(super) fn split(
        &self,
        roots: &[Value<'d>],
        position: [Value<'d>; 2],
        write_part: impl Fn(&[Value<'d>]) -> Vec<Table<'d>>,
    ) -> Vec<Value<'d>> {
        let dag = self.dag;
        // A loop's results directly follow it. Other nodes are in creation order, which is that of the text.
        let group_of = |id: ValueId| dag.value(id).operand_if(Op::LoopResult).map_or(id, |node| node.id);
        let varying = dag.post_order(roots, |value| !value.is_uniform()).into_iter();
        let mut order: Vec<_> = varying.filter(|&value| self.is_expensive(value)).map(|value| value.id).collect();
        order.sort_by_key(|&id| (group_of(id), id));

        let mut last_uses: HashMap<ValueId, usize, RandomState> = HashMap::default();
        let mut operation_counts = Vec::with_capacity(order.len());
        for (index, &id) in order.iter().enumerate() {
            let (inputs, cheap_operations) = self.find_expensive_inputs(dag.value(id).children());
            last_uses.extend(inputs.into_iter().map(|input| (input, index)));
            operation_counts.push(cheap_operations + dag.value(id).instruction().count_operations());
        }
        let (root_inputs, _) = self.find_expensive_inputs(&Vec::from_iter(roots.iter().map(|root| root.id)));
        last_uses.extend(root_inputs.into_iter().map(|input| (input, order.len())));

        let mut loads: HashMap<ValueId, ValueId, RandomState> = HashMap::default();
        // The values that later nodes use, ordered by their last use.
        let mut live = BTreeSet::new();
        let mut part_operations = 0;
        for (index, &[id, next_id]) in order.array_windows().enumerate() {
            live.insert((last_uses[&id], id));
            while live.first().is_some_and(|&(last_use, _)| last_use <= index) {
                live.pop_first();
            }
            part_operations += operation_counts[index];
            if part_operations >= self.costs().split_part_operations
                && group_of(id) != group_of(next_id)
                && live.len() <= MAX_LIVE_VALUES
                && live.iter().filter(|(_, id)| loads.contains_key(id)).count() <= MAX_EARLIER_VALUES
            {
                let unwritten = live.iter().filter(|(_, id)| !loads.contains_key(id));
                let unwritten: Vec<_> = unwritten.map(|&(_, id)| dag.value(id)).collect();
                for (value, table) in unwritten.iter().zip(write_part(&dag.substitute(&unwritten, &loads))) {
                    loads.insert(value.id, table.load(self, position[0], position[1]).id);
                }
                part_operations = 0;
            }
        }
        dag.substitute(roots, &loads)
    }

    /// The nearest expensive values that these nodes need, and the number of cheap operations in between.
    fn find_expensive_inputs(&self, ids: &[ValueId]) -> (Vec<ValueId>, usize) {
        let mut stack = ids.to_vec();
        let mut visited = HashSet::with_hasher(RandomState::new());
        let mut inputs = Vec::new();
        let mut operation_count = 0;
        while let Some(value) = stack.pop().map(|id| self.dag.value(id)) {
            if value.is_uniform() || !visited.insert(value.id) {
                continue;
            }
            if self.is_expensive(value) {
                inputs.push(value.id);
            } else {
                operation_count += value.instruction().count_operations();
                stack.extend(value.children());
            }
        }
        (inputs, operation_count)
    }

    /// Whether a value is computed once, and stored if a later part needs it. A loop is never split.
    fn is_expensive(&self, value: Value) -> bool {
        match value.op() {
            _ if value.depends_on(Dependencies::LOOP_ITERATION) => false,
            Op::PushArgument | Op::Call => false,
            Op::Loop | Op::LoopResult => true,
            _ => value.cost() > self.costs().max_recomputed_in_parts,
        }
    }
}
