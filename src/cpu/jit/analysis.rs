//! Chooses the size of each value's lanes, and combines operations that vector units do at once.
//!
//! An integer whose bounds allow it is computed in 8-bit or 16-bit lanes. Narrowing costs shuffles, so an operation is
//! never narrower than its operands. An integer that comes from a binary64 value stays in its 64-bit lane, repeated in
//! both words.

use smallvec::SmallVec;

use crate::cpu::kernel::{Element, Signature};
use crate::expr::{Bounds, Function, Instruction, Op, Type};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum NodeOp {
    Plain(Op),
    /// `(a * b) >> (16 + shift)`, of unsigned 16-bit operands.
    HighProduct {
        shift: u8,
    },
    /// An `Op::Load` from a table of bytes, at an offset below 256.
    LookUp,
}

pub(super) struct Node {
    pub op: NodeOp,
    pub instruction: Instruction,
    pub operands: SmallVec<usize, 3>,
    /// They are precise only for integers.
    pub bounds: Bounds,
    /// The bytes in a lane. For a leaf, that is the minimum.
    pub size: usize,
    pub is_live: bool,
}

pub(super) struct Analysis {
    pub nodes: Vec<Node>,
    pub results: Vec<usize>,
}

impl Node {
    /// Whether it is read afresh for each use, in lanes of any size.
    pub fn is_leaf(&self) -> bool {
        matches!(self.op, NodeOp::Plain(Op::Const | Op::Uniform | Op::Argument))
    }

    pub fn as_constant(&self) -> Option<f64> {
        (self.op == NodeOp::Plain(Op::Const)).then(|| self.instruction.number())
    }

    pub fn fits_i16(&self) -> bool {
        self.bounds.is_within(i16::MIN.into(), i16::MAX.into())
    }

    pub fn fits_u16(&self) -> bool {
        self.bounds.is_within(0.0, u16::MAX.into())
    }

    fn fits_u8(&self) -> bool {
        self.bounds.is_within(0.0, u8::MAX.into())
    }

    fn min_size(&self) -> usize {
        match self.instruction.ty {
            Type::Bool | Type::I32 if self.fits_u8() => 1,
            Type::I32 if self.fits_i16() || self.fits_u16() => 2,
            ty => 4 * ty.word_count(),
        }
    }
}

pub(super) fn analyse(function: &Function, signature: &Signature) -> Analysis {
    let mut nodes: Vec<Node> = Vec::with_capacity(function.instructions.len());
    for &instruction in &function.instructions {
        let operands = instruction.operands().iter().map(|&index| index as usize).collect();
        let bounds = compute_bounds(&instruction, &nodes, signature);
        let mut node =
            Node { op: NodeOp::Plain(instruction.op), instruction, operands, bounds, size: 0, is_live: false };
        if let Some((op, operands)) = combine(&node, &nodes, signature) {
            node.op = op;
            node.operands = operands;
        }
        node.size = choose_size(&node, &nodes);
        nodes.push(node);
    }
    let results: Vec<_> = function.results.iter().map(|&index| index as usize).collect();
    results.iter().for_each(|&index| nodes[index].is_live = true);
    for index in (0..nodes.len()).rev() {
        let (earlier, [node, ..]) = nodes.split_at_mut(index) else { unreachable!("the node exists") };
        node.is_live |= matches!(node.instruction.op, Op::Assign | Op::If | Op::End | Op::Loop | Op::Repeat);
        node.operands.iter().for_each(|&operand| earlier[operand].is_live |= node.is_live);
    }
    Analysis { nodes, results }
}

