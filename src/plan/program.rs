//! The work of one stage for one frame.

use std::ops::Range;

use super::{Buffer, BufferId, Pass, View};
use crate::Result;
use crate::expr::{Callee, Expressions, decode_status};

/// Turns one set of input frames into one set of output frames.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Program {
    /// The nodes that the passes refer to. A node that does not vary within a frame may be evaluated once, on the host.
    pub expressions: Expressions,
    /// What each `Op::Input` reads.
    pub inputs: Vec<HostInput>,
    /// What each `Op::Sample` reads.
    pub views: Vec<View>,
    /// What each `Op::Call` calls.
    pub callees: Vec<Callee>,
    /// For each status word from 1, the span of the formula whose `Op::Report` sets it. Word 0 aborts all loops,
    /// and reports one that belongs to no formula.
    pub checks: Vec<Range<usize>>,
    pub buffers: Vec<Buffer>,
    /// Sorted by [`Pass::level`].
    pub passes: Vec<Pass>,
    /// The buffer of each plane of each output. An unchanged plane is an input's buffer, and several planes may share
    /// one buffer.
    pub outputs: Vec<Vec<BufferId>>,
}

/// A number that the host supplies for each frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum HostInput {
    /// [`FrameTime::time`].
    Time,
    /// [`FrameTime::index`].
    Index,
    /// [`FrameTime::consumed`].
    Consumed,
    /// [`FrameTime::progress`].
    Progress,
    /// 1 if this input of the stage has a frame, else 0.
    Present(usize),
    /// Unix time in seconds.
    WallClock,
    /// A `$name` parameter of the plan.
    Parameter(usize),
}

/// The position in time of a set of frames.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct FrameTime {
    /// The output's time in seconds.
    pub time: f64,
    /// The output's index, from 0.
    pub index: u64,
    /// The number of frames consumed from the first input, including the current one.
    pub consumed: u64,
    /// A transition's progress, from 1 down to 0.
    pub progress: f64,
}

impl Program {
    /// Whether it comes from a version 1 bundle, and so has only its inputs and checks.
    pub fn is_vulkan_only(&self) -> bool {
        self.outputs.is_empty()
    }

    pub fn status_word_count(&self) -> usize {
        1 + self.checks.len()
    }

    /// Returns the first error in the status words, which are the bitwise or of those of every run so far.
    pub fn check_status(&self, status: &[u32]) -> Result<()> {
        let decode = |(span, &bits): (&Range<usize>, &u32)| Some(decode_status(bits)?.at(span.clone()));
        self.checks.iter().zip(&status[1..]).find_map(decode).or_else(|| decode_status(status[0])).map_or(Ok(()), Err)
    }
}
