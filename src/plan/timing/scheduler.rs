//! Moves frames through a plan's stages, on demand.

use std::ops::Range;

mod backlog;
mod seek;
mod topology;

use self::topology::Topology;
use super::Timing;
use super::pairing::{Action, Pairing, Queue};
use crate::plan::{FrameTime, LinkId};
use crate::{ErrorKind, Plan, Rational, Result};

/// A frame with its timestamp and index in a stream.
#[derive(Clone, Debug)]
pub(crate) struct TimedFrame<F> {
    pub frame: F,
    /// In ticks of the stream's time base.
    pub pts: i64,
    /// The zero-based frame number.
    pub index: u64,
}

impl<F> TimedFrame<F> {
    /// A function of the frame, with the same timestamp and index.
    pub fn map<G>(&self, convert: impl FnOnce(&F) -> G) -> TimedFrame<G> {
        TimedFrame { frame: convert(&self.frame), pts: self.pts, index: self.index }
    }
}

/// The result of [`Scheduler::pull`].
#[derive(Debug)]
pub(crate) enum Pull<F> {
    Frame(TimedFrame<F>),
    /// This input of the graph must receive a frame or end first.
    NeedInput(usize),
    End,
}

/// Runs the stages that [`Scheduler::pull`] selects.
pub(crate) trait StageHost<F> {
    /// Processes a frame for each input of the stage's program, and pushes a frame for each of its outputs to `results`.
    fn run_stage(
        &mut self,
        stage: usize,
        frames: &mut [Option<TimedFrame<F>>],
        frame_time: FrameTime,
        results: &mut Vec<F>,
    ) -> Result<()>;

    /// Called before a stage lengthens a queue. Fails if no more frames may be queued.
    fn check_queues(&self, scheduler: &Scheduler<F>) -> Result<()>;
}

/// A link whose next frame the pulled output is waiting for.
#[derive(Clone, Copy)]
struct PendingLink {
    link: LinkId,
    /// Whether the output's frame derives from that frame by first inputs, and so is dropped with it.
    is_primary: bool,
}

struct StageState<F> {
    /// The indices of its input queues in [`Scheduler::queues`].
    queues: Range<usize>,
    pairing: Pairing<F>,
    /// A run that failed, and is to be repeated on the pairing's current frames.
    retry: Option<Action>,
}

#[derive(Clone, Default)]
struct LinkState {
    /// The index of the stage that writes the link, or `None` for an input of the graph.
    producer: Option<usize>,
    /// The indices of the queues that receive its frames.
    consumers: Vec<usize>,
    /// Whether it is an input of the graph that the host has ended.
    is_finished: bool,
    /// The time in seconds before which an output discards this link's frames, after a seek.
    min_time: Option<f64>,
}

/// Decides which stage runs next, and on which frames. A stage runs only when an output that is
/// being pulled waits for it, so frames queue only where the graph or the caller forces them to.
pub(crate) struct Scheduler<F> {
    topology: Topology,
    /// One for each output of the graph, then one for each input of each stage.
    queues: Vec<Queue<F>>,
    stages: Vec<StageState<F>>,
    links: Vec<LinkState>,
    /// The time in seconds of each output's latest frame, or infinity once its end has been pulled.
    output_times: Vec<f64>,
    /// The stack of links whose frames the pulled output is waiting for.
    pending_links: Vec<PendingLink>,
    /// A reused buffer for the frames that one stage produces.
    produced_frames: Vec<F>,
}

impl<F: Clone> Scheduler<F> {
    pub fn new(plan: &Plan) -> Self {
        let topology = Topology::from_plan(plan);
        let mut links = vec![LinkState::default(); topology.links.len()];
        let mut queues = Vec::new();
        let mut add_queues = |sources: &[LinkId], links: &mut [LinkState]| {
            for &link in sources {
                links[link].consumers.push(queues.len());
                queues.push(Queue::new());
            }
            queues.len() - sources.len()..queues.len()
        };
        add_queues(&plan.outputs, &mut links);
        let stages = topology.stages.iter().enumerate().map(|(index, stage)| {
            stage.outputs.iter().for_each(|&link| links[link].producer = Some(index));
            let inputs = stage.inputs.iter().map(|&link| plan.links[topology.links[link].plan_link]).collect();
            let time_base = stage.outputs.first().map_or(Rational::new(1, 1), |&link| topology.links[link].time_base);
            StageState {
                queues: add_queues(&stage.inputs, &mut links),
                pairing: Pairing::new(stage.timing.clone(), inputs, time_base),
                retry: None,
            }
        });
        let stages = stages.collect();
        let output_times = vec![f64::NEG_INFINITY; plan.outputs.len()];
        Self { topology, queues, stages, links, output_times, pending_links: Vec::new(), produced_frames: Vec::new() }
    }

    /// Whether `plan` has the same stages, links and timing as the scheduler's plan, so that it can replace that
    /// plan between frames.
    pub fn is_compatible(&self, plan: &Plan) -> bool {
        self.topology == Topology::from_plan(plan)
    }

