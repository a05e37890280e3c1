//! NEON, the vector instructions of AArch64.
//!
//! The function's arguments are in `x0` to `x4`. `x5` counts lanes, and `x6` to `x15` hold the first pointers. `x16`,
//! `x17` and `v27` to `v31` are temporaries. Of the registers that AAPCS64 preserves, it uses only `d8` to `d15`.

use dynasmrt::{AssemblyOffset, DynasmApi, SimpleAssembler, dynasm};

use super::machine::Lane::{self, *};
use super::machine::{Action, Address, Builder, Constraints, Isa, Location, Reg, VectorOp};
use crate::expr::Op;

/// General registers, by number.
const SCALARS: u8 = 1;
const CONSTANTS: u8 = 2;
const SCRATCH: u8 = 3;
const POINTER_REGISTERS: [u8; 10] = [6, 7, 8, 9, 10, 11, 12, 13, 14, 15];
const ADDRESS_TEMPORARY: u8 = 16;

const INSTRUCTION_BYTES: usize = 4;
/// A load or store encodes an offset that is less than this many times its size.
const OFFSET_LIMIT: usize = 4096;

macro_rules! emit {
    ($code:expr; $($instructions:tt)*) => {
        dynasm!($code; .arch aarch64; $($instructions)*)
    };
}

/// Emits an instruction in the one of the listed arrangements whose lanes have the size of `$lane`.
macro_rules! emit_lanewise {
    ($code:expr, $lane:expr, [$($arrangement:ident)+], $mnemonic:ident $operands:tt) => {
        match $lane.size() {
            $(emit_lanewise!(@size $arrangement) => emit_lanewise!(@emit $code, $arrangement, $mnemonic $operands),)+
            _ => unreachable!("{} has no lanes of {:?}", stringify!($mnemonic), $lane),
        }
    };
    (@emit $code:expr, $arrangement:ident, $mnemonic:ident ($($register:tt),+ $(; $immediate:ident)?)) => {
        emit!($code; $mnemonic $(V($register).$arrangement),+ $(, $immediate)?)
    };
    (@size B16) => { 1 };
    (@size H8) => { 2 };
    (@size S4) => { 4 };
    (@size D2) => { 8 };
}

pub(super) struct Neon {
    code: SimpleAssembler,
}

impl Neon {
    /// Returns the register that holds one of the call's pointers. A pointer that has none is loaded first.
    fn locate_pointer(&mut self, index: usize) -> u8 {
        POINTER_REGISTERS.get(index).copied().unwrap_or_else(|| self.load_pointer(ADDRESS_TEMPORARY, index))
    }

    fn load_pointer(&mut self, register: u8, index: usize) -> u8 {
        let (base, offset) = self.reduce_offset(0, 8 * index, 8);
        emit!(self.code; ldr X(register), [XSP(base), offset]);
        register
    }

    /// Returns an equal base and offset that an access of `size` bytes can encode.
    fn reduce_offset(&mut self, base: u8, offset: usize, size: usize) -> (u8, u32) {
        if offset.is_multiple_of(size) && offset < OFFSET_LIMIT * size {
            return (base, offset as u32);
        }
        emit!(self.code
            ; movz w17, offset as u32 & 0xFFFF
            ; movk w17, offset as u32 >> 16, LSL 16
            ; add x16, X(base), x17
        );
        (ADDRESS_TEMPORARY, 0)
    }

    /// Returns the base register and the offset for an access of `size` bytes.
    fn resolve_address(&mut self, address: Address, size: usize) -> (u8, u32) {
        let (base, offset) = match address {
            Address::Constant(offset) => (CONSTANTS, offset),
            Address::Scratch(offset) => (SCRATCH, offset),
            Address::Pointer { index, scale: 0, offset } => (self.locate_pointer(index), offset),
            Address::Pointer { index, scale, offset } => {
                let pointer = self.locate_pointer(index);
                emit!(self.code; add x16, X(pointer), x5, LSL scale.ilog2());
                (ADDRESS_TEMPORARY, offset)
            }
        };
        self.reduce_offset(base, offset, size)
    }

