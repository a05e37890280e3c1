//! Builds each stage's program by applying its filters.

use super::negotiate::{PadFormats, negotiate};
use super::stages::{self, StageFilters};
use super::topology::Origin;
use super::{Node, Script};
use crate::expr::{Dag, Interner, Precision, Scope, Type, Value};
use crate::filters::{FilterContext, SyncMode, mismatch_error, scaling, unify_field_order};
use crate::plan::timing::rescale;
use crate::plan::{HostInput, LinkId, Stage, Target, Timing};
use crate::planner::{Annotations, Image, Planner};
use crate::{Colour, Error, ErrorKind, Family, Picture, PixelFormat, Plan, Rational, Result, Stream};

const MICROSECOND: Rational = Rational::new(1, 1_000_000);

/// A filter or conversion applied in a stage, recorded for `explain`.
pub(super) struct Event {
    pub stage: usize,
    /// The filter, or `None` for an inserted conversion.
    pub filter: Option<usize>,
    pub input: Option<Picture>,
    pub output: Picture,
}

struct Builder<'s> {
    script: &'s Script,
    formats: Vec<PadFormats>,
    /// The colour tags for sources to use.
    colour: Colour,
    fuse: bool,
    plan: Plan,
    parameters: Interner<String>,
    /// The output link of each filter whose output is used outside its stage.
    links: Vec<LinkId>,
    /// The annotations of the image on each link.
    annotations: Vec<Annotations>,
    events: Vec<Event>,
}

pub(super) fn build(script: &Script, inputs: &[Stream], target: Target, fuse: bool) -> Result<(Plan, Vec<Event>)> {
    check_inputs(script, inputs)?;
    let first_yuv = inputs.iter().map(|input| input.picture).find(|picture| picture.format.family() == Family::Yuv);
    let mut builder = Builder {
        script,
        formats: negotiate(&Vec::from_iter(script.nodes.iter().map(|node| &node.filter)), &script.topology, inputs),
        colour: first_yuv.map(|picture| picture.assumed_colour()).unwrap_or_default(),
        fuse,
        plan: Plan {
            links: inputs.into(),
            input_count: inputs.len(),
            outputs: Vec::new(),
            stages: Vec::new(),
            parameters: Vec::new(),
            precompiled: None,
        },
        parameters: Interner::default(),
        links: vec![0; script.nodes.len()],
        annotations: vec![Annotations::default(); inputs.len()],
        events: Vec::new(),
    };
    for group in stages::group_filters(script) {
        builder.add_stage(&group, target)?;
    }
    builder.plan.outputs = script.topology.outputs.iter().map(|output| builder.links[output.0]).collect();
    for &(filter, _) in &script.topology.outputs {
        clear_inferred_tags(&mut builder.plan.links[builder.links[filter]].picture, script, filter, inputs);
    }
    builder.plan.parameters = builder.parameters.into_iter().collect();
    Ok((builder.plan, builder.events))
}

/// Clears each tag of `filter`'s `output` that is only the inferred value of a tag that the graph's input lacks. A tag
/// stays if an option specifies it, or if a reader of `output` would infer another value.
fn clear_inferred_tags(output: &mut Picture, script: &Script, mut filter: usize, inputs: &[Stream]) {
    fn clear<T: PartialEq>(
        tag: &mut Option<T>,
        get: fn(&Colour) -> Option<T>,
        known: &[Colour],
        inferred: [Colour; 2],
    ) {
        if known.iter().all(|tags| get(tags).is_none()) && inferred.iter().all(|tags| get(tags) == *tag) {
            *tag = None;
        }
    }
    let mut known = Vec::new();
    let input = loop {
        known.extend(&script.nodes[filter].filter.specified_tags);
        known.push(script.nodes[filter].filter.allowed_tags.select(Colour::default()));
        match script.topology.origins[filter].first() {
            Some(&Origin::Filter(producer)) => filter = producer,
            Some(&Origin::Input(input)) if inputs[input].picture.format.family() == output.format.family() => {
                break inputs[input].picture;
            }
            _ => return,
        }
    };
    known.push(input.colour);
    let Colour { primaries, transfer, .. } = output.colour;
    let untagged = Picture { colour: Colour { primaries, transfer, ..Colour::default() }, ..*output };
    let inferred = [input.assumed_colour(), untagged.assumed_colour()];
    clear(&mut output.colour.matrix, |tags| tags.matrix, &known, inferred);
    clear(&mut output.colour.range, |tags| tags.range, &known, inferred);
    clear(&mut output.colour.chroma_location, |tags| tags.chroma_location, &known, inferred);
}

