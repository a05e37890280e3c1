//! Assigns registers in one forward pass, and encodes each instruction.
//!
//! When the registers run out, the value that is needed last moves to memory. Before a branch or a loop every live value
//! is saved, so that all paths agree on what memory holds.

use std::cmp::Reverse;

use smallvec::SmallVec;

use super::machine::{Action, Address, Builder, Constraints, Instruction, Isa, Location, Reg};
use crate::cpu::kernel::Signature;
use crate::cpu::memory::ALIGNMENT;

/// The registers beyond the live values that an instruction may need for its operands and its result.
const SPARE_REGISTER_COUNT: usize = 2;
/// The fewest registers that any instruction can be allocated with.
const MIN_REGISTER_COUNT: usize = 4;
/// In bytes. Hardware prefetchers stop at the end of each page.
const PREFETCH_DISTANCE: usize = 2048;
const NEVER: usize = usize::MAX;

/// Returns the function's code, and the size of its scratch space.
pub(super) fn allocate_and_encode<I: Isa>(
    builder: &Builder<I>,
    signature: &Signature,
    lane_count: usize,
) -> (Vec<u8>, usize) {
    let value_count = builder.invariant_addresses.len();
    let mut allocator = Allocator {
        isa: I::new(signature.pointer_count()),
        contents: vec![None; I::REGISTER_COUNT],
        registers: vec![None; value_count],
        addresses: builder.invariant_addresses.clone(),
        uses: vec![SmallVec::new(); value_count],
        scratch_bytes: builder.scratch_bytes,
        open_blocks: Vec::new(),
    };
    for (index, instruction) in builder.instructions.iter().enumerate().rev() {
        instruction.operands.iter().for_each(|&operand| allocator.uses[operand].push(index));
    }
    allocator.encode_invariants(builder);
    let loop_start = allocator.isa.position();
    for &(index, scale) in &signature.prefetched {
        let offsets = (PREFETCH_DISTANCE..PREFETCH_DISTANCE + lane_count * scale).step_by(ALIGNMENT);
        offsets.for_each(|offset| allocator.isa.encode_prefetch(Address::Pointer { index, scale, offset }));
    }
    builder.instructions.iter().for_each(|instruction| allocator.encode_instruction(instruction));
    (allocator.isa.finish(loop_start, lane_count), allocator.scratch_bytes)
}

struct Block {
    /// The start of a loop, or the end of a branch instruction.
    position: usize,
    /// The registers' contents at a branch.
    contents: Vec<Option<Reg>>,
}

struct Allocator<I> {
    isa: I,
    /// The value in each register that is not reserved for an invariant.
    contents: Vec<Option<Reg>>,
    /// For each value, its register and its copy in memory.
    registers: Vec<Option<usize>>,
    addresses: Vec<Option<Address>>,
    /// For each value, the instructions that will still use it, from the last.
    uses: Vec<SmallVec<usize, 2>>,
    scratch_bytes: usize,
    open_blocks: Vec<Block>,
}

impl<I: Isa> Allocator<I> {
    /// Broadcasts the scalars, and reserves the registers that the loop leaves free for the most used invariants.
    fn encode_invariants(&mut self, builder: &Builder<I>) {
        for (&(scalar, size), &value) in &builder.broadcasts {
            self.isa.encode_broadcast(0, scalar, size);
            self.isa.encode_move(self.locate(value), Location::Register(0));
        }
        let mut invariants: Vec<_> = (0..self.uses.len()).filter(|&value| builder.is_invariant(value)).collect();
        invariants.sort_by_key(|&value| Reverse(self.uses[value].len()));
        let needed_count = (builder.compute_pressure() + SPARE_REGISTER_COUNT).max(MIN_REGISTER_COUNT);
        for (value, register) in invariants.into_iter().zip((needed_count..I::REGISTER_COUNT).rev()) {
            self.isa.encode_move(Location::Register(register), self.locate(value));
            self.registers[value] = Some(register);
            self.contents.truncate(register);
        }
    }

    fn locate(&self, value: Reg) -> Location {
        let in_memory = || Location::Memory(self.addresses[value].expect("a live value is in a register or in memory"));
        self.registers[value].map_or_else(in_memory, Location::Register)
    }

    fn assign(&mut self, register: usize, value: Reg) {
        self.contents[register] = Some(value);
        self.registers[value] = Some(register);
    }

    /// Frees a register, unless it is reserved.
    fn clear(&mut self, register: usize) {
        if let Some(value) = self.contents.get_mut(register).and_then(Option::take) {
            self.registers[value] = None;
        }
    }

    fn clear_if_dead(&mut self, value: Reg) {
        self.registers[value]
            .filter(|_| self.uses[value].is_empty())
            .into_iter()
            .for_each(|register| self.clear(register));
    }

