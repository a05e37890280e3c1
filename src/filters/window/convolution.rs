//! `convolution`, and the gradient operators: `sobel`, `prewitt`, `scharr` and `roberts`.

use super::fold::Window;
use super::plane::Plane;
use super::{ALL_PLANES, FLOAT_OPTION_PEAK, get_plane_index, integer_formats, map_planes};
use crate::filters::prelude::*;
use crate::plan::Edge;

filters! {
    /// Convolves each plane with an integer matrix.
    CONVOLUTION("convolution", timeline) = |options: ConvolutionOptions| create_convolution(options);
    /// Computes the gradient magnitude with the Sobel operator.
    SOBEL("sobel", timeline) =
        |options: GradientOptions| Ok(create_gradient(options, build_symmetric_matrices(1, 2), 1.0));
    /// Computes the gradient magnitude with the Prewitt operator.
    PREWITT("prewitt", timeline) =
        |options: GradientOptions| Ok(create_gradient(options, build_symmetric_matrices(1, 1), 1.0));
    /// Computes the gradient magnitude with the Scharr operator.
    SCHARR("scharr", timeline) =
        |options: GradientOptions| Ok(create_gradient(options, build_symmetric_matrices(47, 162), 1.0 / 256.0));
    /// Computes the gradient magnitude with FFmpeg's variant of the Roberts operator.
    ROBERTS("roberts", timeline) = |options: GradientOptions| Ok(create_gradient(options, ROBERTS_MATRICES, 1.0));
}

options! {
    struct ConvolutionOptions {
        /// This plane's matrix: 9, 25 or 49 entries, or an odd count up to 49 for a row or column.
        entries as ["0m", "1m", "2m", "3m"]: [Spanned<Vec<i32>>; 4] =
            text(Kind::Text("integers separated by spaces"), parse_entries), "0 0 0 0 1 0 0 0 0";
        /// Multiplies this plane's weighted sum. 0 means the reciprocal of the sum of the entries.
        factors as ["0rdiv", "1rdiv", "2rdiv", "3rdiv"]: [f64; 4] = number(0.0..=i32::MAX.into()), "0";
        /// Added to this plane's result.
        biases as ["0bias", "1bias", "2bias", "3bias"]: [f64; 4] = number(0.0..=i32::MAX.into()), "0";
        /// The shape of this plane's matrix.
        modes as ["0mode", "1mode", "2mode", "3mode"]: [Mode; 4] =
            choice(&[("square", Mode::Square), ("row", Mode::Row), ("column", Mode::Column)]), "square";
    }
}

const MAX_ENTRIES: usize = 49;
const IDENTITY: [i32; 9] = [0, 0, 0, 0, 1, 0, 0, 0, 0];

#[derive(Clone, Copy)]
enum Mode {
    Square,
    Row,
    Column,
}

fn parse_entries(text: &str) -> Option<Vec<i32>> {
    let words = text.split(|c: char| c == '|' || c.is_whitespace()).filter(|word| !word.is_empty());
    let mut entries = Vec::with_capacity(IDENTITY.len());
    for word in words {
        entries.push(word.parse().ok()?);
    }
    Some(entries)
}

fn create_convolution(options: ConvolutionOptions) -> Result<Filter> {
    let ConvolutionOptions { entries, factors, biases, modes } = options;
    let create_matrix =
        |(plane, entries): (usize, _)| Matrix::new(entries, modes[plane], factors[plane], biases[plane]);
    let convolution = Convolution(entries.into_iter().enumerate().map(create_matrix).collect::<Result<_>>()?);
    Ok(Filter::for_formats(integer_formats(), move |context, inputs| convolution.apply(context, inputs)).with_floats())
}

/// A matrix for each plane.
struct Convolution(Vec<Matrix>);

struct Matrix {
    entries: Vec<i32>,
    radius: [i32; 2],
    factor: f32,
    bias: f32,
}

impl Matrix {
    fn new(entries: Spanned<Vec<i32>>, mode: Mode, factor: f64, bias: f64) -> Result<Self> {
        let count = entries.value.len();
        let radius = match mode {
            Mode::Square if [9, 25, 49].contains(&count) => [count.isqrt() as i32 / 2; 2],
            Mode::Square => return Err(entries.error(format!("a square matrix has 9, 25 or 49 numbers, not {count}"))),
            _ if count.is_multiple_of(2) || count > MAX_ENTRIES => {
                let message = format!("a row or column has an odd count of numbers up to {MAX_ENTRIES}, not {count}");
                return Err(entries.error(message));
            }
            Mode::Row => [count as i32 / 2, 0],
            Mode::Column => [0, count as i32 / 2],
        };
        let sum: f32 = entries.value.iter().map(|&entry| entry as f32).sum();
        let factor = match factor as f32 {
            0.0 if sum == 0.0 => 1.0,
            0.0 => 1.0 / sum,
            factor => factor,
        };
        Ok(Self { entries: entries.value, radius, factor, bias: bias as f32 })
    }

