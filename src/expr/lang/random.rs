//! `random`: FFmpeg's SFC64 generator once a slot is seeded, and before that a hash of the sample.

use std::ops::{Add, BitXor};

use super::Term;
use super::build::Builder;
use super::parser::NodeId;
use super::slots::{self, DRAW_COUNT, GENERATOR, PHASE, RUNNING, SEEDED, VALUE};
use crate::Result;
use crate::expr::math::ROUNDING_BIAS;
use crate::expr::{Type, Value};

const TWO_POW_32: f64 = 4_294_967_296.0;
/// 2^32 divided by the golden ratio: the increment of a Weyl sequence, as in Fibonacci hashing.
const GOLDEN_GAMMA: i32 = 0x9E37_79B9_u32 as i32;

/// A 64-bit integer as two 32-bit words, because `shaderInt64` is optional.
#[derive(Clone, Copy)]
pub(super) struct WordPair<'d> {
    pub low: Value<'d>,
    pub high: Value<'d>,
}

impl<'d> WordPair<'d> {
    /// Truncates a number modulo 2^64 if `is_in_range`, and otherwise returns -2^63.
    fn truncate(number: Value<'d>, is_in_range: Value<'d>) -> Self {
        let integer = number.cast(Type::F64).trunc();
        let high = (integer * (1.0 / TWO_POW_32)).floor();
        let word = |part: Value<'d>| (part + ROUNDING_BIAS).low_word();
        Self {
            low: is_in_range.select(word(integer - high * TWO_POW_32), 0),
            high: is_in_range.select(word(high), i32::MIN),
        }
    }

    pub fn from_signed(number: Value<'d>) -> Self {
        Self::truncate(number, number.abs().lt(TWO_POW_32 * TWO_POW_32 / 2.0))
    }

    fn from_unsigned(number: Value<'d>) -> Self {
        let number = number.lt(TWO_POW_32 * TWO_POW_32).select(number, 0);
        Self::truncate(number, number.ge(-TWO_POW_32 * TWO_POW_32 / 2.0))
    }

    pub fn to_signed(self) -> Value<'d> {
        self.high * TWO_POW_32 + to_unsigned_float(self.low, Type::F64)
    }

    fn to_unsigned(self, ty: Type) -> Value<'d> {
        to_unsigned_float(self.high, ty) * TWO_POW_32 + to_unsigned_float(self.low, ty)
    }

    fn rotate_left(self, bits: i32) -> Self {
        let rotate_word = |kept: Value<'d>, other: Value<'d>| (kept << bits) | other.logical_shift_right(32 - bits);
        Self { low: rotate_word(self.low, self.high), high: rotate_word(self.high, self.low) }
    }

    fn shift_left(self, bits: i32) -> Self {
        Self { low: self.low << bits, ..self.rotate_left(bits) }
    }

    fn shift_right(self, bits: i32) -> Self {
        Self { low: self.rotate_left(32 - bits).high, high: self.high.logical_shift_right(bits) }
    }
}

impl Add for WordPair<'_> {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        let low = self.low + other.low;
        let carry = (low ^ i32::MIN).lt(self.low ^ i32::MIN);
        Self { low, high: self.high + other.high + carry }
    }
}

impl BitXor for WordPair<'_> {
    type Output = Self;

    fn bitxor(self, other: Self) -> Self {
        Self { low: self.low ^ other.low, high: self.high ^ other.high }
    }
}

/// Converts `word` to the float type `ty` as an unsigned number. `F32` keeps 24 bits, so it never rounds up.
fn to_unsigned_float(word: Value, ty: Type) -> Value {
    if ty == Type::F32 {
        word.logical_shift_right(8).cast(ty) * 256
    } else {
        (word ^ i32::MIN).cast(ty) + TWO_POW_32 / 2.0
    }
}

