//! Computes an output's next frame: runs the stages that the scheduler selects, within the graph's budgets.

use std::sync::Arc;
use std::time::Instant;

use smallvec::SmallVec;

use super::budget::{count_frame_bytes, format_bytes};
use super::checks::{Checks, FrameChecks, Run};
use super::configuration::{Configuration, Configurations, LinkFrame};
use super::graph::Output;
use super::reconfigure::has_same_layout;
use crate::backend::{Interrupt, OutputTarget, Planes, RunRequest};
use crate::plan::timing::{Pull, Scheduler, StageHost, TimedFrame};
use crate::plan::{FrameTime, LinkId};
use crate::{Context, ErrorKind, Frame, Graph, Plan, Received, Residence, Result};

/// The planes of one run's inputs and outputs. The lists keep their capacity, so that a frame allocates nothing.
#[derive(Default)]
pub(super) struct RunPlanes {
    inputs: Vec<Option<TimedFrame<Planes>>>,
    outputs: Vec<Planes>,
}

/// The parts of a graph that running a stage needs, while the output with index `output` is pulled.
struct Puller<'g> {
    output: usize,
    outputs: &'g [Output],
    context: &'g Context,
    configurations: &'g mut Configurations,
    checks: &'g mut Checks,
    planes: &'g mut RunPlanes,
    interrupt: Interrupt<'g>,
}

impl Graph {
    /// Starts an output's next frame, or returns why there is none.
    pub(super) fn start_frame(&mut self, output: usize) -> Result<Option<Received>> {
        self.configurations.current.check_parameters()?;
        let Self { configurations, scheduler, outputs, run_planes, checks, context, cancel_handle, .. } = self;
        let interrupt = Interrupt { start: Instant::now(), time_budget: context.0.budgets.frame_time, cancel_handle };
        let mut puller = Puller { output, outputs, context, configurations, checks, planes: run_planes, interrupt };
        let pulled = scheduler.pull(output, &mut puller);
        configurations.drop_unused(scheduler);
        if pulled.as_ref().is_err_and(|error| error.kind() == ErrorKind::Cancelled) {
            cancel_handle.reset();
        }
        let TimedFrame { frame: LinkFrame { planes, picture, checks }, pts, index } = match pulled? {
            Pull::Frame(timed) => timed,
            Pull::NeedInput(input) => return Ok(Some(Received::Wants(input))),
            Pull::End => return Ok(Some(Received::Ended)),
        };
        let output = &mut outputs[output];
        let mut frame = match output.provided.pop_front_if(|frame| has_same_layout(frame.picture, picture)) {
            Some(frame) => context.backend().copy_planes(&planes, &frame.planes).map(|()| frame)?,
            None => Frame::transfer(context, picture, output.residence, &planes)?,
        };
        frame.picture = picture;
        frame.pts = Some(pts);
        frame.index = Some(index);
        output.started.push_back((frame, checks));
        Ok(None)
    }

    /// Fails if a frame for `input` would wait behind others, and the queued frames fill the memory budget.
    pub(super) fn check_input_capacity(&self, input: usize) -> Result<()> {
        if !self.scheduler.has_backlog(input) && self.outputs.iter().all(|output| output.started.is_empty()) {
            return Ok(());
        }
        check_queued_frames(&self.context, &self.configurations, &self.scheduler, &self.outputs)
    }
}

/// Fails unless the memory budget holds the queued frames and the computation of one more.
fn check_queued_frames(
    context: &Context,
    configurations: &Configurations,
    scheduler: &Scheduler<LinkFrame>,
    outputs: &[Output],
) -> Result<()> {
    let current = &configurations.current;
    let count_bytes = |link: LinkId, frame_count: usize| {
        let frame_bytes = configurations.iter().map(|other| count_frame_bytes(other.plan.links[link].picture));
        frame_bytes.max().unwrap_or(0) * frame_count as u64
    };
    let queues = || {
        let started =
            current.plan.outputs.iter().zip(outputs).map(|(&link, output)| (link, output.started.len(), None));
        let queued = scheduler.backlogs().map(|backlog| (backlog.link, backlog.frame_count, Some(backlog)));
        started.chain(queued).map(|(link, frame_count, backlog)| (count_bytes(link, frame_count), link, backlog))
    };
    let queued_bytes: u64 = queues().map(|(bytes, ..)| bytes).sum();
    let total_bytes = current.footprint.total_bytes + queued_bytes;
    let budgets = context.0.budgets.fit_to_address_space(current.footprint.total_bytes, queued_bytes);
    let Some((_, link, backlog)) =
        queues().max_by_key(|&(bytes, ..)| bytes).filter(|_| total_bytes > budgets.memory_bytes)
    else {
        return Ok(());
    };
    let total = format_bytes(total_bytes);
    let error = match backlog.and_then(|backlog| scheduler.find_waiting_stage(backlog)) {
        Some(stage) => {
            let error = budgets.memory_error(&format!("frames that are queued for it bring the graph to {total}"));
            let error = error.with_help(
                "shorten the delay, replace `split` with one input for each branch, or raise the memory budget; \
                 with the API, send an input's frames only when the graph requests them",
            );
            current.name_filters(context, stage, 1, error)
        }
        None => {
            let output = current.plan.outputs.iter().position(|&other| other == link);
            let output = output.map_or("an output".into(), |output| format!("output {output}"));
            let error =
                budgets.memory_error(&format!("frames that are queued for {output} bring the graph to {total}"));
            error.with_help("receive them, or raise the memory budget")
        }
    };
    Err(configurations.map_error(error))
}

