//! The first tier: encodes a map kernel as bytecode for `templates/interpreter.wgsl`, which is compiled only once.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};

use ahash::RandomState;

use super::ir::primitive_opcodes;
use super::{Access, Binding, Bytecode, Kernel, KernelSource};
use crate::expr::{Function, Immediate, Instruction, Interner, Op, Type};
use crate::templates::interpreter::{self, LOAD, MOVE, REPEAT, REPORT, STORE};

const REGISTER_COUNT: usize = interpreter::REGISTER_COUNT as usize;
/// The number of the interpreter's buffers with each kind of access.
const BINDING_COUNTS: [(Access, usize); 3] = [(Access::Read, 10), (Access::Write, 4), (Access::Report, 1)];
/// The maximum number of instructions executed for one pixel group. Above it, a frame takes longer than compiling.
const MAX_EXECUTED_INSTRUCTIONS: usize = 4096;

/// An instruction of the interpreter. Each field is 8 or 16 bits of one slot.
struct Operation {
    opcode: i32,
    /// A register, or for a store, a descriptor.
    destination: usize,
    operands: [Operand; 3],
}

#[derive(Clone, Copy)]
enum Operand {
    Register(usize),
    /// An index into the constants that follow the instructions.
    Constant(usize),
    /// A slot of the kernel's own uniforms.
    Uniform(usize),
    Descriptor(usize),
    StatusWord(usize),
    /// The slot of an instruction, or of the end of the instructions.
    Address(usize),
}

/// Returns the kernel that executes bytecode.
pub(crate) fn create_interpreter_kernel() -> Arc<Kernel> {
    Arc::new(Kernel {
        source: KernelSource::Interpreter,
        uniforms: vec![Type::F64; Kernel::MAX_UNIFORM_SLOTS],
        bindings: interpreter_accesses().map(|access| Binding { access, window_count: 1 }).collect(),
    })
}

fn interpreter_accesses() -> impl Iterator<Item = Access> {
    BINDING_COUNTS.into_iter().flat_map(|(access, count)| std::iter::repeat_n(access, count))
}

/// Returns the kernel's bytecode, unless the interpreter cannot run it or would be too slow.
pub(crate) fn encode_kernel(kernel: &Kernel) -> Option<Bytecode> {
    let template = kernel.filled_template()?;
    let row_count = template.map_row_count()?;
    let function = &template.hole_bodies[0];
    let [x_extent, y_extent] =
        template.store_extent?.map(|length| (length.op == Op::Uniform).then(|| Operand::Uniform(length.index())));
    let is_supported = !template.has_user_code() && kernel.bindings.iter().all(|binding| binding.window_count == 1);
    if !is_supported || count_executed_instructions(function)? > MAX_EXECUTED_INSTRUCTIONS {
        return None;
    }
    let mut bindings = vec![None; interpreter_accesses().count()];
    let mut assign_descriptor = |(index, binding): (usize, &Binding)| {
        let mut descriptors = interpreter_accesses().zip(&bindings);
        let descriptor = descriptors.position(|(access, user)| access == binding.access && user.is_none())?;
        bindings[descriptor] = Some(index);
        Some(descriptor)
    };
    let descriptors = kernel.bindings.iter().enumerate().map(&mut assign_descriptor).collect::<Option<Vec<_>>>()?;
    let (operations, constants) = translate_function(function, &descriptors)?;

    let constants_start = 1 + operations.len();
    let encode_operand = |operand| match operand {
        Operand::Register(index)
        | Operand::Descriptor(index)
        | Operand::StatusWord(index)
        | Operand::Address(index) => index,
        Operand::Constant(index) => REGISTER_COUNT + constants_start + index,
        Operand::Uniform(slot) => REGISTER_COUNT + constants_start + constants.len() + slot,
    };
    let encode_slot = |low_bits: u64, operands: [Operand; 3]| {
        let [a, b, c] = operands.map(|operand| encode_operand(operand) as u64);
        low_bits | a << 16 | b << 32 | c << 48
    };
    let mut slots = vec![encode_slot(row_count.into(), [Operand::Address(constants_start), x_extent?, y_extent?])];
    slots.extend(operations.iter().map(|operation| {
        encode_slot(operation.opcode as u64 | (operation.destination as u64) << 8, operation.operands)
    }));
    slots.extend(&constants);
    (slots.len() + kernel.uniforms.len() <= Kernel::MAX_UNIFORM_SLOTS).then_some(Bytecode { slots, bindings })
}