    /// Gives the value in a register a copy in memory.
    fn save(&mut self, register: usize) {
        if let Some(value) = self.contents[register].filter(|&value| self.addresses[value].is_none()) {
            let address = Address::Scratch(self.scratch_bytes);
            self.scratch_bytes += I::VECTOR_BYTES;
            self.addresses[value] = Some(address);
            self.isa.encode_move(Location::Memory(address), Location::Register(register));
        }
    }

    /// Returns a free register. It evicts none of `kept`.
    fn take_register(&mut self, kept: &[Reg]) -> usize {
        let next_use = |value: Reg| self.uses[value].last().copied().unwrap_or(NEVER);
        let register = self.contents.iter().position(Option::is_none).unwrap_or_else(|| {
            let candidates = (0..).zip(self.contents.iter().flatten()).filter(|(_, value)| !kept.contains(value));
            candidates.max_by_key(|&(_, &value)| next_use(value)).expect("an instruction needs few registers").0
        });
        self.save(register);
        self.clear(register);
        register
    }

    /// Returns the register of a value, after loading it if necessary.
    fn load(&mut self, value: Reg, kept: &[Reg]) -> usize {
        self.registers[value].unwrap_or_else(|| {
            let register = self.take_register(kept);
            self.isa.encode_move(Location::Register(register), self.locate(value));
            self.assign(register, value);
            register
        })
    }

    fn encode_instruction(&mut self, Instruction { action, result, operands }: &Instruction<I::Opcode>) {
        let constraints =
            if let Action::Machine(_, constraints) = *action { constraints } else { Constraints::empty() };
        let is_tied = constraints.contains(Constraints::TIED);
        let register_operands =
            usize::from(is_tied)..operands.len() - usize::from(constraints.contains(Constraints::MEMORY));
        operands[register_operands].iter().for_each(|&operand| _ = self.load(operand, operands));
        let locations: SmallVec<_, 3> = operands.iter().map(|&operand| self.locate(operand)).collect();
        operands.iter().for_each(|&operand| _ = self.uses[operand].pop());
        // The result may take the register of an operand that is not needed again.
        let reusable_count = if is_tied {
            1
        } else if constraints.contains(Constraints::EARLY_CLOBBER) {
            0
        } else {
            operands.len()
        };
        operands[..reusable_count].iter().for_each(|&operand| self.clear_if_dead(operand));

        match (*action, &locations[..]) {
            (Action::Machine(opcode, _), _) => {
                let register = match locations.first() {
                    Some(&Location::Register(first)) if is_tied && self.contents.get(first) == Some(&None) => first,
                    _ => self.take_register(operands),
                };
                if is_tied && locations[0] != Location::Register(register) {
                    self.isa.encode_move(Location::Register(register), locations[0]);
                }
                self.isa.encode(opcode, register, &locations);
                self.assign(register, *result);
            }
            (Action::Read(offset), _) => {
                let register = self.take_register(&[]);
                self.isa.encode_move(Location::Register(register), Location::Memory(Address::Scratch(offset)));
                self.assign(register, *result);
            }
            (Action::Write(offset), _) => {
                self.isa.encode_move(Location::Memory(Address::Scratch(offset)), locations[0])
            }
            (Action::If, &[Location::Register(mask)]) => {
                (0..self.contents.len()).for_each(|register| self.save(register));
                self.isa.encode_branch(mask, false, 0);
                self.open_blocks.push(Block { position: self.isa.position(), contents: self.contents.clone() });
            }
            (Action::End, _) => self.close_branch(),
            (Action::Loop, _) => {
                for register in 0..self.contents.len() {
                    self.save(register);
                    self.clear(register);
                }
                self.open_blocks.push(Block { position: self.isa.position(), contents: Vec::new() });
            }
            (Action::Repeat, &[Location::Register(mask)]) => {
                let start = self.open_blocks.pop().expect("a loop is open").position;
                self.isa.encode_branch(mask, true, start);
            }
            (Action::If | Action::Repeat, _) => unreachable!("a branch's mask is in a register"),
        }
        operands.iter().chain([result]).for_each(|&value| self.clear_if_dead(value));
    }

    /// Forgets the loads that the branch may have skipped. A value that it computed is unspecified if it was skipped.
    fn close_branch(&mut self) {
        let Block { position, contents } = self.open_blocks.pop().expect("a branch is open");
        self.isa.patch_branch(position);
        for (register, earlier) in contents.into_iter().enumerate() {
            if self.contents[register].is_some_and(|value| Some(value) != earlier && self.addresses[value].is_some()) {
                self.clear(register);
            }
        }
    }
}
