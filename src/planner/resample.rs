//! Resampling of planes by separable kernels.

use super::{Axis, Image, Planner, ResultType, Size, evaluate_at};
use crate::PixelFormat;
use crate::expr::{Type, Value};
use crate::plan::{Load, PassOp, ResampleAxis, is_always_finite};

/// The maximum number of taps in a resampling pass. A longer sum needs compensated summation.
const MAX_TAPS: u32 = 256;
/// The maximum number of channels in a resampling pass.
const MAX_CHANNELS: usize = 4;

/// A plane to resample.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Channel<'d> {
    /// A function of the position in the source, which must be cheap enough to load several times.
    pub source: Value<'d>,
    pub axes: [Axis<'d>; 2],
}

impl<'d> Channel<'d> {
    fn output_size(&self) -> Size {
        self.axes.map(|axis| axis.output_length).into()
    }

    /// The source sample nearest to the position being computed.
    pub fn sample_nearest(&self, planner: &Planner<'d>) -> Value<'d> {
        evaluate_at(self.source, self.axes[0].nearest_index(planner.x()), self.axes[1].nearest_index(planner.y()))
    }
}

impl<'d> Planner<'d> {
    /// Resamples channels that have the same output size. Returns them as `F32` functions of the position.
    pub fn resample(&self, label: &str, channels: &[Channel<'d>]) -> Vec<Value<'d>> {
        if channels.iter().flat_map(|channel| channel.axes).any(|axis| axis.geometry().tap_count() > MAX_TAPS) {
            return channels.iter().map(|channel| self.resample_in_two_passes(channel)).collect();
        }
        channels.chunks(MAX_CHANNELS).flat_map(|channels| self.add_resample_operation(label, channels)).collect()
    }

    fn add_resample_operation(&self, label: &str, channels: &[Channel<'d>]) -> Vec<Value<'d>> {
        let mut loads = Vec::new();
        let mut axes: Vec<[ResampleAxis; 2]> = Vec::new();
        for channel in channels {
            let size = channel.axes.map(|axis| axis.source_length).into();
            loads.push(Load { size, value: channel.source.cast(Type::F32).id });
            axes.push([0, 1].map(|index| {
                let axis = channel.axes[index];
                let equal = channels.iter().zip(&axes).find(|(earlier, _)| earlier.axes[index] == axis);
                equal.map_or_else(|| self.build_weights(axis, index == 0), |(_, earlier)| earlier[index])
            }));
        }
        self.add_operation(label, channels[0].output_size(), loads, PassOp::Resample(axes), ResultType::Float)
    }

    fn build_weights(&self, axis: Axis<'d>, is_horizontal: bool) -> ResampleAxis {
        let geometry = axis.geometry();
        let size = (axis.output_length, geometry.tap_count());
        let entry = |output, tap| vec![axis.block_weight(output, tap, self.costs())];
        let tables = match is_horizontal {
            true => self.build_column_tables("weights", size, entry),
            false => self.build_tables("weights", size, entry),
        };
        ResampleAxis { geometry, weight: tables[0].load(self, self.x(), self.y()).id }
    }

    /// Resamples by one map pass along y and one along x.
    fn resample_in_two_passes(&self, channel: &Channel<'d>) -> Value<'d> {
        let [x_axis, y_axis] = channel.axes;
        let write = |size, value| self.materialize(&Image::gray(PixelFormat::Grayf32, size, value)).components[0];
        let is_finite = is_always_finite(channel.source);
        let columns = y_axis.filter_in_loop(self, self.y(), is_finite, |y| evaluate_at(channel.source, self.x(), y));
        let columns = write((x_axis.source_length, y_axis.output_length), columns);
        write(
            channel.output_size(),
            x_axis.filter_in_loop(self, self.x(), is_finite, |x| evaluate_at(columns, x, self.y())),
        )
    }
}