impl StageHost<LinkFrame> for Puller<'_> {
    fn check_queues(&self, scheduler: &Scheduler<LinkFrame>) -> Result<()> {
        check_queued_frames(self.context, self.configurations, scheduler, self.outputs)
    }

    fn run_stage(
        &mut self,
        stage: usize,
        frames: &mut [Option<TimedFrame<LinkFrame>>],
        frame_time: FrameTime,
        results: &mut Vec<LinkFrame>,
    ) -> Result<()> {
        let result = self.submit_run(stage, frames, frame_time, results);
        self.planes.inputs.clear();
        self.planes.outputs.clear();
        result.map_err(|error| match error.kind() {
            ErrorKind::Limit | ErrorKind::Memory => {
                self.configurations.map_error(self.configurations.current.name_stage(self.context, stage, error))
            }
            _ => error,
        })
    }
}

impl Puller<'_> {
    fn submit_run(
        &mut self,
        stage: usize,
        frames: &mut [Option<TimedFrame<LinkFrame>>],
        frame_time: FrameTime,
        results: &mut Vec<LinkFrame>,
    ) -> Result<()> {
        self.interrupt.check()?;
        #[cfg(feature = "compiler")]
        self.configurations.reconcile_frames(self.context, stage, frames)?;
        self.checks.poll(self.context.backend())?;
        let error_map = self.configurations.error_map.clone();
        let Configuration { plan, runners, last_checks, parameters, .. } = self.configurations.select(stage, frames);
        // A table reports its errors only when it is filled, so it is reused only after a run that succeeded.
        if last_checks[stage].take().is_some_and(|check| check.get().is_none_or(Result::is_err)) {
            runners[stage].reset();
        }
        let describe_output =
            |&link: &LinkId| (plan.links[link].picture, select_target(self.outputs, self.output, plan, link));
        let targets: SmallVec<_, 4> = plan.stages[stage].outputs.iter().map(describe_output).collect();
        let inputs = frames.iter().map(|timed| Some(timed.as_ref()?.map(|frame| frame.planes.clone())));
        self.planes.inputs.extend(inputs);
        let request = RunRequest {
            inputs: &self.planes.inputs,
            frame_time,
            parameters,
            outputs: &targets,
            interrupt: self.interrupt,
        };
        let status = runners[stage].run(&request, &mut self.planes.outputs).inspect_err(|_| runners[stage].reset())?;

        let mut checks = FrameChecks::new();
        for check in frames.iter().flatten().flat_map(|timed| &timed.frame.checks) {
            if !checks.iter().any(|known| Arc::ptr_eq(known, check)) {
                checks.push(check.clone());
            }
        }
        if status.device_words.is_some() || status.host_words.iter().any(|&word| word != 0) {
            let check = self.checks.record_run(Run { plan: plan.clone(), stage, status, error_map });
            checks.push(check.clone());
            last_checks[stage] = Some(check);
        }
        let produced = self.planes.outputs.drain(..).zip(&targets);
        results.extend(produced.map(|(planes, &(picture, _))| LinkFrame { planes, picture, checks: checks.clone() }));
        Ok(())
    }
}

/// Where a stage should write the frame of `link`, while the output with index `pulled` is pulled.
fn select_target<'a>(outputs: &'a [Output], pulled: usize, plan: &Plan, link: LinkId) -> OutputTarget<'a> {
    let index = plan.outputs.iter().position(|&other| other == link);
    let fits = |frame: &Frame| has_same_layout(frame.picture, plan.links[link].picture);
    match index.map(|index| &outputs[index]) {
        Some(Output { is_sole_consumer: true, provided, residence, .. }) => match provided.front() {
            Some(frame) if index == Some(pulled) && fits(frame) => OutputTarget::Provided(&frame.planes),
            _ => OutputTarget::Pooled(*residence),
        },
        _ => OutputTarget::Pooled(Residence::Device),
    }
}
