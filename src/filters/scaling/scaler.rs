//! Converts an image to another format, size, matrix, range and chroma location, with a single rounding.

use super::alpha::{build_opacity, premultiply, to_alpha, unpremultiply};
use super::coding::{Coding, Mix, require_convertible_matrix, weighted_sum};
use super::dither::Dither;
use super::kernel::{BuiltKernel, Shape, Tuning};
use crate::expr::Value;
use crate::filters::fields::resample_fields;
use crate::plan::Edge;
use crate::planner::{Axis, Channel, Grid, Image, Planner, Size, compute_grid, saturate_sample};
use crate::text::unknown_name_error;
use crate::{Colour, Error, Family, Matrix, Picture, PixelFormat, Range, Result};

/// Flags that request default behaviour or logging.
const IGNORED_FLAGS: [&str; 6] =
    ["accurate_rnd", "full_chroma_int", "full_chroma_inp", "bitexact", "print_info", "unstable"];

/// How to resample and round.
#[derive(Clone, Debug, Default)]
pub(crate) struct Scaler {
    /// `None` means bicubic.
    pub(super) kernel: Option<Shape>,
    /// `None` means the same as `kernel`.
    pub(super) chroma_kernel: Option<Shape>,
    pub(super) tuning: Tuning,
    pub(super) dither: Option<Dither>,
}

/// A channel to resample, and how it contributes to the output components.
struct FilteredChannel<'d> {
    channel: Channel<'d>,
    /// The channel of the opacity by which it is premultiplied, if it is.
    opacity: Option<Channel<'d>>,
    /// Its weight in each output component, by index.
    weights: Vec<(usize, f64)>,
}

/// Converts `image` to `format`, and to the matrix and range of `colour` where they are specified.
pub(crate) fn convert<'d>(
    planner: &Planner<'d>,
    image: &Image<'d>,
    format: PixelFormat,
    colour: Colour,
    scaler: &Scaler,
) -> Result<Image<'d>> {
    scaler.recode(planner, image, merge_tags(&image.picture, Picture { format, ..image.picture }, colour))
}

/// Returns `to` with the `specified` tags. The other tags are derived from `from`.
pub(super) fn merge_tags(from: &Picture, to: Picture, specified: Colour) -> Picture {
    let source_tags = from.assumed_colour();
    let families = (from.format.family(), to.format.family());
    let primaries = specified.primaries.or(source_tags.primaries);
    let transfer = specified.transfer.or(source_tags.transfer);
    let default_tags = Picture { colour: Colour { primaries, transfer, ..Colour::default() }, ..to }.assumed_colour();
    let matrix = match families {
        (_, Family::Rgb) => Some(Matrix::Rgb),
        (Family::Rgb, _) => specified.matrix.or(default_tags.matrix),
        // Grey has no chroma, so its default matrix says nothing about the YUV that is made from it.
        (Family::Gray, Family::Yuv) if source_tags.matrix == Some(Matrix::Bt470bg) => {
            specified.matrix.or(default_tags.matrix)
        }
        _ => specified.matrix.or(source_tags.matrix),
    };
    let range = match families {
        _ if families.1 == Family::Rgb || to.format.is_jpeg() || to.format.is_float() => Some(Range::Full),
        (Family::Yuv, Family::Yuv) | (Family::Gray, Family::Gray) => specified.range.or(source_tags.range),
        _ => specified.range.or(default_tags.range),
    };
    let colour = Colour {
        matrix,
        range,
        primaries,
        transfer,
        chroma_location: specified.chroma_location.or(source_tags.chroma_location),
    };
    Picture { colour, is_premultiplied: to.is_premultiplied && to.format.has_alpha(), ..to }
}

/// Returns the grid of a component when `image` is converted to `to`: the one that the tags state, unless the conversion
/// changes neither the size nor the tagged grid. Chroma that a flip displaced then stays where it is, unfiltered.
fn select_output_grid(image: &Image, to: &Picture, component: usize) -> Grid {
    let from = &image.picture;
    let tagged = compute_grid(to, component);
    let is_unchanged =
        (from.width, from.height) == (to.width, to.height) && compute_grid(from, 1) == compute_grid(to, 1);
    if is_unchanged && tagged == compute_grid(to, 1) { image.compute_grid(1) } else { tagged }
}

