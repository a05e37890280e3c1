//! Groups filters into stages: sets of filters that process the same frames at the same timestamps.

use std::ops::Range;

use super::Script;
use super::topology::Origin;
use crate::filters::SyncMode;

/// The filters of one stage.
pub(super) struct StageFilters {
    /// The filter that determines the stage's timing, or `None` if the stage follows a graph input.
    pub head: Option<usize>,
    /// The origins of the stage's inputs.
    pub origins: Vec<Origin>,
    /// For each input, the cheap filters that are applied before the head.
    pub input_chains: Vec<Vec<usize>>,
    /// The head and the filters that follow it, in order.
    pub filters: Vec<usize>,
    /// The filters whose output is used outside the stage.
    pub outputs: Vec<usize>,
}

impl Script {
    /// The span of the name of each filter in a stage of the script's plans, starting with the head.
    pub(crate) fn list_stage_filters(&self, stage: usize) -> Vec<Range<usize>> {
        let StageFilters { filters, input_chains, .. } = &group_filters(self)[stage];
        filters.iter().chain(input_chains.iter().flatten()).map(|&filter| self.nodes[filter].span.clone()).collect()
    }
}

/// Returns the stages in topological order.
pub(super) fn group_filters(script: &Script) -> Vec<StageFilters> {
    let topology = &script.topology;
    let mut groups: Vec<StageFilters> = Vec::new();
    let mut consumer_counts = vec![0; script.nodes.len()];
    let from_filter = |origin: &Origin| if let Origin::Filter(filter) = *origin { Some(filter) } else { None };
    let outputs = topology.outputs.iter().map(|output| output.0);
    for filter in topology.origins.iter().flatten().filter_map(from_filter).chain(outputs.clone()) {
        consumer_counts[filter] += 1;
    }

    // A filter's clock is the graph input or head filter that determines its timestamps.
    let mut clocks = vec![Origin::Input(0); script.nodes.len()];
    for &filter in &topology.order {
        let origins = &topology.origins[filter];
        let mut inputs = origins.iter().map(|origin| from_filter(origin).map_or(*origin, |producer| clocks[producer]));
        let shared = inputs.next().filter(|&first| inputs.all(|clock| clock == first));
        let keeps_timing = matches!(script.nodes[filter].filter.sync_mode, SyncMode::Each | SyncMode::Sync { .. });
        clocks[filter] = shared.filter(|_| keeps_timing).unwrap_or(Origin::Filter(filter));
    }

    // Cheap filters between a graph input and a head are inlined into the head's stage, to avoid storing a frame.
    let mut is_inlined = vec![false; script.nodes.len()];
    let mut inline_chain = |end: Origin| {
        let mut origin = end;
        let mut filters = Vec::new();
        while let Origin::Filter(filter) = origin {
            let node = &script.nodes[filter];
            if consumer_counts[filter] > 1 || node.enable.is_some() || !node.filter.is_cheap {
                return (end, Vec::new());
            }
            filters.push(filter);
            origin = topology.origins[filter][0];
        }
        filters.reverse();
        filters.iter().for_each(|&filter| is_inlined[filter] = true);
        (origin, filters)
    };
    let mut group_indices = vec![0; script.nodes.len()];
    for &head in topology.order.iter().filter(|&&filter| clocks[filter] == Origin::Filter(filter)) {
        let (origins, input_chains) = topology.origins[head].iter().map(|&origin| inline_chain(origin)).unzip();
        group_indices[head] = topology.input_count + groups.len();
        groups.push(StageFilters { head: Some(head), origins, input_chains, filters: Vec::new(), outputs: Vec::new() });
    }
    groups.splice(
        ..0,
        (0..topology.input_count).map(|input| StageFilters {
            head: None,
            origins: vec![Origin::Input(input)],
            input_chains: vec![Vec::new()],
            filters: Vec::new(),
            outputs: Vec::new(),
        }),
    );
    for &filter in topology.order.iter().filter(|&&filter| !is_inlined[filter]) {
        group_indices[filter] = match clocks[filter] {
            Origin::Input(input) => input,
            Origin::Filter(head) => group_indices[head],
        };
        groups[group_indices[filter]].filters.push(filter);
    }
    let stage_outputs: Vec<_> =
        groups.iter().flat_map(|group| &group.origins).filter_map(from_filter).chain(outputs).collect();
    for filter in stage_outputs {
        let group = &mut groups[group_indices[filter]];
        if !group.outputs.contains(&filter) {
            group.outputs.push(filter);
        }
    }
    groups.retain(|group| !group.filters.is_empty());
    groups
}
