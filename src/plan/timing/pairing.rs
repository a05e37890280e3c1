//! Selects the input frames of one stage according to its [`Timing`].

use std::collections::VecDeque;

use super::{SyncRules, TimedFrame, Timing};
use crate::plan::FrameTime;
use crate::{Rational, Stream};

/// The frames queued for one consumer of a link.
pub(super) struct Queue<F> {
    pub frames: VecDeque<TimedFrame<F>>,
    /// Whether no more frames will be added.
    pub ended: bool,
}

impl<F> Queue<F> {
    pub fn new() -> Self {
        Self { frames: VecDeque::new(), ended: false }
    }

    /// Discards the queued frames and rejects later ones.
    pub fn close(&mut self) {
        self.frames.clear();
        self.ended = true;
    }

    /// Whether every frame has been consumed and no more will arrive.
    pub fn is_exhausted(&self) -> bool {
        self.frames.is_empty() && self.ended
    }

    /// Whether the next frame has yet to arrive.
    fn is_starved(&self) -> bool {
        self.frames.is_empty() && !self.ended
    }
}

/// The next action of a stage.
#[derive(Clone, Copy)]
pub(super) enum Action {
    /// Run on [`Pairing::current_frames`], for an output with this timestamp.
    Run {
        pts: i64,
        frame_time: FrameTime,
    },
    /// Wait until the input with this index has a frame or ends.
    NeedInput(usize),
    End,
}

/// A stage's position in its input streams.
pub(super) struct Pairing<F> {
    timing: Timing,
    inputs: Vec<Stream>,
    output_time_base: Rational,
    /// A time base in which the inputs' timestamps are compared.
    common_time_base: Rational,
    /// The frame of each of the program's inputs.
    pub current_frames: Vec<Option<TimedFrame<F>>>,
    /// The timestamp of each input's latest frame, in the common time base.
    latest_pts: Vec<Option<i64>>,
    /// The index of the first input's latest frame.
    first_index: u64,
    /// The number of frames consumed from the first input.
    consumed_count: u64,
    output_count: u64,
    /// The timestamp at which a transition starts.
    transition_start: Option<i64>,
    /// The offset that a transition adds to the second input's timestamps.
    second_pts_offset: Option<i64>,
    /// See [`Self::align_by_time`].
    is_aligned_by_time: bool,
}

impl<F> Pairing<F> {
    pub fn new(timing: Timing, inputs: Vec<Stream>, output_time_base: Rational) -> Self {
        let common_time_base = match timing {
            Timing::Sync(sync) => sync.time_base(&inputs),
            _ => output_time_base,
        };
        let current_frames = (0..timing.program_input_count(inputs.len())).map(|_| None).collect();
        let latest_pts = vec![None; inputs.len()];
        Self {
            timing,
            inputs,
            output_time_base,
            common_time_base,
            current_frames,
            latest_pts,
            first_index: 0,
            consumed_count: 0,
            output_count: 0,
            transition_start: None,
            second_pts_offset: None,
            is_aligned_by_time: false,
        }
    }

    pub fn next_action(&mut self, queues: &mut [Queue<F>]) -> Action {
        match self.timing {
            Timing::Source { frames } if frames.is_some_and(|frames| self.output_count >= frames) => Action::End,
            Timing::Source { .. } => self.emit_frame(self.output_count as i64, 0.0),
            Timing::Each | Timing::Previous => self.select_in_order(queues),
            Timing::Sync(sync) => self.select_by_timestamp(sync, queues),
            Timing::Transition { offset, duration } => self.select_for_transition(offset, duration, queues),
        }
    }

    /// The duration in seconds of a frame of the first input.
    pub fn frame_duration(&self) -> f64 {
        self.inputs[0].frame_rate.inverse().to_f64()
    }

    /// Advances a source to its last frame at or before `seconds`, unless it has passed that frame.
    pub fn skip_to(&mut self, seconds: f64) {
        let Timing::Source { frames } = self.timing else { return };
        let last_index = frames.unwrap_or(i64::MAX as u64 / 2).saturating_sub(1);
        self.output_count = self.output_count.max(((seconds / self.output_time_base.to_f64()) as u64).min(last_index));
    }

    /// Makes a transition skip the frames of its second input that lag behind the first, instead of pairing in order.
    pub fn align_by_time(&mut self) {
        self.is_aligned_by_time = true;
    }

