//! `pixel`: one vector formula for all components of a pixel, on values from 0 to 1 in any format.

use super::alpha::to_opacity;
use super::coding::{Coding, require_convertible_matrix};
use super::light::{Curve, Direction, Rgb, TransferContext, get_primaries};
use super::scaler::{merge_tags, to_yuv444p16};
use crate::expr::Term;
use crate::filters::fields::{locate_covered_pixel, locate_sample_row};
use crate::filters::prelude::*;
use crate::planner::{Planner, saturate_sample};
use crate::{Colour, Error};

filters! {
    /// Computes each pixel with one vector formula, on values from 0 to 1.
    PIXEL("pixel", timeline) = |options: Options, arguments| create(options, arguments);
}

options! {
    struct Options {
        /// The formula. Required.
        expr: Option<Deferred> = deferred_formula();
        /// The colour space of the formula: gamma-encoded `rgb`, `linear` RGB or `yuv`.
        space: Space = keyword(&[("rgb", Space::Rgb), ("linear", Space::Linear), ("yuv", Space::Yuv)]), "rgb";
        /// The number of inputs. If omitted, as many as the formula references.
        inputs: Option<i32> = integer(1..=MAX_INPUTS as i32);
        precision: Precision = PRECISION, "fast";
        sync: FrameSync;
    }
}

const MAX_INPUTS: usize = 64;

/// The colour space of a formula's inputs and result.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Space {
    Rgb,
    Linear,
    Yuv,
}

struct Pixel {
    formula: Formula,
    space: Space,
    /// The names of each input's colour and alpha.
    names: Vec<[String; 2]>,
    precision: Precision,
}

fn create(options: Options, arguments: &Arguments) -> Result<Filter> {
    let Some(expr) = options.expr.map(|expr| arguments.get(expr)) else {
        return Err(arguments.error("`pixel` needs a formula").with_help("try `pixel='1-c'`"));
    };
    let formula = expr.parse_formula()?;
    let input_count = options.inputs.map_or_else(|| count_inputs(&formula), |count| count as usize);
    let names = (0..input_count).map(|input| [format!("c{input}"), format!("a{input}")]).collect();
    let pixel = Pixel { formula, space: options.space, names, precision: options.precision };

    let mut rules = options.sync.to_rules();
    rules.wait_for_all = !rules.pass;
    // If the first input can be passed through, the output must have its format.
    let keeps_format = rules.pass || arguments.has_enable();
    let any = FormatSet::ALL;
    Ok(Filter {
        input_count,
        formats: Formats { first: any, others: Some(any), output: (!keeps_format).then_some(any) },
        sync_mode: if input_count == 1 { SyncMode::Each } else { SyncMode::Sync { rules, uses_first_time_base: true } },
        precision: Some(options.precision),
        ..Filter::new(move |context, inputs| pixel.apply(context, inputs))
    })
}

/// Returns one more than the highest input index that `formula` references, as in `c1` or `a1`.
fn count_inputs(formula: &Formula) -> usize {
    let indices = formula.free_names().filter_map(|name| name.strip_prefix(['c', 'a'])?.parse().ok());
    indices.filter(|&index| index < MAX_INPUTS).max().unwrap_or(0) + 1
}

/// Wraps per-pixel `F32` values in an image, so that they can be sampled or stored.
fn create_float_image<'d>(picture: &Picture, values: &[Value<'d>]) -> Image<'d> {
    Image::new(Picture::new(PixelFormat::Gbrapf32, picture.width, picture.height), |component| {
        values[component.min(values.len() - 1)]
    })
}

