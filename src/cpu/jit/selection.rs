//! Turns a kernel into operations on vector registers, for any instruction set.
//!
//! An iteration computes a fixed number of lanes, so a value fills several registers, its *parts*, or a fraction of one.
//! The parts of an operation are independent, which hides its latency.

use smallvec::SmallVec;

use super::analysis::{Analysis, Node, NodeOp};
use super::machine::{Action, Address, Builder, Isa, Lane, Reg, VectorOp};
use crate::cpu::kernel::{Code, Signature};
use crate::expr::{Op, Type, math};

/// The most parts of a 32-bit value.
const MAX_PARTS: usize = 4;
/// The instructions in a loop above which unrolling it further overflows the processor's cache of decoded instructions.
const MAX_UNROLLED_INSTRUCTIONS: usize = 1500;

type Parts = SmallVec<Reg, 8>;

/// Returns the loop body with the most lanes whose values nearly fit in registers, and that lane count. A few spills cost
/// less than waiting for a long chain of dependent instructions.
pub(super) fn select_instructions<I: Isa>(analysis: &Analysis, signature: &Signature) -> (Builder<I>, usize) {
    let live_nodes = || analysis.nodes.iter().filter(|node| node.is_live && !node.is_leaf());
    let min_lane_count = I::VECTOR_BYTES / 4;
    let widest = live_nodes().map(|node| node.size.min(4)).max().unwrap_or(4);
    let mut lane_count = (MAX_PARTS * I::VECTOR_BYTES / widest).min(Code::MAX_LANE_COUNT);
    let bytes_per_lane: usize = live_nodes().map(|node| node.size).sum();
    loop {
        let is_last = lane_count == min_lane_count;
        if is_last || bytes_per_lane * lane_count / I::VECTOR_BYTES <= MAX_UNROLLED_INSTRUCTIONS {
            let builder = Selector::<I>::select_all(analysis, signature, lane_count);
            if is_last || builder.compute_pressure() < 2 * I::REGISTER_COUNT {
                return (builder, lane_count);
            }
        }
        lane_count /= 2;
    }
}

struct Selector<'a, I: Isa> {
    builder: Builder<I>,
    nodes: &'a [Node],
    signature: &'a Signature,
    lane_count: usize,
    /// For each node, its parts for each base-2 logarithm of a lane size. A variable has scratch offsets instead.
    parts: Vec<[Parts; 4]>,
    /// The node and size of each conversion so far, and how many preceded each open `If`.
    conversions: Vec<(usize, usize)>,
    open_branches: Vec<usize>,
}

impl<'a, I: Isa> Selector<'a, I> {
    fn select_all(analysis: &'a Analysis, signature: &'a Signature, lane_count: usize) -> Builder<I> {
        let nodes = &analysis.nodes;
        let parts = vec![Default::default(); nodes.len()];
        let mut selector = Self {
            builder: Builder::new(),
            nodes,
            signature,
            lane_count,
            parts,
            conversions: Vec::new(),
            open_branches: Vec::new(),
        };
        for (index, node) in nodes.iter().enumerate().filter(|(_, node)| node.is_live && !node.is_leaf()) {
            selector.parts[index][node.size.ilog2() as usize] = selector.select_node(node);
        }
        for (output, (&result, &size)) in analysis.results.iter().zip(&signature.outputs).enumerate() {
            for part in 0..selector.count_parts(size) {
                let value = selector.get_part(result, size, part);
                let address = Address::Pointer {
                    index: signature.inputs.len() + output,
                    scale: size,
                    offset: part * I::VECTOR_BYTES,
                };
                selector
                    .builder
                    .apply(VectorOp::Store { address, bytes: I::VECTOR_BYTES.min(lane_count * size) }, &[value]);
            }
        }
        selector.builder
    }

    fn count_parts(&self, size: usize) -> usize {
        (self.lane_count * size).div_ceil(I::VECTOR_BYTES)
    }

