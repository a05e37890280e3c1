//! A DAG as plain data: the form in which a plan holds its expressions.

use super::dag::Interner;
use super::{Bounds, Dag, Immediate, Instruction, Op, ValueId};

/// The nodes of a DAG. A [`ValueId`] is an index into `nodes`, and operands precede their users.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Expressions {
    pub nodes: Vec<Expression>,
    /// What each [`Op::Loop`] stands for.
    pub loops: Vec<LoopExpression>,
}

/// One node.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Expression {
    pub instruction: Instruction,
    pub bounds: Bounds,
}

/// A do-while loop.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct LoopExpression {
    /// The number of enclosing loops.
    pub depth: u32,
    /// The initial value of each carried variable, then the next value of each, then the continuation condition.
    pub parts: Vec<ValueId>,
}

impl Dag {
    /// Copies the nodes that `roots` reach, and updates `roots` to their new ids. `renumber` may change each
    /// instruction's immediate operand.
    pub fn export(&self, roots: &mut [&mut ValueId], mut renumber: impl FnMut(&mut Instruction)) -> Expressions {
        let order = self.post_order(&Vec::from_iter(roots.iter().map(|root| self.value(**root))), |_| true);
        let mut new_ids = vec![0; self.len()];
        let mut loop_indices = Interner::default();
        let mut renumber_loop = |index: &mut u32| *index = loop_indices.insert_full(*index).0 as u32;
        let mut nodes = Vec::with_capacity(order.len());
        for value in order {
            let mut instruction = value.instruction;
            instruction.args[..value.instruction.op.arity()].iter_mut().for_each(|id| *id = new_ids[*id as usize]);
            match (instruction.op, &mut instruction.immediate) {
                (Op::Loop, Immediate::Index(index)) | (_, Immediate::Carried { loop_index: index, .. }) => {
                    renumber_loop(index);
                }
                _ => renumber(&mut instruction),
            }
            new_ids[value.id as usize] = nodes.len() as ValueId;
            nodes.push(Expression { instruction, bounds: value.bounds });
        }
        roots.iter_mut().for_each(|root| **root = new_ids[**root as usize]);
        let loops = loop_indices.iter().map(|&index| &self.loops[index as usize]).map(|definition| LoopExpression {
            depth: definition.depth,
            parts: definition.parts().iter().map(|&id| new_ids[id as usize]).collect(),
        });
        Expressions { nodes, loops: loops.collect() }
    }

    /// A DAG with these nodes under the same ids, and capacity for `extra_count` more.
    pub fn import(expressions: &Expressions, extra_count: usize) -> Self {
        let dag = Self::with_capacity(expressions.nodes.len() + extra_count);
        for definition in &expressions.loops {
            dag.open_loop(definition.depth);
        }
        for &Expression { instruction, bounds } in &expressions.nodes {
            match (instruction.op, instruction.immediate) {
                (Op::Loop, Immediate::Index(index)) => {
                    dag.close_loop(index, expressions.loops[index as usize].parts.clone())
                }
                _ => dag.add_node(instruction, bounds),
            };
        }
        dag
    }
}
