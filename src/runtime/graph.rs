//! A running graph, which passes frames through the scheduler to each stage's runner.

use std::collections::VecDeque;
use std::sync::Arc;

use super::checks::{Checks, FrameChecks};
use super::configuration::{Configuration, Configurations, LinkFrame};
use super::pull::RunPlanes;
use super::reconfigure::has_same_layout;
use crate::error::usage_error;
use crate::plan::timing::{Scheduler, TimedFrame, rescale};
use crate::{CancelHandle, Context, Frame, Plan, Residence, Result, Stream};

/// What [`Graph::receive`] found at an output.
#[derive(Debug)]
#[expect(clippy::large_enum_variant, reason = "a box would be an allocation for each frame")]
pub enum Received {
    /// The next frame, with its time and index set. The device may still be working on it.
    Frame(Frame),
    /// Nothing, until this input is sent a frame or finished.
    Wants(usize),
    /// The output has no more frames.
    Ended,
}

/// A filter graph that frames are sent to and received from.
///
/// Usually neither call waits for the device, so keep a few frames in flight by reading each one a little
/// after you receive it. A graph may move between threads, and each thread may run its own.
pub struct Graph {
    #[cfg(feature = "compiler")]
    pub(super) text: Option<Arc<str>>,
    pub(super) configurations: Configurations,
    pub(super) scheduler: Scheduler<LinkFrame>,
    /// The index of each input's next frame, until it is finished.
    next_indices: Vec<Option<u64>>,
    pub(super) outputs: Vec<Output>,
    output_streams: Vec<Stream>,
    pub(super) run_planes: RunPlanes,
    pub(super) checks: Checks,
    pub(super) cancel_handle: CancelHandle,
    pub(super) context: Context,
}

#[derive(Default)]
pub(super) struct Output {
    pub residence: Residence,
    /// Whether nothing else consumes the frames of its link.
    pub is_sole_consumer: bool,
    pub provided: VecDeque<Frame>,
    /// Frames that have not been received.
    pub started: VecDeque<(Frame, FrameChecks)>,
}

impl Graph {
    /// Runs a plan that was compiled earlier.
    pub fn from_plan(context: &Context, plan: Arc<Plan>) -> Result<Self> {
        let executable = context.prepare_plan(&plan)?;
        Ok(Self::from_configuration(context, Configuration::new(context, plan, &*executable, None)?))
    }

    pub(super) fn from_configuration(context: &Context, configuration: Configuration) -> Self {
        let plan = &configuration.plan;
        let scheduler = Scheduler::new(plan);
        let create_output =
            |output| Output { is_sole_consumer: scheduler.is_sole_consumer(output), ..Output::default() };
        Self {
            #[cfg(feature = "compiler")]
            text: configuration.text.clone(),
            next_indices: vec![Some(0); plan.input_count],
            outputs: (0..plan.outputs.len()).map(create_output).collect(),
            output_streams: plan.outputs(),
            run_planes: RunPlanes::default(),
            cancel_handle: CancelHandle::default(),
            checks: Checks::default(),
            context: context.clone(),
            scheduler,
            configurations: Configurations::new(configuration),
        }
    }

    /// Runs another plan from the next frame on. It must have the same inputs, outputs and frame
    /// timing. Frames in flight and the values of parameters are kept. After an error nothing has changed.
    pub fn switch_to(&mut self, plan: Arc<Plan>) -> Result<()> {
        self.check_replacement(&plan)?;
        let executable = self.context.prepare_plan(&plan)?;
        self.replace_configuration(Configuration::new(&self.context, plan, &*executable, None)?);
        Ok(())
    }

    pub(super) fn check_replacement(&self, plan: &Plan) -> Result<()> {
        if plan.links != self.plan().links || !self.scheduler.is_compatible(plan) {
            let error = usage_error("the replacement changes the graph's formats, sizes or frame timing");
            return Err(error.with_help("make a new graph for it"));
        }
        Ok(())
    }

    /// Makes a configuration with the same links current.
    pub(super) fn replace_configuration(&mut self, mut configuration: Configuration) {
        configuration.load_parameters(&self.configurations.parameters);
        self.configurations.current = configuration;
        self.configurations.error_map = None;
    }

