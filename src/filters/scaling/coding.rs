//! Colour encodings (matrix and range), and the affine maps between them.

use std::array::from_fn;

use crate::expr::{Dag, Type, Value};
use crate::filters::mismatch_error;
use crate::{Family, Matrix, Picture, Range, Result};

/// Rows of a 3x3 matrix.
pub(super) type Matrix3 = [[f64; 3]; 3];

pub(super) fn diagonal(values: [f64; 3]) -> Matrix3 {
    from_fn(|row| from_fn(|column| if row == column { values[row] } else { 0.0 }))
}

pub(super) fn multiply_vector(matrix: Matrix3, vector: [f64; 3]) -> [f64; 3] {
    matrix.map(|row| (0..3).map(|index| row[index] * vector[index]).sum())
}

pub(super) fn multiply_matrices(left: Matrix3, right: Matrix3) -> Matrix3 {
    left.map(|row| from_fn(|column| (0..3).map(|index| row[index] * right[index][column]).sum()))
}

pub(super) fn inverse(matrix: Matrix3) -> Matrix3 {
    let cofactor = |row: usize, column: usize| {
        let entry =
            |row_offset: usize, column_offset: usize| matrix[(row + row_offset) % 3][(column + column_offset) % 3];
        entry(1, 1) * entry(2, 2) - entry(1, 2) * entry(2, 1)
    };
    let determinant: f64 = (0..3).map(|column| matrix[0][column] * cofactor(0, column)).sum();
    from_fn(|row| from_fn(|column| cofactor(column, row) / determinant))
}

/// Returns Kr and Kb, the weights of red and blue in luma.
pub(crate) fn luma_weights(matrix: Option<Matrix>) -> (f64, f64) {
    match matrix {
        Some(Matrix::Bt709) => (0.2126, 0.0722),
        Some(Matrix::Bt2020) => (0.2627, 0.0593),
        Some(Matrix::Smpte240m) => (0.212, 0.087),
        Some(Matrix::Fcc) => (0.3, 0.11),
        _ => (0.299, 0.114),
    }
}

/// Returns an error if `picture` is YUV with a matrix for which pixjit has no conversion.
pub(crate) fn require_convertible_matrix(picture: &Picture) -> Result<()> {
    use Matrix::{Bt470bg, Bt709, Bt2020, Fcc, Rgb, Smpte170m, Smpte240m};
    match picture.colour.matrix.filter(|_| picture.format.family() == Family::Yuv) {
        None | Some(Rgb | Bt709 | Fcc | Bt470bg | Smpte170m | Smpte240m | Bt2020) => Ok(()),
        Some(matrix) => Err(mismatch_error(format!("cannot convert to or from the colour matrix {matrix}"))
            .with_help("convert the input first, with FFmpeg's colorspace or zscale filter")),
    }
}

/// The encoding of a picture's components.
#[derive(Clone, Copy, Debug)]
pub(super) struct Coding {
    /// From RGB to the first three components, before they are scaled.
    from_rgb: Matrix3,
    /// Each component's code value for zero, and the number of code values from zero to full scale.
    zero: [f64; 4],
    scale: [f64; 4],
    /// For each of the picture's components, its index in `zero` and `scale`. Alpha or padding has index 3.
    channels: &'static [usize],
    /// The number of bits in the last component, if it is padding.
    padding_bits: Option<u32>,
}

impl Coding {
    /// RGBA from 0 to 1.
    pub fn rgba() -> Self {
        Self {
            from_rgb: diagonal([1.0; 3]),
            zero: [0.0; 4],
            scale: [1.0; 4],
            channels: &[0, 1, 2, 3],
            padding_bits: None,
        }
    }

    /// YUVA from 0 to 1, with neutral chroma at 0.5.
    pub fn yuva(matrix: Option<Matrix>) -> Self {
        let (red, blue) = luma_weights(matrix);
        let luma = [red, 1.0 - red - blue, blue];
        let chroma =
            |primary: usize| from_fn(|index| (f64::from(index == primary) - luma[index]) / (2.0 - 2.0 * luma[primary]));
        Self { from_rgb: [luma, chroma(2), chroma(0)], zero: [0.0, 0.5, 0.5, 0.0], ..Self::rgba() }
    }