    /// Whether the frames of `output` depend on an input of the graph, and not only on sources.
    pub fn depends_on_input(&self, output: usize) -> bool {
        self.topology.links[self.topology.outputs[output]].depends_on_input
    }

    /// Whether `output` is the only consumer of its link.
    pub fn is_sole_consumer(&self, output: usize) -> bool {
        let link = self.topology.outputs[output];
        let instance_count = self.topology.links.iter().filter(|other| other.plan_link == link).count();
        self.links[link].consumers.len() == 1 && instance_count == 1
    }

    /// Queues `frame` on `input` of the graph. The frame is dropped if all consumers of that input have ended.
    pub fn push(&mut self, input: usize, frame: TimedFrame<F>) {
        for &queue in &self.links[input].consumers {
            if !self.queues[queue].ended {
                self.queues[queue].frames.push_back(frame.clone());
            }
        }
    }

    /// Marks the end of the stream on `input` of the graph.
    pub fn end_input(&mut self, input: usize) {
        self.links[input].is_finished = true;
        self.end_link(input);
    }

    fn end_link(&mut self, link: LinkId) {
        self.links[link].consumers.iter().for_each(|&queue| self.queues[queue].ended = true);
    }

    /// The output to pull from so that none falls behind, or `None` if all have ended.
    pub fn next_output(&self) -> Option<usize> {
        let open = (0..self.output_times.len()).filter(|&output| self.output_times[output] < f64::INFINITY);
        let priority = |output: usize| (self.queues[output].frames.is_empty(), self.output_times[output]);
        open.reduce(|best, output| if priority(output) < priority(best) { output } else { best })
    }

    /// Returns the next frame of `output`, running the stages that it depends on.
    ///
    /// If a run fails, that output frame is dropped. A failed run for a secondary input, which later output frames may
    /// need, is repeated by the next pull; if it fails again, its frames are skipped.
    pub fn pull(&mut self, output: usize, host: &mut impl StageHost<F>) -> Result<Pull<F>> {
        let output_link = self.topology.outputs[output];
        self.pending_links.clear();
        loop {
            if let Some(frame) = self.queues[output].frames.pop_front() {
                let time = frame.pts as f64 * self.topology.links[output_link].time_base.to_f64();
                if self.links[output_link].min_time.is_some_and(|min_time| time < min_time) {
                    continue;
                }
                self.output_times[output] = time;
                return Ok(Pull::Frame(frame));
            }
            if self.queues[output].ended {
                self.output_times[output] = f64::INFINITY;
                return Ok(Pull::End);
            }
            let pending = self.pending_links.pop().unwrap_or(PendingLink { link: output_link, is_primary: true });
            let Some(stage) = self.links[pending.link].producer else { return Ok(Pull::NeedInput(pending.link)) };
            self.advance_stage(stage, pending, host)?;
        }
    }

    /// Performs the next action of the stage that produces `pending`.
    fn advance_stage(&mut self, stage: usize, pending: PendingLink, host: &mut impl StageHost<F>) -> Result<()> {
        if self.topology.stages[stage].outputs.iter().any(|&link| self.has_backlog(link)) {
            host.check_queues(self)?;
        }
        let StageState { queues, pairing, retry } = &mut self.stages[stage];
        let queues = &mut self.queues[queues.clone()];
        let count_open = |queues: &[Queue<F>]| queues.iter().filter(|queue| !queue.ended).count();
        let open_before = count_open(queues);
        let is_retry = retry.is_some();
        let action = retry.take().unwrap_or_else(|| pairing.next_action(queues));
        let (pts, frame_time) = match action {
            Action::Run { pts, frame_time } => (pts, frame_time),
            Action::NeedInput(input) => {
                let is_primary = pending.is_primary && (input == 0 || queues[0].is_exhausted());
                let link = self.topology.stages[stage].inputs[input];
                self.pending_links.extend([pending, PendingLink { link, is_primary }]);
                return Ok(());
            }
            Action::End => {
                self.end_stage(stage);
                self.end_unconsumed_stages(stage);
                return Ok(());
            }
        };
        let mut produced_frames = std::mem::take(&mut self.produced_frames);
        let plan_stage = self.topology.stages[stage].plan_stage;
        let result = host.run_stage(plan_stage, &mut pairing.current_frames, frame_time, &mut produced_frames);
        match &result {
            Err(error) if !pending.is_primary && (!is_retry || error.kind() == ErrorKind::Cancelled) => {
                *retry = Some(action)
            }
            _ => pairing.release(),
        }
        if count_open(queues) < open_before {
            self.end_unconsumed_stages(stage);
        }
        if result.is_err() && !pending.is_primary {
            self.drop_primary_frame();
        }
        result?;
        for (port, frame) in produced_frames.drain(..).enumerate() {
            self.push(self.topology.stages[stage].outputs[port], TimedFrame { frame, pts, index: frame_time.index });
        }
        self.produced_frames = produced_frames;
        Ok(())
    }

