//! Passes: an operation over a plane, with expressions that load its input and store its results.
//!
//! Every [`ValueId`] here is a node of [`Program::expressions`](super::Program::expressions). Axis 0 is x and axis 1 is y.

use super::{Edge, ResampleAxis, Size, View};
use crate::expr::{ModuleRef, ValueId};

/// Computes `op` at each position of a plane, and stores expressions of its results.
///
/// For vectorization, a back end may evaluate a load or an operation at columns up to the next multiple of four, and
/// discard the results. Loads never report errors, and a fold that can report one tests its column.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Pass {
    /// A description for `explain` and for reflection.
    pub label: String,
    pub size: Size,
    /// Passes of one level are independent, and read only what lower levels wrote. Those that write persistent buffers
    /// have the lowest levels.
    pub level: u32,
    /// The input channels of `op`.
    pub loads: Vec<Load>,
    pub op: PassOp,
    pub stores: Vec<Store>,
}

/// An input channel.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Load {
    pub size: Size,
    /// A function of a position within `size`. The operation handles the edges.
    pub value: ValueId,
}

/// An output of a pass.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Store {
    pub view: View,
    /// A function of the position within the view. It reads the operation's results at that position by `Op::Channel`.
    pub value: ValueId,
}

/// What a pass computes from the neighbourhood of each position. An integer result is in `0..1 << 29`.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum PassOp {
    /// Nothing: the stores are arbitrary functions of the position, and there are no loads.
    Map,
    /// For each of up to four `F32` channels, a weighted sum along y and then along x. Each sum starts at zero and adds
    /// its taps in order, by fused multiply-add.
    Resample(Vec<[ResampleAxis; 2]>),
    Separable(Separable),
    Fold(Fold),
    Recurrence(Recurrence),
    /// The inclusive running sum along this axis, added in order. It is `I32` or `F64`, as the load is.
    PrefixSum {
        axis: usize,
    },
    Rank(Rank),
    Custom(Custom),
}

/// A convolution of one `F32` channel along x and then along y. Each sum starts at zero and adds its taps in order, by
/// fused multiply-add.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Separable {
    pub edge: Edge,
    /// For each axis, `2 * radius + 1` weights that are constant for a frame.
    pub weights: [Vec<ValueId>; 2],
}

impl Separable {
    pub const MAX_RADIUS: i32 = 12;
}

/// A fold of one channel over the rectangle around each position, in row-major order.
///
/// `centre`, `neighbour`, `offset` and `position` are `Op::Argument`s, which the other expressions use.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Fold {
    pub radius: [i32; 2],
    pub edges: [Edge; 2],
    /// The sample at `position`.
    pub centre: ValueId,
    /// The sample at `position + offset`.
    pub neighbour: ValueId,
    pub offset: [ValueId; 2],
    pub position: [ValueId; 2],
    /// A function of `offset` alone.
    pub weight: Option<Parameter>,
    /// At most four 32-bit words in all. Their initial values are functions of `centre`.
    pub accumulators: Vec<Accumulator>,
    /// A function of `centre` and the final accumulators.
    pub result: ValueId,
}

/// A state that is carried along each row or column of one channel.
///
/// The line is extended to a multiple of [`Self::ALIGNMENT`] samples, and divided into segments in the direction of
/// travel. Each segment has its own state, which starts `warm_up_length` samples earlier.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Recurrence {
    pub axis: usize,
    pub is_reversed: bool,
    pub segment_length: i32,
    pub warm_up_length: i32,
    /// How the warm-up continues before the line. With `None` it starts no earlier than the line, and taps are clamped.
    pub edge: Option<Edge>,
    /// The samples that `input` reads. Each value is an offset along the axis, constant for a frame.
    pub taps: Vec<Parameter>,
    /// An `Op::Argument`: the number of samples since the warm-up started.
    pub iteration: ValueId,
    /// A 32-bit function of the taps and `iteration`.
    pub input: Parameter,
    /// An `Op::Argument`: whether `iteration` is 0.
    pub is_first: ValueId,
    /// A 32-bit function of `input` and `is_first`. Its initial value is zero.
    pub accumulator: Accumulator,
    /// A function of the updated accumulator.
    pub result: ValueId,
}

impl Recurrence {
    /// Both lengths are multiples of this.
    pub const ALIGNMENT: i32 = 4;
}

/// The order statistic of one `I32` channel in the rectangle around each position, with clamped edges.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Rank {
    pub radius: [i32; 2],
    /// The index of the result among the sorted samples.
    pub rank: i32,
    /// Functions of the position that bound the result, and are less than 256 apart. With `None`, samples are bytes.
    pub range: Option<[ValueId; 2]>,
}

/// A user's template, on one, three or four `F32` channels with clamped edges.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Custom {
    pub module: ModuleRef,
    /// The value of each `override` that the module declares.
    pub overrides: Vec<i32>,
    /// The holes that formulas fill: each name, with its result's components as functions of its `Op::Argument`s.
    pub holes: Vec<(String, Vec<ValueId>)>,
}

/// An `Op::Argument` that other expressions use, and the expression from which the operation derives it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Parameter {
    pub argument: ValueId,
    pub value: ValueId,
}

/// A variable that an operation updates once for each sample that it visits.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Accumulator {
    /// The `Op::Argument` that holds the current value.
    pub argument: ValueId,
    pub initial: ValueId,
    pub next: ValueId,
}

impl Pass {
    /// Every node that the pass refers to.
    pub fn roots_mut(&mut self) -> Vec<&mut ValueId> {
        let mut roots: Vec<_> = self.stores.iter_mut().map(|store| &mut store.value).collect();
        roots.extend(self.loads.iter_mut().map(|load| &mut load.value));
        let mut parameters: Vec<&mut Parameter> = Vec::new();
        let mut accumulators: Vec<&mut Accumulator> = Vec::new();
        match &mut self.op {
            PassOp::Map | PassOp::PrefixSum { .. } => {}
            PassOp::Resample(channels) => roots.extend(channels.iter_mut().flatten().map(|axis| &mut axis.weight)),
            PassOp::Separable(separable) => roots.extend(separable.weights.iter_mut().flatten()),
            PassOp::Fold(fold) => {
                roots.extend([&mut fold.centre, &mut fold.neighbour, &mut fold.result]);
                roots.extend(fold.offset.iter_mut().chain(&mut fold.position));
                parameters.extend(&mut fold.weight);
                accumulators.extend(&mut fold.accumulators);
            }
            PassOp::Recurrence(recurrence) => {
                roots.extend([&mut recurrence.iteration, &mut recurrence.is_first, &mut recurrence.result]);
                parameters.extend(recurrence.taps.iter_mut().chain([&mut recurrence.input]));
                accumulators.push(&mut recurrence.accumulator);
            }
            PassOp::Rank(rank) => roots.extend(rank.range.iter_mut().flatten()),
            PassOp::Custom(custom) => roots.extend(custom.holes.iter_mut().flat_map(|(_, results)| results)),
        }
        roots.extend(parameters.into_iter().flat_map(|Parameter { argument, value }| [argument, value]));
        roots.extend(
            accumulators.into_iter().flat_map(|Accumulator { argument, initial, next }| [argument, initial, next]),
        );
        roots
    }
}