/// The 32-bit finaliser of MurmurHash3: each input bit affects every output bit.
fn mix_bits(word: Value) -> Value {
    let round = |word, (shift, factor): (i32, u32)| (word ^ Value::logical_shift_right(word, shift)) * factor as i32;
    [(16, 0x85EB_CA6B), (13, 0xC2B2_AE35), (16, 1)].into_iter().fold(word, round)
}

/// Hashes `words` to one word.
pub(super) fn hash_words<'d>(words: &[Value<'d>]) -> Value<'d> {
    words.iter().fold(words[0].dag.int(1), |hash, &word| mix_bits(hash * GOLDEN_GAMMA + word))
}

/// Returns SFC64's output and next state. A state is three 64-bit words, low half first, and a counter.
fn step_sfc64<'d>(state: &[Value<'d>]) -> (WordPair<'d>, Vec<Value<'d>>) {
    let [a, b, c] = [0, 2, 4].map(|index| WordPair { low: state[index], high: state[index + 1] });
    let output = a + b + WordPair { low: state[6], high: state[6].dag.int(0) };
    let next = [b ^ b.shift_right(11), c + c.shift_left(3), c.rotate_left(24) + output];
    (output, next.iter().flat_map(|word| [word.low, word.high]).chain([state[6] + 1]).collect())
}

/// Draws an integer below 2^64, stores it in `slot` and returns it.
fn draw_number<'d>(builder: &mut Builder<'_, 'd>, slot: Value<'d>) -> Value<'d> {
    let dag = builder.dag;
    let state = &mut builder.state;
    let phase = state.read(slot, PHASE);
    let seeded = phase.cast(Type::Bool);
    let mut output = WordPair { low: dag.int(0), high: dag.int(0) };
    if seeded.as_number() != Some(0.0) {
        let WordPair { low, high } = WordPair::from_unsigned(state.read(slot, VALUE));
        // Seeding sets all three words to the seed and discards 12 outputs.
        let seed = [low, high, low, high, low, high, dag.int(1)];
        let seeded_words = dag.build_counted_loop(dag.int(12), &seed, |_, words| step_sfc64(words).1);
        let words: Vec<_> = GENERATOR
            .zip(seeded_words)
            .map(|(cell, seeded_word)| phase.equals(SEEDED).select(seeded_word, state.read(slot, cell)))
            .collect();
        let (generated, next) = step_sfc64(&words);
        GENERATOR.zip(next).for_each(|(cell, word)| state.write(slot, cell, word));
        state.write(slot, PHASE, seeded.select(RUNNING, phase));
        output = generated;
    }
    if let Some(sample_hash) = builder.scope.sample_hash.as_ref().filter(|_| seeded.as_number() != Some(1.0)) {
        let high = mix_bits(sample_hash() + (state.get(DRAW_COUNT) * 16 + slot + 1) * GOLDEN_GAMMA);
        output = WordPair {
            low: seeded.select(output.low, mix_bits(high ^ sample_hash())),
            high: seeded.select(output.high, high),
        };
        state.set(DRAW_COUNT, state.get(DRAW_COUNT) + 1);
    }
    let number = output.to_unsigned(builder.scope.precision.ty());
    builder.state.store_value(slot, builder.scope.precision.convert(number));
    number
}

pub(super) fn build_random<'d>(builder: &mut Builder<'_, 'd>, id: NodeId) -> Result<Term<'d>> {
    let slot = slots::build_slot_index(builder, builder.node(id).children[0])?;
    let number = draw_number(builder, slot);
    Ok(Term::from([builder.to_float(number * (1.0 / (TWO_POW_32 * TWO_POW_32)))]))
}

pub(super) fn build_random_in_range<'d>(builder: &mut Builder<'_, 'd>, id: NodeId) -> Result<Term<'d>> {
    let arguments = &builder.node(id).children;
    let low = builder.build_number(arguments[1])?;
    let high = builder.build_number(arguments[2])?;
    let slot = slots::build_slot_index(builder, arguments[0])?;
    let number = draw_number(builder, slot);
    Ok(Term::from([builder.to_float(low + (high - low) * number * (1.0 / (TWO_POW_32 * TWO_POW_32)))]))
}
