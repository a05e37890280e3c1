//! Values: nodes of a DAG, with arithmetic.
//!
//! Operands of different types are promoted to a common one: an integer or boolean takes the other operand's float
//! type, and a Rust number or a uniform `F64` becomes `F32` if the other operand is.

use std::f64::consts::LOG10_2;
use std::fmt;
use std::ops::Deref;

use super::dag::Node;
use super::{Bounds, Dag, Dependencies, Immediate, Instruction, Op, Type, ValueId, math};

/// A node of a [`Dag`]. Two are equal if they are the same node.
#[derive(Clone, Copy)]
pub(crate) struct Value<'d> {
    pub dag: &'d Dag,
    node: &'d Node,
}

impl Deref for Value<'_> {
    type Target = Node;

    fn deref(&self) -> &Node {
        self.node
    }
}

/// A value, or a Rust number to become a constant.
pub(crate) trait Operand<'d>: Copy {
    /// The operand as a value, in an operation whose other operand has type `other`.
    fn to_value(self, dag: &'d Dag, other: Type) -> Value<'d>;
}

impl<'d> Operand<'d> for Value<'d> {
    fn to_value(self, _: &'d Dag, _: Type) -> Self {
        self
    }
}

impl<'d> Operand<'d> for f64 {
    fn to_value(self, dag: &'d Dag, other: Type) -> Value<'d> {
        dag.constant(if other == Type::F32 { other } else { Type::F64 }, self)
    }
}

impl<'d> Operand<'d> for i32 {
    fn to_value(self, dag: &'d Dag, other: Type) -> Value<'d> {
        if other.is_float() { dag.constant(other, self.into()) } else { dag.int(self) }
    }
}

/// Properties.
impl<'d> Value<'d> {
    pub(super) fn new(dag: &'d Dag, node: &'d Node) -> Self {
        Self { dag, node }
    }

    pub fn instruction(self) -> Instruction {
        self.node.instruction
    }

    pub fn op(self) -> Op {
        self.node.instruction.op
    }

    pub fn ty(self) -> Type {
        self.node.instruction.ty
    }

    /// Whether it depends on anything in this set.
    pub fn depends_on(self, set: Dependencies) -> bool {
        self.node.dependencies.intersects(set)
    }

    pub fn dependencies(self) -> Dependencies {
        self.node.dependencies
    }

    pub fn bounds(self) -> Bounds {
        self.node.bounds
    }

    /// An upper estimate of the device's work for it, in 32-bit instructions.
    pub fn cost(self) -> u32 {
        self.node.cost
    }

    /// Whether it is constant for a frame, so that the host can evaluate it.
    pub fn is_uniform(self) -> bool {
        !self.dependencies().intersects(Dependencies::VARYING)
    }

    /// Whether it lies in this interval, whatever numbers the user wrote.
    pub fn is_always_within(self, min: f64, max: f64) -> bool {
        !self.depends_on(Dependencies::LITERAL) && self.bounds().is_within(min, max)
    }

    /// Its value, if it is a constant or a literal.
    pub fn as_number(self) -> Option<f64> {
        matches!(self.op(), Op::Const | Op::Literal).then(|| self.node.instruction.number())
    }

    /// Its value, if it is a constant.
    pub fn as_constant(self) -> Option<f64> {
        (self.op() == Op::Const).then(|| self.node.instruction.number())
    }

    pub fn operand(self, index: usize) -> Self {
        self.dag.value(self.instruction().args[index])
    }

    /// Its operands; for a loop, its parts.
    pub fn children(self) -> &'d [ValueId] {
        let instruction = &self.node.instruction;
        if self.op() == Op::Loop { self.dag.loops[instruction.index()].parts() } else { instruction.operands() }
    }

    /// Its first operand, if it is this operation.
    pub fn operand_if(self, op: Op) -> Option<Self> {
        (self.instruction().op == op).then(|| self.operand(0))
    }
}

/// Conversions and conditionals.
impl<'d> Value<'d> {
    /// Converts it. To `Bool` is "not zero"; to `I32` truncates, and is unspecified out of range.
    pub fn cast(self, ty: Type) -> Self {
        match ty {
            _ if self.ty() == ty => self,
            Type::Bool => !self.equals(0),
            Type::I32 => self.unary(Op::ToI32),
            Type::F32 => self.unary(Op::ToF32),
            Type::F64 => self.unary(Op::ToF64),
        }
    }

    /// It, or the `F64` of an integer or boolean.
    pub fn to_float(self) -> Self {
        if self.ty().is_float() { self } else { self.cast(Type::F64) }
    }

