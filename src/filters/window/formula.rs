//! `window`: reduces the neighbours of each sample, weighted by a user's formula.

use super::factor::factorise;
use super::fold::Window;
use super::plane::Plane;
use super::separable::Separable;
use super::{get_plane_index, map_planes};
use crate::expr::{Dependencies, Scope};
use crate::filters::prelude::*;
use crate::limits;
use crate::plan::Edge;
use crate::planner::{is_non_finite, saturate_sample};

filters! {
    /// Reduces the neighbours of each sample, weighted by a formula.
    WINDOW("window", timeline) = |options: Options| Ok(create(options));
}

options! {
    struct Options {
        /// The weight of each neighbour.
        weight: Formula = formula(), "1";
        /// The radius of the window, in samples.
        radius: i32 = integer(0..=limits::WINDOW_RADIUS), "1";
        /// How the weighted neighbours are combined.
        reduce: Reduce =
            keyword(&[("mean", Reduce::Mean), ("sum", Reduce::Sum), ("min", Reduce::Min), ("max", Reduce::Max)]),
            "mean";
        /// The vertical radius. If omitted, `radius`.
        radius_y: Option<i32> = integer(0..=limits::WINDOW_RADIUS);
        /// Added to luma, or to R, G and B, as a fraction of full scale.
        bias: f64 = number(-1.0..=1.0), "0";
        /// Extends the picture by repeating its edge samples (`clamp`) or by reflection (`mirror`).
        edge: Edge = keyword(&[("clamp", Edge::Clamp), ("mirror", Edge::Mirror)]), "clamp";
        planes: i32 = PLANES;
        precision: Precision = PRECISION, "fast";
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Reduce {
    Mean,
    Sum,
    Min,
    Max,
}

struct Weighted {
    weight: Formula,
    radius: [i32; 2],
    reduce: Reduce,
    bias: f64,
    edge: Edge,
    planes: i32,
    precision: Precision,
}

fn create(options: Options) -> Filter {
    let Options { weight, radius, reduce, radius_y, bias, edge, planes, precision } = options;
    let radius = [radius, radius_y.unwrap_or(radius)];
    let weighted = Weighted { weight, radius, reduce, bias, edge, planes, precision };
    Filter {
        precision: Some(precision),
        ..Filter::for_formats(FormatSet::matching(|_| true), move |context, inputs| weighted.apply(context, inputs))
    }
}

impl Weighted {
    fn apply<'d>(&self, context: &FilterContext<'_, 'd>, inputs: &[Image<'d>]) -> Result<Image<'d>> {
        let image = &inputs[0];
        let format = inputs[0].picture.format;
        map_planes(image, self.planes, |component| {
            let plane = Plane::new(context.planner, image, component);
            PlaneFilter { filter: self, context, plane, format, component }.build()
        })
    }
}

/// The `window` filter applied to one plane.
struct PlaneFilter<'a, 'p, 'd> {
    filter: &'a Weighted,
    context: &'a FilterContext<'p, 'd>,
    plane: Plane<'p, 'd>,
    format: PixelFormat,
    component: usize,
}

