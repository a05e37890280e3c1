//! Frame scheduling: which input frames each stage processes together, and the timestamps of its outputs.
//!
//! Input: a [`Plan`] and the timestamped frames that the host pushes. Output: calls that run a stage, and the frames of
//! each graph output. [`pairing`] synchronises the inputs of one stage, and [`scheduler`] drives all stages.
//!
//! Invariants: frames are opaque here, so no decision depends on pixels; a stage runs only when a pulled output
//! depends on it; frames keep their order on every link.

mod pairing;
mod scheduler;
mod timeline;

use crate::{Plan, Stream};
pub(crate) use pairing::rescale;
pub(crate) use scheduler::{Pull, Scheduler, StageHost, TimedFrame};
pub use timeline::{GraphTimeline, TimeOrigin, Transition};

/// How a stage selects its input frames and timestamps its outputs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Timing {
    /// One output frame per input frame, with the same timestamp.
    Each,
    /// No inputs: one frame per tick, up to `frames` if that is set.
    Source { frames: Option<u64> },
    /// One link, which the program sees as two inputs: the current frame, then the one before it.
    /// The first frame produces no output.
    Previous,
    /// Each input contributes its latest frame.
    Sync(SyncRules),
    /// The first input, then both from `offset` ticks after its start for `duration` ticks, then
    /// the second. An input that is not visible is absent.
    Transition { offset: i64, duration: i64 },
}

/// FFmpeg's rules for pairing frames by timestamp, as in its framesync options.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct SyncRules {
    /// A frame on any input triggers an output. Otherwise only the first input does, until it ends.
    pub peers: bool,
    /// No output is produced until every input has started. Otherwise only the first input must have.
    pub wait_for_all: bool,
    /// The other inputs never trigger an output, and are absent once they end. Otherwise an input
    /// that has ended repeats its last frame.
    pub pass: bool,
    /// The output ends when any input ends.
    pub shortest: bool,
    /// The other inputs use their next frame early if that is nearer in time.
    pub nearest: bool,
}

impl Plan {
    /// The stream of each output.
    pub fn outputs(&self) -> Vec<Stream> {
        self.outputs.iter().map(|&link| self.links[link]).collect()
    }

    /// Whether `output` is infinite, continuing even after every input has ended.
    pub fn is_endless(&self, output: usize) -> bool {
        let mut endless = vec![false; self.links.len()];
        for stage in &self.stages {
            let mut inputs = stage.inputs.iter().map(|&link| endless[link]);
            let is_endless = match stage.timing {
                Timing::Source { frames } => frames.is_none(),
                Timing::Sync(SyncRules { shortest: true, .. }) => inputs.all(|endless| endless),
                Timing::Sync(SyncRules { pass: true, .. }) => endless[stage.inputs[0]],
                Timing::Transition { .. } => endless[stage.inputs[1]],
                _ => inputs.any(|endless| endless),
            };
            stage.outputs.iter().for_each(|&link| endless[link] = is_endless);
        }
        self.outputs.get(output).is_some_and(|&link| endless[link])
    }
}