    /// It and `other`, promoted to one type.
    fn promote(self, other: impl Operand<'d>) -> [Self; 2] {
        let other = other.to_value(self.dag, self.ty());
        let ty = match (self.ty(), other.ty()) {
            (a, b) if a == b => return [self, other],
            (Type::F32, Type::F64) if other.is_uniform() => Type::F32,
            (Type::F64, Type::F32) if self.is_uniform() => Type::F32,
            (Type::F64, _) | (_, Type::F64) => Type::F64,
            (Type::F32, _) | (_, Type::F32) => Type::F32,
            _ => Type::I32,
        };
        [self.cast(ty), other.cast(ty)]
    }

    /// It and `other` as numbers of one type.
    fn promote_to_numbers(self, other: impl Operand<'d>) -> [Self; 2] {
        self.promote(other).map(|value| if value.ty() == Type::Bool { value.cast(Type::I32) } else { value })
    }

    fn promote_to_floats(self, other: impl Operand<'d>) -> [Self; 2] {
        self.promote(other).map(Self::to_float)
    }

    pub(super) fn unary(self, op: Op) -> Self {
        self.dag.apply(op, &[self])
    }

    /// `if_true` if it is true or not zero, else `if_false`. An expensive arm is evaluated only where it is selected.
    pub fn select(self, if_true: impl Operand<'d>, if_false: impl Operand<'d>) -> Self {
        let if_true = if_true.to_value(self.dag, if_false.to_value(self.dag, Type::I32).ty());
        let [if_true, if_false] = if_true.promote(if_false);
        self.dag.apply(Op::Select, &[self.cast(Type::Bool), if_true, if_false])
    }

    /// The element of a list that has this `I32` as its index, or the first if there is none.
    pub fn select_from(self, elements: &[Self]) -> Self {
        if let Some(index) = self.as_number() {
            return elements[index as usize];
        }
        (1..)
            .zip(&elements[1..])
            .fold(elements[0], |other, (index, &element)| self.equals(index).select(element, other))
    }

    /// It, after setting `bits` in a word of the status buffer.
    pub fn report_status(self, word: u32, bits: Self) -> Self {
        if bits.as_number() == Some(0.0) {
            return self;
        }
        let status = Immediate::Status { descriptor: 0, word };
        let reported =
            self.dag.intern(Instruction::new(Op::Report, self.ty(), &[self.id, bits.id], status), self.bounds());
        if let Some(integer) = self.as_integer().filter(|_| self.ty().is_float()) {
            reported.integer.set(Some(integer.report_status(word, bits).id));
        }
        reported
    }

    /// An `I32` argument, which the caller guarantees to be in `0..limit`.
    pub fn with_limit(self, limit: u32) -> Self {
        debug_assert!(self.op() == Op::Argument && self.ty() == Type::I32);
        let immediate = Immediate::Limited { index: self.instruction().index() as u32, limit };
        self.dag.intern(Instruction { immediate, ..self.instruction() }, Bounds::integers(0.0, f64::from(limit - 1)))
    }
}

/// Comparisons, which are false for NaN.
impl<'d> Value<'d> {
    pub fn equals(self, other: impl Operand<'d>) -> Self {
        self.dag.apply(Op::Eq, &self.promote_to_numbers(other))
    }

    pub fn lt(self, other: impl Operand<'d>) -> Self {
        self.dag.apply(Op::Lt, &self.promote_to_numbers(other))
    }

    pub fn le(self, other: impl Operand<'d>) -> Self {
        self.dag.apply(Op::Le, &self.promote_to_numbers(other))
    }

    pub fn gt(self, other: impl Operand<'d>) -> Self {
        other.to_value(self.dag, self.ty()).lt(self)
    }

    pub fn ge(self, other: impl Operand<'d>) -> Self {
        other.to_value(self.dag, self.ty()).le(self)
    }

    /// Tests the bits, since drivers may fold `x != x`.
    pub fn is_nan(self) -> Self {
        match self.ty() {
            _ if !self.bounds().may_be_nan => self.dag.boolean(false),
            Type::F32 => (self.to_bits() & i32::MAX).gt(0x7F80_0000),
            _ => (self.high_word() & i32::MAX).gt(0x7FF0_0000),
        }
    }

    pub fn is_infinite(self) -> Self {
        match self.ty() {
            _ if self.bounds().is_finite() => self.dag.boolean(false),
            Type::F32 => (self.to_bits() & i32::MAX).equals(0x7F80_0000),
            _ => (self.high_word() & i32::MAX).equals(0x7FF0_0000),
        }
    }
}

/// Arithmetic.
impl<'d> Value<'d> {
    /// The minimum; `other` if either is NaN.
    pub fn min(self, other: impl Operand<'d>) -> Self {
        let [a, b] = self.promote_to_numbers(other);
        if has_native_min_max(a, b) { self.dag.apply(Op::Min, &[a, b]) } else { a.lt(b).select(a, b) }
    }

