//! Connects filters' pads by label and by their order in a chain.

use std::collections::VecDeque;

use ahash::AHashMap;

use super::syntax::Call;
use crate::text::{Snippet, find_nearest_name};
use crate::{Error, ErrorKind, Result, limits};

/// The maximum total number of input and output pads in a graph.
const MAX_PADS: usize = 4 * limits::FILTERS;

/// Where a filter's input comes from. Every output of a filter carries the same frames.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Origin {
    Input(usize),
    Filter(usize),
}

/// The connections of a graph. Filters are numbered in the order of the text.
pub(super) struct Topology {
    /// The origin of each input of each filter.
    pub origins: Vec<Vec<Origin>>,
    /// The filter indices in topological order.
    pub order: Vec<usize>,
    pub input_count: usize,
    /// The filter and the pad of each of the graph's outputs.
    pub outputs: Vec<(usize, usize)>,
}

/// Connects the filters. `pads` holds each filter's input count and output count.
pub(super) fn connect(calls: &[Call], pads: &[(usize, usize)]) -> Result<Topology> {
    if pads.iter().map(|pads| pads.0 + pads.1).sum::<usize>() > MAX_PADS {
        return Err(Error::new(
            ErrorKind::Limit,
            format!("the graph's filters have more than {MAX_PADS} inputs and outputs"),
        ));
    }
    let mut origins: Vec<Vec<Option<Origin>>> = pads.iter().map(|pads| vec![None; pads.0]).collect();
    // Labelled pads that are not yet connected. A label can be reused once both of its ends are connected.
    let mut open_outputs: AHashMap<&str, VecDeque<(usize, usize)>> = AHashMap::default();
    let mut open_inputs: AHashMap<&str, VecDeque<(usize, usize)>> = AHashMap::default();
    let mut outputs = Vec::new();
    let mut chained = 0..0;
    for (filter, (call, &(input_count, output_count))) in calls.iter().zip(pads).enumerate() {
        check_labels(call, &call.inputs, input_count, "input")?;
        check_labels(call, &call.outputs, output_count, "output")?;
        for (pad, label) in call.inputs.iter().enumerate() {
            let producer = open_outputs.get_mut(label.as_str()).and_then(VecDeque::pop_front);
            origins[filter][pad] = producer.map(|(producer, _)| Origin::Filter(producer));
        }
        if let Some((',', _)) = call.separator {
            for (pad, _) in (call.inputs.len()..input_count).zip(&mut chained) {
                origins[filter][pad] = Some(Origin::Filter(filter - 1));
            }
        }
        outputs.extend(chained.map(|pad| (filter - 1, pad)));
        chained = call.outputs.len()..output_count;
        for (pad, label) in call.outputs.iter().enumerate() {
            match open_inputs.get_mut(label.as_str()).and_then(VecDeque::pop_front) {
                Some((consumer, input)) => origins[consumer][input] = Some(Origin::Filter(filter)),
                None => open_outputs.entry(label.as_str()).or_default().push_back((filter, pad)),
            }
        }
        for (pad, label) in call.inputs.iter().enumerate().filter(|(pad, _)| origins[filter][*pad].is_none()) {
            open_inputs.entry(label.as_str()).or_default().push_back((filter, pad));
        }
    }
    outputs.extend(chained.map(|pad| (calls.len() - 1, pad)).chain(open_outputs.into_values().flatten()));
    outputs.sort_unstable();
    let (origins, input_count) = assign_inputs(calls, origins)?;
    Ok(Topology { order: sort_topologically(calls, &origins)?, origins, input_count, outputs })
}

fn check_labels(call: &Call, labels: &[Snippet], pads: usize, direction: &str) -> Result<()> {
    let Some(extra) = labels.get(pads) else { return Ok(()) };
    let plural = if pads == 1 { "" } else { "s" };
    Err(Error::text(
        extra.span(),
        format!("`{}` has {pads} {direction}{plural}, got {} labels", call.name(), labels.len()),
    ))
}

