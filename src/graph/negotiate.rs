//! Chooses the pixel format of every pad, as FFmpeg would.

use super::topology::{Origin, Topology};
use crate::filters::{Filter, FormatSet, Formats};
use crate::{PixelFormat, Stream};

/// One filter's negotiated formats. An input is converted if its origin has a different format.
pub(super) struct PadFormats {
    pub inputs: Vec<PixelFormat>,
    pub output: PixelFormat,
}

/// A union-find structure of pads that must share a format, with the candidate formats of each group.
#[derive(Default)]
struct Groups {
    parents: Vec<usize>,
    sets: Vec<FormatSet>,
}

impl Groups {
    fn add(&mut self, set: FormatSet) -> usize {
        self.parents.push(self.sets.len());
        self.sets.push(set);
        self.sets.len() - 1
    }

    fn find_root(&mut self, mut group: usize) -> usize {
        while self.parents[group] != group {
            self.parents[group] = self.parents[self.parents[group]];
            group = self.parents[group];
        }
        group
    }

    fn set(&mut self, group: usize) -> &mut FormatSet {
        let root = self.find_root(group);
        &mut self.sets[root]
    }

    /// Merges two groups if they have a suitable common format, and returns whether they do.
    fn try_merge(&mut self, a: usize, b: usize) -> bool {
        let (a, b) = (self.find_root(a), self.find_root(b));
        let Some(shared) = self.sets[a].intersect_losslessly(self.sets[b]) else { return false };
        (self.parents[b], self.sets[a]) = (a, shared);
        true
    }

    fn resolve(&mut self, group: usize, source: Option<PixelFormat>) -> PixelFormat {
        let set = self.set(group);
        let format = set.only().unwrap_or_else(|| set.select_best(source));
        *set = FormatSet::of(&[format]);
        format
    }

    /// For each edge from a resolved group to an unresolved one, resolves the latter if `is_allowed`. Repeats until
    /// nothing changes.
    fn propagate(&mut self, edges: &[(usize, usize)], is_allowed: fn(FormatSet, PixelFormat) -> bool) {
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for &(from, to) in edges {
                let source = self.set(from).only();
                let candidates = *self.set(to);
                if candidates.only().is_none() && source.is_some_and(|source| is_allowed(candidates, source)) {
                    self.resolve(to, source);
                    changed = true;
                }
            }
        }
    }
}

/// Returns the formats that each filter supports: its float formats if floats reach its first input.
fn select_supported_formats(filters: &[&Filter], topology: &Topology, inputs: &[Stream]) -> Vec<Formats> {
    let convert_float = |set: FormatSet, source: Option<PixelFormat>| {
        let can_be_float = source.is_some() || set.iter().all(PixelFormat::is_float);
        can_be_float.then(|| set.select_best(source)).filter(|format| format.is_float())
    };
    let mut supported: Vec<_> = filters.iter().map(|filter| filter.formats).collect();
    let mut float_outputs = vec![None; filters.len()];
    for &filter in &topology.order {
        let float_input = topology.origins[filter].first().and_then(|&origin| match origin {
            Origin::Input(input) => Some(inputs[input].picture.format).filter(|format| format.is_float()),
            Origin::Filter(producer) => float_outputs[producer],
        });
        let formats = float_input.and(filters[filter].float_formats).unwrap_or(supported[filter]);
        let first = convert_float(formats.first, float_input);
        float_outputs[filter] = formats.output.map_or(first, |set| convert_float(set, first));
        supported[filter] = formats;
    }
    supported
}

/// Merges connected pads where possible, in text order. Each resolved format then propagates through filters and
/// conversions that support it; the remaining groups get the format that loses least.
pub(super) fn negotiate(filters: &[&Filter], topology: &Topology, inputs: &[Stream]) -> Vec<PadFormats> {
    let mut groups = Groups::default();
    let supported = select_supported_formats(filters, topology, inputs);
    let pads = supported.iter().zip(&topology.origins).map(|(formats, origins)| {
        let first = groups.add(formats.first);
        let others = formats.others.map_or(first, |set| groups.add(set));
        let inputs: Vec<_> = (0..origins.len()).map(|pad| if pad == 0 { first } else { others }).collect();
        (inputs, formats.output.map_or(first, |set| groups.add(set)))
    });
    let pads: Vec<(Vec<usize>, usize)> = pads.collect();

    let mut conversions = Vec::new();
    for ((input_groups, _), origins) in pads.iter().zip(&topology.origins) {
        for (&to, &origin) in input_groups.iter().zip(origins) {
            let from = match origin {
                Origin::Input(input) => groups.add(FormatSet::of(&[inputs[input].picture.format])),
                Origin::Filter(filter) => pads[filter].1,
            };
            if !groups.try_merge(from, to) {
                conversions.push((from, to));
            }
        }
    }
    let edges = |max_inputs: usize| -> Vec<_> {
        let filter_edges = pads.iter().flat_map(|(input_groups, output_group)| {
            input_groups.iter().take(max_inputs).map(|&from| (from, *output_group))
        });
        filter_edges.chain(conversions.iter().copied()).collect()
    };
    groups.propagate(&edges(usize::MAX), FormatSet::contains);
    groups.propagate(&edges(1), |_, _| true);
    let choose = |(input_groups, output_group): &(Vec<usize>, usize)| PadFormats {
        inputs: input_groups.iter().map(|&group| groups.resolve(group, None)).collect(),
        output: groups.resolve(*output_group, None),
    };
    pads.iter().map(choose).collect()
}
