//! AVX2 and AVX-512, which differ only in their encodings and in a few instructions.
//!
//! The function's arguments are in `rdi`, `rsi`, `rdx`, `rcx` and `r8`. `r9` counts lanes, and `rax`, `k1` and the
//! last vector register are temporaries.

mod instructions;

use iced_x86::{Code, Encoder, Instruction, MemoryOperand, OpKind, Register};

use super::machine::{Address, Builder, Isa, Location, Reg, VectorOp};
use instructions::{Form, Opcode, select_code};

/// The registers that hold the first pointers. All but two must be saved.
const POINTER_REGISTERS: [Register; 8] = {
    use Register::*;
    [R10, R11, RBX, RBP, R12, R13, R14, R15]
};

/// The assembler for vectors of `BYTES` bytes.
pub(super) struct X86<const BYTES: usize> {
    encoder: Encoder,
    code: Vec<u8>,
    pointer_count: usize,
}

#[derive(Clone, Copy)]
enum Operand {
    Register(Register),
    Memory(MemoryOperand),
    Byte(u8),
}

fn get_vector_register(index: usize, bytes: usize) -> Register {
    index as u32
        + if bytes == 64 {
            Register::ZMM0
        } else if bytes == 32 {
            Register::YMM0
        } else {
            Register::XMM0
        }
}

impl<const BYTES: usize> X86<BYTES> {
    fn push_instruction(&mut self, instruction: Result<Instruction, iced_x86::IcedError>) {
        let position = self.code.len() as u64;
        self.encoder.set_buffer(std::mem::take(&mut self.code));
        instruction
            .and_then(|instruction| self.encoder.encode(&instruction, position))
            .expect("the instruction is valid");
        self.code = self.encoder.take_buffer();
    }

    fn push(&mut self, code: Code, operands: impl IntoIterator<Item = Operand>) {
        self.push_instruction(Ok(build_instruction(code, operands)));
    }

    /// A pointer that has no register of its own is loaded first.
    fn prepare_address(&mut self, address: Address) -> MemoryOperand {
        let (base, scale, offset) = match address {
            Address::Constant(offset) => (Register::RDX, 0, offset),
            Address::Scratch(offset) => (Register::RCX, 0, offset),
            Address::Pointer { index, scale, offset } => {
                let base =
                    POINTER_REGISTERS.get(index).copied().unwrap_or_else(|| self.load_pointer(Register::RAX, index));
                (base, scale, offset)
            }
        };
        let index = if scale == 0 { Register::None } else { Register::R9 };
        MemoryOperand::with_base_index_scale_displ_size(
            base,
            index,
            scale.max(1) as u32,
            offset as i64,
            (offset != 0).into(),
        )
    }

    fn load_pointer(&mut self, register: Register, index: usize) -> Register {
        let source = MemoryOperand::with_base_displ(Register::RDI, 8 * index as i64);
        self.push_instruction(Instruction::with2(Code::Mov_r64_rm64, register, source));
        register
    }

    fn prepare_operand(&mut self, location: Location, bytes: usize) -> Operand {
        match location {
            Location::Register(index) => Operand::Register(get_vector_register(index, bytes)),
            Location::Memory(address) => Operand::Memory(self.prepare_address(address)),
        }
    }

    fn saved_registers(&self) -> impl DoubleEndedIterator<Item = Register> + use<BYTES> {
        POINTER_REGISTERS.into_iter().take(self.pointer_count).skip(2)
    }

    /// The gather's mask is consumed, so it is set first. Clearing the result ends its dependency on an older value.
    fn encode_gather(&mut self, code: Code, result: usize, base: Address, offsets: Register) {
        let memory = Operand::Memory(MemoryOperand { index: offsets, ..self.prepare_address(base) });
        let result = Operand::Register(get_vector_register(result, BYTES));
        self.push(select_code::<BYTES>(instructions::XOR), [result; 3]);
        if BYTES == 64 {
            self.push(Code::VEX_Kxnorw_kr_kr_kr, [Register::K1, Register::K0, Register::K0].map(Operand::Register));
            let mut gather = build_instruction(code, [result, memory]);
            gather.set_op_mask(Register::K1);
            self.push_instruction(Ok(gather));
        } else {
            let mask = Operand::Register(get_vector_register(Self::REGISTER_COUNT, BYTES));
            self.push(Code::VEX_Vpcmpeqd_ymm_ymm_ymmm256, [mask; 3]);
            self.push(code, [result, memory, mask]);
        }
    }
}

fn build_instruction(code: Code, operands: impl IntoIterator<Item = Operand>) -> Instruction {
    let mut instruction = Instruction::default();
    instruction.set_code(code);
    for (index, operand) in (0..).zip(operands) {
        match operand {
            Operand::Register(register) => instruction.set_op_register(index, register),
            Operand::Memory(memory) => {
                instruction.set_op_kind(index, OpKind::Memory);
                instruction.set_memory_base(memory.base);
                instruction.set_memory_index(memory.index);
                instruction.set_memory_index_scale(memory.scale);
                instruction.set_memory_displ_size(memory.displ_size);
                instruction.set_memory_displacement64(memory.displacement as u64);
            }
            Operand::Byte(byte) => {
                instruction.set_op_kind(index, OpKind::Immediate8);
                instruction.set_immediate8(byte);
            }
        }
    }
    instruction
}

