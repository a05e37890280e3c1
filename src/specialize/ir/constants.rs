//! Specialization constants. Naga cannot write them, so reserved literals represent them until the SPIR-V is patched.

use std::num::NonZeroU32;

use naga::{ArraySize, Literal};

/// The placeholder for the value of constant 0.
const FIRST_VALUE: i32 = 0x5EC0_DE00;
/// The placeholder for constant 0 as an array's length. No real array is that long.
const FIRST_LENGTH: u32 = 1 << 20;

/// What replaces a template's `override`s.
#[derive(Clone, Copy)]
pub(crate) enum Constants<'a> {
    Placeholders,
    /// Their values, by id.
    Known(&'a [i32]),
}

impl Constants<'_> {
    /// The maximum number of specialization constants in a template.
    pub const MAX_COUNT: usize = 256;

    /// The id of the constant that a literal is the placeholder for.
    pub fn id_of_value(literal: i32) -> Option<u32> {
        Some(literal.wrapping_sub(FIRST_VALUE) as u32).filter(|&id| (id as usize) < Self::MAX_COUNT)
    }

    /// The id of the constant that an array's length is the placeholder for.
    pub fn id_of_length(length: u32) -> Option<u32> {
        length.checked_sub(FIRST_LENGTH).filter(|&id| (id as usize) < Self::MAX_COUNT)
    }

    pub(super) fn to_literal(self, id: usize) -> Literal {
        Literal::I32(match self {
            Self::Placeholders => FIRST_VALUE + id as i32,
            Self::Known(values) => values[id],
        })
    }

    pub(super) fn to_array_size(self, id: usize) -> ArraySize {
        let length = match self {
            Self::Placeholders => FIRST_LENGTH + id as u32,
            Self::Known(values) => values[id] as u32,
        };
        ArraySize::Constant(NonZeroU32::new(length).expect("an array has elements"))
    }
}