    /// The maximum; `other` if either is NaN.
    pub fn max(self, other: impl Operand<'d>) -> Self {
        let [a, b] = self.promote_to_numbers(other);
        if has_native_min_max(a, b) { self.dag.apply(Op::Max, &[a, b]) } else { a.gt(b).select(a, b) }
    }

    /// Limits it to an interval. NaN yields `min`.
    pub fn clamp(self, min: impl Operand<'d>, max: impl Operand<'d>) -> Self {
        self.max(min).min(max)
    }

    /// `self * factor + addend`, in one instruction if it is `F32`.
    pub fn mul_add(self, factor: impl Operand<'d>, addend: impl Operand<'d>) -> Self {
        let [a, b] = self.promote_to_numbers(factor);
        let [a, c] = a.promote_to_numbers(addend);
        if a.ty() == Type::F32 { self.dag.apply(Op::Fma, &[a, b.cast(Type::F32), c]) } else { a * b + c }
    }

    pub fn abs(self) -> Self {
        self.unary(Op::Abs)
    }

    fn round_with(self, op: Op) -> Self {
        if self.ty().is_float() { self.unary(op) } else { self }
    }

    pub fn floor(self) -> Self {
        self.round_with(Op::Floor)
    }

    pub fn ceil(self) -> Self {
        -(-self).floor()
    }

    pub fn trunc(self) -> Self {
        self.round_with(Op::Trunc)
    }

    /// Rounds to the nearest integer, ties to even.
    pub fn rint(self) -> Self {
        self.round_with(Op::Rint)
    }

    /// Rounds to the nearest integer, ties away from zero.
    pub fn round(self) -> Self {
        let truncated = self.trunc();
        (self - truncated).abs().ge(0.5).select(self.lt(0).select(truncated - 1, truncated + 1), truncated)
    }

    pub fn sqrt(self) -> Self {
        self.to_float().unary(Op::Sqrt)
    }

    /// Applies `near` if the bounds allow its cheaper argument reduction, and otherwise `general`.
    fn apply_periodic(self, near: Op, general: Op) -> Self {
        let angle = self.to_float();
        let is_near = angle.ty() == Type::F64 && angle.bounds().is_within(-math::MAX_NEAR_ANGLE, math::MAX_NEAR_ANGLE);
        angle.unary(if is_near { near } else { general })
    }

    pub fn sin(self) -> Self {
        self.apply_periodic(Op::NearSin, Op::Sin)
    }

    pub fn cos(self) -> Self {
        self.apply_periodic(Op::NearCos, Op::Cos)
    }

    /// The angle of the point (`x`, `self`).
    pub fn atan2(self, x: impl Operand<'d>) -> Self {
        let [y, x] = self.promote_to_floats(x);
        let angle = self.dag.apply(Op::Atan2, &[y, x]);
        if y.ty() == Type::F32 { (y.equals(0) & x.equals(0)).select(0, angle) } else { angle }
    }

    pub fn exp(self) -> Self {
        self.to_float().unary(Op::Exp)
    }

    pub fn ln(self) -> Self {
        self.to_float().unary(Op::Log)
    }

    pub fn log2(self) -> Self {
        self.to_float().unary(Op::Log2)
    }

    pub fn log10(self) -> Self {
        if self.ty() == Type::F32 { self.log2() * LOG10_2 } else { self.to_float().unary(Op::Log10) }
    }

    pub fn sinh(self) -> Self {
        self.to_float().unary(Op::Sinh)
    }

    pub fn hypot(self, other: impl Operand<'d>) -> Self {
        let [a, b] = self.promote_to_floats(other);
        if a.ty() == Type::F32 { a.mul_add(a, b * b).sqrt() } else { self.dag.apply(Op::Hypot, &[a, b]) }
    }

    /// It to a power, for any base. A square or cube is multiplied out.
    pub fn pow(self, exponent: impl Operand<'d>) -> Self {
        let [base, exponent] = self.promote_to_floats(exponent);
        match exponent.as_number() {
            Some(2.0) => base * base,
            Some(3.0) if !base.is_uniform() => base * base * base,
            _ if base.ty() == Type::F64 => self.dag.apply(Op::Pow, &[base, exponent]),
            _ => {
                let at_zero = exponent.equals(0).select(1.0, exponent.gt(0).select(0.0, f64::INFINITY));
                let magnitude = base.equals(0).select(at_zero.cast(Type::F32), base.abs().pow_of_positive(exponent));
                base.lt(0).select(magnitude * math::sign_of_power(exponent).cast(Type::F32), magnitude)
            }
        }
    }

