//! Traversing and rewriting a DAG, without recursion.

use std::collections::HashMap;

use ahash::RandomState;

use super::{Dag, Dependencies, Immediate, Instruction, Op, Value, ValueId};

impl Dag {
    /// The nodes under `roots` that `filter` accepts, each after its children. The order depends only on the structure,
    /// not on when nodes were created. `filter` must not start a traversal.
    pub fn post_order<'d>(&'d self, roots: &[Value<'d>], filter: impl Fn(Value) -> bool) -> Vec<Value<'d>> {
        let traversal = self.traversal_count.get() + 1;
        self.traversal_count.set(traversal);
        let should_visit = |value: &Value| value.last_traversal.replace(traversal) != traversal && filter(*value);
        let mut order = Vec::new();
        let mut stack = Vec::new();
        for mut value in roots.iter().copied().filter(should_visit) {
            order.reserve(64);
            stack.reserve(32);
            let mut children = value.children().iter();
            loop {
                if let Some(child) = children.by_ref().map(|&id| self.value(id)).find(should_visit) {
                    stack.push((value, children));
                    (value, children) = (child, child.children().iter());
                } else {
                    order.push(value);
                    let Some(parent) = stack.pop() else { break };
                    (value, children) = parent;
                }
            }
        }
        order
    }

    /// Rebuilds `roots`, visiting only the nodes that depend on something in `affected`. `replace` receives each such
    /// node with its rebuilt operands, and may return a replacement.
    pub fn rewrite<'d>(
        &'d self,
        roots: &[Value<'d>],
        affected: Dependencies,
        replace: impl FnMut(Value<'d>, &[Value<'d>]) -> Option<Value<'d>>,
    ) -> Vec<Value<'d>> {
        self.rebuild(roots, affected, |_| None, replace)
    }

    /// Rebuilds `roots` with these replacements, without visiting the operands of a replaced node.
    pub fn substitute<'d>(
        &'d self,
        roots: &[Value<'d>],
        replacements: &HashMap<ValueId, ValueId, RandomState>,
    ) -> Vec<Value<'d>> {
        self.rebuild(roots, Dependencies::VARYING, |id| replacements.get(&id).copied(), |_, _| None)
    }

    fn rebuild<'d>(
        &'d self,
        roots: &[Value<'d>],
        affected: Dependencies,
        replacement_of: impl Fn(ValueId) -> Option<ValueId>,
        mut replace: impl FnMut(Value<'d>, &[Value<'d>]) -> Option<Value<'d>>,
    ) -> Vec<Value<'d>> {
        // A closed loop is copied entirely or not at all, and an open loop is never copied.
        let affected = affected | Dependencies::LOOP_ITERATION;
        if !roots.iter().any(|root| root.depends_on(affected) || replacement_of(root.id).is_some()) {
            return roots.to_vec();
        }
        let order = self.post_order(roots, |value| value.depends_on(affected) && replacement_of(value.id).is_none());
        let loops = order.iter().filter(|value| value.op() == Op::Loop).map(|value| value.instruction.index());
        let open_copy = |index: usize| (index, self.open_loop(self.loops[index].depth + self.open_loop_count.get()));
        let mut loop_copies: Vec<_> = loops.map(open_copy).collect();
        loop_copies.sort_unstable();
        let copy_of = |index: usize| Some(loop_copies[loop_copies.binary_search_by_key(&index, |copy| copy.0).ok()?].1);

        let id_count = order.iter().map(|value| value.id as usize + 1).max().unwrap_or(0);
        let mut new_ids: Vec<Option<ValueId>> = vec![None; id_count];
        let look_up = |new_ids: &[Option<ValueId>], id: ValueId| {
            new_ids.get(id as usize).copied().flatten().or(replacement_of(id)).unwrap_or(id)
        };
        for old in order {
            let instruction = old.instruction;
            let operands = &mut [old; 3][..instruction.op.arity()];
            for (operand, id) in operands.iter_mut().zip(instruction.args) {
                *operand = self.value(look_up(&new_ids, id));
            }
            let new = replace(old, operands).unwrap_or_else(|| match (instruction.op, instruction.immediate) {
                (_, Immediate::Carried { loop_index, index }) => {
                    copy_of(loop_index as usize).map_or(old, |loop_index| {
                        let immediate = Immediate::Carried { loop_index, index };
                        self.intern(Instruction { immediate, ..instruction }, old.bounds)
                    })
                }
                (Op::Loop, _) => {
                    let copy = copy_of(instruction.index()).expect("every visited loop has a copy");
                    self.close_loop(copy, old.children().iter().map(|&id| look_up(&new_ids, id)).collect())
                }
                _ => old.with_operands(operands),
            });
            new_ids[old.id as usize] = Some(new.id);
        }
        roots.iter().map(|root| self.value(look_up(&new_ids, root.id))).collect()
    }
}

impl Value<'_> {
    /// The same operation on other operands.
    pub fn with_operands(self, operands: &[Self]) -> Self {
        let old = self.instruction();
        let args = std::array::from_fn(|index| operands.get(index).map_or(0, |operand| operand.id));
        match old.op.signature() {
            _ if args == old.args => self,
            Some(_) => self.dag.apply(old.op, operands),
            None => self.dag.intern(Instruction { args, ..old }, self.bounds),
        }
    }
}
