//! Edge handling: how a line of samples continues past its ends.

use crate::expr::Value;
use crate::limits;

/// The continuation of the line `abcd` before its start. It continues after its end in the same way.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Edge {
    /// `aaa|abcd`
    Clamp,
    /// `cba|abcd`
    Mirror,
    /// `dcb|abcd`
    Reflect,
    /// `bcd|abcd`
    Wrap,
}

impl Edge {
    /// Maps an `I32` index into `0..length`. For an index more than `length` outside, the result is in that range but
    /// otherwise unspecified.
    pub fn map_index<'d>(self, index: Value<'d>, length: Value<'d>) -> Value<'d> {
        match self {
            Self::Clamp => index.clamp(0, length - 1),
            Self::Mirror => {
                let index = index.max(-1 - index);
                index.min(2 * length - 1 - index).max(0)
            }
            Self::Reflect => index.abs().min(self.period(length) - index.abs()).clamp(0, length - 1),
            Self::Wrap => {
                let wrapped = index.lt(0).select(index + length, index.ge(length).select(index - length, index));
                wrapped.clamp(0, length - 1)
            }
        }
    }

    /// Maps an `I32` index that is up to `max_distance` outside into `0..length`. `length_value` holds `length`.
    pub fn map_distant_index<'d>(
        self,
        index: Value<'d>,
        max_distance: i32,
        length: u32,
        length_value: Value<'d>,
    ) -> Value<'d> {
        if self == Self::Clamp || max_distance < length as i32 {
            return self.map_index(index, length_value);
        }
        // Integer division is unsigned, so whole periods are added first.
        let period = self.period(length_value).max(1);
        let positive = index + period * limits::FRAME_SIDE as i32;
        self.map_index(positive - positive / period * period, length_value)
    }

    /// Maps a floating-point coordinate to the equivalent one in `-0.5..length - 0.5`. Clamping leaves it unchanged, as
    /// the samples beyond an end are not those of any coordinate inside.
    pub fn map_coordinate<'d>(self, coordinate: Value<'d>, length: Value<'d>) -> Value<'d> {
        let period = self.period(length);
        let in_period = || coordinate - ((coordinate + 0.5) * (1.0 / period)).floor() * period;
        match self {
            Self::Clamp => coordinate,
            Self::Mirror => in_period().min(period - 1 - in_period()),
            Self::Reflect => in_period().min(period - in_period()),
            Self::Wrap => in_period(),
        }
    }

    /// The distance after which the continued line repeats.
    fn period(self, length: Value) -> Value {
        match self {
            Self::Clamp | Self::Wrap => length,
            Self::Mirror => length * 2,
            Self::Reflect => (length - 1) * 2,
        }
    }
}
