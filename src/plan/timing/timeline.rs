//! Which clips an output shows, and when.

use super::Timing;
use crate::Plan;

/// Where the timing of a stream comes from. Every filter except `xfade` keeps the timing of its first input.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TimeOrigin {
    /// The graph's input with this index.
    Input(usize),
    /// A source filter, such as `color`.
    Source,
    /// The element of [`GraphTimeline::transitions`] with this index.
    Transition(usize),
}

/// An `xfade` filter.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Transition {
    /// The stream that fades out, and the one that fades in.
    pub inputs: [TimeOrigin; 2],
    /// When it starts, in seconds from the first frame of the first stream.
    pub offset: f64,
    /// Its length in seconds.
    pub duration: f64,
}

/// How a graph joins its inputs in time. An application can use it to mix their audio to match.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct GraphTimeline {
    /// Each refers only to earlier ones.
    pub transitions: Vec<Transition>,
    /// The origin of each output.
    pub outputs: Vec<TimeOrigin>,
}

impl Plan {
    /// The graph's transitions, and the origin of each output's timing.
    pub fn timeline(&self) -> GraphTimeline {
        let mut origins: Vec<_> = (0..self.links.len()).map(TimeOrigin::Input).collect();
        let mut transitions = Vec::new();
        for stage in &self.stages {
            let origin = match stage.timing {
                Timing::Source { .. } => TimeOrigin::Source,
                Timing::Transition { offset, duration } => {
                    let tick = self.links[stage.inputs[0]].time_base.to_f64();
                    let inputs = [0, 1].map(|input| origins[stage.inputs[input]]);
                    transitions.push(Transition {
                        inputs,
                        offset: offset as f64 * tick,
                        duration: duration as f64 * tick,
                    });
                    TimeOrigin::Transition(transitions.len() - 1)
                }
                _ => origins[stage.inputs[0]],
            };
            stage.outputs.iter().for_each(|&link| origins[link] = origin);
        }
        GraphTimeline { transitions, outputs: self.outputs.iter().map(|&link| origins[link]).collect() }
    }
}