    /// One part of a node, in lanes of this size.
    fn get_part(&mut self, index: usize, size: usize, part: usize) -> Reg {
        let node = &self.nodes[index];
        let ty = node.instruction.ty;
        let scalar_size = if ty == Type::Bool { 1 } else { size.min(4 * ty.word_count()) };
        match node.op {
            NodeOp::Plain(Op::Const) => {
                let bits = ty.encode_bits(node.instruction.number());
                return self.builder.splat(if ty == Type::Bool { bits.wrapping_neg() } else { bits }, scalar_size);
            }
            NodeOp::Plain(Op::Uniform) => return self.builder.broadcast(node.instruction.index(), scalar_size),
            NodeOp::Plain(Op::Argument) => {
                let input = node.instruction.index();
                let from = self.signature.inputs[input].size;
                let address =
                    Address::Pointer { index: input, scale: from, offset: part * I::VECTOR_BYTES * from / size };
                if from == size {
                    return self
                        .builder
                        .apply(VectorOp::Load { address, bytes: I::VECTOR_BYTES.min(self.lane_count * size) }, &[]);
                } else if (from..=4).contains(&size) && self.lane_count * size >= I::VECTOR_BYTES {
                    return self.builder.apply(VectorOp::LoadExtended { address, from, to: size }, &[]);
                }
            }
            _ => {}
        }
        let slot = size.ilog2() as usize;
        if self.parts[index][slot].is_empty() {
            self.parts[index][slot] = self.convert(index, size);
            self.conversions.push((index, slot));
        }
        self.parts[index][slot][part]
    }

    fn get_parts(&mut self, index: usize, size: usize) -> Parts {
        (0..self.count_parts(size)).map(|part| self.get_part(index, size, part)).collect()
    }

    /// Changes the lane size of an integer or a mask.
    fn convert(&mut self, index: usize, size: usize) -> Parts {
        let node = &self.nodes[index];
        let own_size = if node.is_leaf() { self.signature.inputs[node.instruction.index()].size } else { node.size };
        let is_signed = node.instruction.ty == Type::Bool || node.bounds.min < 0.0;
        match size {
            8 => self.widen(index, 4, |half| VectorOp::Duplicate { half }),
            4 if own_size == 8 => self.narrow(index, 8, 4, VectorOp::CollectWords),
            _ if own_size < size => {
                self.widen(index, size / 2, |half| VectorOp::Widen { from: Lane::integer(size / 2, is_signed), half })
            }
            // An integer with looser bounds is narrowed only for a store, and is then known not to be negative.
            _ => {
                let to = Lane::integer(
                    size,
                    node.instruction.ty == Type::Bool || (is_signed && node.fits_i16() && size == 2),
                );
                self.narrow(index, own_size.min(4), size, VectorOp::Narrow { to })
            }
        }
    }

    fn widen(&mut self, index: usize, from: usize, op: impl Fn(usize) -> VectorOp) -> Parts {
        let parts = self.get_parts(index, from);
        (0..self.count_parts(2 * from)).map(|part| self.builder.apply(op(part % 2), &[parts[part / 2]])).collect()
    }

    fn narrow(&mut self, index: usize, from: usize, to: usize, op: VectorOp) -> Parts {
        let parts = self.get_parts(index, from);
        let narrow_group =
            |group: &[Reg]| self.builder.apply(op, &Parts::from_iter(group.iter().copied().cycle().take(from / to)));
        parts.chunks(from / to).map(narrow_group).collect()
    }

    /// Applies `select` to each part of the operands, in lanes of this size.
    fn map_parts(&mut self, operands: &[usize], size: usize, select: impl Fn(&mut Builder<I>, &[Reg]) -> Reg) -> Parts {
        let part_count = self.count_parts(size);
        let select_part = |part| {
            let registers: SmallVec<_, 3> =
                operands.iter().map(|&operand| self.get_part(operand, size, part)).collect();
            select(&mut self.builder, &registers)
        };
        (0..part_count).map(select_part).collect()
    }

