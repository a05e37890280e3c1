//! Machine instructions on virtual registers, and what an instruction set must provide.

use std::collections::HashMap;

use ahash::RandomState;
use smallvec::SmallVec;

use crate::expr::Op;

/// A virtual vector register, which is assigned once.
pub(super) type Reg = usize;

/// How an instruction interprets its lanes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Lane {
    I8,
    U8,
    I16,
    U16,
    I32,
    U32,
    F32,
    F64,
}

impl Lane {
    /// An integer lane of 1, 2 or 4 bytes.
    pub fn integer(size: usize, is_signed: bool) -> Self {
        [[Self::U8, Self::I8], [Self::U16, Self::I16], [Self::U32, Self::I32]][size.ilog2() as usize]
            [usize::from(is_signed)]
    }

    pub fn size(self) -> usize {
        match self {
            Self::I8 | Self::U8 => 1,
            Self::I16 | Self::U16 => 2,
            Self::I32 | Self::U32 | Self::F32 => 4,
            Self::F64 => 8,
        }
    }
}

/// An operation on vector registers. A `Bool` is a lane of zeros or of ones.
#[derive(Clone, Copy, Debug)]
pub(super) enum VectorOp {
    /// A primitive whose operands and result have lanes of one size. `Lane` is that of its last operand. `Min` and `Max`
    /// also take `F64`. `Neg`, `Not` and a float's `Abs` never occur, nor a shift or `IntMul` of bytes.
    Lanewise(Op, Lane),
    /// A shift by a constant, from 1 to less than the lane's bits.
    Shift(Op, Lane, u8),
    /// The high half of the product of `U16` lanes.
    MultiplyHigh,
    /// Converts the lower (0) or upper (1) half of the lanes to twice their size: to an integer, or to `F64` from 4 bytes.
    Widen { from: Lane, half: usize },
    /// Repeats each 32-bit lane of one half.
    Duplicate { half: usize },
    /// Concatenates 2 or 4 registers of integers that fit in the lanes of `to`, which are that many times smaller.
    Narrow { to: Lane },
    /// Converts two registers of `F64` to one of `F32` or `I32`.
    NarrowFloats { to: Lane },
    /// Concatenates the low words of the 64-bit lanes of two registers.
    CollectWords,
    /// Repeats the low (0) or high (1) word of each 64-bit lane.
    RepeatWord(usize),
    /// The low words of the first operand's 64-bit lanes, with the high words of the second's.
    MergeWords,
    /// Loads a whole register, or its lower half or quarter.
    Load { address: Address, bytes: usize },
    /// Fills a register with unsigned lanes of size `to`, from elements of size `from`.
    LoadExtended { address: Address, from: usize, to: usize },
    /// Stores a whole register, or its lower half or quarter. It has no result.
    Store { address: Address, bytes: usize },
    /// Loads 32-bit lanes at the byte offsets in its operand.
    Gather { base: Address },
    /// Loads 64-bit lanes at the byte offsets in one half of its operand.
    GatherDoubles { base: Address, half: usize },
    /// Replaces each byte with that entry of a table of 256 bytes, which has this pointer.
    LookUp { pointer: usize },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Address {
    Constant(usize),
    Scratch(usize),
    /// `offset` bytes after the call's pointer with this index, plus `scale` for each lane of the earlier iterations.
    Pointer {
        index: usize,
        scale: usize,
        offset: usize,
    },
}

/// Where a value is, after register allocation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Location {
    Register(usize),
    Memory(Address),
}

bitflags::bitflags! {
    /// What an instruction allows or requires of its registers.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub(super) struct Constraints: u8 {
        /// The last operand may be in memory.
        const MEMORY = 1;
        /// The result replaces the first operand.
        const TIED = 2;
        /// The result's register must differ from those of the operands.
        const EARLY_CLOBBER = 4;
    }
}

/// An instruction set, as an assembler for one kernel.
pub(super) trait Isa: Sized {
    type Opcode: Copy;

    const VECTOR_BYTES: usize;
    /// The vector registers from 0 that may be allocated.
    const REGISTER_COUNT: usize;

    /// Adds the instructions for an operation, and returns its result.
    fn select(builder: &mut Builder<Self>, op: VectorOp, operands: &[Reg]) -> Reg;

    /// Starts a function that receives this many pointers.
    fn new(pointer_count: usize) -> Self;

    /// The offset of the next instruction.
    fn position(&self) -> usize;

    /// With [`Constraints::TIED`], the first operand is already in `result`.
    fn encode(&mut self, opcode: Self::Opcode, result: usize, operands: &[Location]);

    /// Copies a whole register. At least one location is a register.
    fn encode_move(&mut self, destination: Location, source: Location);

    /// Fills a register with the low `size` bytes of one of the call's scalars.
    fn encode_broadcast(&mut self, register: usize, scalar: usize, size: usize);

    /// Starts loading a cache line, if that helps the processor.
    fn encode_prefetch(&mut self, _address: Address) {}

