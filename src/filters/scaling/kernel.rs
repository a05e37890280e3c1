//! Resampling kernels: a user's formula, or a named one.

use super::{Preset, create_curve_scope};
use crate::Error;
use crate::expr::status::NOT_A_NUMBER;
use crate::filters::prelude::*;
use crate::planner::{Planner, distance, is_non_finite, weight_at};

const RADII: std::ops::RangeInclusive<f64> = 0.5..=64.0;

/// A built-in kernel.
#[derive(Debug)]
pub(super) struct NamedKernel {
    names: &'static [&'static str],
    /// The defaults of `param0` and `param1`.
    params: [f64; 2],
    /// The radius, from `param0` and `stretch`.
    radius: fn(f64, f64) -> f64,
    weight: Preset,
}

const fn named(
    names: &'static [&str],
    params: [f64; 2],
    radius: fn(f64, f64) -> f64,
    weight: &'static str,
) -> NamedKernel {
    NamedKernel { names, params, radius, weight: Preset::new(weight) }
}

static NAMED: [NamedKernel; 9] = [
    named(&["bilinear", "fast_bilinear"], [0.0; 2], |_, _| 1.0, "1-abs(x)"),
    named(
        &["bicubic"],
        [0.0, 0.6],
        |_, _| 2.0,
        "let d=abs(x); let b=param0; let c=param1;
         if(d<1, ((2-1.5*b-c)*d+(2*b+c-3))*d*d+(1-b/3), (2-d)*(2-d)*((b/6+c)*(2-d)-c))",
    ),
    named(&["area"], [0.0; 2], |_, stretch| 0.5 + 0.5 / stretch, "clip((0.5-abs(x))*stretch+0.5, 0, 1)"),
    named(&["lanczos"], [3.0, 0.0], |lobes, _| lobes, "sinc(x)*sinc(x/param0)"),
    named(
        &["gauss", "gaussian"],
        [3.0, 0.0],
        |sharpness, _| (20.0 / sharpness).sqrt().clamp(1.0, 4.0),
        "exp2(-param0*x*x)",
    ),
    named(&["sinc"], [0.0; 2], |_, _| 10.0, "sinc(x)"),
    // The cubic spline through an impulse, whose lobes shrink by a factor of `z`.
    named(
        &["spline"],
        [0.0; 2],
        |_, _| 8.0,
        "let n=floor(abs(x)); let t=abs(x)-n; let z=sqrt(3)-2;
         if(n, 3*z^n*t*(1-t)*(1-t-z*t), ((3*z+2)*t-(3*z+3))*t*t+1)",
    ),
    named(
        &["spline16"],
        [0.0; 2],
        |_, _| 2.0,
        "let d=abs(x); let t=d-1; if(d<1, ((d-9/5)*d-1/5)*d+1, ((4/5-1/3*t)*t-7/15)*t)",
    ),
    named(
        &["spline36"],
        [0.0; 2],
        |_, _| 3.0,
        "let d=abs(x); let lobe(t)=((1/11*t-45/209)*t+26/209)*t;
         if(d<1, ((13/11*d-453/209)*d-3/209)*d+1, if(d<2, -6*lobe(d-1), lobe(d-2)))",
    ),
];

/// A function from distance to weight.
#[derive(Clone, Debug)]
pub(super) enum Shape {
    /// Nearest-neighbour sampling.
    Nearest,
    Named(&'static NamedKernel),
    Custom {
        weight: Formula,
        radius: f64,
    },
}

impl Shape {
    pub fn bilinear() -> Self {
        Self::Named(&NAMED[0])
    }

    pub fn bicubic() -> Self {
        Self::Named(&NAMED[1])
    }

    pub fn is_bilinear(&self) -> bool {
        matches!(self, Self::Named(named) if std::ptr::eq(*named, &NAMED[0]))
    }

    fn all() -> impl Iterator<Item = (&'static str, Self)> + Clone {
        let named = NAMED.iter().flat_map(|named| named.names.iter().map(move |&name| (name, Self::Named(named))));
        ["neighbor", "nearest", "point"].into_iter().map(|name| (name, Self::Nearest)).chain(named)
    }

    pub fn names() -> impl Iterator<Item = &'static str> + Clone {
        Self::all().map(|(name, _)| name)
    }

    pub fn from_name(name: &str) -> Option<Self> {
        Self::all().find(|known| known.0 == name).map(|known| known.1)
    }
}

/// The option type of a kernel's name.
pub(super) fn kernel_name() -> impl OptionType<Value = Shape> {
    let parse = |argument: Argument| {
        Shape::from_name(argument.text).ok_or_else(|| argument.unknown_value_error(argument.text, Shape::names()))
    };
    types::custom(|| Kind::Choice { names: Shape::names().collect(), first_number: None }, parse)
}

options! {
    pub(super) struct CustomKernel {
        /// A custom kernel: the weight at distance `x`. It requires `radius`, and excludes a named kernel.
        kernel: Spanned<Option<Formula>> = formula();
        /// The distance beyond which `kernel` is 0.
        radius: Spanned<Option<f64>> = number(RADII);
    }
}

