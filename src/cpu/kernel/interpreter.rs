//! Runs a kernel on any architecture, with one loop over a strip of lanes for each instruction.
//!
//! The loops are generated from the table of primitives, and the compiler vectorizes them.

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use fearless_simd::{Level, dispatch};

use super::{Call, EffectHandler, Signature};
use crate::cpu::memory::Scratch;
use crate::expr::{Function, Instruction, Number, Op, Type, int, math, primitives, uint};

/// The lanes in a strip.
const STRIP_LENGTH: usize = super::LOCKSTEP_LANE_COUNT;

/// One value in each lane. A `Bool` is an `i32` that is 0 or 1.
type Register = [u64; STRIP_LENGTH];

/// An instruction whose operands are registers.
struct Step {
    instruction: Instruction,
    operand_type: Type,
    result: usize,
}

pub(in crate::cpu) struct StripProgram {
    steps: Vec<Step>,
    register_count: usize,
    input_sizes: Vec<usize>,
    /// The element size of each output, and the register that holds it.
    outputs: Vec<(usize, usize)>,
    tables: Vec<super::Table>,
}

impl StripProgram {
    pub fn new(function: &Function, signature: &Signature) -> Self {
        let instructions = &function.instructions;
        let mut dying = vec![Vec::new(); instructions.len() + 1];
        find_last_uses(function).into_iter().enumerate().for_each(|(value, last_use)| dying[last_use].push(value));
        let mut steps: Vec<Step> = Vec::with_capacity(instructions.len());
        let mut free_registers = Vec::new();
        let mut register_count = 0;
        for (mut instruction, dying) in instructions.iter().copied().zip(dying) {
            let operand_type = instruction.operands().last().map_or(instruction.ty, |&id| instructions[id as usize].ty);
            instruction.args[..instruction.op.arity()]
                .iter_mut()
                .for_each(|id| *id = steps[*id as usize].result as u32);
            let result = free_registers.pop().unwrap_or(register_count);
            register_count = register_count.max(result + 1);
            steps.push(Step { instruction, operand_type, result });
            free_registers.extend(dying.into_iter().map(|value: usize| steps[value].result));
        }
        let results = function.results.iter().map(|&id| steps[id as usize].result);
        Self {
            register_count,
            input_sizes: signature.inputs.iter().map(|input| input.size).collect(),
            outputs: signature.outputs.iter().copied().zip(results).collect(),
            tables: signature.tables.clone(),
            steps,
        }
    }

    /// # Safety
    ///
    /// As for [`Code::run`](super::Code::run).
    pub unsafe fn run(&self, call: Call, scratch: &mut Scratch, effects: Option<&EffectHandler>) {
        let registers = cast_slice_mut(scratch.reserve(self.register_count * size_of::<Register>()));
        for start in (0..call.count).step_by(STRIP_LENGTH) {
            let strip = Strip { call, start, length: STRIP_LENGTH.min(call.count - start) };
            // SAFETY: the strip is within the call.
            dispatch!(Level::new(), _ => unsafe { self.run_strip(strip, registers, effects) });
        }
    }