    /// Whether `seconds` is at or before the first frame of a transition's first input.
    pub fn is_transition_origin(&self, seconds: f64) -> bool {
        let (Timing::Transition { offset, .. }, Some(start)) = (&self.timing, self.transition_start) else {
            return true;
        };
        seconds <= start.saturating_sub(*offset) as f64 * self.common_time_base.to_f64()
    }

    /// Forgets the frames so far. A transition keeps its start time.
    pub fn rewind(&mut self) {
        self.current_frames.fill_with(|| None);
        self.latest_pts.fill(None);
        self.consumed_count = 0;
        self.output_count = 0;
    }

    /// Releases the frames that no later output needs, once the stage has run.
    pub fn release(&mut self) {
        match self.timing {
            Timing::Sync(_) => {}
            Timing::Previous => self.current_frames[1] = None,
            _ => self.current_frames.fill_with(|| None),
        }
    }

    /// The timestamp of an input's next frame, in the common time base.
    fn peek_pts(&self, input: usize, queues: &[Queue<F>]) -> Option<i64> {
        queues[input]
            .frames
            .front()
            .map(|frame| rescale(frame.pts, self.inputs[input].time_base, self.common_time_base))
    }

    /// Makes the next queued frame of `input` its current frame.
    fn consume_frame(&mut self, input: usize, queues: &mut [Queue<F>]) {
        self.latest_pts[input] = self.peek_pts(input, queues);
        self.current_frames[input] = queues[input].frames.pop_front();
        if let (0, Some(frame)) = (input, &self.current_frames[0]) {
            self.first_index = frame.index;
            self.consumed_count += 1;
        }
    }

    /// Counts an output frame at `pts`, in the common time base, and returns the action that produces it.
    fn emit_frame(&mut self, pts: i64, progress: f64) -> Action {
        let pts = rescale(pts, self.common_time_base, self.output_time_base);
        // Indices follow the first input's, so a host that starts in mid-stream gets the same ones.
        let consumed = if self.consumed_count == 0 { 0 } else { self.first_index.saturating_add(1) };
        let index = consumed.saturating_add(self.output_count).saturating_sub(self.consumed_count);
        self.output_count += 1;
        let time = pts as f64 * self.output_time_base.to_f64();
        Action::Run { pts, frame_time: FrameTime { time, index, consumed, progress } }
    }

    fn select_in_order(&mut self, queues: &mut [Queue<F>]) -> Action {
        while let Some(pts) = self.peek_pts(0, queues) {
            self.current_frames.rotate_right(1);
            self.consume_frame(0, queues);
            if self.current_frames.iter().all(Option::is_some) {
                return self.emit_frame(pts, 0.0);
            }
        }
        if queues[0].ended { Action::End } else { Action::NeedInput(0) }
    }

    fn select_by_timestamp(&mut self, sync: SyncRules, queues: &mut [Queue<F>]) -> Action {
        let inputs = 0..queues.len();
        loop {
            // Only an input with frames to come can trigger an output, and the first has priority.
            let is_live = |input: usize| !queues[input].is_exhausted();
            let only_first_triggers = !sync.peers && (sync.pass || is_live(0));
            let triggers_output = |input: usize| input == 0 || !only_first_triggers;
            if !inputs.clone().any(|input| triggers_output(input) && is_live(input)) {
                return Action::End;
            }
            // A last frame that does not repeat lasts for one tick.
            let expiry_pts = |input: usize| {
                let expires = !is_live(input)
                    && (sync.shortest || (sync.pass && input > 0))
                    && self.current_frames[input].is_some();
                self.latest_pts[input].filter(|_| expires).map(|pts| pts.saturating_add(1))
            };
            let starved_inputs = inputs.clone().filter(|&input| queues[input].is_starved());
            if let Some(input) = starved_inputs.min_by_key(|&input| self.latest_pts[input]) {
                return Action::NeedInput(input);
            }
            let Some(now) = inputs.clone().filter_map(|input| self.peek_pts(input, queues).or(expiry_pts(input))).min()
            else {
                return Action::End;
            };
            if let Some(input) = inputs.clone().find(|&input| expiry_pts(input) == Some(now)) {
                if sync.shortest {
                    return Action::End;
                }
                self.current_frames[input] = None;
                continue;
            }
            let mut is_triggered = false;
            for input in inputs.clone() {
                let Some(pts) = self.peek_pts(input, queues) else { continue };
                let is_nearer_than = |latest: i64| pts.saturating_sub(now) < now.saturating_sub(latest);
                if pts == now || (sync.nearest && input > 0 && self.latest_pts[input].is_some_and(is_nearer_than)) {
                    self.consume_frame(input, queues);
                    is_triggered |= triggers_output(input);
                }
            }
            let required_pts = if sync.wait_for_all { &self.latest_pts[..] } else { &self.latest_pts[..1] };
            if is_triggered && required_pts.iter().all(Option::is_some) {
                return self.emit_frame(now, 0.0);
            }
            if required_pts.iter().zip(&*queues).any(|(latest, queue)| latest.is_none() && queue.is_exhausted()) {
                return Action::End;
            }
        }
    }

