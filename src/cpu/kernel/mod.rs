//! Kernels: functions from arrays to arrays, whose every lane is independent.
//!
//! In a kernel's [`Function`], `Op::Argument` reads an input array, `Op::Uniform` a scalar and `Op::Load` a table at a
//! byte offset. Each result goes to an output array. All lanes of a vector take the same branches.

mod expand;
mod interpreter;
mod math;
#[cfg(test)]
mod tests;

use std::sync::OnceLock;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use super::jit::{InstructionSet, MachineCode};
use super::memory::Scratch;
use crate::FirstTier;
use crate::expr::{Bounds, Function, Op, Type, Value};
use interpreter::StripProgram;

/// The number of samples after which generating machine code has cost less than interpreting.
const HOT_SAMPLE_COUNT: usize = 8192;

/// The most lanes that run in lockstep, which is the size of the largest workgroup.
pub(super) const LOCKSTEP_LANE_COUNT: usize = 256;

/// Performs the `Op::Store` with this index. It receives each lane's first two operands, and sets each lane's result.
/// The first operand is -1 in a lane that does not execute the instruction.
pub(super) type EffectHandler<'a> = dyn Fn(usize, &[i32], &[i32], &mut [i32]) + 'a;

/// How an array stores its values.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Element {
    /// In bytes. An `I32` of 1 or 2 bytes is unsigned.
    pub size: usize,
    pub bounds: Bounds,
}

impl Element {
    /// The smallest element that holds a number.
    pub fn of(value: Value) -> Self {
        Self::new(value.ty(), value.bounds())
    }

    /// The bounds of any value of type `ty` in an element of this size.
    pub fn compute_bounds(ty: Type, size: usize) -> Bounds {
        if size < 4 { Bounds::integers(0.0, f64::from((1 << (8 * size)) - 1)) } else { Bounds::of_type(ty) }
    }

    pub fn new(ty: Type, bounds: Bounds) -> Self {
        let size = match ty {
            Type::Bool => 1,
            Type::I32 if bounds.is_within(0.0, u8::MAX.into()) => 1,
            Type::I32 if bounds.is_within(0.0, u16::MAX.into()) => 2,
            _ => 4 * ty.word_count(),
        };
        Self { size, bounds }
    }
}

/// Memory that a kernel reads at arbitrary offsets.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Table {
    pub element_size: usize,
    /// The index of the scalar that holds the last offset at which [`Self::load_size`] bytes can be read.
    pub max_offset_scalar: usize,
    /// Whether its length includes [`PADDING_BYTES`](super::memory::PADDING_BYTES) after the last element.
    pub is_padded: bool,
    /// Whether its length may exceed [`Self::MAX_SMALL_LENGTH`].
    pub is_large: bool,
}

impl Table {
    /// The most bytes that signed 32-bit offsets address.
    pub const MAX_SMALL_LENGTH: usize = i32::MAX as usize;

    /// A vector unit gathers at least a word for each lane.
    pub fn load_size(self) -> usize {
        self.element_size.max(4)
    }
}

/// What a kernel reads and writes.
#[derive(Debug, Default)]
pub(super) struct Signature {
    pub inputs: Vec<Element>,
    /// A `Bool` scalar is 0 or -1.
    pub scalars: Vec<Bounds>,
    pub tables: Vec<Table>,
    /// The size of each output's elements. A result must fit in it.
    pub outputs: Vec<usize>,
    /// The pointers whose arrays are probably not in the cache, each with the size of its elements.
    pub prefetched: Vec<(usize, usize)>,
}

impl Signature {
    pub fn pointer_count(&self) -> usize {
        self.inputs.len() + self.outputs.len() + self.tables.len()
    }
}

/// The arguments of one call.
#[derive(Clone, Copy)]
pub(super) struct Call<'a> {
    /// The inputs, then the outputs, then the tables.
    pub pointers: &'a [*mut u8],
    pub scalars: &'a [u64],
    /// A positive multiple of [`Code::lane_count`].
    pub count: usize,
}

pub(super) struct Kernel {
    pub signature: Signature,
    /// The status word whose bits each of the last outputs holds.
    pub status_words: Vec<usize>,
    function: Function,
    sample_count: AtomicUsize,
    strip_program: OnceLock<StripProgram>,
    machine_code: OnceLock<Option<MachineCode>>,
}

/// A kernel in one of its tiers.
#[derive(Clone, Copy)]
pub(super) enum Code<'a> {
    /// The handler is present if the kernel has an `Op::Store`.
    Interpreted(&'a StripProgram, Option<&'a EffectHandler<'a>>),
    Compiled(&'a MachineCode),
}

impl Kernel {
    pub fn new(function: &Function, mut signature: Signature) -> Self {
        let (function, status_words) = expand::expand_function(function);
        signature.outputs.extend(status_words.iter().map(|_| 4));
        let (sample_count, strip_program, machine_code) = Default::default();
        Self { signature, status_words, function, sample_count, strip_program, machine_code }
    }

    pub fn instruction_count(&self) -> usize {
        self.function.instructions.len()
    }

    /// Records that `sample_count` more samples will be computed, and generates machine code if that makes the kernel
    /// hot.
    pub fn compile_if_hot(&self, sample_count: usize, tier: FirstTier, instruction_set: InstructionSet) {
        let is_hot = match tier {
            _ if self.machine_code.get().is_some() => return,
            FirstTier::Auto => self.sample_count.fetch_add(sample_count, Relaxed) + sample_count >= HOT_SAMPLE_COUNT,
            FirstTier::On => false,
            FirstTier::Off => true,
        };
        if is_hot {
            self.machine_code.get_or_init(|| self.compile(instruction_set));
        }
    }

    pub fn is_compiled(&self) -> bool {
        matches!(self.machine_code.get(), Some(Some(_)))
    }

    pub fn compile(&self, instruction_set: InstructionSet) -> Option<MachineCode> {
        // Effects need lockstep, which only the interpreter has.
        if self.function.instructions.iter().any(|instruction| instruction.op == Op::Store) {
            return None;
        }
        MachineCode::generate(&self.function, &self.signature, instruction_set)
    }

    /// The fastest tier that is ready.
    pub fn code(&self) -> Code<'_> {
        match self.machine_code.get() {
            Some(Some(code)) => Code::Compiled(code),
            _ => self.interpreted_code(None),
        }
    }

    /// Code that runs each instruction for all lanes of a call before the next, up to [`LOCKSTEP_LANE_COUNT`] lanes.
    pub fn interpreted_code<'a>(&'a self, effects: Option<&'a EffectHandler>) -> Code<'a> {
        Code::Interpreted(
            self.strip_program.get_or_init(|| StripProgram::new(&self.function, &self.signature)),
            effects,
        )
    }
}

impl Code<'_> {
    /// The most lanes that any code computes at once.
    pub const MAX_LANE_COUNT: usize = 64;

    /// A power of two.
    pub fn lane_count(self) -> usize {
        match self {
            Self::Interpreted(..) => 1,
            Self::Compiled(code) => code.lane_count,
        }
    }

    /// # Safety
    ///
    /// `call` must match the kernel's signature. Each input must be readable and each output writable for `call.count`
    /// elements, and each table readable for its length.
    #[inline]
    pub unsafe fn run(self, call: Call, scratch: &mut Scratch) {
        // SAFETY: the caller upholds the same contract.
        unsafe {
            match self {
                Self::Interpreted(program, effects) => program.run(call, scratch, effects),
                Self::Compiled(code) => code.run(call, scratch),
            }
        }
    }
}
