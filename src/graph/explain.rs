//! Describes a plan as text, for `explain`.

use super::Script;
use super::build::Event;
use crate::expr::Precision;
use crate::plan::{LinkId, Timing};
use crate::specialize::{Dispatch, KernelPlan, KernelProgram};
use crate::{Colour, Family, Picture, Plan};

pub(super) fn describe(script: &Script, plan: &Plan, kernels: &KernelPlan, events: &[Event]) -> String {
    let mut lines = Vec::new();
    let stream = |link: LinkId| format!("{} at {} fps", plan.links[link].picture, plan.links[link].frame_rate);
    for (input, picture) in plan.links[..plan.input_count].iter().map(|stream| stream.picture).enumerate() {
        lines.push(format!("input {input}: {}{}", stream(input), describe_tags(&picture)));
    }
    let mut total = 0;
    for (index, stage) in plan.stages.iter().enumerate() {
        let sources: Vec<_> = stage.inputs.iter().map(|&link| describe_origin(plan, link)).collect();
        lines.push(format!("stage {index}: {}", describe_timing(&stage.timing, &sources.join(" and "))));
        lines.extend(events.iter().filter(|event| event.stage == index).map(|event| describe_event(script, event)));
        total += describe_passes(&kernels.programs[index], &mut lines);
    }
    for (output, &link) in plan.outputs.iter().enumerate() {
        lines.push(format!("output {output}: {}{}", stream(link), describe_tags(&plan.links[link].picture)));
    }
    if !plan.parameters.is_empty() {
        lines.push(format!("parameters: ${}", plan.parameters.join(", $")));
    }
    lines.push(format!("passes a frame: {total}\n"));
    lines.join("\n")
}

fn describe_origin(plan: &Plan, link: LinkId) -> String {
    let stage = plan.stages.iter().position(|stage| stage.outputs.contains(&link));
    stage.map_or(format!("input {link}"), |stage| format!("stage {stage}"))
}

fn describe_timing(timing: &Timing, sources: &str) -> String {
    match timing {
        Timing::Each => format!("each frame of {sources}"),
        Timing::Source { frames: Some(frames) } => format!("a source of {frames} frames"),
        Timing::Source { frames: None } => "a source without end".into(),
        Timing::Previous => format!("each frame of {sources}, with the one before"),
        Timing::Sync(_) => format!("{sources}, paired by time"),
        Timing::Transition { .. } => format!("{sources}, one after the other"),
    }
}

/// Lists the tags that apply to a picture's format, and marks the unspecified ones as assumed.
fn describe_tags(picture: &Picture) -> String {
    let names = |colour: Colour| {
        [
            ("matrix", colour.matrix.filter(|_| picture.format.family() == Family::Yuv).map(|tag| tag.name())),
            ("range", colour.range.map(|tag| tag.name())),
            ("chroma", colour.chroma_location.filter(|_| picture.format.subsampling() != (0, 0)).map(|tag| tag.name())),
            ("primaries", colour.primaries.map(|tag| tag.name())),
            ("transfer", colour.transfer.map(|tag| tag.name())),
        ]
    };
    let pairs = names(picture.assumed_colour()).into_iter().zip(names(picture.colour));
    let listed = pairs.filter_map(|((tag, value), (_, specified))| {
        Some(format!(", {tag} {}{}", value?, if specified.is_some() { "" } else { " (assumed)" }))
    });
    listed.collect()
}

fn describe_event(script: &Script, event: &Event) -> String {
    let change = match event.input {
        Some(input) if input != event.output => {
            let new_tags =
                if input.colour == event.output.colour { String::new() } else { describe_tags(&event.output) };
            format!("{input} -> {}{new_tags}", event.output)
        }
        Some(input) => input.to_string(),
        None => format!("{}{}", event.output, describe_tags(&event.output)),
    };
    let Some(node) = event.filter.map(|filter| &script.nodes[filter]) else {
        return format!("  inserted conversion: {change}");
    };
    let precision = match node.filter.precision {
        Some(Precision::Exact) => ", precision exact",
        Some(Precision::Fast) => ", precision fast",
        Some(Precision::Single) => ", precision f32",
        None => "",
    };
    format!("  {}: {change}{precision}", &script.text[node.span.clone()])
}

/// Adds a line for each level of a program, and returns the number of levels that run for every frame.
fn describe_passes(program: &KernelProgram, lines: &mut Vec<String>) -> usize {
    let describe = |dispatch: &Dispatch| {
        format!("{} ({})", dispatch.label, if dispatch.kernel.uses_f64() { "f64" } else { "32-bit" })
    };
    let mut pass_count = 0;
    for level in program.dispatches.chunk_by(|a, b| a.level == b.level) {
        let fills_tables = program.writes_persistent_buffer(&level[0]);
        pass_count += usize::from(!fills_tables);
        let title = if fills_tables { "tables".into() } else { format!("pass {pass_count}") };
        lines.push(format!("  {title}: {}", level.iter().map(describe).collect::<Vec<_>>().join(", ")));
    }
    pass_count
}