    fn encode_load(&mut self, result: u8, address: Address, bytes: usize) {
        let (base, offset) = self.resolve_address(address, bytes);
        match bytes {
            4 => emit!(self.code; ldr S(result), [XSP(base), offset]),
            8 => emit!(self.code; ldr D(result), [XSP(base), offset]),
            _ => emit!(self.code; ldr Q(result), [XSP(base), offset]),
        }
    }

    fn encode_store(&mut self, value: u8, address: Address, bytes: usize) {
        let (base, offset) = self.resolve_address(address, bytes);
        match bytes {
            4 => emit!(self.code; str S(value), [XSP(base), offset]),
            8 => emit!(self.code; str D(value), [XSP(base), offset]),
            _ => emit!(self.code; str Q(value), [XSP(base), offset]),
        }
    }

    /// Loads each lane of `size` bytes by itself, at the offsets from `first_offset` on.
    fn encode_gather(&mut self, result: u8, base: Address, offsets: u8, first_offset: u32, size: usize) {
        let (base, offset) = self.resolve_address(base, 1);
        emit!(self.code; add x16, XSP(base), offset);
        for lane in 0..(Self::VECTOR_BYTES / size) as u32 {
            emit!(self.code; umov w17, V(offsets).S[first_offset + lane]);
            match (size, lane) {
                (4, 0) => emit!(self.code; ldr S(result), [x16, x17]),
                (4, _) => emit!(self.code; ldr s31, [x16, x17]; ins V(result).S[lane], v31.S[0]),
                (_, 0) => emit!(self.code; ldr D(result), [x16, x17]),
                _ => emit!(self.code; ldr d31, [x16, x17]; ins V(result).D[1], v31.D[0]),
            }
        }
    }

    /// `tbl` and `tbx` select from 64 bytes. For a greater index, `tbx` keeps the earlier result.
    fn encode_look_up(&mut self, result: u8, pointer: usize, index: u8) {
        let table = self.locate_pointer(pointer);
        emit!(self.code
            ; mov x16, X(table)
            ; ld1 {v28.B16 * 4}, [x16], 64
            ; tbl V(result).B16, {v28.B16 * 4}, V(index).B16
        );
        for first_index in [64, 128, 192] {
            emit!(self.code
                ; movi v27.B16, first_index
                ; sub v27.B16, V(index).B16, v27.B16
                ; ld1 {v28.B16 * 4}, [x16], 64
                ; tbx V(result).B16, {v28.B16 * 4}, v27.B16
            );
        }
    }

    fn encode_widening(&mut self, result: u8, value: u8, from: Lane, half: usize) {
        match (from, half) {
            (U8, 0) => emit!(self.code; uxtl V(result).H8, V(value).B8),
            (U8, _) => emit!(self.code; uxtl2 V(result).H8, V(value).B16),
            (I8, 0) => emit!(self.code; sxtl V(result).H8, V(value).B8),
            (I8, _) => emit!(self.code; sxtl2 V(result).H8, V(value).B16),
            (U16, 0) => emit!(self.code; uxtl V(result).S4, V(value).H4),
            (U16, _) => emit!(self.code; uxtl2 V(result).S4, V(value).H8),
            (I16, 0) => emit!(self.code; sxtl V(result).S4, V(value).H4),
            (I16, _) => emit!(self.code; sxtl2 V(result).S4, V(value).H8),
            (F32, 0) => emit!(self.code; fcvtl V(result).D2, V(value).S2),
            (F32, _) => emit!(self.code; fcvtl2 V(result).D2, V(value).S4),
            (_, 0) => emit!(self.code; sxtl v31.D2, V(value).S2; scvtf V(result).D2, v31.D2),
            _ => emit!(self.code; sxtl2 v31.D2, V(value).S4; scvtf V(result).D2, v31.D2),
        }
    }