    /// The encoding of a picture's samples.
    pub fn of(picture: &Picture) -> Self {
        let format = picture.format;
        let colour = picture.assumed_colour();
        let model = if format.family() == Family::Rgb { Self::rgba() } else { Self::yuva(colour.matrix) };
        let peak = f64::from(format.peak());
        let unit = (f64::from(format.depth()) - 8.0).exp2();
        let (zero, scale) = match (format.family(), colour.range) {
            (Family::Yuv | Family::Gray, Some(Range::Limited)) if !format.is_float() => {
                ([16.0, 128.0, 128.0, 0.0], [219.0, 224.0, 224.0, peak / unit])
            }
            (Family::Yuv, _) => ([0.0, 128.0, 128.0, 0.0], [peak / unit; 4]),
            _ => ([0.0; 4], from_fn(|component| f64::from(format.component_peak(component)) / unit)),
        };
        let [zero, scale] = [zero, scale].map(|codes| codes.map(|code| code * unit));
        let channels = match format.stored_components().len() {
            2 => &[0, 3],
            count => &model.channels[..count],
        };
        let padding_bits = format.has_padding().then(|| format.component_depth(3));
        Self { zero, scale, channels, padding_bits, ..model }
    }

    /// Returns the affine map from this encoding to each component of `other`.
    pub fn compute_mixes(self, other: Self) -> Vec<Mix> {
        let matrix = multiply_matrices(other.from_rgb, inverse(self.from_rgb));
        // As in FFmpeg, a padding byte receives the input's alpha or padding byte. Other padding has all bits set.
        let copies_alpha = self.channels.contains(&3)
            && matches!((self.padding_bits, other.padding_bits), (None, None) | (None | Some(8), Some(8)));
        let mix = |&output: &usize| {
            let coefficient = |input: usize| match (output, input) {
                (0..3, 0..3) => (matrix[output][input] * 1e12).round() / 1e12,
                _ => f64::from(output == input && copies_alpha),
            };
            let weight = |&input: &usize| coefficient(input) * other.scale[output] / self.scale[input];
            let weights = from_fn(|component| self.channels.get(component).map_or(0.0, weight));
            let opaque = if output == 3 && !copies_alpha { other.scale[3] } else { 0.0 };
            let black: f64 = self.channels.iter().map(|input| weight(input) * self.zero[*input]).sum();
            Mix { weights, offset: other.zero[output] + opaque - black }
        };
        other.channels.iter().map(mix).collect()
    }

    /// Converts a pixel's `components` to the encoding `other`, as `F32`s.
    pub fn convert<'d>(self, components: &[Value<'d>], other: Self) -> Vec<Value<'d>> {
        let terms = |mix: Mix| mix.weights.into_iter().zip(components.iter().copied());
        self.compute_mixes(other)
            .into_iter()
            .map(|mix| weighted_sum(components[0].dag, terms(mix), mix.offset))
            .collect()
    }
}

/// A component as a weighted sum of others.
#[derive(Clone, Copy, Debug)]
pub(super) struct Mix {
    pub weights: [f64; 4],
    pub offset: f64,
}

/// Builds `offset` plus the sum of `weight * value` as an `F32`. The constants are passed to kernels as data.
pub(super) fn weighted_sum<'d>(
    dag: &'d Dag,
    terms: impl IntoIterator<Item = (f64, Value<'d>)>,
    offset: f64,
) -> Value<'d> {
    let number = |value: f64| dag.literal(Type::F32, value);
    let mut sum = (offset != 0.0).then(|| number(offset));
    // Merge terms with the same value, as in grey converted to RGB.
    let mut merged: Vec<(f64, Value)> = Vec::new();
    for (weight, value) in terms {
        match merged.iter_mut().find(|term| term.1 == value && !value.is_uniform()) {
            Some(term) => term.0 += weight,
            None => merged.push((weight, value)),
        }
    }
    for (weight, value) in merged.into_iter().filter(|term| term.0.abs() > 1e-10) {
        let value = value.cast(Type::F32);
        sum = Some(match sum {
            Some(sum) => value.mul_add(number(weight), sum),
            None if weight as f32 == 1.0 => value,
            None => value * number(weight),
        });
    }
    sum.unwrap_or_else(|| number(0.0))
}