    /// Drops the queued frame, if any, that is waiting for a secondary input to become the pulled output's next frame.
    fn drop_primary_frame(&mut self) {
        let waiting = self.pending_links.iter().rfind(|pending| pending.is_primary);
        let mut producer = waiting.and_then(|pending| self.links[pending.link].producer);
        while let Some(stage) = producer
            && let Some(&link) = self.topology.stages[stage].inputs.first()
            && self.queues[self.stages[stage].queues.start].frames.pop_front().is_none()
        {
            producer = self.links[link].producer;
        }
    }

    /// Ends the stages before index `before` that no longer have a consumer, so that frames do not accumulate in
    /// their queues.
    fn end_unconsumed_stages(&mut self, before: usize) {
        for stage in (0..before).rev() {
            let mut consumers =
                self.topology.stages[stage].outputs.iter().flat_map(|&link| &self.links[link].consumers);
            if consumers.all(|&queue| self.queues[queue].ended) {
                self.end_stage(stage);
            }
        }
    }

    /// Ends a stage's outputs and releases its inputs.
    fn end_stage(&mut self, stage: usize) {
        let StageState { queues, pairing, retry } = &mut self.stages[stage];
        *retry = None;
        pairing.current_frames.fill(None);
        self.queues[queues.clone()].iter_mut().for_each(Queue::close);
        for port in 0..self.topology.stages[stage].outputs.len() {
            self.end_link(self.topology.stages[stage].outputs[port]);
        }
    }
}

#[cfg(all(test, feature = "compiler"))]
mod tests {
    use std::rc::Rc;

    use super::*;
    use crate::{Picture, PixelFormat, Script, Stream};

    /// Makes each output of each stage a clone of `frame`.
    struct CloningHost<'a> {
        plan: &'a Plan,
        frame: &'a Rc<()>,
    }

    impl StageHost<Rc<()>> for CloningHost<'_> {
        fn run_stage(
            &mut self,
            stage: usize,
            _: &mut [Option<TimedFrame<Rc<()>>>],
            _: FrameTime,
            results: &mut Vec<Rc<()>>,
        ) -> Result<()> {
            results.resize(self.plan.stages[stage].outputs.len(), self.frame.clone());
            Ok(())
        }

        fn check_queues(&self, _: &Scheduler<Rc<()>>) -> Result<()> {
            Ok(())
        }
    }

    /// The peak number of live frames while `send` feeds `graph` and its outputs are pulled in timestamp order.
    fn measure_peak_frames(graph: &str, send: impl Fn(usize, &mut dyn FnMut(usize))) -> usize {
        let script = Script::parse(graph).unwrap();
        let stream = Stream::new(Picture::new(PixelFormat::Gray, 8, 8), Rational::new(25, 1));
        let plan = script.plan(&vec![stream; script.inputs()]).unwrap();
        let mut scheduler = Scheduler::new(&plan);
        let frame = Rc::new(());
        let mut sent = vec![0; script.inputs()];
        let mut pulled = 0;
        let mut peak = 0;
        while pulled < 500 {
            let output = scheduler.next_output().unwrap();
            match scheduler.pull(output, &mut CloningHost { plan: &plan, frame: &frame }).unwrap() {
                Pull::NeedInput(needed) => send(needed, &mut |input| {
                    scheduler
                        .push(input, TimedFrame { frame: frame.clone(), pts: sent[input], index: sent[input] as u64 });
                    sent[input] += 1;
                }),
                _ => pulled += 1,
            }
            peak = peak.max(Rc::strong_count(&frame) - 1);
        }
        peak
    }

    #[test]
    fn queues_stay_short() {
        for graph in [
            "color=s=8x8:r=1000,format=gray[c]; [0][c]blend",
            "split[a][b]; [a]tblend,tblend[c]; [b][c]lut2",
            "color=s=8x8:r=100,format=gray,split[fast][c]; [0][c]hstack",
            "color=r=1; color=r=100",
            "color,split[a][b]; [a][b]xfade=fade:1:10",
            "color,tblend,split=3[a][b][c]; [a][b]xfade=fade:1:4,split[d][e]; [d][c]blend[f]; [f][e]xfade=fade:1:8",
            "color=s=8x8,format=gray,split[a][b]; [0][a]blend[c]; [c][b]xfade=fade:1:10",
        ] {
            let peak = measure_peak_frames(graph, |needed, push| push(needed));
            assert!(peak < 12, "{peak} frames for {graph}");
        }
    }

    #[test]
    fn frames_for_a_branch_that_has_ended_are_dropped() {
        let peak = measure_peak_frames("[0]geq=X[a]; [a][1]xfade=duration=0.08", |_, push| (0..2).for_each(&mut *push));
        assert!(peak < 12, "{peak} frames");
    }
}
