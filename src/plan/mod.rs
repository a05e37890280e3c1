//! A compiled graph, as plain data that any back end can run.
//!
//! - Input: none. The planner and the bundle reader construct these types.
//! - Output: a [`Plan`], which is a network of stages. A stage's [`Timing`] selects the input frames that belong
//!   together, and its [`Program`] turns each such set into one frame per output, by a list of [`Pass`]es.
//! - Invariants: a plan determines every output sample, and holds nothing specific to a back end: no workgroup size,
//!   word packing, stride or specialization constant. Each stage and each pass follows those that it reads from.

mod buffer;
mod edge;
mod pass;
mod program;
mod resample;
pub(crate) mod timing;

use std::any::Any;
use std::sync::Arc;

pub(crate) use buffer::{Buffer, BufferId, Field, Layout, Role, View};
pub(crate) use edge::Edge;
pub(crate) use pass::{Accumulator, Custom, Fold, Load, Parameter, Pass, PassOp, Rank, Recurrence, Separable, Store};
pub(crate) use program::{FrameTime, HostInput, Program};
pub(crate) use resample::{AxisGeometry, AxisPositions, ResampleAxis, is_always_finite};
pub(crate) use timing::Timing;

use crate::Stream;
use crate::cost::{self, CostModel};

/// An index into [`Plan::links`].
pub(crate) type LinkId = usize;

/// A width and a height, in samples.
pub(crate) type Size = (u32, u32);

/// Everything needed to run a graph on inputs of known formats and sizes.
#[derive(Clone, Debug)]
pub struct Plan {
    /// The streams between stages. The graph's inputs come first.
    pub(crate) links: Vec<Stream>,
    pub(crate) input_count: usize,
    pub(crate) outputs: Vec<LinkId>,
    pub(crate) stages: Vec<Stage>,
    /// The names of the `$name` parameters, in the order of [`HostInput::Parameter`].
    pub(crate) parameters: Vec<String>,
    /// The stages' programs as a back end compiled them, if the plan comes from a bundle. Only that back end knows the
    /// type. A version 1 bundle has nothing else: its programs hold only their inputs and checks.
    pub(crate) precompiled: Option<Arc<dyn Any + Send + Sync>>,
}

/// Filters that process the same frames at the same times, fused into one program.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Stage {
    pub timing: Timing,
    /// The link of each of the program's inputs. A link may feed many stages.
    pub inputs: Vec<LinkId>,
    /// The link of each of the program's outputs.
    pub outputs: Vec<LinkId>,
    pub program: Program,
}

/// The properties of a device that the planner optimizes for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Target {
    pub costs: &'static CostModel,
    /// Whether its binary32 square root is correctly rounded.
    pub has_exact_sqrt: bool,
    pub has_f64: bool,
    /// Whether a host evaluates what is constant for a frame. Otherwise the passes compute everything from the inputs
    /// of the program, and nothing is hoisted into tables.
    pub has_host: bool,
}

impl Target {
    /// A GPU with binary64, which is the target when no device is known.
    pub const GPU: Self = Self { costs: &cost::GPU, has_exact_sqrt: false, has_f64: true, has_host: true };
}
