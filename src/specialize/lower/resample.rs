//! Lowers resampling passes.

use std::{array, ptr};

use super::store::{GROUP_WIDTH, as_group_index};
use super::{Launch, Lowering};
use crate::expr::{Op, Value};
use crate::plan::{AxisPositions, Pass, PassOp, ResampleAxis, is_always_finite};
use crate::templates::{BuiltIn, resample};

/// The number of the template's slots that fit in the 16 KiB of shared memory that every Vulkan device has.
const MAX_SLOTS: u32 = 1024;

/// The part of the output that a workgroup computes.
struct Tile {
    /// In blocks.
    width: u32,
    height: u32,
    /// The slots of shared memory that its source columns occupy.
    slot_count: u32,
}

/// Returns the widest tile that fits in shared memory.
fn choose_tile(channels: &[[ResampleAxis; 2]]) -> Tile {
    let [invocation_count, _] = BuiltIn::Resample.template().workgroup_size();
    let try_width = |width: u32| {
        let footprint = channels.iter().map(|[x_axis, _]| x_axis.geometry.block_footprint(width)).max()?;
        // The source columns start and end at pixel groups, and one slot of padding follows every eighth.
        let column_count = (footprint + GROUP_WIDTH - 1).next_multiple_of(GROUP_WIDTH);
        let height = (MAX_SLOTS / 9 * 8 / column_count).min(invocation_count / width);
        (height > 0).then(|| Tile { width, height, slot_count: (height * column_count * 9 / 8).next_multiple_of(64) })
    };
    [32, 16, 8, 4, 2, 1].into_iter().find_map(try_width).expect("one block fits")
}

impl<'d> Lowering<'d> {
    /// Whether every value that `pass` loads is provably finite, or a weighted sum of such values by an earlier pass.
    fn has_finite_loads(&self, pass: &Pass) -> bool {
        let earlier_passes = self.program.passes.iter().take_while(|&other| !ptr::eq(other, pass));
        let stores_finite_sum = |writer: &Pass, view| {
            matches!(writer.op, PassOp::Resample(_) | PassOp::Separable(_))
                && writer
                    .stores
                    .iter()
                    .any(|store| store.view == view && self.dag.value(store.value).op() == Op::Channel)
                && self.has_finite_loads(writer)
        };
        pass.loads.iter().map(|load| self.dag.value(load.value)).all(|value| {
            let view = (value.op() == Op::Sample).then(|| self.program.views[value.instruction().index()]);
            is_always_finite(value)
                || view.is_some_and(|view| earlier_passes.clone().any(|writer| stores_finite_sum(writer, view)))
        })
    }

    pub(super) fn lower_resample(&self, pass: &Pass, channels: &[[ResampleAxis; 2]]) -> Launch<'d> {
        let dag = self.dag;
        let tile = choose_tile(channels);
        let group_count = pass.size.0.div_ceil(GROUP_WIDTH);
        let tap_count = |channel: usize, axis: usize| {
            channels.get(channel).map_or(1, |axes| axes[axis].geometry.tap_count() as i32)
        };
        // Evaluates one expression of each channel on a group's four columns, and selects a channel.
        let load_group = |channel: Value<'d>, roots: Vec<_>, group: Value<'d>, y: Value<'d>| {
            array::from_fn(|index| {
                let x = as_group_index(group, GROUP_WIDTH) * GROUP_WIDTH as i32 + index as i32;
                channel.select_from(&Vec::from_iter(roots.iter().map(|&root| self.evaluate_at(root, x, y))))
            })
        };
        let block_start = |axis: usize, channel: Value<'d>, block: Value<'d>| {
            let positions: Vec<_> = channels.iter().map(|axes| axes[axis].geometry.to_positions(dag)).collect();
            [AxisPositions::select(channel, &positions).block_start(as_group_index(block, GROUP_WIDTH))]
        };
        let weights = |axis: usize| channels.iter().map(|axes| axes[axis].weight).collect();

        let (start_x, start_y) = (resample::StartX::new(dag), resample::StartY::new(dag));
        let (weights_x, weights_y) = (resample::WeightsX::new(dag), resample::WeightsY::new(dag));
        let load = resample::Load::new(dag);
        let resample::Store { pixel_group, y, first, second, third, fourth } = resample::Store::new(dag);
        let bindings = resample::Bindings {
            channel_count: channels.len() as i32,
            tile_width: tile.width as i32,
            tile_height: tile.height as i32,
            slot_count: tile.slot_count as i32,
            skips_zero_weights: (!self.has_finite_loads(pass)).into(),
            taps_x_0: tap_count(0, 0),
            taps_y_0: tap_count(0, 1),
            taps_x_1: tap_count(1, 0),
            taps_y_1: tap_count(1, 1),
            taps_x_2: tap_count(2, 0),
            taps_y_2: tap_count(2, 1),
            taps_x_3: tap_count(3, 0),
            taps_y_3: tap_count(3, 1),
            hole_extent: dag.size((group_count, pass.size.1)),
            hole_start_x: block_start(0, start_x.channel, start_x.block),
            hole_start_y: block_start(1, start_y.channel, start_y.block),
            hole_weights_x: load_group(weights_x.channel, weights(0), weights_x.block, weights_x.tap),
            hole_weights_y: load_group(weights_y.channel, weights(1), weights_y.block, weights_y.tap),
            hole_load: load_group(
                load.channel,
                pass.loads.iter().map(|load| load.value).collect(),
                load.pixel_group,
                load.y,
            ),
            hole_store: self.build_store_hole(pass, pixel_group, y, &[first, second, third, fourth]),
        };
        Launch::of_workgroups(bindings, [group_count.div_ceil(tile.width), pass.size.1.div_ceil(4 * tile.height)])
    }
}
