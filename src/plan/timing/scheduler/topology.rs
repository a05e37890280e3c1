//! The network of stages that a scheduler runs.
//!
//! It is the plan's, except that a transition with an offset has its own instance of the sources behind its second
//! input. It needs their frames later than their other consumers do, and generating a frame again takes no memory.

use super::Timing;
use crate::plan::LinkId;
use crate::{Plan, Rational, limits};

/// The number of stage instances from which delayed sources are shared, and their frames queued.
const MAX_INSTANCES: usize = 4 * limits::FILTERS;

/// One instance of a stage.
#[derive(PartialEq)]
pub(super) struct StageTopology {
    /// An index into [`Plan::stages`].
    pub plan_stage: usize,
    pub timing: Timing,
    pub inputs: Vec<LinkId>,
    pub outputs: Vec<LinkId>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) struct LinkTopology {
    /// An index into [`Plan::links`].
    pub plan_link: LinkId,
    pub time_base: Rational,
    /// Whether its frames depend on an input of the graph.
    pub depends_on_input: bool,
}

/// The parts of a plan that affect timing. The first instance of each stage writes the links that it has in the plan.
#[derive(PartialEq)]
pub(super) struct Topology {
    /// Each follows those that it reads from.
    pub stages: Vec<StageTopology>,
    pub links: Vec<LinkTopology>,
    pub outputs: Vec<LinkId>,
}

/// An instance of a stage, before its links are numbered.
#[derive(Clone)]
struct Instance {
    /// Identifies the transition that delays it, or is 0.
    delay_id: usize,
    /// For each input, the index of the instance of its producer.
    producers: Vec<usize>,
}

impl Topology {
    pub fn from_plan(plan: &Plan) -> Self {
        let describe_link = |link: LinkId| LinkTopology {
            plan_link: link,
            time_base: plan.links[link].time_base,
            depends_on_input: link < plan.input_count,
        };
        let mut links = Vec::from_iter((0..plan.links.len()).map(describe_link));
        for stage in &plan.stages {
            let depends_on_input = stage.inputs.iter().any(|&link| links[link].depends_on_input);
            stage.outputs.iter().for_each(|&link| links[link].depends_on_input = depends_on_input);
        }
        // For each of the plan's links, the link that each instance of its producer writes.
        let mut link_instances = Vec::from_iter((0..links.len()).map(|link| vec![link]));
        let mut stages = Vec::new();
        for (plan_stage, instances) in list_instances(plan, &links).into_iter().enumerate() {
            let stage = &plan.stages[plan_stage];
            for (index, instance) in instances.into_iter().enumerate() {
                for &link in stage.outputs.iter().filter(|_| index > 0) {
                    link_instances[link].push(links.len());
                    links.push(links[link]);
                }
                let inputs = stage.inputs.iter().zip(instance.producers);
                stages.push(StageTopology {
                    plan_stage,
                    timing: stage.timing.clone(),
                    inputs: inputs.map(|(&link, producer)| link_instances[link][producer]).collect(),
                    outputs: stage.outputs.iter().map(|&link| link_instances[link][index]).collect(),
                });
            }
        }
        Self { stages, links, outputs: plan.outputs.clone() }
    }
}

/// Returns the instances of each stage, working back from the outputs.
fn list_instances(plan: &Plan, links: &[LinkTopology]) -> Vec<Vec<Instance>> {
    let mut producers = vec![None; links.len()];
    for (index, stage) in plan.stages.iter().enumerate() {
        stage.outputs.iter().for_each(|&link| producers[link] = Some(index));
    }
    let create_instance = |delay_id| Instance { delay_id, producers: Vec::new() };
    let mut instances = vec![Vec::new(); plan.stages.len()];
    plan.outputs
        .iter()
        .filter_map(|&link| producers[link])
        .for_each(|stage| instances[stage] = vec![create_instance(0)]);
    let mut instance_count = 0;
    let mut delay_count = 0;
    for (index, stage) in plan.stages.iter().enumerate().rev() {
        let (upstream, rest) = instances.split_at_mut(index);
        if rest[0].is_empty() {
            rest[0].push(create_instance(0));
        }
        for instance in &mut rest[0] {
            for (port, &link) in stage.inputs.iter().enumerate() {
                let Some(producer) = producers[link].filter(|_| !links[link].depends_on_input) else {
                    instance.producers.push(0);
                    continue;
                };
                let is_delayed = port == 1 && matches!(stage.timing, Timing::Transition { offset: 1.., .. });
                delay_count += usize::from(is_delayed);
                let delay_id = if is_delayed { delay_count } else { instance.delay_id };
                let candidates = &mut upstream[producer];
                let find_match =
                    |candidates: &[Instance]| candidates.iter().position(|other| other.delay_id == delay_id);
                if find_match(candidates).is_none() && instance_count < MAX_INSTANCES {
                    candidates.push(create_instance(delay_id));
                    instance_count += 1;
                }
                instance.producers.push(find_match(candidates).unwrap_or(0));
            }
        }
    }
    instances
}
