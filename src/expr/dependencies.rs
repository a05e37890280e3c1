//! What a value varies with.

use super::{Immediate, Instruction, Op};

bitflags::bitflags! {
    /// The set of things that a value varies with. It includes the sets of the value's operands.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub(crate) struct Dependencies: u32 {
        /// A number that the user wrote.
        const LITERAL = 1;
        /// An input from the host, which may differ for each frame.
        const FRAME = 1 << 1;
        /// Evaluating the value may set status bits.
        const REPORT = 1 << 2;
        const COLUMN = 1 << 3;
        const ROW = 1 << 4;
        /// The contents of a buffer.
        const MEMORY = 1 << 5;
        /// A result of a pass's operation that is not in a buffer.
        const CHANNEL = 1 << 6;
        /// Any other value that only the device has, such as an argument.
        const DEVICE = 1 << 7;
        /// The abort flag. A closed loop does not depend on it, so that the host can run the loop.
        const ABORT = 1 << 8;
        /// The iteration of an enclosing loop, with one bit for each nesting depth.
        const LOOP_ITERATION = !0 << 9;
        /// Everything that the host cannot evaluate.
        const VARYING = !0 << 3;
    }
}

impl Dependencies {
    /// The number of nested loops whose iterations have a bit.
    pub const MAX_LOOP_NESTING: u32 = Self::LOOP_ITERATION.bits().count_ones();

    /// The iterations of loops at this nesting depth or deeper.
    pub(super) fn iterations_from(depth: u32) -> Self {
        Self::from_bits_retain(Self::LOOP_ITERATION.bits().unbounded_shl(depth))
    }

    /// What an instruction depends on, apart from its operands and its loop.
    pub(super) fn of_instruction(instruction: &Instruction) -> Self {
        match (instruction.op, instruction.immediate) {
            (Op::Literal, _) => Self::LITERAL,
            (Op::Input, _) => Self::FRAME,
            (Op::Report, _) => Self::REPORT,
            (Op::Position, _) if instruction.index() == 0 => Self::COLUMN,
            (Op::Position, _) => Self::ROW,
            (Op::Sample, Immediate::View { has_literal_bounds: true, .. }) => Self::MEMORY | Self::LITERAL,
            (Op::Sample | Op::Load, _) => Self::MEMORY,
            (Op::Channel, _) => Self::MEMORY | Self::CHANNEL,
            (Op::Argument | Op::TableIndex | Op::Store | Op::PushArgument | Op::Call, _) => Self::DEVICE,
            (Op::Aborted, _) => Self::ABORT,
            _ => Self::empty(),
        }
    }
}
