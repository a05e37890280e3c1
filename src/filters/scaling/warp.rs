//! `warp`: resamples the input at coordinates computed by formulas.

use super::alpha::{build_opacity, premultiply, to_opacity, unpremultiply};
use super::coding::Coding;
use super::kernel::{BuiltKernel, CustomKernel, KernelParameters, Shape, Tuning, kernel_name};
use crate::Error;
use crate::filters::fields::SourceRows;
use crate::filters::prelude::*;
use crate::filters::source::require_encodable_colour;
use crate::plan::Edge;
use crate::planner::{Summation, Taps, evaluate_at, saturate_sample, weight_at};

filters! {
    /// Resamples the input at coordinates computed by formulas.
    WARP("warp", timeline) = |options: Options| create(options);
}

options! {
    struct Options {
        /// The input x coordinate of each output pixel. Without `y`, it may be a vec2 of both coordinates.
        x: Formula = formula(), "X";
        /// The input y coordinate. If omitted, `Y`.
        y: Option<Formula> = formula();
        /// The kernel, whose radius must be at most 4. If omitted, `bilinear`.
        interpolation as "interpolation|i": Option<Shape> = kernel_name();
        /// How coordinates outside the input are sampled. If omitted, `clamp`, or `fill` if `fill` is set.
        edge: Option<Outside> = keyword(&[
            ("clamp", Outside::Extend(Edge::Clamp)),
            ("mirror", Outside::Extend(Edge::Mirror)),
            ("wrap", Outside::Extend(Edge::Wrap)),
            ("fill", Outside::Fill),
        ]);
        /// The colour outside the input. If omitted, `black@0`.
        fill: Spanned<Option<Rgba>> = colour();
        /// The output size. If omitted, the input's.
        size as "size|s": Option<(u32, u32)> = size();
        custom_kernel: CustomKernel;
        parameters: KernelParameters;
        precision: Precision = PRECISION, "fast";
    }
}

/// The maximum kernel radius, because the taps are unrolled.
const MAX_RADIUS: f64 = 4.0;

/// What lies outside the input.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Outside {
    Extend(Edge),
    /// A constant colour.
    Fill,
}

struct Warp {
    x: Formula,
    y: Option<Formula>,
    kernel: Shape,
    tuning: Tuning,
    outside: Outside,
    fill: Rgba,
    size: Option<(u32, u32)>,
}

fn create(options: Options) -> Result<Filter> {
    let outside = match (options.edge, options.fill.value) {
        (None | Some(Outside::Fill), Some(_)) => Outside::Fill,
        (Some(_), Some(_)) => return Err(options.fill.error("`fill` needs `edge=fill`")),
        (edge, None) => edge.unwrap_or(Outside::Extend(Edge::Clamp)),
    };
    let warp = Warp {
        x: options.x,
        y: options.y,
        kernel: options.custom_kernel.or_named(options.interpolation)?.unwrap_or_else(Shape::bilinear),
        tuning: Tuning::new(options.parameters, options.precision),
        outside,
        fill: options.fill.value.unwrap_or_default(),
        size: options.size,
    };
    Ok(Filter { precision: Some(options.precision), ..Filter::new(move |context, inputs| warp.apply(context, inputs)) })
}