    /// Jumps to `target` if any bit of a register is set, or if none is.
    fn encode_branch(&mut self, register: usize, if_any: bool, target: usize);

    /// Makes the branch that ends at `end` jump to the next instruction to be encoded.
    fn patch_branch(&mut self, end: usize);

    /// Advances by `lane_count`, jumps back to `loop_start` unless the call is complete, and returns.
    fn finish(self, loop_start: usize, lane_count: usize) -> Vec<u8>;
}

#[derive(Clone, Copy)]
pub(super) enum Action<O> {
    Machine(O, Constraints),
    /// Loads or stores a loop's variable at this offset in the scratch space.
    Read(usize),
    Write(usize),
    /// As the [`Op`]s of these names.
    If,
    End,
    Loop,
    Repeat,
}

pub(super) struct Instruction<O> {
    pub action: Action<O>,
    /// Every instruction has one, even if it is meaningless.
    pub result: Reg,
    pub operands: SmallVec<Reg, 3>,
}

/// Collects the body of a kernel's loop.
pub(super) struct Builder<I: Isa> {
    pub instructions: Vec<Instruction<I::Opcode>>,
    /// For each register, its address if it is the same in every iteration.
    pub invariant_addresses: Vec<Option<Address>>,
    pub constants: Vec<u8>,
    /// The register for each scalar's index and size.
    pub broadcasts: indexmap::IndexMap<(usize, usize), Reg, RandomState>,
    pub scratch_bytes: usize,
    constant_registers: HashMap<[u32; 16], Reg, RandomState>,
}

impl<I: Isa> Builder<I> {
    pub fn new() -> Self {
        let (instructions, invariant_addresses, constants, broadcasts, constant_registers) = Default::default();
        Self { instructions, invariant_addresses, constants, broadcasts, scratch_bytes: 0, constant_registers }
    }

    fn create_register(&mut self, address: Option<Address>) -> Reg {
        self.invariant_addresses.push(address);
        self.invariant_addresses.len() - 1
    }

    pub fn is_invariant(&self, register: Reg) -> bool {
        self.invariant_addresses[register].is_some()
    }

    pub fn push(&mut self, action: Action<I::Opcode>, operands: &[Reg]) -> Reg {
        let result = self.create_register(None);
        self.instructions.push(Instruction { action, result, operands: operands.into() });
        result
    }

    pub fn apply(&mut self, op: VectorOp, operands: &[Reg]) -> Reg {
        I::select(self, op, operands)
    }

    pub fn apply_lanewise(&mut self, op: Op, lane: Lane, operands: &[Reg]) -> Reg {
        self.apply(VectorOp::Lanewise(op, lane), operands)
    }

    /// Returns the offset of a vector in the scratch space.
    pub fn reserve_scratch(&mut self) -> usize {
        self.scratch_bytes += I::VECTOR_BYTES;
        self.scratch_bytes - I::VECTOR_BYTES
    }

    /// Adds whole vectors of constants.
    pub fn add_constants(&mut self, words: impl IntoIterator<Item = u32>) -> Address {
        let address = Address::Constant(self.constants.len());
        self.constants.extend(words.into_iter().flat_map(u32::to_le_bytes));
        address
    }

    /// A register with the word that `word` returns for each index.
    pub fn constant(&mut self, word: impl Fn(usize) -> u32) -> Reg {
        let words = std::array::from_fn(|index| if index < I::VECTOR_BYTES / 4 { word(index) } else { 0 });
        self.constant_registers.get(&words).copied().unwrap_or_else(|| {
            let address = self.add_constants(words.into_iter().take(I::VECTOR_BYTES / 4));
            let register = self.create_register(Some(address));
            self.constant_registers.insert(words, register);
            register
        })
    }

    /// A register that repeats the low `size` bytes of `bits`.
    pub fn splat(&mut self, bits: u64, size: usize) -> Reg {
        let mask = u64::MAX >> (64 - 8 * size);
        let pattern = (bits & mask) * (u64::MAX / mask);
        self.constant(|index| (pattern >> (index % 2 * 32)) as u32)
    }

    /// A register that repeats the low `size` bytes of one of the call's scalars.
    pub fn broadcast(&mut self, scalar: usize, size: usize) -> Reg {
        self.broadcasts.get(&(scalar, size)).copied().unwrap_or_else(|| {
            let address = Address::Scratch(self.reserve_scratch());
            let register = self.create_register(Some(address));
            self.broadcasts.insert((scalar, size), register);
            register
        })
    }

    /// The most registers that are live at once, apart from the invariant ones.
    pub fn compute_pressure(&self) -> usize {
        let mut is_live: Vec<_> = self.invariant_addresses.iter().map(Option::is_some).collect();
        let mut live_count = 0;
        let mut pressure = 0;
        for instruction in self.instructions.iter().rev() {
            live_count -= usize::from(is_live[instruction.result]);
            for &operand in &instruction.operands {
                live_count += usize::from(!std::mem::replace(&mut is_live[operand], true));
            }
            pressure = pressure.max(live_count);
        }
        pressure
    }
}
