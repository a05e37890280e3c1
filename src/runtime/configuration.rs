//! The plans that a graph runs: the current one, and earlier ones for the frames that were queued when an input changed.

use std::sync::Arc;

use super::budget::{Footprint, format_bytes};
use super::checks::{Check, ErrorMap, FrameChecks, map_error};
use crate::backend::{Executable, Planes, Runner};
use crate::error::usage_error;
use crate::plan::timing::{Scheduler, TimedFrame};
use crate::plan::{HostInput, LinkId};
use crate::{Context, Error, Picture, Plan, Result};

/// The values of parameters, by name.
pub(super) type ParameterValues = hashbrown::HashMap<String, f64, ahash::RandomState>;

/// A frame inside a graph.
#[derive(Clone)]
pub(super) struct LinkFrame {
    pub planes: Planes,
    /// The picture of its link in the plan that it was sent to or computed by.
    pub picture: Picture,
    pub checks: FrameChecks,
}

/// A plan with its run-time state.
pub(super) struct Configuration {
    pub plan: Arc<Plan>,
    /// The text that `plan` was compiled from, which can be compiled again for other inputs.
    pub text: Option<Arc<str>>,
    pub footprint: Footprint,
    /// By stage.
    pub runners: Vec<Box<dyn Runner>>,
    /// For each stage, the check of its last run, if that could fail.
    pub last_checks: Vec<Option<Check>>,
    /// In the order of [`Plan::parameters`].
    pub parameters: Vec<Option<f64>>,
}

impl Configuration {
    /// Fails if the plan exceeds the memory budget.
    pub fn new(context: &Context, plan: Arc<Plan>, executable: &dyn Executable, text: Option<&str>) -> Result<Self> {
        let mut configuration = Self {
            text: text.map(Arc::from),
            footprint: Footprint::from_plan(&plan),
            runners: Vec::new(),
            last_checks: vec![None; plan.stages.len()],
            parameters: vec![None; plan.parameters.len()],
            plan,
        };
        let Footprint { total_bytes, largest_stage } = configuration.footprint;
        let budgets = context.0.budgets;
        if total_bytes > budgets.memory_bytes {
            let error = budgets.memory_error(&format!("the graph needs {}", format_bytes(total_bytes)));
            let error = error.with_help("use smaller frames, or raise the memory budget");
            return Err(configuration.name_stage(context, largest_stage, error));
        }
        configuration.runners = executable.create_runners()?;
        Ok(configuration)
    }

    /// Prefixes an error with the filters of a stage, which are fused and so have no separate costs.
    pub fn name_stage(&self, context: &Context, stage: usize, error: Error) -> Error {
        self.name_filters(context, stage, usize::MAX, error)
    }

    /// Prefixes an error with the first `max_count` filters of a stage, and gives it the span that covers their names.
    #[cfg_attr(not(feature = "compiler"), expect(unused_variables))]
    pub fn name_filters(&self, context: &Context, stage: usize, max_count: usize, error: Error) -> Error {
        #[cfg(feature = "compiler")]
        if let Some(text) = &self.text
            && let Ok(script) = crate::Script::parse_with(text, context.library())
        {
            let mut spans = script.list_stage_filters(stage);
            spans.truncate(max_count);
            let names: indexmap::IndexSet<_> = spans.iter().map(|span| format!("`{}`", &text[span.clone()])).collect();
            let names = Vec::from_iter(names).join(", ");
            let span = spans.into_iter().reduce(|a, b| a.start.min(b.start)..a.end.max(b.end));
            return span.into_iter().fold(error, Error::at).map_message(|message| format!("{names}: {message}"));
        }
        error.map_message(|message| format!("stage {stage}: {message}"))
    }

    pub fn load_parameters(&mut self, values: &ParameterValues) {
        self.parameters.clear();
        self.parameters.extend(self.plan.parameters.iter().map(|name| values.get(name).copied()));
    }

    /// Fails if a parameter that the plan reads has no value.
    pub fn check_parameters(&self) -> Result<()> {
        let mut unset = (0..self.parameters.len()).filter(|&index| self.parameters[index].is_none());
        let is_read =
            |index| self.plan.stages.iter().any(|stage| stage.program.inputs.contains(&HostInput::Parameter(index)));
        unset.find(|&index| is_read(index)).map_or(Ok(()), |index| {
            let error = usage_error(format!("the parameter `${}` has no value", self.plan.parameters[index]));
            Err(error.with_help("set it before the first frame that uses it"))
        })
    }

    /// The number of leading `frames` that have the pictures that `stage` takes.
    pub fn count_matches(&self, stage: usize, frames: &[Option<TimedFrame<LinkFrame>>]) -> usize {
        let is_match = |&(frame, &link): &(&Option<TimedFrame<LinkFrame>>, &LinkId)| {
            frame.as_ref().is_none_or(|timed| timed.frame.picture == self.plan.links[link].picture)
        };
        frames.iter().zip(self.plan.stages[stage].inputs.iter().cycle()).take_while(is_match).count()
    }
}

/// All have the same stages, links and timing, and differ in their pictures.
pub(super) struct Configurations {
    pub current: Configuration,
    /// Oldest first.
    pub earlier: Vec<Configuration>,
    /// The value of each parameter that has been set, including those that only an earlier text used.
    pub parameters: ParameterValues,
    /// Set while the text is the result of [`Graph::set_option`](crate::Graph::set_option).
    pub error_map: Option<ErrorMap>,
}

impl Configurations {
    pub fn new(current: Configuration) -> Self {
        Self { current, earlier: Vec::new(), parameters: ParameterValues::default(), error_map: None }
    }

    pub fn map_error(&self, error: Error) -> Error {
        map_error(self.error_map.as_ref(), error)
    }

    pub fn set_parameter(&mut self, name: &str, value: f64) {
        *self.parameters.entry_ref(name).or_default() = value;
        for configuration in self.earlier.iter_mut().chain([&mut self.current]) {
            configuration.load_parameters(&self.parameters);
        }
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &Configuration> {
        self.earlier.iter().chain([&self.current])
    }

    /// Makes `configuration` current, and keeps the previous one for the queued frames.
    pub fn push(&mut self, configuration: Configuration) {
        self.earlier.retain(|earlier| earlier.plan.links != configuration.plan.links);
        self.earlier.push(std::mem::replace(&mut self.current, configuration));
    }

    /// Drops the earlier configurations that no frame in `scheduler` needs.
    pub fn drop_unused(&mut self, scheduler: &Scheduler<LinkFrame>) {
        let current = &self.current.plan;
        self.earlier.retain(|earlier| {
            let is_needed = |(link, frame): (LinkId, &LinkFrame)| {
                frame.picture == earlier.plan.links[link].picture && frame.picture != current.links[link].picture
            };
            scheduler.frames().any(is_needed)
        });
    }

    /// The newest configuration in which `stage` takes the pictures of `frames`. If there is none, the stage's first
    /// inputs have priority.
    pub fn select(&mut self, stage: usize, frames: &[Option<TimedFrame<LinkFrame>>]) -> &mut Configuration {
        let configurations = self.earlier.iter_mut().chain([&mut self.current]);
        let configuration = configurations.max_by_key(|configuration| configuration.count_matches(stage, frames));
        configuration.expect("there is a current configuration")
    }
}