fn check_inputs(script: &Script, inputs: &[Stream]) -> Result<()> {
    let usage = |message| Err(Error::new(ErrorKind::Usage, message));
    if inputs.len() != script.inputs() {
        let plural = if script.inputs() == 1 { "" } else { "s" };
        return usage(format!("the graph has {} input{plural}, got {}", script.inputs(), inputs.len()));
    }
    for (index, input) in inputs.iter().enumerate() {
        input.picture.check()?;
        let base = input.time_base;
        let rate = input.frame_rate;
        if [base.num, base.den, rate.num, rate.den].contains(&0) {
            return usage(format!("input {index} needs a time base and a frame rate, not {base} and {rate}"));
        }
    }
    Ok(())
}

/// Applies each filter to placeholder inputs, and reports only errors that have a span in its options.
pub(super) fn check(script: &Script) -> Result<()> {
    for node in &script.nodes {
        let dag = Dag::default();
        let formats = node.filter.formats;
        let planner = Planner::new(&dag, Target::GPU);
        // With four components, every formula is built.
        let format = formats.first.select_best(Some(PixelFormat::Yuva444p));
        let picture = Picture::new(format, 1920, 1080);
        let count = if matches!(node.filter.sync_mode, SyncMode::Previous) { 2 } else { node.filter.input_count };
        let inputs: Vec<_> = (0..count).map(|input| planner.add_input(input, picture)).collect();
        let context = FilterContext {
            planner: &planner,
            format,
            colour: Colour::default(),
            scaler: &script.scaler,
            enabled: dag.boolean(true),
            is_head: false,
        };
        match apply(node, context, &inputs) {
            Err(error) if error.span().is_some() => return Err(error),
            _ => {}
        }
    }
    Ok(())
}

