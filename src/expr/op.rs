//! The operations. One row of [`primitives`] defines an operation for constant folding, every interpreter and Vulkan
//! kernels.

#[cfg(doc)]
use super::Immediate;
use super::Type::{self, Bool, F32, F64, I32};
use super::math;

/// Passes the table of pure operations to the macro `$then`.
///
/// A row is: name and operands; the types that the last operand may have, and the result's type
/// where it differs; the cost in 32-bit instructions; the value; and the lowering to Naga IR.
/// A value must compile with operands of type `f64`, `f32` if it lists `F32`, and `i64` if it lists `I32` or `Bool`.
/// `library` rows are the hardware's functions in binary32, and those of [`math`] in binary64.
macro_rules! primitives {
    ($then:ident) => {
        $then! {
            Add(a, b) [I32 F32 F64] 1 { a + b } binary(Add);
            Sub(a, b) [I32 F32 F64] 1 { a - b } binary(Subtract);
            Mul(a, b) [F32 F64] 1 { a * b } binary(Multiply);
            Div(a, b) [F32 F64] 8 { a / b } binary(Divide);
            Neg(a) [I32 F32 F64] 1 { -a } unary(Negate);
            Abs(a) [I32 F32 F64] 1 { a.abs() } math(Abs);
            /// On a GPU it is unspecified for NaN, like `Max`.
            Min(a, b) [I32 F32] 1 { if a < b { a } else { b } } math(Min);
            Max(a, b) [I32 F32] 1 { if a > b { a } else { b } } math(Max);
            /// `a * b + c`, which a Vulkan device may round once or twice.
            Fma(a, b, c) [F32] 1 { a.to_f32().mul_add(b.to_f32(), c.to_f32()) } math(Fma);
            Sqrt(a) [F32 F64] 8 { a.sqrt() } math(Sqrt);
            Floor(a) [F32 F64] 2 { a.floor() } math(Floor);
            Trunc(a) [F32 F64] 2 { a.trunc() } library(Trunc);
            /// Rounds to the nearest integer, ties to even.
            Rint(a) [F32 F64] 2 { a.round_ties_even() } library(Round);
            IntMul(a, b) [I32] 1 { int(a).wrapping_mul(int(b)) } binary(Multiply);
            /// Unsigned division, unspecified for a zero divisor.
            UintDiv(a, b) [I32] 16 { uint(a).checked_div(uint(b)).unwrap_or(0) } unsigned(Divide);
            And(a, b) [Bool I32] 1 { int(a) & int(b) } logic(LogicalAnd, And);
            Or(a, b) [Bool I32] 1 { int(a) | int(b) } logic(LogicalOr, InclusiveOr);
            Xor(a, b) [I32] 1 { int(a) ^ int(b) } binary(ExclusiveOr);
            Not(a) [Bool] 1 { int(a) == 0 } unary(LogicalNot);
            Shl(a, b) [I32] 1 { int(a).wrapping_shl(uint(b)) } shift(ShiftLeft);
            /// Arithmetic shift right.
            Sar(a, b) [I32] 1 { int(a).wrapping_shr(uint(b)) } shift(ShiftRight);
            /// Logical shift right.
            Shr(a, b) [I32] 1 { uint(a).wrapping_shr(uint(b)) } unsigned(ShiftRight);
            Eq(a, b) [I32 F32 F64] -> Bool 1 { a == b } binary(Equal);
            Lt(a, b) [I32 F32 F64] -> Bool 1 { a < b } binary(Less);
            Le(a, b) [I32 F32 F64] -> Bool 1 { a <= b } binary(LessEqual);
            Select(a, b, c) [Bool I32 F32 F64] 1 { if int(a) != 0 { b } else { c } } select();
            /// Truncates; unspecified out of range.
            ToI32(a) [Bool F32 F64] -> I32 2 { int(a) } convert();
            ToF32(a) [Bool I32 F64] -> F32 2 { a } convert();
            ToF64(a) [Bool I32 F32] -> F64 2 { a } convert();
            Bits(a) [F32] -> I32 0 { a.to_f32().to_bits() } bitcast();
            FromBits(a) [I32] -> F32 0 { f32::from_bits(uint(a)) } bitcast();
            /// The low word of a binary64.
            Low(a) [F64] -> I32 0 { a.to_bits() as u32 } word(0);
            High(a) [F64] -> I32 0 { (a.to_bits() >> 32) as u32 } word(1);
            /// The binary64 with this low and high word.
            Join(a, b) [I32] -> F64 0 { f64::from_bits(u64::from(uint(b)) << 32 | u64::from(uint(a))) } join();
            /// Base-2^24 digit `a` of 2/pi.
            TwoOverPi(a) [I32] 2 { math::TWO_OVER_PI.get(uint(a) as usize).copied().unwrap_or(0) } two_over_pi();
            Sin(a) [F32 F64] 36 { math::evaluate(Op::Sin, [a]) } library(Sin);
            Cos(a) [F32 F64] 36 { math::evaluate(Op::Cos, [a]) } library(Cos);
            /// `Sin`, for operands within [`math::MAX_NEAR_ANGLE`].
            NearSin(a) [F64] 32 { math::evaluate(Op::NearSin, [a]) } library(Sin);
            NearCos(a) [F64] 32 { math::evaluate(Op::NearCos, [a]) } library(Cos);
            Atan2(a, b) [F32 F64] 44 { math::evaluate(Op::Atan2, [a, b]) } library(Atan2);
            Exp(a) [F32 F64] 36 { math::evaluate(Op::Exp, [a]) } library(Exp);
            Log(a) [F32 F64] 64 { math::evaluate(Op::Log, [a]) } library(Log);
            Log2(a) [F32 F64] 72 { math::evaluate(Op::Log2, [a]) } library(Log2);
            Log10(a) [F64] 72 { math::evaluate(Op::Log10, [a]) } library(Log);
            /// In binary32, unspecified unless `a > 0`.
            Pow(a, b) [F32 F64] 112 { math::evaluate(Op::Pow, [a, b]) } library(Pow);
            Hypot(a, b) [F64] 12 { math::evaluate(Op::Hypot, [a, b]) } library(Length);
            Sinh(a) [F32 F64] 48 { math::evaluate(Op::Sinh, [a]) } library(Sinh);
        }
    };
}
pub(crate) use primitives;