    /// # Safety
    ///
    /// `strip` must be part of a valid call.
    #[inline(always)]
    unsafe fn run_strip(&self, strip: Strip, registers: &mut [Register], effects: Option<&EffectHandler>) {
        let Strip { call, start, length } = strip;
        let first_table = self.input_sizes.len() + self.outputs.len();
        let mut counter = 0;
        while let Some(step) = self.steps.get(counter) {
            let instruction = &step.instruction;
            let [a, b, _] = instruction.args.map(|register| register as usize);
            let is_any_set =
                || cast_slice::<_, i32>(&registers[a])[..length].iter().fold(0, |any, lane| any | lane) != 0;
            match instruction.op {
                Op::If if !is_any_set() => counter = instruction.index(),
                Op::Repeat if is_any_set() => counter = instruction.index(),
                Op::If | Op::End | Op::Loop | Op::Repeat => {}
                Op::Variable | Op::Read => registers.copy_within(a..=a, step.result),
                Op::Assign => registers.copy_within(b..=b, a),
                Op::Const => fill(
                    &mut registers[step.result],
                    length,
                    instruction.ty,
                    instruction.ty.encode_bits(instruction.number()),
                ),
                Op::Uniform => {
                    fill(&mut registers[step.result], length, instruction.ty, call.scalars[instruction.index()])
                }
                Op::Argument => {
                    let size = self.input_sizes[instruction.index()];
                    let pointer = call.pointers[instruction.index()].wrapping_add(start * size);
                    // SAFETY: the input has an element for each lane.
                    unsafe { load(&mut registers[step.result], length, size, |lane| pointer.add(lane * size)) };
                }
                Op::Load => {
                    let table = self.tables[instruction.index()];
                    let pointer = call.pointers[first_table + instruction.index()];
                    let max_offset =
                        call.scalars[table.max_offset_scalar] as usize + table.load_size() - table.element_size;
                    let (result, [offsets, ..]) = split_registers(registers, step);
                    let offset = |lane: usize| (cast_slice::<_, u32>(offsets)[lane] as usize).min(max_offset);
                    // SAFETY: each offset is clamped to the table.
                    unsafe { load(result, length, table.element_size, |lane| pointer.add(offset(lane))) };
                }
                Op::Store => {
                    let (result, operands) = split_registers(registers, step);
                    let [addresses, values, _] = operands.map(|operand| &cast_slice(operand)[..length]);
                    let handle_effect = effects.expect("a kernel with effects has a handler");
                    handle_effect(instruction.index(), addresses, values, &mut cast_slice_mut(result)[..length]);
                }
                op => {
                    let (result, operands) = split_registers(registers, step);
                    apply_primitive(op, step.operand_type, result, operands, length);
                }
            }
            counter += 1;
        }
        for (&(size, register), pointer) in self.outputs.iter().zip(&call.pointers[self.input_sizes.len()..]) {
            // SAFETY: the output has an element for each lane.
            unsafe { store(&registers[register], length, size, pointer.add(start * size)) };
        }
    }
}

/// Consecutive lanes of a call.
#[derive(Clone, Copy)]
struct Strip<'a> {
    call: Call<'a>,
    start: usize,
    length: usize,
}

/// For each value, the last instruction that needs its register. A value that a loop reads lives until the loop ends.
fn find_last_uses(function: &Function) -> Vec<usize> {
    let mut last_uses: Vec<_> = (0..function.instructions.len()).collect();
    function.results.iter().for_each(|&id| last_uses[id as usize] = function.instructions.len());
    // The first and last instruction of each enclosing loop, from the outermost.
    let mut loops: Vec<(usize, usize)> = Vec::new();
    for (index, instruction) in function.instructions.iter().enumerate().rev() {
        match instruction.op {
            Op::Repeat => loops.push((instruction.index(), index)),
            Op::Loop => drop(loops.pop()),
            _ => {}
        }
        for operand in instruction.operands().iter().map(|&id| id as usize) {
            let last_use = loops.iter().find(|(start, _)| operand < *start).map_or(index, |&(_, end)| end);
            last_uses[operand] = last_uses[operand].max(last_use);
        }
    }
    last_uses
}

/// The result's register, and those of the operands, which differ from it.
#[inline(always)]
fn split_registers<'a>(registers: &'a mut [Register], step: &Step) -> (&'a mut Register, [&'a Register; 3]) {
    let (before, rest) = registers.split_at_mut(step.result);
    let (result, after) = rest.split_first_mut().expect("the register exists");
    let (before, after) = (&*before, &*after);
    let operands = step.instruction.operands();
    let get_operand = |index: usize| {
        let register = *operands.get(index).unwrap_or(&operands[0]) as usize;
        before.get(register).unwrap_or_else(|| &after[register - before.len() - 1])
    };
    (result, [get_operand(0), get_operand(1), get_operand(2)])
}

#[inline(always)]
fn fill(register: &mut Register, length: usize, ty: Type, bits: u64) {
    match ty {
        Type::F64 => register[..length].fill(bits),
        Type::Bool => cast_slice_mut(register)[..length].fill(bits as u32 & 1),
        Type::I32 | Type::F32 => cast_slice_mut(register)[..length].fill(bits as u32),
    }
}

/// # Safety
///
/// `size` bytes must be readable at the address of each lane below `length`.
#[inline(always)]
unsafe fn load(register: &mut Register, length: usize, size: usize, address: impl Fn(usize) -> *mut u8) {
    macro_rules! load_as {
        ($element:ty, $lane:ty) => {
            for (index, lane) in cast_slice_mut::<_, $lane>(register)[..length].iter_mut().enumerate() {
                // SAFETY: the caller guarantees it.
                *lane = unsafe { address(index).cast::<$element>().read_unaligned() }.into();
            }
        };
    }
    match size {
        1 => load_as!(u8, u32),
        2 => load_as!(u16, u32),
        4 => load_as!(u32, u32),
        _ => load_as!(u64, u64),
    }
}