    /// It to a power. In `F32` that is unspecified unless it is above 0.
    pub fn pow_of_positive(self, exponent: impl Operand<'d>) -> Self {
        self.dag.apply(Op::Pow, &self.promote_to_floats(exponent))
    }
}

/// Whether the device's minimum and maximum instructions apply. Their result is unspecified for NaN.
fn has_native_min_max(a: Value, b: Value) -> bool {
    a.ty() == Type::I32 || (a.ty() == Type::F32 && !a.bounds().may_be_nan && !b.bounds().may_be_nan)
}

/// Bit patterns.
impl<'d> Value<'d> {
    /// The bits of an `F32`.
    pub fn to_bits(self) -> Self {
        self.unary(Op::Bits)
    }

    /// The `F32` with these bits.
    pub fn bits_as_f32(self) -> Self {
        self.unary(Op::FromBits)
    }

    /// A normal `F32` whose low bits are this `I32`, which is in `0..1 << 29`. A device could flush a subnormal one.
    pub fn int_to_normal_f32(self) -> Self {
        (self | 1 << 30).bits_as_f32()
    }

    /// The low word of an `F64`.
    pub fn low_word(self) -> Self {
        self.unary(Op::Low)
    }

    /// The high word of an `F64`.
    pub fn high_word(self) -> Self {
        self.unary(Op::High)
    }

    /// The `F64` with this low word and that high word.
    pub fn join_words(self, high: Self) -> Self {
        self.dag.apply(Op::Join, &[self, high])
    }

    /// The words that hold it, the low one first.
    pub fn to_words(self) -> Vec<Self> {
        match self.ty() {
            Type::F64 => vec![self.low_word(), self.high_word()],
            Type::F32 => vec![self.to_bits()],
            Type::Bool | Type::I32 => vec![self.cast(Type::I32)],
        }
    }

    /// The value that the first one or two of these words hold.
    pub fn from_words(ty: Type, words: impl IntoIterator<Item = Self>) -> Self {
        let mut words = words.into_iter();
        let mut next = || words.next().expect("the type's words are present");
        match ty {
            Type::F64 => next().join_words(next()),
            Type::F32 => next().bits_as_f32(),
            Type::Bool | Type::I32 => next().cast(ty),
        }
    }

    /// Shifts in zeros, whereas `>>` is an arithmetic shift.
    pub fn logical_shift_right(self, bits: impl Operand<'d>) -> Self {
        self.dag.apply(Op::Shr, &self.promote_to_numbers(bits))
    }
}

macro_rules! operators {
    ($($operator:ident $method:ident $promotion:ident $for_integers:ident $for_floats:ident;)*) => {$(
        impl<'d, T: Operand<'d>> std::ops::$operator<T> for Value<'d> {
            type Output = Self;

            fn $method(self, other: T) -> Self {
                let operands = self.$promotion(other);
                self.dag.apply(if operands[0].ty().is_float() { Op::$for_floats } else { Op::$for_integers }, &operands)
            }
        }
        operators!(@reversed $operator $method f64);
        operators!(@reversed $operator $method i32);
    )*};
    (@reversed $operator:ident $method:ident $number:ty) => {
        impl<'d> std::ops::$operator<Value<'d>> for $number {
            type Output = Value<'d>;

            fn $method(self, other: Value<'d>) -> Value<'d> {
                std::ops::$operator::$method(self.to_value(other.dag, other.ty()), other)
            }
        }
    };
}

// Integer division is unsigned. `&` and `|` also accept booleans.
operators! {
    Add add promote_to_numbers Add Add;
    Sub sub promote_to_numbers Sub Sub;
    Mul mul promote_to_numbers IntMul Mul;
    Div div promote_to_numbers UintDiv Div;
    BitAnd bitand promote And And;
    BitOr bitor promote Or Or;
    BitXor bitxor promote_to_numbers Xor Xor;
    Shl shl promote_to_numbers Shl Shl;
    Shr shr promote_to_numbers Sar Sar;
}

impl std::ops::Neg for Value<'_> {
    type Output = Self;

    fn neg(self) -> Self {
        self.unary(Op::Neg)
    }
}

impl std::ops::Not for Value<'_> {
    type Output = Self;

    fn not(self) -> Self {
        self.cast(Type::Bool).unary(Op::Not)
    }
}

impl PartialEq for Value<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.id == other.id
    }
}

impl Eq for Value<'_> {}

impl fmt::Debug for Value<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "%{} = {:?}", self.id, self.instruction())
    }
}
