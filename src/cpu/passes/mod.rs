//! Each kind of pass, as loops over rows that call row functions.

#[cfg(feature = "compiler")]
mod custom;
mod fold;
mod histogram;
mod map;
mod rank;
mod resample;
mod ring;
mod scan;
mod separable;
mod transpose;
mod weights;

use std::any::Any;
use std::borrow::Cow;

pub(super) use map::split_by_size;

use super::kernel::Element;
use super::lowering::Lowering;
use super::memory::Scratch;
use super::row::{Arguments, FunctionId, Tile};
use crate::Result;
use crate::expr::Value;
use crate::plan::{Edge, Load, Pass, PassOp, Program};

/// What an operation keeps between frames, such as its weights. Only that operation knows the type.
pub(super) type PassState = Option<Box<dyn Any + Send + Sync>>;

/// A lowered pass.
pub(super) trait Operation: Send + Sync {
    /// The width and height of the tiles that divide a plane of this size into about `tile_count`. A width less than the
    /// plane's is a multiple of [`Tile::ALIGNMENT`].
    fn choose_tile_size(&self, (width, height): (usize, usize), tile_count: usize) -> (usize, usize) {
        (width, height.div_ceil(tile_count))
    }

    /// An estimate of the instructions for each sample, beyond one call of each of its row functions.
    fn work_per_sample(&self) -> usize {
        0
    }

    /// Called before the tiles of each frame, with an empty tile. `is_changed` tells for each row function whether its
    /// results may differ from those of the previous frame.
    fn update_state(&self, _tile: &mut Tile, _is_changed: &[bool], _state: &mut PassState) {}

    /// Computes and stores a tile. The contents of `memory` are unspecified.
    fn run_tile(&self, tile: &mut Tile, state: &PassState, memory: &mut Scratch);
}

/// Returns a program without calls, and in which each template writes a table.
pub(super) fn prepare_shader_code(program: &Program) -> Result<Cow<'_, Program>> {
    if program.callees.is_empty() && !program.passes.iter().any(|pass| matches!(pass.op, PassOp::Custom(_))) {
        return Ok(Cow::Borrowed(program));
    }
    cfg_select! {
        feature = "compiler" => {
            let mut program = program.clone();
            super::shader::inline_calls(&mut program)?;
            custom::split_template_passes(&mut program);
            Ok(Cow::Owned(program))
        }
        _ => {
            let message = "the graph has a template or an imported shader function, which this build cannot run on the CPU";
            let help = "use a Vulkan device, or build pixjit with the `compiler` feature";
            Err(crate::Error::new(crate::ErrorKind::Unsupported, message).with_help(help))
        }
    }
}

pub(super) fn lower_pass(lowering: &Lowering, pass: &Pass) -> Result<Box<dyn Operation>> {
    Ok(match &pass.op {
        PassOp::Map => Box::new(map::Map::new(lowering, pass)),
        PassOp::Resample(channels) => Box::new(resample::Resample::new(lowering, pass, channels)),
        PassOp::Separable(separable) => Box::new(separable::Convolution::new(lowering, pass, separable)),
        PassOp::Fold(fold) => Box::new(fold::WindowFold::new(lowering, pass, fold)),
        PassOp::Recurrence(recurrence) => Box::new(scan::Scan::of_recurrence(lowering, pass, recurrence)),
        PassOp::PrefixSum { axis } => Box::new(scan::Scan::of_prefix_sum(lowering, pass, *axis)),
        PassOp::Rank(rank) => Box::new(rank::RankFilter::new(lowering, pass, rank)),
        #[cfg(feature = "compiler")]
        PassOp::Custom(custom) => Box::new(custom::UserTemplate::new(lowering, pass, custom)?),
        #[cfg(not(feature = "compiler"))]
        PassOp::Custom(_) => unreachable!("`prepare_shader_code` rejects a template"),
    })
}

/// A row function that writes a pass's input channel to a line.
#[derive(Clone, Copy)]
struct Source {
    function: FunctionId,
    element_size: usize,
}

impl<'d> Lowering<'d> {
    /// Adds the source of a channel that is extended as by [`Self::extend_load`]. It also returns the channel's value.
    fn add_source(&self, load: Load, edges: [Edge; 2], radius: [i32; 2]) -> (Source, Value<'d>) {
        let (size, value) = self.extend_load(load, edges, radius);
        let element_size = Element::of(value).size;
        (
            Source {
                function: self.add_line_function(size, Arguments::default(), &[(value, element_size)]),
                element_size,
            },
            value,
        )
    }

    /// Adds the function that stores a pass, given its operation's results as functions of `arguments`.
    fn add_stores(&self, pass: &Pass, arguments: Arguments<'_, 'd>, channels: &[Value<'d>]) -> FunctionId {
        let roots: Vec<_> = pass.stores.iter().map(|store| store.value).collect();
        let values = self.evaluate_all_at(&roots, self.position(pass.size), channels);
        self.add_store_function(pass.size, arguments, &pass.stores, &values)
    }
}

/// The tiles of a pass that reads `radius` rows above and below each one, which adjacent tiles compute again.
fn choose_window_tile_size((width, height): (usize, usize), tile_count: usize, radius: usize) -> (usize, usize) {
    let tile_height = height.div_ceil(tile_count).max(8 * radius).min(height);
    let column_count = tile_count.div_ceil(height.div_ceil(tile_height));
    (width.div_ceil(column_count).next_multiple_of(8 * Tile::ALIGNMENT), tile_height)
}