    /// `a` and `b` are the last two operands, or both the only one.
    fn encode_lanewise(&mut self, op: Op, lane: Lane, result: u8, [a, b]: [u8; 2]) {
        macro_rules! integers {
            ($($instruction:tt)*) => { emit_lanewise!(self.code, lane, [B16 H8 S4], $($instruction)*) };
        }
        macro_rules! floats {
            ($($instruction:tt)*) => { emit_lanewise!(self.code, lane, [S4 D2], $($instruction)*) };
        }
        match (op, lane) {
            (Op::And, _) => emit!(self.code; and V(result).B16, V(a).B16, V(b).B16),
            (Op::Or, _) => emit!(self.code; orr V(result).B16, V(a).B16, V(b).B16),
            (Op::Xor, _) => emit!(self.code; eor V(result).B16, V(a).B16, V(b).B16),
            (Op::Select, _) => emit!(self.code; bsl V(result).B16, V(a).B16, V(b).B16),
            (Op::Add, F32 | F64) => floats!(fadd(result, a, b)),
            (Op::Sub, F32 | F64) => floats!(fsub(result, a, b)),
            (Op::Mul, _) => floats!(fmul(result, a, b)),
            (Op::Div, _) => floats!(fdiv(result, a, b)),
            (Op::Fma, _) => floats!(fmla(result, a, b)),
            (Op::Sqrt, _) => floats!(fsqrt(result, a)),
            (Op::Floor, _) => floats!(frintm(result, a)),
            (Op::Trunc, _) => floats!(frintz(result, a)),
            (Op::Rint, _) => floats!(frintn(result, a)),
            (Op::ToI32, F32) => floats!(fcvtzs(result, a)),
            (Op::ToF32, I32) => floats!(scvtf(result, a)),
            (Op::Eq, F32 | F64) => floats!(fcmeq(result, a, b)),
            (Op::Lt, F32 | F64) => floats!(fcmgt(result, b, a)),
            (Op::Le, F32 | F64) => floats!(fcmge(result, b, a)),
            (Op::Add, _) => integers!(add(result, a, b)),
            (Op::Sub, _) => integers!(sub(result, a, b)),
            (Op::IntMul, _) => integers!(mul(result, a, b)),
            (Op::Abs, _) => integers!(abs(result, a)),
            (Op::Eq, _) => integers!(cmeq(result, a, b)),
            (Op::Lt, U8 | U16 | U32) => integers!(cmhi(result, b, a)),
            (Op::Le, U8 | U16 | U32) => integers!(cmhs(result, b, a)),
            (Op::Min, U8 | U16 | U32) => integers!(umin(result, a, b)),
            (Op::Max, U8 | U16 | U32) => integers!(umax(result, a, b)),
            (Op::Lt, _) => integers!(cmgt(result, b, a)),
            (Op::Le, _) => integers!(cmge(result, b, a)),
            (Op::Min, _) => integers!(smin(result, a, b)),
            (Op::Max, _) => integers!(smax(result, a, b)),
            // A negative count shifts to the right.
            (Op::Shl, I32) => emit!(self.code; ushl V(result).S4, V(a).S4, V(b).S4),
            (Op::Shr, I32) => emit!(self.code; neg v31.S4, V(b).S4; ushl V(result).S4, V(a).S4, v31.S4),
            (Op::Sar, I32) => emit!(self.code; neg v31.S4, V(b).S4; sshl V(result).S4, V(a).S4, v31.S4),
            _ => unreachable!("{op:?} has no lanes of {lane:?}"),
        }
    }

    /// A conditional branch reaches only 1 MiB, so each one skips a jump like this.
    fn encode_jump(&mut self, target: usize) {
        let distance = target as i32 - self.position() as i32;
        emit!(self.code; b distance);
    }
}

impl Isa for Neon {
    type Opcode = VectorOp;

    const VECTOR_BYTES: usize = 16;
    const REGISTER_COUNT: usize = 27;

