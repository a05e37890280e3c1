//! Moves a scheduler to another time.

use super::{Scheduler, Timing};
use crate::Result;
use crate::error::usage_error;

/// The rounding error in seconds of a time that was computed from a timestamp.
const TIME_TOLERANCE: f64 = 1e-7;

impl<F: Clone> Scheduler<F> {
    /// Continues from `seconds` as if the graph had run from 0. Seeking to or before the time of the latest output
    /// discards the queued frames, and restarts what had ended.
    pub fn seek(&mut self, seconds: f64) -> Result<()> {
        if self.output_times.iter().any(|&time| time >= seconds - TIME_TOLERANCE) {
            self.rewind(seconds)?;
        }
        let stages = self.topology.stages.iter().zip(&self.stages);
        // A stage that reads the previous frame needs its sources to start that much earlier.
        let previous = stages.filter(|(stage, _)| stage.timing == Timing::Previous);
        let history: f64 = previous.map(|(_, state)| state.pairing.frame_duration()).sum();
        // A transition shifts the time of its second input, so its sources are not skipped.
        let has_transition = self.topology.stages.iter().any(|stage| matches!(stage.timing, Timing::Transition { .. }));
        for (stage, state) in self.topology.stages.iter().zip(&mut self.stages) {
            match stage.timing {
                Timing::Source { .. } if !has_transition => state.pairing.skip_to(seconds - history + TIME_TOLERANCE),
                Timing::Transition { .. } if !self.topology.links[stage.inputs[1]].depends_on_input => {
                    state.pairing.align_by_time()
                }
                _ => {}
            }
            // Only a source's frames are discarded. Those that follow the timestamps of an input are the host's.
            let follows_source = stage.inputs.first().is_none_or(|&link| self.links[link].min_time.is_some());
            for &link in &stage.outputs {
                self.links[link].min_time = follows_source.then_some(seconds - TIME_TOLERANCE);
            }
        }
        Ok(())
    }

    /// Returns every stage to its initial state.
    fn rewind(&mut self, seconds: f64) -> Result<()> {
        for (stage, state) in self.topology.stages.iter().zip(&self.stages) {
            let Timing::Transition { offset, .. } = stage.timing else { continue };
            let [first, second] = [0, 1].map(|input| self.topology.links[stage.inputs[input]].depends_on_input);
            let needs_earlier_frames = second && (offset > 0 || !first);
            if needs_earlier_frames && !state.pairing.is_transition_origin(seconds - TIME_TOLERANCE) {
                let message =
                    format!("cannot go back to {seconds} s: `xfade` delays its second input, whose frames are gone");
                return Err(usage_error(message).with_help("go back to the first frame, or use `offset=0`"));
            }
        }
        for link in &self.links {
            for &queue in &link.consumers {
                self.queues[queue].frames.clear();
                self.queues[queue].ended = link.is_finished;
            }
        }
        for (stage, state) in self.topology.stages.iter().zip(&mut self.stages) {
            state.retry = None;
            // For an input of the graph, the previous frame is whichever the host sent last.
            if !(stage.timing == Timing::Previous && self.topology.links[stage.inputs[0]].depends_on_input) {
                state.pairing.rewind();
            }
        }
        self.output_times.fill(f64::NEG_INFINITY);
        Ok(())
    }
}