    /// Makes a configuration for other input pictures current. Provided frames that do not fit its outputs are an
    /// error, unless `releases_provided`.
    pub(super) fn push_configuration(&mut self, configuration: Configuration, releases_provided: bool) -> Result<()> {
        if !self.scheduler.is_compatible(&configuration.plan) {
            return Err(usage_error("the graph's frame timing would change"));
        }
        let streams = configuration.plan.outputs();
        for (index, (output, Stream { picture, .. })) in self.outputs.iter_mut().zip(&streams).enumerate() {
            let fits = |frame: &Frame| has_same_layout(frame.picture, *picture);
            if releases_provided {
                output.provided.retain(fits);
            } else if !output.provided.iter().all(fits) {
                let error = usage_error(format!("the frame provided for output {index} cannot hold {picture}"));
                return Err(error.with_help("reconfigure the graph, then provide a frame for the new output"));
            }
        }
        self.output_streams = streams;
        self.configurations.push(configuration);
        self.configurations.drop_unused(&self.scheduler);
        Ok(())
    }

    /// The context that the graph runs on.
    pub fn context(&self) -> &Context {
        &self.context
    }

    /// A handle with which another thread can cancel the graph's frames.
    pub fn cancel_handle(&self) -> CancelHandle {
        self.cancel_handle.clone()
    }

    /// The stream of each input.
    pub fn inputs(&self) -> &[Stream] {
        &self.plan().links[..self.plan().input_count]
    }

    /// The stream of each output. After an input has changed, earlier frames may still have another picture.
    pub fn outputs(&self) -> &[Stream] {
        &self.output_streams
    }

    /// The plan that is running.
    pub fn plan(&self) -> &Arc<Plan> {
        &self.configurations.current.plan
    }

    /// The names of the graph's `$name` parameters, without the `$`.
    pub fn parameters(&self) -> &[String] {
        &self.plan().parameters
    }

    /// Sets a parameter for the frames that are computed from now on. Nothing is compiled.
    pub fn set_parameter(&mut self, name: &str, value: f64) -> Result<()> {
        let name = name.strip_prefix('$').unwrap_or(name);
        if !self.parameters().iter().any(|known| known == name) {
            let help = match self.parameters() {
                [] => "it has none".into(),
                known => format!("it has ${}", known.join(", $")),
            };
            return Err(usage_error(format!("the graph has no parameter `${name}`")).with_help(help));
        }
        self.configurations.set_parameter(name, value);
        self.checks.forget_failures();
        Ok(())
    }

    /// Makes the graph's sources, such as `color`, continue from this time as if they had run from 0.
    /// Together with frames that carry their own index and time, this splits a long job into chunks.
    ///
    /// Seeking to or before the time of a frame that has been output discards the frames queued inside the graph.
    pub fn seek(&mut self, seconds: f64) -> Result<()> {
        if !(0.0..f64::INFINITY).contains(&seconds) {
            return Err(usage_error(format!("a graph cannot seek to {seconds} seconds")));
        }
        self.scheduler.seek(seconds)
    }

    /// Chooses where an output's frames go from now on. The default is the host.
    pub fn set_residence(&mut self, output: usize, residence: Residence) -> Result<()> {
        check_index("output", output, self.outputs.len())?;
        self.outputs[output].residence = residence;
        Ok(())
    }

    /// Makes an output write its next frame into `frame`, which [`Self::receive`] then returns.
    /// Provide it before sending the input that it is computed from.
    pub fn provide(&mut self, output: usize, mut frame: Frame) -> Result<()> {
        check_index("output", output, self.outputs.len())?;
        self.check_context(&frame)?;
        let expected = self.output_streams[output].picture;
        if !has_same_layout(frame.picture, expected) {
            return Err(usage_error(format!("output {output} takes frames of {expected}, not {}", frame.picture)));
        }
        for plane in 0..frame.planes.len() {
            if !frame.planes[plane].is_external() {
                frame.unshare_plane(plane)?;
            }
        }
        self.outputs[output].provided.push_back(frame);
        Ok(())
    }

    fn check_context(&self, frame: &Frame) -> Result<()> {
        frame.context().ptr_eq(&self.context).ok_or_else(|| usage_error("the frame belongs to another context"))
    }

    /// Returns the default index of an input's next frame, or an error if the input cannot take `frame`.
    fn check_input(&self, input: usize, frame: &Frame) -> Result<u64> {
        check_index("input", input, self.inputs().len())?;
        self.check_context(frame)?;
        self.configurations.current.check_parameters()?;
        self.check_input_capacity(input)?;
        self.next_indices[input].ok_or_else(|| usage_error(format!("input {input} has been finished")))
    }