    fn select(builder: &mut Builder<Self>, op: VectorOp, operands: &[Reg]) -> Reg {
        let mut push = |constraints, operands: &[Reg]| builder.push(Action::Machine(op, constraints), operands);
        match (op, operands) {
            // `fmin` and `fmax` would propagate NaN, and order the two zeros.
            (VectorOp::Lanewise(op @ (Op::Min | Op::Max), lane @ (F32 | F64)), &[a, b]) => {
                let mask = builder.apply_lanewise(Op::Lt, lane, &if op == Op::Min { [a, b] } else { [b, a] });
                builder.apply_lanewise(Op::Select, lane, &[mask, a, b])
            }
            (VectorOp::Narrow { .. }, &[a, b, c, d]) => {
                let halves = [[a, b], [c, d]].map(|pair| builder.apply(VectorOp::Narrow { to: I16 }, &pair));
                builder.apply(op, &halves)
            }
            (VectorOp::MergeWords, &[low, high]) => {
                let mask = builder.splat(u32::MAX.into(), 8);
                builder.apply_lanewise(Op::Select, I32, &[mask, low, high])
            }
            (VectorOp::LoadExtended { address, from, to }, _) => {
                let elements = builder.apply(VectorOp::Load { address, bytes: Self::VECTOR_BYTES * from / to }, &[]);
                (from.ilog2()..to.ilog2()).fold(elements, |value, exponent| {
                    builder.apply(VectorOp::Widen { from: Lane::integer(1 << exponent, false), half: 0 }, &[value])
                })
            }
            (VectorOp::Lanewise(Op::Fma, _), &[a, b, addend]) => push(Constraints::TIED, &[addend, a, b]),
            (VectorOp::Lanewise(Op::Select, _), _) => push(Constraints::TIED, operands),
            (VectorOp::NarrowFloats { .. } | VectorOp::LookUp { .. }, _)
            | (VectorOp::Gather { .. } | VectorOp::GatherDoubles { .. }, _) => {
                push(Constraints::EARLY_CLOBBER, operands)
            }
            _ => push(Constraints::empty(), operands),
        }
    }

    fn new(pointer_count: usize) -> Self {
        let mut assembler = Self { code: SimpleAssembler::new() };
        emit!(assembler.code
            ; stp d8, d9, [sp, -64]!
            ; stp d10, d11, [sp, 16]
            ; stp d12, d13, [sp, 32]
            ; stp d14, d15, [sp, 48]
            ; mov x5, xzr
        );
        (0..pointer_count)
            .zip(POINTER_REGISTERS)
            .for_each(|(index, register)| _ = assembler.load_pointer(register, index));
        assembler
    }

    fn position(&self) -> usize {
        self.code.offset().0
    }