impl Warp {
    /// Builds the input coordinates, in the component's samples, of the current output sample.
    fn build_coordinates<'d>(
        &self,
        context: &FilterContext<'_, 'd>,
        input: &Image<'d>,
        to: &Picture,
        component: usize,
    ) -> Result<[Value<'d>; 2]> {
        let sampler = context.planner.sampler(to, component);
        let from = &input.picture;
        let grid = input.compute_grid(component);
        let precision = self.tuning.precision;
        let coordinates = [0, 1].map(|axis| match (grid[axis], [sampler.x, sampler.y][axis]) {
            ((1.0, _), index) => index,
            ((spacing, offset), index) => precision.convert(index) * spacing + offset,
        });
        let [[width, height], [in_width, in_height]] =
            [to, from].map(|picture| context.planner.dag.size((picture.width, picture.height)));
        let variables = [
            ("X", coordinates[0]),
            ("Y", coordinates[1]),
            ("W", width),
            ("H", height),
            ("iw", in_width),
            ("ih", in_height),
        ];
        let scope = |axis: usize| {
            let scope = sampler
                .create_scope(precision, axis)
                .with_condition(context.enabled)
                .with_variable("T", context.time())
                .with_variable("N", context.index());
            variables.iter().fold(scope, |scope, &(name, value)| scope.with_variable(name, value))
        };
        let position = match (&self.x.build_term(&scope(0))?[..], &self.y) {
            (&[x], Some(y)) => [x, y.build(&scope(1))?],
            (&[x], None) => [x, precision.convert(coordinates[1])],
            (&[x, y], None) => [x, y],
            _ => return Err(Error::text(self.x.span(), "`x` must be a number, or a vec2 if there is no `y`")),
        };
        Ok([0, 1].map(|axis| match grid[axis] {
            (1.0, _) => position[axis],
            (spacing, offset) => (position[axis] - offset) * spacing.recip(),
        }))
    }

    fn edge(&self) -> Edge {
        if let Outside::Extend(edge) = self.outside { edge } else { Edge::Clamp }
    }

    /// The taps around a coordinate on a line of `length` samples. Their indices may be outside the line.
    fn build_taps<'d>(&self, kernel: BuiltKernel<'d>, coordinate: Value<'d>, length: Value<'d>) -> Taps<'d> {
        let is_exact_sample = coordinate.as_integer().is_some() && self.kernel.is_bilinear();
        let length = length.cast(coordinate.ty());
        let radius = kernel.support.ceil() as i32;
        let coordinate = self.edge().map_coordinate(coordinate, length).clamp(-radius, length + (radius - 1));
        if is_exact_sample || matches!(self.kernel, Shape::Nearest) {
            return Taps::Single((coordinate + 0.5).floor().cast(Type::I32));
        }
        let fraction = (coordinate - coordinate.floor()).cast(Type::F32);
        Taps::around(coordinate.floor().cast(Type::I32), radius, |offset| {
            let distance = offset - fraction;
            let weight = weight_at(kernel.weight, distance);
            let may_exceed_support = f64::from(offset.max(1 - offset)) > kernel.support;
            if may_exceed_support { kernel.contains(distance).select(weight, 0) } else { weight }
        })
    }

    fn apply<'d>(&self, context: &FilterContext<'_, 'd>, inputs: &[Image<'d>]) -> Result<Image<'d>> {
        let planner = context.planner;
        let from = inputs[0].picture;
        let (width, height) = self.size.unwrap_or((from.width, from.height));
        let to = Picture { width, height, ..from };
        to.check()?;
        let kernel = self.tuning.build(planner, &self.kernel, 1.0)?.with_run_time_check(&self.kernel);
        if kernel.support > MAX_RADIUS {
            let message = format!("`warp` takes kernels with a radius up to {MAX_RADIUS}, not {}", kernel.support);
            return Err(mismatch_error(message));
        }
        let input = planner.limit_cost(&inputs[0], planner.costs().max_fused_warp_load);
        require_encodable_colour(&from, self.fill)?;
        let fill = self.fill.map(|code| context.number(f64::from(code) / 255.0));
        let fill = Coding::rgba().convert(&fill, Coding::of(&from));
        let get_rows = |component| SourceRows::new(planner, &from, component);
        let build_taps = |component: usize| -> Result<_> {
            let [x, y] = self.build_coordinates(context, &inputs[0], &to, component)?;
            let [width, _] = planner.dag.size(from.component_size(component));
            let rows = get_rows(component);
            Ok([self.build_taps(kernel, x, width), self.build_taps(kernel, rows.to_local_coordinate(y), rows.count)])
        };
        // Components on one grid share their taps.
        let luma_taps = build_taps(0)?;
        let chroma_taps = if from.format.subsampling() == (0, 0) { luma_taps.clone() } else { build_taps(1)? };
        let summation = if from.format.is_float() { Summation::FusedSkippingZeros } else { Summation::Fused };
        Ok(Image::new(to, |component| {
            let taps = if matches!(component, 1 | 2) { &chroma_taps } else { &luma_taps };
            let size = from.component_size(component);
            let [width, _] = planner.dag.size(size);
            let rows = get_rows(component);
            let radius = kernel.support.ceil() as i32;
            // Resamples a function of the position, whose value outside the input is `fill`.
            let resample = |source: Value<'d>, fill: Value<'d>| {
                Taps::sum_2d(taps, summation, |x, y| {
                    let inside_x = self.edge().map_distant_index(x, radius, size.0, width);
                    let inside_y = self.edge().map_distant_index(y, radius, rows.min_count, rows.count);
                    let sample = evaluate_at(source, inside_x, rows.to_plane_row(inside_y)).cast(Type::F32);
                    match self.outside {
                        Outside::Fill => (inside_x.equals(x) & inside_y.equals(y)).select(sample, fill),
                        Outside::Extend(_) => sample,
                    }
                })
            };
            let source = input.components[component];
            if let Some(alpha_index) = from.format.alpha_index()
                && !from.is_premultiplied
                && component != alpha_index
                && !matches!(taps, [Taps::Single(_), Taps::Single(_)])
            {
                let opacity = build_opacity(planner, &input, component);
                let fill_opacity = to_opacity(fill[alpha_index], from.format);
                let product = resample(premultiply(source, opacity, from.format), fill[component] * fill_opacity);
                return saturate_sample(
                    unpremultiply(product, resample(opacity, fill_opacity)),
                    from.format,
                    component,
                );
            }
            let sum = resample(source, fill[component]);
            let [x_total, y_total] =
                taps.each_ref().map(|taps| taps.sum(Summation::Fused, |_| planner.dag.constant(Type::F32, 1.0)));
            saturate_sample(
                if self.kernel.is_bilinear() { sum } else { sum / (x_total * y_total) },
                from.format,
                component,
            )
        }))
    }
}
