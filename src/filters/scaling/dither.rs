//! Dithering: a pattern added before rounding, which preserves an area's mean value.

use crate::filters::prelude::*;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Dither {
    /// A 16x16 Bayer matrix.
    Ordered,
    /// The R2 low-discrepancy sequence, whose pattern is close to blue noise.
    Noise,
}

impl Dither {
    pub const NAMES: &[(&str, Option<Self>)] = &[
        ("none", None),
        ("auto", None),
        ("ordered", Some(Self::Ordered)),
        ("bayer", Some(Self::Ordered)),
        ("noise", Some(Self::Noise)),
        ("a_dither", Some(Self::Noise)),
        ("x_dither", Some(Self::Noise)),
    ];

    /// The offset at (`x`, `y`). Its magnitude is below half a code value, so exact code values are unchanged.
    pub fn offset<'d>(self, x: Value<'d>, y: Value<'d>) -> Value<'d> {
        let level = match self {
            Self::Ordered => {
                let digit = |bit: i32| ((((x ^ y) >> bit) & 1) << (7 - 2 * bit)) | (((y >> bit) & 1) << (6 - 2 * bit));
                digit(0) | digit(1) | digit(2) | digit(3)
            }
            // 2^16 divided by the plastic number and by its square.
            Self::Noise => ((x * 49_472 + y * 37_345) >> 8) & 255,
        };
        // The factor 0.98 leaves a margin for the binary32 rounding error of 16-bit values.
        (level.cast(Type::F32) - 127.5) * (0.98 / 256.0)
    }
}
