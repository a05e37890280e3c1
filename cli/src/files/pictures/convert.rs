//! Converts pictures before they enter the graph: to another colour space, and to a sequence's pixel format.

use std::io;
use std::path::PathBuf;

use moxcms::{Layout, TransformOptions};
use pixjit::{Frame, Graph, Picture, Rational, Stream};

use super::{ColourDescription, Result, find_reference, is_grey};
use crate::args::RunArgs;
use crate::conversion::build_conversion_filters;
use crate::files::{Format, Input, Source, raw};
use crate::graph_settings::GraphSettings;

/// Converts the pictures among `inputs` to one colour space: the reference input's if the graph and every output can
/// represent it, and otherwise sRGB. Other grey inputs are masks, whose values stay as they are.
pub fn unify_colour_spaces(inputs: Vec<Input>, args: &RunArgs, settings: &GraphSettings) -> Vec<Input> {
    if inputs.is_empty() || settings.overrides_colour_space {
        return inputs;
    }
    let reference_index = find_reference(inputs.iter().map(|input| &input.info));
    let holds_description = |path: &PathBuf| {
        matches!(Format::from_path(path, !args.graph_args.raw.is_empty()), Format::Picture(_) | Format::Raw)
    };
    let reads_tags = settings.converts_primaries || settings.converts_transfer;
    let is_representable = |reference: &ColourDescription| {
        !reference.is_video()
            && (reference.has_tags() || !reads_tags)
            && (settings.converts_primaries || args.outputs.iter().all(holds_description))
    };
    let target = inputs[reference_index].info.colour_description.clone().filter(is_representable).unwrap_or_default();

    let convert_input = |(index, mut input): (usize, Input)| {
        let picture = &mut input.info.stream.picture;
        let is_mask = index != reference_index && is_grey(picture.format);
        let Some(from) = input.info.colour_description.take_if(|from| !is_mask && from.needs_conversion(&target))
        else {
            return input;
        };
        picture.colour = target.apply_tags(picture.colour);
        input.info.colour_description = Some(target.clone());
        input.map_source(|source| Box::new(ColourConverter { source, from, to: target.clone() }))
    };
    inputs.into_iter().enumerate().map(convert_input).collect()
}

struct ColourConverter {
    source: Box<dyn Source>,
    from: ColourDescription,
    to: ColourDescription,
}

impl Source for ColourConverter {
    fn read_header(&mut self) -> io::Result<Option<Picture>> {
        self.source.read_header()
    }

    fn read_samples(&mut self, frame: &mut Frame) -> io::Result<()> {
        let mut original = Frame::new(frame.context(), frame.picture(), frame.residence()).map_err(io::Error::other)?;
        self.source.read_samples(&mut original)?;
        frame.pts = original.pts;
        convert_frame(&original, &self.from, frame, &self.to).map_err(io::Error::other)
    }
}

/// Fills `output` with `input`, which has the same size.
pub fn convert_frame(
    input: &Frame,
    from: &ColourDescription,
    output: &mut Frame,
    to: &ColourDescription,
) -> Result<()> {
    let mut frame = input.clone();
    if from.needs_conversion(to) {
        frame = apply_filters(input, "format=rgba64le")?;
        transform_colours(&mut frame, from, to).map_err(|error| format!("cannot apply the colour profile: {error}"))?;
    }
    let mut target = output.picture();
    // Only the descriptions determine the colour space.
    target.colour.primaries = frame.picture().colour.primaries;
    target.colour.transfer = frame.picture().colour.transfer;
    if let Some(filters) = build_conversion_filters(frame.picture(), target) {
        frame = apply_filters(&frame, &filters)?;
    }
    Ok(raw::read_frame(&mut &frame.to_packed()?[..], output)?)
}

fn apply_filters(frame: &Frame, filters: &str) -> pixjit::Result<Frame> {
    Graph::new(frame.context(), filters, &[Stream::new(frame.picture(), Rational::new(1, 1))])?.filter(&[frame])
}

/// Converts a frame of `rgba64le` in place.
fn transform_colours(frame: &mut Frame, from: &ColourDescription, to: &ColourDescription) -> Result<()> {
    let options = TransformOptions { allow_use_cicp_transfer: false, ..TransformOptions::default() };
    let transform = from.to_profile().create_transform_16bit(Layout::Rgba, &to.to_profile(), Layout::Rgba, options)?;
    let Picture { width, height, .. } = frame.picture();
    let stride = frame.stride(0);
    let mut converted = vec![0; width as usize * 4];
    for row in frame.plane_mut(0)?.chunks_mut(stride).take(height as usize) {
        let samples = &mut row.as_chunks_mut().0[..converted.len()];
        let original: Vec<_> = samples.iter().copied().map(u16::from_le_bytes).collect();
        transform.transform(&original, &mut converted)?;
        samples.iter_mut().zip(&converted).for_each(|(sample, value)| *sample = value.to_le_bytes());
    }
    Ok(())
}