    fn select_node(&mut self, node: &Node) -> Parts {
        let operands = &node.operands[..];
        let size = node.size;
        let op = match node.op {
            NodeOp::Plain(op) => op,
            NodeOp::HighProduct { shift } => {
                return self.map_parts(operands, size, |builder, factors| {
                    let product = builder.apply(VectorOp::MultiplyHigh, factors);
                    shift_by(builder, Op::Shr, Lane::U16, product, shift)
                });
            }
            NodeOp::LookUp => {
                let pointer = self.locate_table(node);
                return self
                    .map_parts(operands, size, |builder, index| builder.apply(VectorOp::LookUp { pointer }, index));
            }
        };
        let operand_type = operands.last().map(|&operand| self.nodes[operand].instruction.ty);
        match (op, operand_type) {
            (Op::Variable | Op::Read | Op::Assign | Op::If | Op::End | Op::Loop | Op::Repeat, _) => {
                self.select_control(op, node)
            }
            (Op::Load, _) => self.select_gather(node),
            (Op::TwoOverPi, _) => {
                let base = self
                    .builder
                    .add_constants((0..64).map(|index| math::TWO_OVER_PI.get(index).map_or(0, |&digit| digit as u32)));
                self.map_parts(operands, size, |builder, index| {
                    let mask = builder.splat(63, 4);
                    let index = builder.apply_lanewise(Op::And, Lane::I32, &[index[0], mask]);
                    let offset = shift_by(builder, Op::Shl, Lane::I32, index, 2);
                    builder.apply(VectorOp::Gather { base }, &[offset])
                })
            }
            (Op::Bits | Op::FromBits, _) => self.get_parts(operands[0], size),
            (Op::Low | Op::High, _) => self.map_parts(operands, size, |builder, value| {
                builder.apply(VectorOp::RepeatWord((op == Op::High).into()), value)
            }),
            (Op::Join, _) => {
                self.map_parts(operands, size, |builder, words| builder.apply(VectorOp::MergeWords, words))
            }
            (Op::ToI32 | Op::ToF32 | Op::ToF64, Some(Type::Bool)) => self.map_parts(operands, size, |builder, mask| {
                let ty = node.instruction.ty;
                let one = builder.splat(ty.encode_bits(1.0), size.min(4 * ty.word_count()));
                builder.apply_lanewise(Op::And, Lane::I32, &[mask[0], one])
            }),
            (Op::ToF64, ty) => {
                let from = if ty == Some(Type::F32) { Lane::F32 } else { Lane::I32 };
                self.widen(operands[0], 4, |half| VectorOp::Widen { from, half })
            }
            (Op::ToI32 | Op::ToF32, Some(Type::F64)) => {
                let to = if op == Op::ToF32 { Lane::F32 } else { Lane::I32 };
                self.narrow(operands[0], 8, 4, VectorOp::NarrowFloats { to })
            }
            _ => self.select_lanewise(op, node),
        }
    }

    fn select_lanewise(&mut self, op: Op, node: &Node) -> Parts {
        let operands = &node.operands[..];
        let size = node.size;
        let last = &self.nodes[operands[operands.len() - 1]];
        let lane = match last.instruction.ty {
            Type::F32 => Lane::F32,
            Type::F64 => Lane::F64,
            _ if size == 2 => Lane::integer(2, operands.iter().all(|&operand| self.nodes[operand].fits_i16())),
            _ => Lane::integer(size.min(4), size > 1),
        };
        if let (Op::Shl | Op::Shr | Op::Sar, Some(count)) = (op, last.as_constant()) {
            let op = if op == Op::Sar && lane == Lane::U16 { Op::Shr } else { op };
            return self.map_parts(&operands[..1], size, |builder, value| {
                shift_by(builder, op, lane, value[0], count as i32 as u8 & 31)
            });
        }
        let is_float = last.instruction.ty.is_float();
        let is_commutative =
            matches!(op, Op::Add | Op::Mul | Op::IntMul | Op::And | Op::Or | Op::Xor | Op::Eq | Op::Fma)
                || (matches!(op, Op::Min | Op::Max) && !is_float);
        let is_count_valid = last.bounds.is_within(0.0, 31.0);
        let sign_bit = 1 << (8 * lane.size() - 1);
        self.map_parts(operands, size, |builder, registers| {
            let mut apply_with = |op, register, bits| {
                let constant = builder.splat(bits, lane.size());
                builder.apply_lanewise(op, lane, &[register, constant])
            };
            match (op, registers) {
                (Op::Not, &[a]) => apply_with(Op::Xor, a, u64::MAX),
                (Op::Neg, &[a]) if is_float => apply_with(Op::Xor, a, sign_bit),
                (Op::Abs, &[a]) if is_float => apply_with(Op::And, a, !sign_bit),
                (Op::Neg, &[a]) => {
                    let zero = builder.splat(0, 1);
                    builder.apply_lanewise(Op::Sub, lane, &[zero, a])
                }
                (Op::Shl | Op::Shr | Op::Sar, &[a, count]) if !is_count_valid => {
                    let count = apply_with(Op::And, count, 31);
                    builder.apply_lanewise(op, lane, &[a, count])
                }
                // Only a later operand may be in memory.
                (_, &[a, b, ref rest @ ..]) if is_commutative && builder.is_invariant(a) => {
                    builder.apply_lanewise(op, lane, &[&[b, a], rest].concat())
                }
                _ => builder.apply_lanewise(op, lane, registers),
            }
        })
    }