impl<const BYTES: usize> Isa for X86<BYTES> {
    type Opcode = Opcode;

    const VECTOR_BYTES: usize = BYTES;
    const REGISTER_COUNT: usize = if BYTES == 64 { 32 } else { 15 };

    fn select(builder: &mut Builder<Self>, op: VectorOp, operands: &[Reg]) -> Reg {
        builder.select_x86(op, operands)
    }

    fn new(pointer_count: usize) -> Self {
        let mut assembler = Self { encoder: Encoder::new(64), code: Vec::with_capacity(1024), pointer_count };
        assembler.saved_registers().for_each(|register| assembler.push(Code::Push_r64, [Operand::Register(register)]));
        (0..pointer_count)
            .zip(POINTER_REGISTERS)
            .for_each(|(index, register)| _ = assembler.load_pointer(register, index));
        assembler.push(Code::Xor_r32_rm32, [Operand::Register(Register::R9D); 2]);
        assembler
    }

    fn position(&self) -> usize {
        self.code.len()
    }

    fn encode(&mut self, opcode: Opcode, result: usize, operands: &[Location]) {
        let Opcode { code, form, result_bytes, last_operand_bytes, immediate } = opcode;
        let get_bytes = |index: usize| if index + 1 == operands.len() { last_operand_bytes } else { BYTES };
        let mut list = smallvec::SmallVec::<_, 5>::from([Operand::Register(get_vector_register(result, result_bytes))]);
        list.extend(
            operands.iter().enumerate().map(|(index, &location)| self.prepare_operand(location, get_bytes(index))),
        );
        list.extend(immediate.map(Operand::Byte));
        match (form, &list[..]) {
            (Form::Plain, _) => self.push(code, list),
            (Form::Tied, _) => self.push(code, list[..1].iter().chain(&list[2..]).copied()),
            (Form::Blend, &[result, mask, a, b]) => self.push(code, [result, a, b, mask]),
            (Form::Compare { expand }, &[result, ref rest @ ..]) => {
                let mask = Operand::Register(Register::K1);
                self.push(code, [mask].into_iter().chain(rest.iter().copied()));
                self.push(expand, [result, mask]);
            }
            (Form::Load(address), &[result]) => {
                let source = self.prepare_operand(Location::Memory(address), BYTES);
                self.push(code, [result, source]);
            }
            (Form::Store(address), &[_, value]) => {
                let destination = self.prepare_operand(Location::Memory(address), BYTES);
                self.push(code, [destination, value]);
            }
            (Form::Gather(base), &[_, Operand::Register(offsets)]) => self.encode_gather(code, result, base, offsets),
            _ => unreachable!("{code:?} has other operands"),
        }
    }

    fn encode_move(&mut self, destination: Location, source: Location) {
        let codes =
            if matches!(destination, Location::Memory(_)) { instructions::STORES[0] } else { instructions::LOADS[0] };
        let operands = [destination, source].map(|location| self.prepare_operand(location, BYTES));
        self.push(select_code::<BYTES>(codes), operands);
    }

    fn encode_broadcast(&mut self, register: usize, scalar: usize, size: usize) {
        let source = Operand::Memory(MemoryOperand::with_base_displ(Register::RSI, 8 * scalar as i64));
        let code = select_code::<BYTES>(instructions::BROADCASTS[size.ilog2() as usize]);
        self.push(code, [Operand::Register(get_vector_register(register, BYTES)), source]);
    }

    fn encode_prefetch(&mut self, address: Address) {
        let line = self.prepare_address(address);
        self.push(Code::Prefetcht0_m8, [Operand::Memory(line)]);
    }

    fn encode_branch(&mut self, register: usize, if_any: bool, target: usize) {
        let [vector, mask] = [get_vector_register(register, BYTES), Register::K1].map(Operand::Register);
        if BYTES == 64 {
            self.push(Code::EVEX_Vptestmd_kr_k1_zmm_zmmm512b32, [mask, vector, vector]);
            self.push(Code::VEX_Kortestw_kr_kr, [mask; 2]);
        } else {
            self.push(Code::VEX_Vptest_ymm_ymmm256, [vector; 2]);
        }
        self.push_instruction(Instruction::with_branch(
            if if_any { Code::Jne_rel32_64 } else { Code::Je_rel32_64 },
            target as u64,
        ));
    }

    fn patch_branch(&mut self, end: usize) {
        let distance = (self.code.len() - end) as u32;
        self.code[end - 4..end].copy_from_slice(&distance.to_le_bytes());
    }

    fn finish(mut self, loop_start: usize, lane_count: usize) -> Vec<u8> {
        self.push_instruction(Instruction::with2(Code::Add_rm64_imm8, Register::R9, lane_count as i32));
        self.push(Code::Cmp_r64_rm64, [Register::R9, Register::R8].map(Operand::Register));
        self.push_instruction(Instruction::with_branch(Code::Jb_rel32_64, loop_start as u64));
        self.push(Code::VEX_Vzeroupper, []);
        self.saved_registers().rev().for_each(|register| self.push(Code::Pop_r64, [Operand::Register(register)]));
        self.push(Code::Retnq, []);
        self.code
    }
}
