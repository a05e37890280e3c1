//! Run-time errors of a formula, as the bits of a status word that the samples of a frame combine with OR.

use crate::{Error, ErrorKind, limits};

/// The number of slots of `st` and `ld`. Status bit `n` means that a sample read slot `n` before storing it.
pub(crate) const SLOTS: usize = 10;
/// Bit `NONZERO_SLOTS_SHIFT + n` means that a sample finished with a non-zero value in slot `n`.
pub(crate) const NONZERO_SLOTS_SHIFT: usize = SLOTS;
/// All those bits.
pub(crate) const NONZERO_SLOTS_MASK: u32 = ((1 << SLOTS) - 1) << NONZERO_SLOTS_SHIFT;
/// A loop was terminated while its condition still held.
pub(crate) const LOOP_LIMIT_EXCEEDED: i32 = 1 << 20;
/// A lookup table's formula evaluated to NaN.
pub(crate) const NOT_A_NUMBER: i32 = 1 << 21;

/// Decodes the status word `bits` to its most important error.
pub(crate) fn decode_status(bits: u32) -> Option<Error> {
    let carried_slots = bits & (bits >> NONZERO_SLOTS_SHIFT) & ((1 << SLOTS) - 1);
    let error = |message: &str| Error::new(ErrorKind::Formula, message);
    if bits & LOOP_LIMIT_EXCEEDED as u32 != 0 {
        let message = format!("loop exceeded the limit of {} iterations per sample", limits::LOOP_TURNS);
        let help = "check the condition of `while`; the limit is lower for a long loop body and on some drivers";
        Some(error(&message).with_help(help))
    } else if bits & NOT_A_NUMBER as u32 != 0 {
        Some(error("the formula is not a number for some input value").with_help("guard that case with `if`"))
    } else {
        (carried_slots != 0).then(|| carried_slot_error(carried_slots.trailing_zeros() as usize, ErrorKind::Formula))
    }
}

/// The error for a read that FFmpeg would answer with an earlier pixel's value.
pub(crate) fn carried_slot_error(slot: usize, kind: ErrorKind) -> Error {
    Error::new(kind, format!("ld({slot}) would read the value that st({slot}, ...) stored at an earlier pixel"))
        .with_help(
            "slots are local to a pixel, so store before loading; per-frame values are computed only once anyway",
        )
}