impl Builder<'_> {
    fn add_stage(&mut self, group: &StageFilters, target: Target) -> Result<()> {
        let link = |origin: &Origin| match *origin {
            Origin::Input(input) => input,
            Origin::Filter(filter) => self.links[filter],
        };
        let inputs: Vec<LinkId> = group.origins.iter().map(link).collect();
        let streams: Vec<Stream> = inputs.iter().map(|&link| self.plan.links[link]).collect();
        let head = &self.script.nodes[group.filters[0]];
        let sync_mode = if group.head.is_some() { head.filter.sync_mode } else { SyncMode::Each };
        let (timing, time_base, frame_rate) =
            compute_timing(sync_mode, &streams).map_err(|error| error.at(head.span.clone()))?;

        let dag = Dag::with_capacity(224);
        let planner = Planner::new(&dag, target);
        let mut input_images = Vec::new();
        for port in 0..timing.program_input_count(inputs.len()) {
            let pad = port % inputs.len();
            let mut image =
                Image { annotations: self.annotations[inputs[pad]], ..planner.add_input(port, streams[pad].picture) };
            if matches!(group.origins[pad], Origin::Input(_)) {
                image = image.with_assumed_tags();
            }
            for &filter in &group.input_chains[pad] {
                image = self.apply_filter(&planner, filter, vec![image], false)?;
            }
            input_images.push(image);
        }
        let mut results: Vec<(usize, Image)> = Vec::with_capacity(group.filters.len());
        let find = |results: &[(usize, Image)], filter: usize| {
            results.iter().rposition(|results| results.0 == filter).unwrap_or(0)
        };
        for &filter in &group.filters {
            let is_head = group.head == Some(filter);
            let image = |origin: &Origin| match *origin {
                Origin::Input(_) => input_images[0].clone(),
                Origin::Filter(producer) => results[find(&results, producer)].1.clone(),
            };
            let images = if is_head {
                input_images.clone()
            } else {
                self.script.topology.origins[filter].iter().map(image).collect()
            };
            results.push((filter, self.apply_filter(&planner, filter, images, is_head)?));
        }

        let images: Vec<_> = group.outputs.iter().map(|&filter| results[find(&results, filter)].1.clone()).collect();
        let program = planner.finish(&images, &mut self.parameters);
        for (&filter, image) in group.outputs.iter().zip(images) {
            self.links[filter] = self.plan.links.len();
            self.plan.links.push(Stream { picture: image.picture, time_base, frame_rate });
            self.annotations.push(image.annotations);
        }
        let outputs = group.outputs.iter().map(|&filter| self.links[filter]).collect();
        self.plan.stages.push(Stage { timing, inputs, outputs, program });
        Ok(())
    }

    /// Converts a filter's inputs to the negotiated formats, and applies the filter.
    fn apply_filter<'d>(
        &mut self,
        planner: &Planner<'d>,
        filter: usize,
        mut inputs: Vec<Image<'d>>,
        is_head: bool,
    ) -> Result<Image<'d>> {
        let node = &self.script.nodes[filter];
        let stage = self.plan.stages.len();
        let formats = &self.formats[filter];
        let scaler = &self.script.scaler;
        let add_span = |error: Error| error.at(node.span.clone());
        let colour = select_common_tags(node, &inputs, formats);
        for (image, &format) in inputs.iter_mut().zip(formats.inputs.iter().cycle()) {
            let required = if format.family() == Family::Yuv { colour } else { Colour::default() };
            let tags = &mut image.picture.colour;
            if image.picture.format.family() == Family::Yuv && tags.matrix.is_none() && tags.range.is_none() {
                (tags.matrix, tags.range) = (required.matrix, required.range);
            }
            let differs = required.matrix.is_some_and(|matrix| tags.matrix != Some(matrix))
                || required.range.is_some_and(|range| tags.range != Some(range));
            if differs || image.picture.format != format {
                let input = Some(image.picture);
                *image = scaling::convert(planner, image, format, required, scaler).map_err(add_span)?;
                self.events.push(Event { stage, filter: None, input, output: image.picture });
            }
        }
        unify_field_order(planner, &mut inputs);
        let enabled = planner.dag.boolean(true);
        let context = FilterContext { planner, format: formats.output, colour: self.colour, scaler, enabled, is_head };
        let image = apply(node, context, &inputs).map_err(add_span)?;
        let input = inputs.first().map(|image| image.picture);
        self.events.push(Event { stage, filter: Some(filter), input, output: image.picture });
        let image = inputs.iter().take(1).fold(image, Image::inherit_annotations);
        Ok(if self.fuse { image } else { planner.materialize(&image).inherit_annotations(&image) })
    }
}

/// Returns the matrix and range required of all of a filter's YUV inputs. A `None` tag is unconstrained.
fn select_common_tags(node: &Node, inputs: &[Image], formats: &PadFormats) -> Colour {
    let is_tagged_yuv = |picture: &Picture| picture.format.family() == Family::Yuv && picture.colour.matrix.is_some();
    let tagged = inputs.iter().map(|image| image.picture).find(is_tagged_yuv);
    if formats.inputs.iter().filter(|format| format.family() == Family::Yuv).count() < 2 {
        return node.filter.allowed_tags.select(tagged.map(|picture| picture.colour).unwrap_or_default());
    }
    let untagged = Picture { format: formats.inputs[0], colour: Colour::default(), ..inputs[0].picture };
    let Colour { matrix, range, .. } = tagged.unwrap_or(untagged).assumed_colour();
    let range = if untagged.format.is_jpeg() { untagged.assumed_colour().range } else { range };
    Colour { matrix, range, ..Colour::default() }
}

