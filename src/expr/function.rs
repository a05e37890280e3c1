//! Instructions, and functions made of them in execution order.

use std::hash::{Hash, Hasher};

use super::{Op, math};

/// The type of a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Type {
    Bool,
    I32,
    F32,
    F64,
}

impl Type {
    pub fn is_float(self) -> bool {
        matches!(self, Self::F32 | Self::F64)
    }

    /// The number of 32-bit words that store a value.
    pub fn word_count(self) -> usize {
        if self == Self::F64 { 2 } else { 1 }
    }

    /// Rounds or wraps an exact result to this type. The host holds every type in an `f64`.
    pub fn round_to(self, value: f64) -> f64 {
        match self {
            Self::I32 => f64::from(value as i64 as i32),
            Self::F32 => f64::from(value as f32),
            Self::Bool | Self::F64 => value,
        }
    }

    /// The bits with which a device stores a value. 32-bit types occupy the low half.
    pub fn encode_bits(self, value: f64) -> u64 {
        match self {
            Self::Bool | Self::I32 => u64::from(value as i32 as u32),
            Self::F32 => u64::from((value as f32).to_bits()),
            Self::F64 => value.to_bits(),
        }
    }
}

/// The constant operand of an instruction. Each [`Op`] documents which variant it has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Immediate {
    None,
    /// The bits of an `f64`. Equal numbers with different tags remain distinct values.
    Number {
        bits: u64,
        tag: u32,
    },
    /// An index into a list, such as the inputs, the arguments or the function's own instructions.
    Index(u32),
    /// The index of an `I32` argument or coordinate whose value is in `0..limit`.
    Limited {
        index: u32,
        limit: u32,
    },
    /// The index of a view of a buffer. `has_literal_bounds` if the bounds of its values depend on a user's numbers.
    View {
        index: u32,
        has_literal_bounds: bool,
    },
    /// One result of a pass's operation. `operation` keeps the results of different operations distinct.
    Channel {
        operation: u32,
        index: u32,
    },
    /// A buffer, and which of its descriptor windows is accessed.
    Window {
        buffer: u32,
        window: u32,
    },
    /// A word of the status buffer, and that buffer's descriptor once it is bound.
    Status {
        descriptor: u32,
        word: u32,
    },
    /// One of the variables that a loop carries between iterations.
    Carried {
        loop_index: u32,
        index: u32,
    },
}

/// One operation on earlier values: an element of a [`Function`], or a node of a DAG.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Instruction {
    pub op: Op,
    /// The type of the result.
    pub ty: Type,
    /// The first [`Op::arity`] elements are the operands, and the rest are 0.
    pub args: [u32; 3],
    pub immediate: Immediate,
}

/// Every node is hashed when it is created, so the fields are packed into two writes.
impl Hash for Instruction {
    fn hash<H: Hasher>(&self, state: &mut H) {
        use Immediate::*;
        let [a, b, c] = self.args.map(u128::from);
        state.write_u128(a | b << 32 | c << 64 | (self.op as u128) << 96 | (self.ty as u128) << 112);
        state.write_u64(match self.immediate {
            None => 0,
            Number { bits, tag } => bits ^ u64::from(tag),
            Index(index) | Limited { index, .. } | View { index, .. } | Status { word: index, .. } => index.into(),
            Channel { operation: major, index: minor }
            | Window { buffer: major, window: minor }
            | Carried { loop_index: major, index: minor } => u64::from(major) << 32 | u64::from(minor),
        });
    }
}

impl Instruction {
    pub fn new(op: Op, ty: Type, operands: &[u32], immediate: Immediate) -> Self {
        Self { op, ty, args: std::array::from_fn(|index| operands.get(index).copied().unwrap_or(0)), immediate }
    }

    pub fn operands(&self) -> &[u32] {
        &self.args[..self.op.arity()]
    }

    /// The value of a constant, literal or size.
    pub fn number(&self) -> f64 {
        let Immediate::Number { bits, .. } = self.immediate else { unreachable!("{self:?} is not a number") };
        f64::from_bits(bits)
    }

    /// The index in the immediate operand.
    pub fn index(&self) -> usize {
        use Immediate::{Channel, Index, Limited, View};
        match self.immediate {
            Index(index) | Limited { index, .. } | View { index, .. } | Channel { index, .. } => index as usize,
            _ => unreachable!("{self:?} has no index"),
        }
    }

    /// An estimate of the operations that a driver compiles for it, with binary64 functions inlined.
    pub fn count_operations(&self) -> usize {
        match self.op {
            Op::Const | Op::Uniform => 0,
            Op::Sample | Op::Channel => 8,
            // A loop takes a driver as long to compile as this many other operations.
            Op::Loop => 100,
            op if self.ty == Type::F64 && op.cost(Type::I32) > 8 => math::count_operations(op),
            _ => 1,
        }
    }
}

/// Instructions in execution order. An operand is the index of the instruction that computes it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Function {
    pub instructions: Vec<Instruction>,
    /// The instructions whose values the function returns.
    pub results: Vec<u32>,
}

impl Function {
    /// The sum of [`Instruction::count_operations`].
    pub fn count_operations(&self) -> usize {
        self.instructions.iter().map(Instruction::count_operations).sum()
    }
}