/// # Safety
///
/// `length` elements of `size` bytes must be writable at `pointer`.
#[inline(always)]
unsafe fn store(register: &Register, length: usize, size: usize, pointer: *mut u8) {
    macro_rules! store_as {
        ($element:ty, $lane:ty) => {
            for (index, &lane) in cast_slice::<_, $lane>(register)[..length].iter().enumerate() {
                // SAFETY: the caller guarantees it.
                unsafe { pointer.cast::<$element>().add(index).write_unaligned(lane as $element) };
            }
        };
    }
    match size {
        1 => store_as!(u8, u32),
        2 => store_as!(u16, u32),
        4 => store_as!(u32, u32),
        _ => store_as!(u64, u64),
    }
}

/// How a register holds values of one [`Type`].
trait Lane: Pod {
    /// The type in which the table of primitives computes.
    type Operand: From<Self>;

    fn from_result(result: impl Number) -> Self;
}

macro_rules! lanes {
    ($($lane:ty, $operand:ty, $convert:ident;)*) => {$(
        impl Lane for $lane {
            type Operand = $operand;

            #[inline(always)]
            fn from_result(result: impl Number) -> Self {
                result.$convert()
            }
        }
    )*};
}
lanes!(i32, i64, to_i32; f32, f32, to_f32; f64, f64, to_f64;);

/// The [`Lane`] of the first of these types.
macro_rules! lane {
    (F32 $($rest:ident)*) => {
        f32
    };
    (F64 $($rest:ident)*) => {
        f64
    };
    ($($types:ident)+) => {
        i32
    };
}

/// The [`Lane`] of an operation's first operand.
macro_rules! first_lane {
    (Select $ty:ident) => {
        i32
    };
    ($name:ident $ty:ident) => {
        lane!($ty)
    };
}

#[inline(always)]
fn map_lanes<A: Lane, B: Lane, R: Lane, N: Number>(
    result: &mut Register,
    [a, b, c]: [&Register; 3],
    length: usize,
    function: impl Fn(A::Operand, B::Operand, B::Operand) -> N,
) {
    let result = &mut cast_slice_mut::<_, R>(result)[..length];
    let a = &cast_slice::<_, A>(a)[..length];
    let [b, c] = [&cast_slice::<_, B>(b)[..length], &cast_slice::<_, B>(c)[..length]];
    for lane in 0..length {
        result[lane] = R::from_result(function(a[lane].into(), b[lane].into(), c[lane].into()));
    }
}

macro_rules! closure {
    (($a:ident) $value:block) => {
        |$a, _, _| $value
    };
    (($a:ident, $b:ident) $value:block) => {
        |$a, $b, _| $value
    };
    (($a:ident, $b:ident, $c:ident) $value:block) => {
        |$a, $b, $c| $value
    };
}

macro_rules! apply_for_type {
    ($name:ident $operands:tt $ty:ident [$($result_type:ident)?] $value:block ($($argument:ident),+)) => {
        map_lanes::<first_lane!($name $ty), lane!($ty), lane!($($result_type)? $ty), _>($($argument,)+ closure!($operands $value))
    };
}

macro_rules! apply_for_types {
    ($name:ident $operands:tt [$($ty:ident)+] $result_type:tt $value:block $operand_type:ident $arguments:tt) => {
        match $operand_type {
            $(Type::$ty => apply_for_type!($name $operands $ty $result_type $value $arguments),)+
            #[allow(unreachable_patterns)]
            _ => unreachable!("{:?} has no operands of type {:?}", Op::$name, $operand_type),
        }
    };
}

macro_rules! define {
    ($($(#[$doc:meta])* $name:ident $operands:tt [$($ty:ident)+] $(-> $result_type:ident)? $cost:literal $value:block
        $how:ident $with:tt;)*) => {
        #[inline(always)]
        fn apply_primitive(op: Op, operand_type: Type, result: &mut Register, operands: [&Register; 3], length: usize) {
            match op {
                $(Op::$name => apply_for_types!(
                    $name $operands [$($ty)+] [$($result_type)?] $value operand_type (result, operands, length)
                ),)*
                _ => unreachable!("{op:?} is not pure"),
            }
        }
    };
}
primitives!(define);