impl CustomKernel {
    /// Returns the custom kernel if there is one, or else `named`.
    pub fn or_named(mut self, named: Option<Shape>) -> Result<Option<Shape>> {
        match (self.kernel.value.take(), self.radius.value, named) {
            (None, None, named) => Ok(named),
            (Some(weight), Some(radius), None) => Ok(Some(Shape::Custom { weight, radius })),
            (Some(_), _, Some(_)) => Err(self.kernel.error("`kernel` cannot be combined with a named kernel")),
            (Some(_), None, _) => {
                let help = "set the distance beyond which it is 0, as in `kernel='1-abs(x)':radius=1`";
                Err(self.kernel.error("`kernel` needs a `radius`").with_help(help))
            }
            (None, Some(_), _) => {
                Err(self.radius.error("`radius` needs a `kernel`").with_help("the radius of `lanczos` is `param0`"))
            }
        }
    }
}

options! {
    pub(super) struct KernelParameters {
        /// A parameter of the kernel. The default [depends on the kernel](scaling-and-colour.md#kernels).
        values as ["param0", "param1"]: [Option<f64>; 2] = number(-1e6..=1e6);
    }
}

/// A kernel as an expression.
#[derive(Clone, Copy)]
pub(super) struct BuiltKernel<'d> {
    /// A function of [`distance`].
    pub weight: Value<'d>,
    /// The distance beyond which the weight is 0.
    pub support: f64,
}

impl BuiltKernel<'_> {
    /// Returns an error if `shape` is a custom kernel whose weight at distance 0 is a non-finite constant.
    pub fn check_centre(self, shape: &Shape) -> Result<()> {
        match (shape, weight_at(self.weight, self.weight.dag.constant(Type::F32, 0.0)).as_number()) {
            (Shape::Custom { weight: formula, .. }, Some(weight)) if !weight.is_finite() => {
                Err(Error::text(formula.span(), format!("`kernel` must be finite, but is {weight} at x = 0"))
                    .with_help("use `sinc(x)` for `sin(PI*x)/(PI*x)`, or guard that case with `if`"))
            }
            _ => Ok(()),
        }
    }

    /// If `shape` is a custom kernel, makes a non-finite weight within the support an error when it is evaluated.
    pub fn with_run_time_check(self, shape: &Shape) -> Self {
        let Shape::Custom { weight: formula, .. } = shape else { return self };
        let dag = self.weight.dag;
        let weight = self.weight.cast(Type::F32);
        let is_invalid = self.contains(distance(dag)) & is_non_finite(weight);
        Self { weight: weight.report_status(dag.add_check(formula.span()), is_invalid.select(NOT_A_NUMBER, 0)), ..self }
    }

    /// Whether an `F32` distance is within the support.
    pub fn contains(self, distance: Value) -> Value {
        let support = distance.dag.literal(Type::F32, self.support);
        distance.gt(-support) & distance.le(support)
    }
}

/// The settings that apply to any kernel.
#[derive(Clone, Copy, Debug)]
pub(super) struct Tuning {
    params: [Option<f64>; 2],
    pub precision: Precision,
}

impl Default for Tuning {
    fn default() -> Self {
        Self { params: [None; 2], precision: Precision::Fast }
    }
}

impl Tuning {
    pub fn new(parameters: KernelParameters, precision: Precision) -> Self {
        Self { params: parameters.values, precision }
    }

    /// Builds a kernel widened by `stretch`.
    pub fn build<'d>(&self, planner: &Planner<'d>, shape: &Shape, stretch: f64) -> Result<BuiltKernel<'d>> {
        let params = |defaults: [f64; 2]| [0, 1].map(|index| self.params[index].unwrap_or(defaults[index]));
        let (formula, params, radius) = match shape {
            Shape::Nearest => return Ok(BuiltKernel { weight: planner.dag.constant(Type::F32, 1.0), support: 0.5 }),
            Shape::Custom { weight, radius } => (weight, params([0.0; 2]), *radius),
            Shape::Named(named) => {
                let params = params(named.params);
                let radius = (named.radius)(params[0], stretch);
                if !RADII.contains(&radius) {
                    return Err(mismatch_error(format!(
                        "`param0` of `{}` must result in a radius from 0.5 to 64, but is {}",
                        named.names[0], params[0]
                    )));
                }
                (named.weight.formula(), params, radius)
            }
        };
        let number = |value: f64| planner.dag.literal(Type::F64, value);
        let x = self.precision.convert(distance(planner.dag)) * number(stretch.recip());
        let scope = create_curve_scope(planner, self.precision, x).with_variable("stretch", number(stretch));
        let scope = scope.with_variable("param0", number(params[0])).with_variable("param1", number(params[1]));
        Ok(BuiltKernel { weight: formula.build(&scope)?, support: radius * stretch })
    }
}