fn compute_bounds(instruction: &Instruction, nodes: &[Node], signature: &Signature) -> Bounds {
    match instruction.op {
        _ if instruction.ty != Type::I32 => Bounds::of_type(instruction.ty),
        Op::Const => Bounds::exact(instruction.number()),
        Op::Uniform => signature.scalars[instruction.index()],
        Op::Argument => signature.inputs[instruction.index()].bounds,
        Op::Load => Element::compute_bounds(Type::I32, signature.tables[instruction.index()].element_size),
        op if op.signature().is_some() => {
            let operands = instruction.operands();
            Bounds::of_result(
                op,
                Type::I32,
                [0, 1, 2].map(|index| nodes[operands[index.min(operands.len() - 1)] as usize].bounds),
            )
        }
        _ => Bounds::of_type(Type::I32),
    }
}

/// An equivalent operation that takes fewer instructions.
fn combine(node: &Node, nodes: &[Node], signature: &Signature) -> Option<(NodeOp, SmallVec<usize, 3>)> {
    let is_same = |a: usize, b: usize| a == b || (nodes[a].is_leaf() && nodes[a].instruction == nodes[b].instruction);
    match (node.instruction.op, &node.operands[..]) {
        (Op::Select, &[condition, a, b]) if nodes[condition].op == NodeOp::Plain(Op::Lt) => {
            let &[less, greater] = &nodes[condition].operands[..] else { return None };
            let is_min = is_same(less, a) && is_same(greater, b);
            let is_max = is_same(greater, a) && is_same(less, b);
            (is_min || is_max).then(|| (NodeOp::Plain(if is_min { Op::Min } else { Op::Max }), [a, b].into()))
        }
        (Op::Shr | Op::Sar, &[product, count]) if nodes[product].op == NodeOp::Plain(Op::IntMul) => {
            let count = nodes[count].as_constant().filter(|count| (16.0..32.0).contains(count))?;
            let factors = &nodes[product].operands;
            let is_unsigned = node.instruction.op == Op::Shr || nodes[product].bounds.min >= 0.0;
            (is_unsigned && factors.iter().all(|&factor| nodes[factor].fits_u16() && nodes[factor].size <= 2))
                .then(|| (NodeOp::HighProduct { shift: count as u8 - 16 }, factors.clone()))
        }
        (Op::Load, &[offset]) => {
            let table = signature.tables[node.instruction.index()];
            (table.is_padded && table.element_size == 1 && nodes[offset].fits_u8())
                .then(|| (NodeOp::LookUp, [offset].into()))
        }
        _ => None,
    }
}

fn choose_size(node: &Node, nodes: &[Node]) -> usize {
    let op = match node.op {
        NodeOp::Plain(op) => op,
        NodeOp::HighProduct { .. } => return 2,
        NodeOp::LookUp => return 1,
    };
    let operands = || node.operands.iter().map(|&operand| &nodes[operand]);
    // A select converts its mask, unless that is all that varies.
    let has_own_size = op == Op::Select && operands().skip(1).any(|operand| operand.op != NodeOp::Plain(Op::Const));
    let widest = || operands().skip(has_own_size.into()).map(|operand| operand.size).fold(node.min_size(), usize::max);
    let is_ordered = operands().all(Node::fits_i16) || operands().all(Node::fits_u16);
    match op {
        _ if node.is_leaf() || node.instruction.ty.is_float() => node.min_size(),
        Op::Low | Op::High => 8,
        Op::ToI32 if nodes[node.operands[0]].instruction.ty == Type::Bool => widest(),
        Op::ToI32 | Op::Bits | Op::Load | Op::TwoOverPi | Op::Variable | Op::Read => 4,
        Op::IntMul => widest().max(2),
        Op::Shl | Op::Shr | Op::Sar => {
            let is_short = nodes[node.operands[1]].as_constant().is_some_and(|count| (0.0..16.0).contains(&count));
            widest().max(if is_short && (op != Op::Shr || nodes[node.operands[0]].fits_u16()) { 2 } else { 4 })
        }
        Op::Abs => widest().max(if operands().all(Node::fits_i16) { 2 } else { 4 }),
        Op::Min | Op::Max | Op::Eq | Op::Lt | Op::Le if !is_ordered => widest().max(4),
        _ => widest(),
    }
}