/// Applies a filter. Its first input passes through while it is disabled or a secondary input has no frame.
fn apply<'d>(node: &Node, mut context: FilterContext<'_, 'd>, inputs: &[Image<'d>]) -> Result<Image<'d>> {
    if let Some(enable) = &node.enable {
        let [width, height] = context.planner.dag.size((inputs[0].picture.width, inputs[0].picture.height));
        let index = context.index();
        let scope = Scope::new(context.planner.dag, Precision::Exact).with_sample_id(move || vec![index.to_int()]);
        let scope = scope
            .with_variable("t", context.time())
            .with_variable("n", index)
            .with_variable("w", width)
            .with_variable("h", height);
        context.enabled = enable.build(&scope)?.abs().ge(0.5);
    }
    if context.is_head
        && matches!(node.filter.sync_mode, SyncMode::Sync { rules, .. } if rules.pass || !rules.wait_for_all)
    {
        let present = |input| context.planner.frame_input(HostInput::Present(input)).cast(Type::Bool);
        context.enabled = (1..inputs.len()).map(present).fold(context.enabled, |all: Value, present| all & present);
    }
    let image = (node.filter.apply)(&context, inputs)?;
    if context.enabled.as_constant() == Some(1.0) {
        return Ok(image);
    }
    let layout = |picture: Picture| (picture.format, picture.width, picture.height);
    // Without `enable`, only an input that has ended bypasses the filter, and the output keeps its format.
    let bypass = match node.enable.is_none() && inputs[0].picture.format != image.picture.format {
        true => {
            scaling::convert(context.planner, &inputs[0], image.picture.format, image.picture.colour, context.scaler)?
        }
        false => inputs[0].clone(),
    };
    if layout(image.picture) != layout(bypass.picture) {
        let input = inputs[0].picture;
        let output = image.picture;
        return Err(mismatch_error(format!("the filter converts {input} to {output}, so it cannot be bypassed")));
    }
    Ok(Image::new(image.picture, |index| context.enabled.select(image.components[index], bypass.components[index])))
}

/// A stage's timing, and the time base and frame rate of its outputs.
fn compute_timing(sync_mode: SyncMode, inputs: &[Stream]) -> Result<(Timing, Rational, Rational)> {
    let with_first_input_rate = |timing| Ok((timing, inputs[0].time_base, inputs[0].frame_rate));
    match sync_mode {
        SyncMode::Each => with_first_input_rate(Timing::Each),
        SyncMode::Previous => with_first_input_rate(Timing::Previous),
        SyncMode::Source { rate, duration } => {
            // Frames whose time, to the nearest microsecond, is before the end.
            let frames = duration.map(|duration| {
                let ticks = u128::from((2 * duration.unsigned_abs()).saturating_sub(1)) * u128::from(rate.num);
                u64::try_from(ticks.div_ceil(2_000_000 * u128::from(rate.den))).unwrap_or(u64::MAX)
            });
            Ok((Timing::Source { frames }, rate.inverse(), rate))
        }
        SyncMode::Sync { rules, uses_first_time_base: true } => with_first_input_rate(Timing::Sync(rules)),
        SyncMode::Sync { rules, uses_first_time_base: false } => {
            let driving_rates =
                inputs.iter().take(if rules.peers { inputs.len() } else { 1 }).map(|input| input.frame_rate);
            let fastest =
                driving_rates.max_by(|a, b| a.to_f64().total_cmp(&b.to_f64())).unwrap_or(inputs[0].frame_rate);
            Ok((Timing::Sync(rules), rules.time_base(inputs), fastest))
        }
        SyncMode::Transition { offset, duration } => {
            let first = inputs[0].frame_rate;
            let second = inputs[1].frame_rate;
            if first.to_f64() != second.to_f64() {
                return Err(mismatch_error(format!(
                    "the inputs must have the same frame rate, but have {first} and {second}"
                )));
            }
            let [offset, duration] = [offset, duration].map(|time| rescale(time, MICROSECOND, inputs[0].time_base));
            with_first_input_rate(Timing::Transition { offset, duration })
        }
    }
}