    /// Sends an input its next frame, and starts the next frame of each output that can now be computed.
    ///
    /// If the frame's size, format or colour tags differ from the input's, the graph is
    /// [reconfigured](Self::reconfigure) first. A tag that the frame leaves unspecified keeps its value, unless the
    /// format changes.
    pub fn send(&mut self, input: usize, frame: &Frame) -> Result<()> {
        let next = self.check_input(input, frame)?;
        self.adapt_to_frames([(input, frame)].into_iter())?;
        let stream = self.inputs()[input];
        let index = frame.index.unwrap_or(next);
        let ticks = i64::try_from(index).unwrap_or(i64::MAX);
        let pts = frame.pts.unwrap_or_else(|| rescale(ticks, stream.frame_rate.inverse(), stream.time_base));
        self.next_indices[input] = Some(index.saturating_add(1));
        let frame = LinkFrame { planes: frame.planes.clone(), picture: stream.picture, checks: FrameChecks::new() };
        self.scheduler.push(input, TimedFrame { frame, pts, index });
        for output in 0..self.outputs.len() {
            if self.scheduler.depends_on_input(output) {
                self.start_frame(output)?;
            }
        }
        Ok(())
    }

    /// Ends an input.
    pub fn finish(&mut self, input: usize) -> Result<()> {
        check_index("input", input, self.inputs().len())?;
        self.next_indices[input] = None;
        self.scheduler.end_input(input);
        Ok(())
    }

    /// The output to receive from next so that none falls behind, or `None` if all have ended.
    pub fn next_output(&self) -> Option<usize> {
        self.outputs.iter().position(|output| !output.started.is_empty()).or_else(|| self.scheduler.next_output())
    }

    /// Takes an output's next frame. Sources in the graph generate frames as this call needs them.
    ///
    /// If a formula can fail as it runs, as a loop can, this waits for the frame, and returns the error
    /// instead. The next call continues with the next frame.
    pub fn receive(&mut self, output: usize) -> Result<Received> {
        check_index("output", output, self.outputs.len())?;
        loop {
            if let Some((frame, checks)) = self.outputs[output].started.pop_front() {
                return self.checks.check_frame(self.context.backend(), &checks).map(|()| Received::Frame(frame));
            }
            if let Some(reason) = self.start_frame(output)? {
                return Ok(reason);
            }
        }
    }

    /// Sends a frame to each input of a graph with one output, and waits for that output's next frame.
    ///
    /// If the first frame has a `pts`, the graph [seeks](Self::seek) to it, so frames may come in any order.
    pub fn filter(&mut self, frames: &[&Frame]) -> Result<Frame> {
        let inputs = self.inputs().len();
        let outputs = self.outputs.len();
        if outputs != 1 {
            return Err(
                usage_error(format!("the graph has {outputs} outputs")).with_help("send and receive its frames")
            );
        }
        if frames.len() != inputs {
            return Err(usage_error(format!("the graph takes {inputs} frames at a time, not {}", frames.len())));
        }
        (0..inputs).try_for_each(|input| self.check_input(input, frames[input]).map(drop))?;
        self.adapt_to_frames(frames.iter().copied().enumerate())?;
        if let Some(pts) = frames.first().and_then(|frame| frame.pts) {
            self.scheduler.seek(pts as f64 * self.inputs()[0].time_base.to_f64())?;
        }
        (0..inputs).try_for_each(|input| self.send(input, frames[input]))?;
        match self.receive(0)? {
            Received::Frame(frame) => frame.wait().map(|()| frame),
            Received::Wants(input) => Err(usage_error(format!("the graph needs another frame at input {input} first"))),
            Received::Ended => Err(usage_error("the graph has no more frames")),
        }
    }

    /// Waits until the graph's own pipelines have replaced the first tier.
    pub fn wait_compiled(&mut self) -> Result<()> {
        self.configurations.current.runners.iter_mut().try_for_each(|runner| runner.wait_compiled())
    }
}

impl std::fmt::Debug for Graph {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Graph")
            .field("inputs", &self.inputs())
            .field("outputs", &self.outputs())
            .finish_non_exhaustive()
    }
}

fn check_index(direction: &str, index: usize, count: usize) -> Result<()> {
    if index < count {
        Ok(())
    } else {
        Err(usage_error(format!("there is no {direction} {index}: the graph has {count}")))
    }
}