/// Assigns a graph input to each unconnected pad: the one that its label names, or else the first unused one.
fn assign_inputs(calls: &[Call], origins: Vec<Vec<Option<Origin>>>) -> Result<(Vec<Vec<Origin>>, usize)> {
    let mut used: Vec<bool> = Vec::new();
    let mut assign_input = |call: &Call, pad: usize| {
        let input = match call.inputs.get(pad).filter(|label| label.as_str() != "in") {
            Some(label) => parse_input_index(label.as_str(), calls).ok_or_else(|| create_label_error(label, calls))?,
            None => used.iter().position(|used| !used).unwrap_or(used.len()),
        };
        if input >= limits::FILTERS {
            return Err(Error::text(
                call.instance_name.span(),
                format!("a graph has at most {} inputs", limits::FILTERS),
            ));
        }
        used.resize(used.len().max(input + 1), false);
        used[input] = true;
        Ok(Origin::Input(input))
    };
    let assigned = calls.iter().zip(origins).map(|(call, origins)| {
        origins
            .into_iter()
            .enumerate()
            .map(|(pad, origin)| origin.map_or_else(|| assign_input(call, pad), Ok))
            .collect()
    });
    Ok((assigned.collect::<Result<_>>()?, used.len()))
}

/// The input that a label such as `1`, `1:v` or `1:v:0` names: a file index, then one of FFmpeg's stream specifiers for
/// the first video stream. Without a file index, as in `v:0`, it names input 0 unless a filter defines the label.
fn parse_input_index(label: &str, calls: &[Call]) -> Option<usize> {
    let unsigned = label.strip_prefix('+').unwrap_or(label);
    let specifier = unsigned.trim_start_matches(|character: char| character.is_ascii_digit());
    let file_index = &unsigned[..unsigned.len() - specifier.len()];
    // A final `?` makes a stream optional, and `u` selects streams that can be decoded.
    let specifier = specifier.strip_suffix('?').unwrap_or(specifier);
    let fields: Vec<_> = specifier.split(':').filter(|field| !matches!(*field, "" | "u")).collect();
    match fields[..] {
        ["v" | "V"] | ["v" | "V", "0"] if file_index.is_empty() => {
            let is_defined = calls.iter().flat_map(|call| &call.outputs).any(|output| output.as_str() == label);
            (!is_defined).then_some(0)
        }
        [] | ["v" | "V" | "0"] | ["v" | "V", "0"] => file_index.parse().ok(),
        _ => None,
    }
}

fn create_label_error(label: &Snippet, calls: &[Call]) -> Error {
    let name = label.as_str();
    let mut defined = calls.iter().flat_map(|call| &call.outputs).map(Snippet::as_str);
    let nearest = find_nearest_name(name, defined.clone());
    if defined.any(|label| label == name) {
        return Error::text(label.span(), format!("`[{name}]` is already connected to another filter"))
            .with_help("use `split` to make a copy for each");
    }
    let help = match nearest {
        Some(nearest) => format!("did you mean `[{nearest}]`?"),
        None => "the graph's inputs are video streams, named `[0]`, `[1]`, or `[0:v]`, `[1:v]`".into(),
    };
    Error::text(label.span(), format!("no filter has the output `[{name}]`")).with_help(help)
}

/// Sorts the filters so that each follows its producers. A cycle is an error.
fn sort_topologically(calls: &[Call], origins: &[Vec<Origin>]) -> Result<Vec<usize>> {
    let mut order = Vec::with_capacity(calls.len());
    let mut path = Vec::new();
    let mut is_visited = vec![false; calls.len()];
    let mut is_sorted = vec![false; calls.len()];
    for root in 0..calls.len() {
        path.extend((!is_sorted[root]).then(|| (root, origins[root].iter())));
        while let Some((filter, producers)) = path.last_mut() {
            is_visited[*filter] = true;
            match producers.next() {
                Some(&Origin::Filter(producer)) if !is_sorted[producer] && is_visited[producer] => {
                    let call = &calls[producer];
                    return Err(Error::text(
                        call.instance_name.span(),
                        format!("`{}` depends on its own output", call.name()),
                    ));
                }
                Some(&Origin::Filter(producer)) if !is_sorted[producer] => {
                    path.push((producer, origins[producer].iter()))
                }
                Some(_) => {}
                None => {
                    is_sorted[*filter] = true;
                    order.push(*filter);
                    path.pop();
                }
            }
        }
    }
    Ok(order)
}