    fn encode(&mut self, op: VectorOp, result: usize, operands: &[Location]) {
        let result = result as u8;
        let [a, b] = match *operands {
            [] => [result; 2],
            [Location::Register(only)] => [only as u8; 2],
            [.., Location::Register(a), Location::Register(b)] => [a as u8, b as u8],
            _ => unreachable!("{op:?} has no operand in memory"),
        };
        match op {
            VectorOp::Lanewise(op, lane) => self.encode_lanewise(op, lane, result, [a, b]),
            VectorOp::Shift(op, lane, count) => {
                let count = u32::from(count);
                match op {
                    Op::Shl => emit_lanewise!(self.code, lane, [H8 S4], shl(result, a; count)),
                    Op::Shr => emit_lanewise!(self.code, lane, [H8 S4], ushr(result, a; count)),
                    _ => emit_lanewise!(self.code, lane, [H8 S4], sshr(result, a; count)),
                }
            }
            VectorOp::MultiplyHigh => emit!(self.code
                ; umull v30.S4, V(a).H4, V(b).H4
                ; umull2 v31.S4, V(a).H8, V(b).H8
                ; uzp2 V(result).H8, v30.H8, v31.H8
            ),
            VectorOp::Widen { from, half } => self.encode_widening(result, a, from, half),
            VectorOp::Duplicate { half: 0 } => emit!(self.code; zip1 V(result).S4, V(a).S4, V(a).S4),
            VectorOp::Duplicate { .. } => emit!(self.code; zip2 V(result).S4, V(a).S4, V(a).S4),
            VectorOp::Narrow { to } => emit_lanewise!(self.code, to, [B16 H8], uzp1(result, a, b)),
            VectorOp::NarrowFloats { to: F32 } => {
                emit!(self.code; fcvtn V(result).S2, V(a).D2; fcvtn2 V(result).S4, V(b).D2)
            }
            VectorOp::NarrowFloats { .. } => emit!(self.code
                ; fcvtzs v30.D2, V(a).D2
                ; fcvtzs v31.D2, V(b).D2
                ; uzp1 V(result).S4, v30.S4, v31.S4
            ),
            VectorOp::CollectWords => emit!(self.code; uzp1 V(result).S4, V(a).S4, V(b).S4),
            VectorOp::RepeatWord(0) => emit!(self.code; trn1 V(result).S4, V(a).S4, V(a).S4),
            VectorOp::RepeatWord(_) => emit!(self.code; trn2 V(result).S4, V(a).S4, V(a).S4),
            VectorOp::Load { address, bytes } => self.encode_load(result, address, bytes),
            VectorOp::Store { address, bytes } => self.encode_store(a, address, bytes),
            VectorOp::Gather { base } => self.encode_gather(result, base, a, 0, 4),
            VectorOp::GatherDoubles { base, half } => self.encode_gather(result, base, a, 2 * half as u32, 8),
            VectorOp::LookUp { pointer } => self.encode_look_up(result, pointer, a),
            VectorOp::MergeWords | VectorOp::LoadExtended { .. } => unreachable!("`select` replaces {op:?}"),
        }
    }

    fn encode_move(&mut self, destination: Location, source: Location) {
        match (destination, source) {
            (Location::Register(to), Location::Register(from)) => {
                emit!(self.code; mov V(to as u8).B16, V(from as u8).B16)
            }
            (Location::Register(to), Location::Memory(from)) => self.encode_load(to as u8, from, Self::VECTOR_BYTES),
            (Location::Memory(to), Location::Register(from)) => self.encode_store(from as u8, to, Self::VECTOR_BYTES),
            _ => unreachable!("a move has a register"),
        }
    }

    fn encode_broadcast(&mut self, register: usize, scalar: usize, size: usize) {
        let register = register as u8;
        let (base, offset) = self.reduce_offset(SCALARS, 8 * scalar, 8);
        emit!(self.code; ldr d31, [XSP(base), offset]);
        match size {
            1 => emit!(self.code; dup V(register).B16, v31.B[0]),
            2 => emit!(self.code; dup V(register).H8, v31.H[0]),
            4 => emit!(self.code; dup V(register).S4, v31.S[0]),
            _ => emit!(self.code; dup V(register).D2, v31.D[0]),
        }
    }

    fn encode_branch(&mut self, register: usize, if_any: bool, target: usize) {
        let mask = register as u8;
        emit!(self.code; umaxp v31.S4, V(mask).S4, V(mask).S4; fmov x16, d31);
        if if_any {
            emit!(self.code; cbz x16, 8);
        } else {
            emit!(self.code; cbnz x16, 8);
        }
        self.encode_jump(target);
    }

    fn patch_branch(&mut self, end: usize) {
        let jump = end - INSTRUCTION_BYTES;
        let distance = (self.position() - jump) as i32;
        let mut modifier = self.code.alter();
        modifier.goto(AssemblyOffset(jump));
        emit!(modifier; b distance);
    }

    fn finish(mut self, loop_start: usize, lane_count: usize) -> Vec<u8> {
        emit!(self.code; add XSP(5), XSP(5), lane_count as u32; cmp x5, x4; b.hs 8);
        self.encode_jump(loop_start);
        emit!(self.code
            ; ldp d14, d15, [sp, 48]
            ; ldp d12, d13, [sp, 32]
            ; ldp d10, d11, [sp, 16]
            ; ldp d8, d9, [sp], 64
            ; ret
        );
        self.code.finalize()
    }
}