/// Rounds per-pixel code values to samples. Subsampled chroma is the mean of the pixels that it covers, weighted
/// by their alpha.
fn pack_pixels<'d>(planner: &Planner<'d>, codes: &[Value<'d>], picture: Picture) -> Image<'d> {
    let (shift_x, shift_y) = picture.format.subsampling();
    let dag = planner.dag;
    let count = 1 << (shift_x + shift_y);
    let mut codes = codes.to_vec();
    if count > 1 {
        let instructions = dag.post_order(&codes, |value| !value.is_uniform()).into_iter().map(Value::instruction);
        let is_cheap = instructions.map(|instruction| instruction.op.cost(instruction.ty)).sum::<u32>()
            <= planner.costs().max_chroma_reevaluation;
        let full = planner.limit_cost(&create_float_image(&picture, &codes), if is_cheap { u32::MAX } else { 0 });
        let sums = dag.build_counted_loop(dag.int(count), &[dag.constant(Type::F32, 0.0); 3], |pixel, sums| {
            let [x, y] = locate_covered_pixel(planner, &picture, 1, pixel);
            let load = |component| full.component_at(component, x, y);
            let weight = match picture.has_straight_alpha() {
                true => to_opacity(saturate_sample(load(3), picture.format, 3).cast(Type::F32), picture.format),
                false => dag.constant(Type::F32, 1.0),
            };
            vec![sums[0] + load(1) * weight, sums[1] + load(2) * weight, sums[2] + weight]
        });
        let mean =
            |sum: Value<'d>| if picture.has_straight_alpha() { sum / sums[2] } else { sum * f64::from(count).recip() };
        codes = vec![full.components[0], mean(sums[0]), mean(sums[1]), full.components[3]];
    }
    Image::new(picture, |component| saturate_sample(codes[component], picture.format, component))
}

impl Pixel {
    fn coding(&self, first: &Picture) -> Coding {
        let untagged = Picture { format: PixelFormat::Yuv444p, colour: Colour::default(), ..*first };
        let yuv = if first.format.family() == Family::Rgb { &untagged } else { first };
        if self.space == Space::Yuv { Coding::yuva(yuv.assumed_colour().matrix) } else { Coding::rgba() }
    }

    /// Converts between encoded values and the formula's space. Curves are mirrored about 0 to keep negative values.
    fn apply_transfer<'d>(
        &self,
        planner: &Planner<'d>,
        picture: &Picture,
        direction: Direction,
        colour: &[Value<'d>],
    ) -> Result<Rgb<'d>> {
        let colour = [0, 1, 2].map(|component| colour[component]);
        if self.space != Space::Linear {
            return Ok(colour);
        }
        let light =
            TransferContext { planner, precision: self.precision, npl: TransferContext::NPL, is_unclipped: true };
        light.transform_rgb(&Curve::of(picture), get_primaries(picture), direction, colour)
    }

    /// Returns the four components of `input` at each pixel, in the encoding `coding`.
    fn unpack_pixels<'d>(
        &self,
        context: &FilterContext<'_, 'd>,
        input: &Image<'d>,
        coding: Coding,
    ) -> Result<Vec<Value<'d>>> {
        // If the output has the same subsampling, chroma is replicated, so that averaging restores it exactly.
        let input = match input.picture.format.subsampling() {
            subsampling if subsampling == (0, 0) || subsampling == context.format.subsampling() => input.clone(),
            _ => context.scaler.recode(context.planner, input, to_yuv444p16(input.picture))?,
        };
        let sampler = context.planner.sampler(&input.picture, 0);
        let format = input.picture.format;
        let sample = |component: usize| {
            let x = sampler.x >> format.component_subsampling(component).0 as i32;
            sampler.load(&input, component, x, locate_sample_row(&input.picture, component, sampler.y))
        };
        let samples: Vec<_> = (0..input.components.len()).map(sample).collect();
        Ok(Coding::of(&input.picture).convert(&samples, coding))
    }

    /// Builds the formula's colour and alpha from those of `inputs`.
    fn evaluate<'d>(&self, context: &FilterContext<'_, 'd>, inputs: &[Image<'d>]) -> Result<[Value<'d>; 4]> {
        let first = &inputs[0].components;
        let sampler = context.planner.sampler(&inputs[0].picture, 0);
        let letters = if self.space == Space::Yuv { ["y", "u", "v"] } else { ["r", "g", "b"] };
        let others = [
            ("X", sampler.x),
            ("Y", sampler.y),
            ("W", sampler.width),
            ("H", sampler.height),
            ("T", context.time()),
            ("N", context.index()),
        ];
        let mut scope = sampler.create_scope(self.precision, 0).with_condition(context.enabled);
        let numbered = self.names.iter().map(|[colour, alpha]| [colour.as_str(), alpha]).zip(inputs);
        for ([colour, alpha], image) in [(["c", "a"], &inputs[0])].into_iter().chain(numbered) {
            for (name, components) in [(colour, 0..3), (alpha, 3..4)] {
                scope = scope.with_vector(name, &image.components[components.clone()]).with_vector_function(
                    name,
                    2,
                    move |coordinates| {
                        Ok(components
                            .clone()
                            .map(|component| sampler.sample_bilinear(image, component, coordinates[0], coordinates[1]))
                            .collect::<Term>())
                    },
                );
            }
        }
        let variables = letters.into_iter().zip(first.iter().copied()).chain(others);
        let result =
            self.formula.build_term(&variables.fold(scope, |scope, (name, value)| scope.with_variable(name, value)))?;
        let neutral = |grey| if self.space == Space::Yuv { context.planner.dag.float64(0.5) } else { grey };
        let pixel = match result[..] {
            [grey] => [grey, neutral(grey), neutral(grey), first[3]],
            [x, y, z] => [x, y, z, first[3]],
            [x, y, z, alpha] => [x, y, z, alpha],
            _ => {
                return Err(Error::text(self.formula.span(), "the result of `pixel` cannot be a vec2")
                    .with_help("use a scalar for grey, a vec3 for a colour, or a vec4 for a colour and alpha"));
            }
        };
        Ok(pixel.map(|component| component.cast(Type::F32)))
    }

    fn apply<'d>(&self, context: &FilterContext<'_, 'd>, inputs: &[Image<'d>]) -> Result<Image<'d>> {
        let planner = context.planner;
        let from = inputs[0].picture;
        let coding = self.coding(&from);
        let to = merge_tags(&from, Picture { format: context.format, ..from }, Colour::default());
        let pictures = || inputs.iter().map(|input| input.picture).chain([to]);
        if self.space != Space::Yuv || pictures().any(|picture| picture.colour.matrix != from.colour.matrix) {
            pictures().try_for_each(|picture| require_convertible_matrix(&picture))?;
        }
        let codes =
            inputs.iter().map(|input| self.unpack_pixels(context, input, coding)).collect::<Result<Vec<_>>>()?;
        let decode = |(input, codes): (&Image<'d>, &Vec<Value<'d>>)| {
            let [x, y, z] = self.apply_transfer(planner, &input.picture, Direction::ToLinear, codes)?;
            Ok(create_float_image(&input.picture, &[x, y, z, codes[3]]))
        };
        let pixel = self.evaluate(context, &inputs.iter().zip(&codes).map(decode).collect::<Result<Vec<_>>>()?)?;
        require_same_size(inputs)?;
        let mut colour = self.apply_transfer(planner, &from, Direction::ToEncoded, &pixel)?;
        // YUV can represent colours outside the RGB cube. Keep the input's, but do not create new ones.
        if self.space != Space::Yuv && to.format.family() != Family::Rgb && !to.format.is_float() {
            colour = [0, 1, 2].map(|index| colour[index].clamp(codes[0][index].min(0), codes[0][index].max(1)));
        }
        let is_direct = [(0, 0), from.format.subsampling()].contains(&to.format.subsampling());
        let intermediate = if is_direct { to } else { to_yuv444p16(to) };
        let codes = coding.convert(&[colour[0], colour[1], colour[2], pixel[3]], Coding::of(&intermediate));
        context.scaler.recode(planner, &pack_pixels(planner, &codes, intermediate), to)
    }
}
