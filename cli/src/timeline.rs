//! When each input is shown, in a graph that joins clips with `xfade`. Audio and single pictures follow this timeline.

use pixjit::{Plan, TimeOrigin, Transition, limits};

/// One input's part of the output. Times are in seconds.
#[derive(Clone, Copy, Default)]
pub struct Clip {
    /// `None` for a source filter, such as `color`.
    pub input: Option<usize>,
    /// The time of the clip's first frame in the output.
    pub start: f64,
    pub fade_in: f64,
    /// When the transition to the next clip starts, relative to `start`. `None` for the last clip.
    pub fade_out_start: Option<f64>,
    pub fade_out: f64,
}

impl Clip {
    /// How long the clip must be to last through its transitions.
    pub fn min_duration(&self) -> f64 {
        self.fade_out_start.map_or(self.fade_in, |start| start + self.fade_out)
    }
}

/// The clips of a graph with one output, in order, or none if no `xfade` leads to it. `durations` are the inputs'.
pub fn list_clips(plan: &Plan, durations: &[Option<f64>]) -> Vec<Clip> {
    let timeline = plan.timeline();
    let [TimeOrigin::Transition(last)] = timeline.outputs[..] else { return Vec::new() };
    // The clips of each transition so far.
    let mut joined: Vec<Option<Vec<Clip>>> = Vec::new();
    for transition in &timeline.transitions[..=last] {
        let [first, second] = transition.inputs.map(|origin| match origin {
            TimeOrigin::Input(input) => Some(vec![Clip { input: Some(input), ..Clip::default() }]),
            TimeOrigin::Source => Some(vec![Clip::default()]),
            TimeOrigin::Transition(index) => joined[index].clone(),
        });
        joined.push(first.zip(second).and_then(|(first, second)| join_clips(first, &second, transition, durations)));
    }
    joined.pop().flatten().unwrap_or_default()
}

/// The clips of a transition, unless its offset is negative or `split` has multiplied them past any real number.
fn join_clips(
    mut clips: Vec<Clip>,
    second: &[Clip],
    transition: &Transition,
    durations: &[Option<f64>],
) -> Option<Vec<Clip>> {
    if transition.offset < 0.0 || clips.len() + second.len() > limits::FILTERS + 1 {
        return None;
    }
    let last = clips.last_mut()?;
    // If the first input ends before `offset`, the second follows at once.
    let end = last.input.and_then(|input| durations[input]).map_or(f64::INFINITY, |length| last.start + length);
    let start = transition.offset.min(end);
    last.fade_out_start = Some((start - last.start).max(0.0));
    last.fade_out = transition.duration;
    let index = clips.len();
    clips.extend(second.iter().map(|&clip| Clip { start: start + clip.start, ..clip }));
    clips[index].fade_in = transition.duration;
    Some(clips)
}