/// Applies `resample` to `channels` of the picture `from`, by field if that would otherwise mix the fields.
fn resample_frame<'d>(
    planner: &Planner<'d>,
    from: &Picture,
    channels: &[Channel<'d>],
    resample: impl Fn(&[Channel<'d>]) -> Vec<Value<'d>>,
) -> Vec<Value<'d>> {
    let mixes_rows = channels.iter().any(|channel| (channel.axes[1].step, channel.axes[1].origin) != (1.0, 0.0));
    if from.field_order.is_interlaced() && mixes_rows {
        resample_fields(planner, channels, resample)
    } else {
        resample(channels)
    }
}

/// Returns `picture` in 16-bit 4:4:4, for intermediate results between two passes.
pub(super) fn to_yuv444p16(picture: Picture) -> Picture {
    let format = if picture.format.has_alpha() { PixelFormat::Yuva444p16 } else { PixelFormat::Yuv444p16 };
    Picture { format, colour: picture.assumed_colour(), ..picture }
}

/// Returns the number of bits that a loaded sample of `format` can have: 16 in `yuv420p10`, but 10 in `p010`.
fn count_sample_bits(format: PixelFormat) -> u32 {
    if format.has_bit_fields() { format.depth() } else { 8 * format.sample_bytes() - format.components()[0].shift }
}

impl Scaler {
    /// Every flag that [`Self::from_flags`] accepts.
    pub(super) fn flag_names() -> impl Iterator<Item = &'static str> {
        Shape::names().chain(["bicublin"]).chain(IGNORED_FLAGS)
    }

    /// Parses the value of `flags` or `sws_flags`. Errors point at `span`.
    pub fn from_flags(flags: &str, span: std::ops::Range<usize>) -> Result<Self> {
        let mut scaler = Self::default();
        for flag in flags.split('+').map(str::trim).filter(|flag| !flag.is_empty() && !IGNORED_FLAGS.contains(flag)) {
            if scaler.kernel.is_some() && Shape::from_name(flag).is_some() {
                return Err(Error::text(span, format!("`{flags}` names two kernels")));
            }
            scaler.chroma_kernel = (flag == "bicublin").then(Shape::bilinear);
            scaler.kernel = Shape::from_name(flag).or((flag == "bicublin").then(Shape::bicubic));
            if scaler.kernel.is_none() {
                return Err(unknown_name_error("scaler flag", flag, span, Self::flag_names()));
            }
        }
        Ok(scaler)
    }

    /// Converts `image` to the picture `to`, ignoring transfer and primaries.
    pub(super) fn recode<'d>(&self, planner: &Planner<'d>, image: &Image<'d>, to: Picture) -> Result<Image<'d>> {
        if image.picture.colour.matrix != to.colour.matrix {
            require_convertible_matrix(&image.picture)?;
            require_convertible_matrix(&to)?;
        }
        let mixes = Coding::of(&image.picture).compute_mixes(Coding::of(&to));
        let mut terms = vec![Vec::new(); mixes.len()];
        let is_subsampled = |&output: &usize| to.format.component_subsampling(output) != (0, 0);
        let (subsampled_outputs, full_size_outputs): (Vec<_>, _) = (0..mixes.len()).partition(is_subsampled);
        for outputs in [subsampled_outputs, full_size_outputs] {
            self.collect_terms(planner, image, (&to, &outputs), &mixes, &mut terms)?;
        }
        let from = image.picture.format;
        let output = Image::new(to, |output| match terms[output][..] {
            // An unchanged sample keeps its bits, limited to the output format's range.
            [(1.0, sample)]
                if mixes[output].offset == 0.0
                    && from.depth() == to.format.depth()
                    && image.components.contains(&sample) =>
            {
                let is_narrower = count_sample_bits(to.format) < count_sample_bits(from);
                if is_narrower { sample.min(to.format.peak() as i32) } else { sample }
            }
            ref terms => {
                let sum = weighted_sum(planner.dag, terms.iter().copied(), mixes[output].offset);
                self.round(planner, sum, to.format, output)
            }
        });
        Ok(output.with_chroma_grid(select_output_grid(image, &to, 1)).inherit_annotations(image))
    }

    fn round<'d>(&self, planner: &Planner<'d>, value: Value<'d>, format: PixelFormat, component: usize) -> Value<'d> {
        let dither = self.dither.filter(|_| !format.is_float());
        saturate_sample(
            dither.map_or(value, |dither| value + dither.offset(planner.x(), planner.y())),
            format,
            component,
        )
    }

    /// Appends to `terms` the weights and resampled values of `outputs`, which share one sample grid.
    fn collect_terms<'d>(
        &self,
        planner: &Planner<'d>,
        image: &Image<'d>,
        (to, outputs): (&Picture, &[usize]),
        mixes: &[Mix],
        terms: &mut [Vec<(f64, Value<'d>)>],
    ) -> Result<()> {
        let is_chroma = |&input: &usize| image.picture.format.family() == Family::Yuv && matches!(input, 1 | 2);
        let weight = |output: usize, input: usize| mixes[output].weights[input];
        let used =
            (0..image.components.len()).filter(|&input| outputs.iter().any(|&output| weight(output, input) != 0.0));
        let from = image.picture;
        // Without alpha in the output every pixel is visible, so all have the same weight.
        let is_alpha_weighted = from.has_straight_alpha() && to.format.has_alpha();
        let alpha_index = from.format.alpha_index();
        let (chroma, others): (Vec<_>, Vec<_>) = used.partition(is_chroma);
        let (alpha, others) = others.into_iter().partition(|&input| is_alpha_weighted && Some(input) == alpha_index);
        let mut filtered = Vec::new();
        let mut add = |value: Value<'d>, weights: Vec<(usize, f64)>| {
            for (output, weight) in weights.into_iter().filter(|&(_, weight)| weight != 0.0) {
                terms[output].push((weight, value));
            }
        };
        for inputs in [others, chroma, alpha].into_iter().filter(|inputs| !inputs.is_empty()) {
            let weights = |input: usize| outputs.iter().map(|&output| (output, weight(output, input))).collect();
            let involves_chroma = is_chroma(&inputs[0]) || to.format.component_subsampling(outputs[0]) != (0, 0);
            let kernel = self.chroma_kernel.as_ref().filter(|_| involves_chroma).or(self.kernel.as_ref());
            let kernel = kernel.cloned().unwrap_or_else(Shape::bicubic);
            let Some(axes) = self.build_axes(planner, &kernel, (image, inputs[0]), (to, outputs[0]))? else {
                inputs.iter().for_each(|&input| add(image.components[input], weights(input)));
                continue;
            };
            let cheap = planner.limit_cost(image, planner.costs().max_fused_resample_load);
            let source = |input: usize| cheap.components[input];
            let consumers = outputs.iter().filter(|&&output| inputs.iter().any(|&input| weight(output, input) != 0.0));
            // Mixing and filtering commute, so filter the inputs or the outputs, whichever are fewer.
            let sources: Vec<_> = if consumers.clone().count() < inputs.len() {
                let terms = |output| inputs.iter().map(move |&input| (weight(output, input), source(input)));
                consumers.map(|&output| (weighted_sum(planner.dag, terms(output), 0.0), vec![(output, 1.0)])).collect()
            } else {
                inputs.iter().map(|&input| (source(input), weights(input))).collect()
            };
            for (source, weights) in sources {
                if matches!(kernel, Shape::Nearest) {
                    let sample = |channels: &[Channel<'d>]| vec![channels[0].sample_nearest(planner)];
                    add(resample_frame(planner, &from, &[Channel { source, axes }], sample)[0], weights);
                    continue;
                }
                let opacity = is_alpha_weighted.then(|| build_opacity(planner, &cheap, inputs[0]));
                let source = match opacity {
                    Some(opacity) if Some(inputs[0]) == alpha_index => opacity,
                    Some(opacity) => premultiply(source, opacity, from.format),
                    None => source,
                };
                let opacity = opacity.map(|source| Channel { source, axes });
                filtered.push(FilteredChannel { channel: Channel { source, axes }, opacity, weights });
            }
        }
        let mut channels: Vec<_> = filtered.iter().map(|filtered| filtered.channel).collect();
        for opacity in filtered.iter().filter_map(|filtered| filtered.opacity) {
            if !channels.contains(&opacity) {
                channels.push(opacity);
            }
        }
        let results = resample_frame(planner, &from, &channels, |channels| planner.resample("resample", channels));
        for (FilteredChannel { channel, opacity, weights }, &result) in filtered.into_iter().zip(&results) {
            let value = match channels.iter().position(|&other| Some(other) == opacity) {
                Some(_) if opacity == Some(channel) => to_alpha(result, from.format),
                Some(index) => unpremultiply(result, results[index]),
                None => result,
            };
            add(value, weights);
        }
        Ok(())
    }

    /// Returns the resampling axes between two components, or `None` if their sample positions coincide.
    fn build_axes<'d>(
        &self,
        planner: &Planner<'d>,
        kernel: &Shape,
        (image, input): (&Image<'d>, usize),
        to: (&Picture, usize),
    ) -> Result<Option<[Axis<'d>; 2]>> {
        let from = (&image.picture, input);
        let axis = |axis: usize| -> Result<Option<Axis<'d>>> {
            let select_axis = |size: Size| <[u32; 2]>::from(size)[axis];
            let [source_length, output_length] =
                [from, to].map(|(picture, component)| select_axis(picture.component_size(component)));
            let [input_dimension, output_dimension] =
                [from.0, to.0].map(|picture| f64::from(select_axis((picture.width, picture.height))));
            let (input_spacing, input_offset) = image.compute_grid(input)[axis];
            let (output_spacing, output_offset) = select_output_grid(image, to.0, to.1)[axis];
            let ratio = input_dimension / output_dimension;
            let step = ratio * output_spacing / input_spacing;
            let origin = ((output_offset + 0.5) * ratio - 0.5 - input_offset) / input_spacing;
            if (step, origin) == (1.0, 0.0) && output_length <= source_length {
                return Ok(None);
            }
            let built = self.tuning.build(planner, kernel, step.max(1.0))?;
            let is_on_sample = |output: u32| (origin + f64::from(output) * step + 1e-9).rem_euclid(1.0) < 1e-6;
            if matches!(kernel, Shape::Custom { .. }) && (0..output_length).any(is_on_sample) {
                built.check_centre(kernel)?;
            }
            let BuiltKernel { weight, support } = built.with_run_time_check(kernel);
            Ok(Some(Axis {
                source_length,
                output_length,
                step,
                origin,
                support,
                weight,
                is_normalised: true,
                edge: Edge::Mirror,
            }))
        };
        let sources = from.0.component_size(from.1);
        let sizes = to.0.component_size(to.1);
        let unchanged =
            |source_length, output_length| Axis { output_length, ..Axis::identity(planner.dag, source_length) };
        Ok(match (axis(0)?, axis(1)?) {
            (None, None) => None,
            (x_axis, y_axis) => Some([
                x_axis.unwrap_or_else(|| unchanged(sources.0, sizes.0)),
                y_axis.unwrap_or_else(|| unchanged(sources.1, sizes.1)),
            ]),
        })
    }

    /// Converts `image` to float RGB of the given size. It keeps its alpha if the final format `output` has one.
    pub(super) fn to_rgb<'d>(
        &self,
        planner: &Planner<'d>,
        image: &Image<'d>,
        (width, height): Size,
        output: PixelFormat,
    ) -> Result<Image<'d>> {
        let has_alpha = image.picture.format.has_alpha() && output.has_alpha();
        let format = if has_alpha { PixelFormat::Gbrapf32 } else { PixelFormat::Gbrpf32 };
        let Picture { field_order, is_premultiplied, .. } = image.picture;
        self.recode(planner, image, Picture { field_order, is_premultiplied, ..Picture::new(format, width, height) })
    }

    /// Converts an expensive float RGB image to `to`. Chroma is subsampled from a 16-bit intermediate.
    pub(super) fn finish<'d>(&self, planner: &Planner<'d>, rgb: &Image<'d>, to: Picture) -> Result<Image<'d>> {
        if to.format.subsampling() == (0, 0) {
            return self.recode(planner, rgb, to);
        }
        let intermediate = Picture { width: rgb.picture.width, height: rgb.picture.height, ..to_yuv444p16(to) };
        self.recode(planner, &Self::default().recode(planner, rgb, intermediate)?, to)
    }
}