impl<'p, 'd> PlaneFilter<'_, 'p, 'd> {
    fn build(&self) -> Result<Value<'d>> {
        let &Weighted { radius, edge, precision, reduce, .. } = self.filter;
        let planner = self.plane.planner;
        // Binary32 samples are converted once, as they are loaded.
        let is_fast = precision == Precision::Fast;
        let loaded = if is_fast { self.plane.map(|sample| self.to_level(sample)) } else { self.plane };
        let mut window = Window::new(loaded, radius, [edge; 2]);
        let levels =
            [window.centre, window.neighbour].map(|sample| if is_fast { sample } else { self.to_level(sample) });

        // Here the planner's position represents the neighbour's position within the window.
        let offset = [0, 1].map(|axis| planner.coordinate(axis) - self.plane.literal(radius[axis]));
        let offset_weight = self.build_weight(&window, offset, levels, planner.dag.boolean(true))?;
        let weight = if offset_weight.dependencies().intersects(Dependencies::DEVICE) {
            let inside = window.position[0].lt(planner.dag.size(self.plane.size)[0]);
            self.build_weight(&window, window.offset, levels, inside)?
        } else if let Some(value) =
            factorise(offset_weight).filter(|_| is_fast).and_then(|pair| self.try_separable(loaded, pair))
        {
            return Ok(value);
        } else {
            window.set_weight_table(|[x, y]| self.plane.map(|_| offset_weight).load(x, y))
        };
        let [centre, value] = levels;
        let zero = planner.dag.constant(precision.ty(), 0.0);
        // Summing differences from the centre keeps a constant plane exactly constant.
        let base = if self.format.is_float() { is_non_finite(centre).select(0, centre) } else { centre };
        let plane = match reduce {
            Reduce::Mean => window.fold(
                "window",
                [zero; 2],
                |[sum, total]| [self.add_weighted(sum, value - base, weight), total + weight],
                |[sum, total]| self.to_sample(total.equals(0).select(centre, base + sum / total)),
            ),
            _ => self.reduce(&window, value, weight, |result| self.to_sample(self.centre_if_empty(result, centre))),
        };
        Ok(plane.value)
    }

    /// Builds the weight formula for an offset and the levels of the centre and the neighbour. Its runtime errors are
    /// reported only where `condition` holds.
    fn build_weight(
        &self,
        window: &Window<'p, 'd>,
        [dx, dy]: [Value<'d>; 2],
        [centre, value]: [Value<'d>; 2],
        condition: Value<'d>,
    ) -> Result<Value<'d>> {
        let &Self { context, plane, .. } = self;
        let precision = self.filter.precision;
        let [x, y] = window.position;
        let [width, height] = plane.planner.dag.size(plane.size);
        let plane_index = plane.literal(get_plane_index(self.format, self.component) as i32);
        let (shift_x, shift_y) = self.format.component_subsampling(self.component);
        let scope = Scope::new(plane.planner.dag, precision)
            .with_variable("dx", dx)
            .with_variable("dy", dy)
            .with_variable("d", precision.convert(dx).hypot(precision.convert(dy)))
            .with_variable("c", centre + self.zero_level())
            .with_variable("v", value + self.zero_level())
            .with_variable("R", plane.literal(self.filter.radius[0]))
            .with_variable("X", x)
            .with_variable("Y", y)
            .with_variable("W", width)
            .with_variable("H", height)
            .with_variable("SW", context.number(1.0 / f64::from(1 << shift_x)))
            .with_variable("SH", context.number(1.0 / f64::from(1 << shift_y)))
            .with_variable("N", context.index())
            .with_variable("T", context.time())
            .with_sample_id(|| vec![context.index().to_int(), plane_index, y, x, dy, dx])
            .with_condition(context.enabled & condition);
        Ok(self.filter.weight.build(&scope)?.cast(precision.ty()))
    }

    /// Filters with one weight per column and one per row, if that is equivalent and faster.
    fn try_separable(&self, levels: Plane<'p, 'd>, factors: [Value<'d>; 2]) -> Option<Value<'d>> {
        let Weighted { radius, edge, reduce, .. } = *self.filter;
        let factor = |axis: usize, tap| levels.map(|_| factors[axis]).load(tap, tap);
        if matches!(reduce, Reduce::Mean | Reduce::Sum) {
            let separable = Separable {
                label: "separable window",
                radius,
                edge,
                is_normalised: reduce == Reduce::Mean,
                skips_zero_weights: self.format.is_float(),
            };
            return (edge == Edge::Clamp || separable.supports_any_edge(levels))
                .then(|| self.build_linear(separable, factor));
        }
        // If neither factor can be negative, the product is positive exactly where both are.
        let [width, height] = radius.map(|radius| 2 * radius + 1);
        let is_non_negative = factors.iter().all(|factor| factor.bounds().min >= 0.0);
        (is_non_negative
            && width * height > levels.planner.costs().max_single_pass_window_area
            && width.min(height) > 1)
            .then(|| {
                let pass = |plane, axis| {
                    let mut window = Window::along(plane, axis, radius[axis], edge);
                    let weight = window.set_weight_table(|tap| factor(axis, tap[axis]));
                    self.reduce(&window, window.neighbour, weight, |result| result)
                };
                self.to_sample(self.centre_if_empty(pass(pass(levels, 0).limit_cost(), 1).value, levels.value))
            })
    }

    /// Builds the mean or the sum from `factor(axis, tap)`.
    fn build_linear(&self, separable: Separable, factor: impl Fn(usize, Value<'d>) -> Value<'d>) -> Value<'d> {
        let Separable { radius, is_normalised, .. } = separable;
        let plane = self.plane;
        let dag = self.plane.planner.dag;
        let sums_to_zero = |axis: usize| {
            let add = |tap, total: &[Value<'d>]| vec![total[0] + factor(axis, tap)];
            dag.build_counted_loop(plane.literal(2 * radius[axis] + 1), &[dag.constant(Type::F32, 0.0)], add)[0]
                .equals(0)
        };
        let has_zero_weight = if is_normalised { sums_to_zero(0) | sums_to_zero(1) } else { dag.boolean(false) };
        let weight = |axis: usize, offset: Value<'d>| {
            has_zero_weight.select(offset.equals(0).cast(Type::F32), factor(axis, offset + plane.literal(radius[axis])))
        };
        self.round_code(separable.apply(plane.map(|sample| self.centre_code(sample)), weight).value)
    }

    /// Builds any reduction except the mean. The minimum or maximum of no neighbours is infinite.
    fn reduce(
        &self,
        window: &Window<'p, 'd>,
        value: Value<'d>,
        weight: Value<'d>,
        finish: impl FnOnce(Value<'d>) -> Value<'d>,
    ) -> Plane<'p, 'd> {
        let accumulate = |[accumulator]: [Value<'d>; 1]| match self.filter.reduce {
            Reduce::Min => [(weight.gt(0) & value.lt(accumulator)).select(value, accumulator)],
            Reduce::Max => [(weight.gt(0) & value.gt(accumulator)).select(value, accumulator)],
            _ => [self.add_weighted(accumulator, value, weight)],
        };
        window.fold("window", [value.dag.constant(value.ty(), self.identity())], accumulate, |[result]| finish(result))
    }

    /// Adds `value * weight` to `sum`. With a weight of zero, a value that is not finite adds nothing.
    fn add_weighted(&self, sum: Value<'d>, value: Value<'d>, weight: Value<'d>) -> Value<'d> {
        let new_sum = value.mul_add(weight, sum);
        if self.format.is_float() { weight.equals(0).select(sum, new_sum) } else { new_sum }
    }

    fn identity(&self) -> f64 {
        match self.filter.reduce {
            Reduce::Min => f64::INFINITY,
            Reduce::Max => f64::NEG_INFINITY,
            _ => 0.0,
        }
    }

    fn centre_if_empty(&self, result: Value<'d>, centre: Value<'d>) -> Value<'d> {
        if self.filter.reduce == Reduce::Sum { result } else { result.equals(self.identity()).select(centre, result) }
    }

    fn is_chroma(&self) -> bool {
        self.format.family() == Family::Yuv && matches!(self.component, 1 | 2)
    }

    /// The code value that a sum treats as zero: the neutral value for chroma.
    fn zero_code(&self) -> i32 {
        if self.is_chroma() && self.filter.reduce == Reduce::Sum { 1 << (self.format.depth() - 1) } else { 0 }
    }

    /// [`Self::zero_code`] as a fraction of full scale.
    fn zero_level(&self) -> f64 {
        f64::from(self.zero_code()) / f64::from(self.format.peak())
    }

    /// A sample relative to [`Self::zero_code`].
    fn centre_code(&self, sample: Value<'d>) -> Value<'d> {
        if self.zero_code() == 0 { sample } else { sample - self.zero_code() }
    }

    /// Like [`Self::centre_code`], as a fraction of full scale.
    fn to_level(&self, sample: Value<'d>) -> Value<'d> {
        let code = self.centre_code(sample).cast(self.filter.precision.ty());
        let peak = f64::from(self.format.peak());
        if code.ty() == Type::F32 { code * peak.recip() } else { code / peak }
    }

    /// The inverse of [`Self::to_level`].
    fn to_sample(&self, level: Value<'d>) -> Value<'d> {
        self.round_code(level * f64::from(self.format.peak()))
    }

    /// Converts a relative code value to a sample, adding the bias to luma and RGB.
    fn round_code(&self, code: Value<'d>) -> Value<'d> {
        let bias = if self.is_chroma() || self.component == 3 { 0.0 } else { self.filter.bias };
        let addend = bias * f64::from(self.format.peak()) + f64::from(self.zero_code());
        saturate_sample(code + self.context.number(addend), self.format, self.component)
    }
}
