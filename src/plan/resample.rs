//! The geometry of a resampling pass. It is in fixed point, so that every back end selects the same source samples.

use crate::expr::{Dag, Type, Value, ValueId};

/// One axis of one channel of a resampling pass.
///
/// Outputs are grouped in blocks of [`AxisGeometry::BLOCK`], which share [`AxisGeometry::tap_count`] consecutive source
/// samples from [`AxisPositions::block_start`]. The weights account for the edges, so every tap is inside the source.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct ResampleAxis {
    pub geometry: AxisGeometry,
    /// An `F32` function of the position, whose column is the output's index and whose row is the tap's.
    pub weight: ValueId,
}

/// Whether a source value is provably finite, so that multiplying it by a weight of zero yields zero.
pub(crate) fn is_always_finite(source: Value) -> bool {
    source.bounds().is_within(f32::MIN.into(), f32::MAX.into())
}

/// Where the outputs along one axis lie in the source.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct AxisGeometry {
    pub source_length: u32,
    /// Output `i` lies at `origin + i * step`. Both have 32 fractional bits.
    pub origin: i64,
    pub step: i64,
    /// A sample contributes if its distance is in `(-support, support]`. It has 16 fractional bits.
    pub support: i64,
}

impl AxisGeometry {
    /// The number of consecutive outputs that share their taps.
    pub const BLOCK: u32 = 4;
    /// The maximum support, which keeps 16.16 positions within 31 bits.
    const MAX_SUPPORT: f64 = 12_000.0;
    /// The maximum origin and step.
    const MAX_POSITION: f64 = 20_000.0;

    pub fn new(source_length: u32, origin: f64, step: f64, support: f64) -> Self {
        // Rounding up keeps a position that is halfway between two samples on the same side of the tie.
        let to_fixed = |number: f64| (number.min(Self::MAX_POSITION) * 2f64.powi(32)).ceil() as i64;
        let support = (support.min(Self::MAX_SUPPORT) * 65_536.0).round() as i64;
        Self { source_length, origin: to_fixed(origin), step: to_fixed(step), support }
    }

    /// Whether its fields are within their limits, and it has a tap.
    pub fn is_valid(self) -> bool {
        let max_position = (Self::MAX_POSITION as i64) << 32;
        (-max_position..=max_position).contains(&self.origin)
            && (0..=max_position).contains(&self.step)
            && (0..=(Self::MAX_SUPPORT as i64) << 16).contains(&self.support)
            && self.tap_count() > 0
    }

    /// The maximum number of source samples that contribute to `output_count` consecutive outputs, ignoring the edges.
    pub fn footprint(self, output_count: u32) -> u32 {
        let length = i64::from(output_count - 1) * self.step + (self.support << 17);
        (length as u64).div_ceil(1 << 32) as u32
    }

    /// The number of source samples that a block reads.
    pub fn tap_count(self) -> u32 {
        self.footprint(Self::BLOCK).min(self.source_length)
    }

    /// The maximum number of source samples from the first tap of `block_count` consecutive blocks to the last.
    pub fn block_footprint(self, block_count: u32) -> u32 {
        (u64::from(Self::BLOCK * (block_count - 1)) * self.step as u64).div_ceil(1 << 32) as u32 + self.tap_count()
    }

    pub fn to_positions(self, dag: &Dag) -> AxisPositions<'_> {
        let literal = |tag, number: i64| dag.tagged_literal(Type::I32, number as f64, tag);
        AxisPositions {
            step: literal(0, self.step >> 16),
            origin: literal(1, self.origin >> 16),
            fine_step: literal(2, self.step & 0xFFFF),
            fine_origin: literal(3, self.origin & 0xFFFF),
            support: literal(4, self.support),
            max_block_start: literal(5, (self.source_length - self.tap_count()).into()),
        }
    }
}

/// An [`AxisGeometry`] as `I32` values in 16.16 fixed point, from which expressions compute source positions.
#[derive(Clone, Copy)]
pub(crate) struct AxisPositions<'d> {
    step: Value<'d>,
    origin: Value<'d>,
    /// The 16 fractional bits below those of `step`.
    fine_step: Value<'d>,
    fine_origin: Value<'d>,
    pub support: Value<'d>,
    /// In whole samples.
    max_block_start: Value<'d>,
}

impl<'d> AxisPositions<'d> {
    /// The element of a list that has this index.
    pub fn select(index: Value<'d>, list: &[Self]) -> Self {
        let select = |field: fn(&Self) -> Value<'d>| index.select_from(&Vec::from_iter(list.iter().map(field)));
        Self {
            step: select(|axis| axis.step),
            origin: select(|axis| axis.origin),
            fine_step: select(|axis| axis.fine_step),
            fine_origin: select(|axis| axis.fine_origin),
            support: select(|axis| axis.support),
            max_block_start: select(|axis| axis.max_block_start),
        }
    }

    /// The position of an output in the source.
    pub fn centre(self, output: Value<'d>) -> Value<'d> {
        output * self.step + self.origin + ((output * self.fine_step + self.fine_origin) >> 16)
    }

    /// The index of the first source sample in an output's support. It may be outside the source.
    pub fn first_tap(self, output: Value<'d>) -> Value<'d> {
        ((self.centre(output) - self.support) >> 16) + 1
    }

    /// The index of the first source sample that a block reads.
    pub fn block_start(self, block: Value<'d>) -> Value<'d> {
        self.first_tap(block * AxisGeometry::BLOCK as i32).clamp(0, self.max_block_start)
    }
}