/// The number of instructions that one call executes, if every loop counts up to a constant.
fn count_executed_instructions(function: &Function) -> Option<usize> {
    let operand = |instruction: &Instruction, index: usize| function.instructions[instruction.args[index] as usize];
    // One total for the function, and one for each open loop.
    let mut totals = vec![0usize];
    for instruction in &function.instructions {
        let count = match instruction.op {
            Op::Const | Op::Uniform => 0,
            Op::Loop => {
                totals.push(0);
                0
            }
            Op::Repeat => {
                let condition = Some(operand(instruction, 0)).filter(|condition| condition.op == Op::Lt)?;
                let limit =
                    Some(operand(&condition, 1)).filter(|limit| limit.op == Op::Const && limit.ty == Type::I32)?;
                totals.pop()?.checked_mul(limit.number() as usize)?
            }
            _ => 1,
        };
        *totals.last_mut()? += count;
    }
    totals.pop()
}

/// For each instruction, the index of the last one that needs its result. A value that a loop uses from before it is
/// live until the end of that loop.
fn find_last_uses(function: &Function) -> Vec<usize> {
    let mut last_uses: Vec<_> = (0..function.instructions.len()).collect();
    for (index, instruction) in function.instructions.iter().enumerate() {
        instruction.operands().iter().for_each(|&operand| last_uses[operand as usize] = index);
        if instruction.op == Op::Repeat {
            let start = instruction.index();
            last_uses[..start].iter_mut().filter(|last_use| **last_use > start).for_each(|last_use| *last_use = index);
        }
    }
    last_uses
}

/// Returns the operations and their constants. Both arms of every branch execute, so that control flow is uniform.
fn translate_function(function: &Function, descriptors: &[usize]) -> Option<(Vec<Operation>, Interner<u64>)> {
    static OPCODES: LazyLock<HashMap<(Op, Type), i32, RandomState>> =
        LazyLock::new(|| primitive_opcodes().map(|(opcode, key)| (key, opcode)).collect());
    let last_uses = find_last_uses(function);
    let mut operations = Vec::with_capacity(function.instructions.len());
    let mut constants = Interner::with_capacity_and_hasher(32, RandomState::default());
    let mut results: Vec<Operand> = Vec::with_capacity(function.instructions.len());
    // The instruction after which each register is free. The first two hold the pixel group and the row.
    let mut live_until = [0; REGISTER_COUNT];
    live_until[..2].fill(usize::MAX);
    for (index, instruction) in function.instructions.iter().enumerate() {
        let [a, b, c] = std::array::from_fn(|position| {
            instruction.operands().get(position).map_or(Operand::Register(0), |&operand| results[operand as usize])
        });
        // Without a destination, a free register is allocated.
        let mut emit = |opcode, destination: Option<usize>, operands| {
            let destination = destination.or_else(|| {
                live_until.iter().position(|&end| end <= index).inspect(|&free| live_until[free] = last_uses[index])
            })?;
            operations.push(Operation { opcode, destination, operands });
            Some(Operand::Register(destination))
        };
        results.push(match (instruction.op, a, instruction.immediate) {
            (Op::Const, ..) => {
                Operand::Constant(constants.insert_full(instruction.ty.encode_bits(instruction.number())).0)
            }
            (Op::Uniform, ..) => Operand::Uniform(instruction.index()),
            (Op::Argument, ..) => Operand::Register(instruction.index()),
            (Op::Loop | Op::If | Op::End, ..) => Operand::Address(1 + operations.len()),
            (Op::Variable | Op::Read, ..) => emit(MOVE, None, [a, b, c])?,
            (Op::Assign, Operand::Register(variable), _) => emit(MOVE, Some(variable), [b, b, c])?,
            (Op::Load, ..) => emit(LOAD, None, [a, b, Operand::Descriptor(descriptors[instruction.index()])])?,
            (Op::Store, ..) => emit(STORE, Some(descriptors[instruction.index()]), [a, b, c])?,
            (_, _, Immediate::Status { word, .. }) => emit(REPORT, None, [a, b, Operand::StatusWord(word as usize)])?,
            (Op::Repeat, ..) => emit(REPEAT, Some(0), [a, b, results[instruction.index()]])?,
            (op, ..) => {
                let operand_type = function.instructions[*instruction.operands().last()? as usize].ty;
                emit(*OPCODES.get(&(op, operand_type))?, None, [a, b, c])?
            }
        });
    }
    Some((operations, constants))
}