    fn apply<'d>(&self, plane: Plane<'_, 'd>, format: PixelFormat) -> Value<'d> {
        let entries: Vec<_> = self.entries.iter().map(|&entry| plane.literal(entry)).collect();
        let mut window = Window::new(plane, self.radius, [Edge::Reflect; 2]);
        let weight =
            window.set_weight_table(|[x, y]| (y * plane.literal(2 * self.radius[0] + 1) + x).select_from(&entries));
        let finish = |sum: Value<'d>| {
            let result = scale_and_offset(sum.cast(Type::F32), self.factor, self.bias, format);
            if format.is_float() { result } else { truncate_sample(result + 0.5, format) }
        };
        window.sum("convolution", weight, finish).value
    }
}

impl Convolution {
    fn apply<'d>(&self, context: &FilterContext<'_, 'd>, inputs: &[Image<'d>]) -> Result<Image<'d>> {
        let image = &inputs[0];
        let format = inputs[0].picture.format;
        map_planes(image, ALL_PLANES, |component| {
            let matrix = &self.0[get_plane_index(format, component)];
            let is_identity = matrix.entries == IDENTITY && (matrix.factor, matrix.bias) == (1.0, 0.0);
            Ok(match is_identity {
                true => image.components[component],
                false => matrix.apply(Plane::new(context.planner, image, component), format),
            })
        })
    }
}

options! {
    struct GradientOptions {
        planes: i32 = PLANES;
        /// Multiplies the magnitude.
        scale: f64 = number(0.0..=65_535.0), "1";
        /// Added to the result.
        delta: f64 = number(-65_535.0..=65_535.0), "0";
    }
}

/// FFmpeg computes differences along two rows, not along the diagonals.
const ROBERTS_MATRICES: [[i32; 9]; 2] = [[1, -1, 0, 0, 0, 0, 0, 0, 0], [0, 0, 0, 1, -1, 0, 0, 0, 0]];

/// Returns the y and x derivative matrices, with weight `a` at the corners and `b` between them.
fn build_symmetric_matrices(a: i32, b: i32) -> [[i32; 9]; 2] {
    [[-a, -b, -a, 0, 0, 0, a, b, a], [-a, 0, a, -b, 0, b, -a, 0, a]]
}

/// The magnitude of the gradient that two derivative matrices compute.
struct Gradient {
    matrices: [[i32; 9]; 2],
    planes: i32,
    scale: f32,
    delta: f32,
}

/// `gain` normalises the operator's `matrices`.
fn create_gradient(options: GradientOptions, matrices: [[i32; 9]; 2], gain: f32) -> Filter {
    let GradientOptions { planes, scale, delta } = options;
    let gradient = Gradient { matrices, planes, scale: gain * scale as f32, delta: delta as f32 };
    Filter::for_formats(integer_formats(), move |context, inputs| gradient.apply(context, inputs)).with_floats()
}

impl Gradient {
    fn apply<'d>(&self, context: &FilterContext<'_, 'd>, inputs: &[Image<'d>]) -> Result<Image<'d>> {
        let image = &inputs[0];
        let format = image.picture.format;
        let planner = context.planner;
        map_planes(image, self.planes, |component| {
            let window = Window::new(Plane::new(planner, image, component), [1, 1], [Edge::Reflect; 2]);
            let accumulate = |sums: [Value<'d>; 2]| {
                [0, 1].map(|index| window.add_weighted(sums[index], window.matrix_entry(self.matrices[index])))
            };
            let finish = |sums: [Value<'d>; 2]| {
                let [a, b] = sums.map(|sum| sum.cast(Type::F32));
                let sqrt = if planner.target.has_exact_sqrt || format.is_float() { Value::sqrt } else { refined_sqrt };
                let result = scale_and_offset(sqrt(a * a + b * b), self.scale, self.delta, format);
                if format.is_float() { result } else { truncate_sample(result, format) }
            };
            Ok(window.fold("gradient", [window.zero(); 2], accumulate, finish).value)
        })
    }
}

/// A GPU's square root can be just below an exact integer result. One Newton iteration corrects that.
fn refined_sqrt(square: Value) -> Value {
    let root = square.sqrt();
    (-root).mul_add(root, square).mul_add(0.5 / root.max(1), root)
}

/// `value * factor + addend`, rounded twice as in FFmpeg. `addend` is in code values.
fn scale_and_offset(value: Value, factor: f32, addend: f32, format: PixelFormat) -> Value {
    let addend = if format.is_float() { addend / FLOAT_OPTION_PEAK } else { addend };
    let [factor, addend] = [factor, addend].map(|number| value.dag.literal(Type::F32, number.into()));
    value * factor + addend
}

fn truncate_sample(value: Value, format: PixelFormat) -> Value {
    let peak = format.peak() as i32;
    value.clamp(0, peak).cast(Type::I32) & peak
}