/// The types and cost of a pure operation.
pub(crate) struct OpSignature {
    /// The types that its last operand may have.
    pub operand_types: &'static [Type],
    /// The result's type, if not that operand's.
    pub result_type: Option<Type>,
    cost: u32,
}

macro_rules! define {
    ($($(#[$doc:meta])* $name:ident($($arg:ident),+) [$($operand_types:ident)+] $(-> $result_type:ident)? $cost:literal $value:block
        $how:ident $with:tt;)*) => {
        /// An operation: a structural one, described here, or one of the [`primitives`]. "Index" refers to the
        /// instruction's immediate operand.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub(crate) enum Op {
            /// An [`Immediate::Number`] that is compiled into the kernel.
            Const,
            /// A user's [`Immediate::Number`], which kernels receive as data.
            Literal,
            /// A length as an [`Immediate::Number`], which kernels receive as data.
            Size,
            /// The host's input with this index.
            Input,
            /// The column (index 0) or row (index 1) at which the expression is evaluated.
            Position,
            /// The same, in a pass that fills tables. It is [`Immediate::Limited`].
            TableIndex,
            /// The scalar with this index among the function's arguments.
            Argument,
            /// In a kernel: the slot of the uniform block with this index.
            Uniform,
            /// Whether another sample's loop has exceeded the iteration limit. In a kernel, the index is the status
            /// buffer's descriptor.
            Aborted,
            /// The value of an [`Immediate::View`] at a column and row.
            Sample,
            /// The value of an [`Immediate::Channel`] at a column and row.
            Channel,
            /// In a kernel: loads the word at an index. The buffer is an [`Immediate::Window`] until it is bound, and
            /// then a descriptor's index.
            Load,
            /// In a kernel: takes an index, a word and whether to store it. The buffer is as for `Load`.
            Store,
            /// Returns its first operand, and sets the bits of its second in an [`Immediate::Status`] word.
            Report,
            /// In a DAG: an [`Immediate::Carried`] variable at the start of an iteration.
            Carried,
            /// In a DAG: the loop with this index. In a function: the start of a loop.
            Loop,
            /// In a DAG: the variable with this index of its operand, a loop, after the last iteration.
            LoopResult,
            /// In a function: declares a variable with an initial value.
            Variable,
            /// In a function: the current value of a variable.
            Read,
            /// In a function: assigns a value to a variable.
            Assign,
            /// In a function: jumps back to the `Loop` at this index if its operand is true.
            Repeat,
            /// In a function: jumps to the `End` at this index unless its operand is true. The values of skipped
            /// instructions are unspecified.
            If,
            /// In a function: closes an `If`.
            End,
            /// Appends its first operand to its second, a list of arguments.
            PushArgument,
            /// Calls the [`Callee`](super::Callee) with this index on a list of arguments.
            Call,
            /// The component with this index of a call's result.
            Component,
            $($(#[$doc])* $name,)*
        }

        impl Op {
            /// The pure operations.
            pub const PRIMITIVES: &[Self] = &[$(Self::$name),*];

            pub fn arity(self) -> usize {
                match self {
                    $(Self::$name => [$(stringify!($arg)),+].len(),)*
                    Self::Store => 3,
                    Self::Sample | Self::Channel | Self::Report | Self::Assign | Self::PushArgument => 2,
                    Self::Load | Self::LoopResult | Self::Variable | Self::Read | Self::Repeat | Self::If => 1,
                    Self::Call | Self::Component => 1,
                    _ => 0,
                }
            }

            /// The signature of a pure operation.
            pub fn signature(self) -> Option<&'static OpSignature> {
                const ALL: &[OpSignature] =
                    &[$(OpSignature { operand_types: &[$($operand_types),+], result_type: [$(Some($result_type),)? None][0], cost: $cost }),*];
                ALL.get((self as usize).checked_sub(Self::PRIMITIVES[0] as usize)?)
            }

            /// The result of a pure operation, before it is rounded to its type.
            pub fn evaluate(self, operands: [f64; 3]) -> f64 {
                match self {
                    $(Self::$name => {
                        let [$($arg,)+ ..] = operands;
                        Number::to_f64($value)
                    })*
                    _ => unreachable!("{self:?} is not pure"),
                }
            }
        }
    };
}
primitives!(define);

impl Op {
    /// An estimate of the 32-bit instructions that the operation costs on operands of this type.
    pub fn cost(self, ty: Type) -> u32 {
        match (self.signature(), ty) {
            (Some(signature), F64) if self != Self::Select => signature.cost * 4,
            (Some(signature), F32) => signature.cost.min(8),
            (Some(signature), _) => signature.cost,
            (None, _) => match self {
                Self::Sample | Self::Channel => 6,
                Self::Load | Self::Store | Self::Report => 4,
                Self::Call => 64,
                Self::Loop => 256,
                _ => 0,
            },
        }
    }
}

/// A Rust type in which [`primitives`] computes. Its conversions are those of `as`.
pub(crate) trait Number: Copy {
    fn to_i32(self) -> i32;
    fn to_f32(self) -> f32;
    fn to_f64(self) -> f64;
}

macro_rules! numbers {
    ($($ty:ty as $intermediate:ty),*) => {$(
        impl Number for $ty {
            #[inline(always)]
            fn to_i32(self) -> i32 {
                self as $intermediate as i32
            }

            #[inline(always)]
            fn to_f32(self) -> f32 {
                self as $intermediate as f32
            }

            #[inline(always)]
            fn to_f64(self) -> f64 {
                self as $intermediate as f64
            }
        }
    )*};
}
numbers!(bool as i32, i32 as i32, u32 as u32, i64 as i32, f32 as f32, f64 as f64);

#[inline(always)]
pub(crate) fn int(value: impl Number) -> i32 {
    value.to_i32()
}

#[inline(always)]
pub(crate) fn uint(value: impl Number) -> u32 {
    int(value) as u32
}