    fn select_for_transition(&mut self, offset: i64, duration: i64, queues: &mut [Queue<F>]) -> Action {
        if queues[0].is_starved() {
            return Action::NeedInput(0);
        }
        // The timestamps of the first input's next frame and of the start of the transition.
        let first =
            self.peek_pts(0, queues).map(|pts| (pts, *self.transition_start.get_or_insert(pts.saturating_add(offset))));
        if let Some((pts, _)) = first.filter(|(pts, start)| pts < start) {
            self.consume_frame(0, queues);
            return self.emit_frame(pts, 1.0);
        }
        let frame_ticks = rescale(1, self.inputs[0].frame_rate.inverse(), self.common_time_base).max(1);
        if let Some((pts, start)) = first.filter(|_| self.is_aligned_by_time) {
            let expected_pts = pts.saturating_sub(*self.second_pts_offset.get_or_insert(start));
            while self.peek_pts(1, queues).is_some_and(|pts| pts.saturating_add(frame_ticks) <= expected_pts) {
                queues[1].frames.pop_front();
            }
        }
        let Some(second_pts) = self.peek_pts(1, queues) else {
            return if queues[1].ended { Action::End } else { Action::NeedInput(1) };
        };
        self.consume_frame(1, queues);
        let Some((pts, start)) = first else {
            // The first input has ended, so the second continues alone.
            let first_end = self.latest_pts[0].map_or(0, |pts| pts.saturating_add(frame_ticks));
            let second_pts_offset = *self.second_pts_offset.get_or_insert(first_end.saturating_sub(second_pts));
            return self.emit_frame(second_pts.saturating_add(second_pts_offset), 0.0);
        };
        self.consume_frame(0, queues);
        self.second_pts_offset.get_or_insert(pts.saturating_sub(second_pts));
        let elapsed = pts.saturating_sub(start);
        // With time alignment, the first input's timestamps continue to select the second's frames.
        if elapsed > duration && !self.is_aligned_by_time {
            queues[0].close();
        }
        let progress = if duration == 0 { 0.0 } else { (1.0 - elapsed as f32 / duration as f32).clamp(0.0, 1.0) };
        self.emit_frame(pts, progress.into())
    }
}

impl Timing {
    /// The number of program inputs of a stage that reads `link_count` links.
    pub fn program_input_count(&self, link_count: usize) -> usize {
        if *self == Self::Previous { 2 } else { link_count }
    }
}

impl SyncRules {
    /// The coarsest time base that represents the timestamps of every input that can trigger an output, or
    /// microseconds if that would be too fine.
    pub fn time_base(self, inputs: &[Stream]) -> Rational {
        let timed = if self.pass { &inputs[..1] } else { inputs };
        timed[1..].iter().map(|input| input.time_base).fold(timed[0].time_base, |a, b| {
            let den = u64::from(a.den) / gcd(a.den.into(), b.den.into()).max(1) * u64::from(b.den);
            let num = gcd(a.num.into(), b.num.into());
            if den < 500_000 { Rational::new(num as u32, den as u32) } else { Rational::new(1, 1_000_000) }
        })
    }
}

/// The greatest common divisor.
fn gcd(a: u64, b: u64) -> u64 {
    if b == 0 { a } else { gcd(b, a % b) }
}

/// Converts `ticks` from the time base `from` to `to`, with halves rounded away from zero.
pub(crate) fn rescale(ticks: i64, from: Rational, to: Rational) -> i64 {
    if from == to {
        return ticks;
    }
    let num = u128::from(ticks.unsigned_abs()) * u128::from(from.num) * u128::from(to.den);
    let den = (u128::from(from.den) * u128::from(to.num)).max(1);
    i64::try_from((num + den / 2) / den).unwrap_or(i64::MAX) * ticks.signum()
}