    /// The index of the pointer to the table that a node loads from.
    fn locate_table(&self, node: &Node) -> usize {
        self.signature.inputs.len() + self.signature.outputs.len() + node.instruction.index()
    }

    fn select_gather(&mut self, node: &Node) -> Parts {
        let table = self.signature.tables[node.instruction.index()];
        let base = Address::Pointer { index: self.locate_table(node), scale: 0, offset: 0 };
        let max_offset = self.builder.broadcast(table.max_offset_scalar, 4);
        let clamp =
            |builder: &mut Builder<I>, offset| builder.apply_lanewise(Op::Min, Lane::U32, &[offset, max_offset]);
        if table.element_size == 8 {
            let offsets = self.map_parts(&node.operands, 4, |builder, offset| clamp(builder, offset[0]));
            let gather = |part: usize| {
                self.builder.apply(VectorOp::GatherDoubles { base, half: part % 2 }, &[offsets[part / 2]])
            };
            return (0..2 * offsets.len()).map(gather).collect();
        }
        self.map_parts(&node.operands, 4, |builder, offset| {
            let start = clamp(builder, offset[0]);
            let mut word = builder.apply(VectorOp::Gather { base }, &[start]);
            if table.element_size == 4 {
                return word;
            }
            // The word for one of the last elements starts before it.
            if !table.is_padded {
                let bytes = builder.apply_lanewise(Op::Sub, Lane::I32, &[offset[0], start]);
                let bits = shift_by(builder, Op::Shl, Lane::I32, bytes, 3);
                word = builder.apply_lanewise(Op::Shr, Lane::I32, &[word, bits]);
            }
            let mask = builder.splat((1 << (8 * table.element_size)) - 1, 4);
            builder.apply_lanewise(Op::And, Lane::I32, &[word, mask])
        })
    }

    fn select_control(&mut self, op: Op, node: &Node) -> Parts {
        match (op, &node.operands[..]) {
            (Op::Variable, &[initial]) => {
                let offsets: Parts = (0..self.count_parts(node.size)).map(|_| self.builder.reserve_scratch()).collect();
                self.write_variable(&offsets, initial, node.size);
                return offsets;
            }
            (Op::Read, &[variable]) => {
                let offsets = &self.parts[variable][node.size.ilog2() as usize];
                return offsets.iter().map(|&offset| self.builder.push(Action::Read(offset), &[])).collect();
            }
            (Op::Assign, &[variable, value]) => {
                let size = self.nodes[variable].size;
                self.write_variable(&self.parts[variable][size.ilog2() as usize].clone(), value, size);
            }
            (Op::If | Op::Repeat, &[condition]) => {
                // The mask must fill its registers, since every bit is tested.
                let parts =
                    self.get_parts(condition, self.nodes[condition].size.max(I::VECTOR_BYTES / self.lane_count));
                let any =
                    parts.into_iter().reduce(|any, part| self.builder.apply_lanewise(Op::Or, Lane::I32, &[any, part]));
                self.builder.push(if op == Op::If { Action::If } else { Action::Repeat }, any.as_slice());
                self.open_branches.extend((op == Op::If).then_some(self.conversions.len()));
            }
            (Op::End, _) => {
                // The conversions in a branch may have been skipped.
                let first = self.open_branches.pop().expect("a branch is open");
                self.conversions.drain(first..).for_each(|(index, slot)| self.parts[index][slot].clear());
                self.builder.push(Action::End, &[]);
            }
            _ => drop(self.builder.push(Action::Loop, &[])),
        }
        Parts::new()
    }

    fn write_variable(&mut self, offsets: &[usize], value: usize, size: usize) {
        for (part, &offset) in offsets.iter().enumerate() {
            let register = self.get_part(value, size, part);
            self.builder.push(Action::Write(offset), &[register]);
        }
    }
}

fn shift_by<I: Isa>(builder: &mut Builder<I>, op: Op, lane: Lane, value: Reg, count: u8) -> Reg {
    if count == 0 { value } else { builder.apply(VectorOp::Shift(op, lane, count), &[value]) }
}
