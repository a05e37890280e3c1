//! Conversions between encoded RGB and linear light: transfer curves and primaries.

use super::coding::{Matrix3, diagonal, inverse, multiply_matrices, multiply_vector, weighted_sum};
use super::{Preset, create_curve_scope};
use crate::expr::{Formula, Precision, Type, Value};
use crate::planner::{Image, Planner};
use crate::{Family, Matrix, Picture, Primaries, Result, Transfer};

/// Red, green and blue.
pub(super) type Rgb<'d> = [Value<'d>; 3];

/// The direction in which a transfer curve is applied.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Direction {
    ToLinear,
    ToEncoded,
}

/// A transfer curve.
#[derive(Clone, Debug)]
pub(super) enum Curve {
    Tagged(Transfer),
    /// A user's formula, already written for the direction in which it is applied.
    Custom(Formula),
}

/// Returns the formulas of a standard curve, indexed by [`Direction`]. `npl` is the cd/m² of linear 1.0.
fn get_standard_curve(transfer: Transfer) -> &'static [Preset; 2] {
    const fn pair(light: &'static str, code: &'static str) -> [Preset; 2] {
        [Preset::new(light), Preset::new(code)]
    }
    static BT1886: [Preset; 2] = pair("max(x,0)^2.4", "max(x,0)^(1/2.4)");
    static GAMMA22: [Preset; 2] = pair("max(x,0)^2.2", "max(x,0)^(1/2.2)");
    static GAMMA28: [Preset; 2] = pair("max(x,0)^2.8", "max(x,0)^(1/2.8)");
    static LINEAR: [Preset; 2] = pair("x", "x");
    static SRGB: [Preset; 2] = pair(
        "if(x>0.04045, (x*(1/1.055)+0.055/1.055)^2.4, max(x,0)*(1/12.92))",
        "if(x>0.0031308, 1.055*x^(1/2.4)-0.055, 12.92*max(x,0))",
    );
    static PQ: [Preset; 2] = pair(
        "let p=min(max(x,0),max_code)^(32/2523); 10000/npl*(max(p-107/128,0)/(2413/128-2392/128*p))^(8192/1305)",
        "let p=(max(x,0)*(npl/10000))^(1305/8192); ((107/128+2413/128*p)/(1+2392/128*p))^(2523/32)",
    );
    // These convert scene light. The OOTF needs all three components, so it is in `transform_rgb`.
    static HLG: [Preset; 2] = pair(
        "if(x>0.5, (exp((x-0.55991073)*(1/0.17883277))+0.28466892)*(1/12), max(x,0)^2*(1/3))",
        "if(x>1/12, 0.17883277*log(12*x-0.28466892)+0.55991073, sqrt(3*max(x,0)))",
    );
    static LOG100: [Preset; 2] = pair("if(x>0, 10^(2*(x-1)), 0)", "1+log10(max(x,0.01))/2");
    static LOG316: [Preset; 2] = pair("if(x>0, 10^(2.5*(x-1)), 0)", "1+log10(max(x,10^(-2.5)))/2.5");
    static SMPTE428: [Preset; 2] = pair("52.37/48*max(x,0)^2.6", "(48/52.37*max(x,0))^(1/2.6)");
    match transfer {
        Transfer::Log100 => &LOG100,
        Transfer::Log316 => &LOG316,
        Transfer::Smpte428 => &SMPTE428,
        Transfer::Gamma22 => &GAMMA22,
        Transfer::Gamma28 => &GAMMA28,
        Transfer::Linear => &LINEAR,
        Transfer::Srgb => &SRGB,
        Transfer::Pq => &PQ,
        Transfer::Hlg => &HLG,
        Transfer::Bt709
        | Transfer::Smpte170m
        | Transfer::Smpte240m
        | Transfer::Bt2020Ten
        | Transfer::Bt2020Twelve
        | Transfer::Xvycc
        | Transfer::Bt1361 => &BT1886,
    }
}

impl Curve {
    /// A picture's curve. If unspecified, sRGB for RGB and otherwise BT.1886.
    pub fn of(picture: &Picture) -> Self {
        let default = if picture.format.family() == Family::Rgb { Transfer::Srgb } else { Transfer::Bt709 };
        Self::Tagged(picture.colour.transfer.unwrap_or(default))
    }

    pub fn tag(&self) -> Option<Transfer> {
        if let Self::Tagged(transfer) = *self { Some(transfer) } else { None }
    }

    /// Whether decoding with this curve and encoding with `other` is the identity.
    pub fn is_same_curve(&self, other: &Self) -> bool {
        self.tag()
            .zip(other.tag())
            .is_some_and(|(this, other)| std::ptr::eq(get_standard_curve(this), get_standard_curve(other)))
    }
}

/// Returns a picture's primaries. If unspecified, BT.2020 with a BT.2020 matrix or an HDR curve, otherwise BT.709.
pub(super) fn get_primaries(picture: &Picture) -> Primaries {
    let colour = picture.colour;
    let is_wide_gamut =
        colour.matrix == Some(Matrix::Bt2020) || matches!(colour.transfer, Some(Transfer::Pq | Transfer::Hlg));
    colour.primaries.unwrap_or(if is_wide_gamut { Primaries::Bt2020 } else { Primaries::Bt709 })
}

/// The matrix from linear RGB to CIE XYZ.
fn to_xyz(primaries: Primaries) -> Matrix3 {
    const D65: [f64; 2] = [0.3127, 0.329];
    const C: [f64; 2] = [0.31, 0.316];
    const P3: [[f64; 2]; 3] = [[0.68, 0.32], [0.265, 0.69], [0.15, 0.06]];
    let (chromaticities, white) = match primaries {
        Primaries::Bt709 => ([[0.64, 0.33], [0.3, 0.6], [0.15, 0.06]], D65),
        Primaries::Bt470m => ([[0.67, 0.33], [0.21, 0.71], [0.14, 0.08]], C),
        Primaries::Bt470bg => ([[0.64, 0.33], [0.29, 0.6], [0.15, 0.06]], D65),
        Primaries::Smpte170m | Primaries::Smpte240m => ([[0.63, 0.34], [0.31, 0.595], [0.155, 0.07]], D65),
        Primaries::Film => ([[0.681, 0.319], [0.243, 0.692], [0.145, 0.049]], C),
        Primaries::Bt2020 => ([[0.708, 0.292], [0.17, 0.797], [0.131, 0.046]], D65),
        Primaries::Smpte431 => (P3, [0.314, 0.351]),
        Primaries::Smpte432 => (P3, D65),
        Primaries::Smpte428 => return diagonal([1.0; 3]),
        Primaries::Ebu3213 => ([[0.63, 0.34], [0.295, 0.605], [0.155, 0.077]], D65),
    };
    let xyz = |[x, y]: [f64; 2]| [x / y, 1.0, (1.0 - x - y) / y];
    let unscaled = [0, 1, 2].map(|row| chromaticities.map(|chromaticity| xyz(chromaticity)[row]));
    multiply_matrices(unscaled, diagonal(multiply_vector(inverse(unscaled), xyz(white))))
}

/// The luminance of linear RGB, with weights rounded to four decimals as in the standards.
pub(super) fn luminance(light: Rgb, primaries: Primaries) -> Value {
    let weights = to_xyz(primaries)[1].map(|weight| (weight * 1e4).round() / 1e4);
    weighted_sum(light[0].dag, weights.into_iter().zip(light), 0.0)
}

/// Converts linear RGB between primaries, with Bradford chromatic adaptation.
pub(super) fn convert_primaries(light: Rgb, from: Primaries, to: Primaries) -> Rgb {
    const BRADFORD: Matrix3 = [[0.8951, 0.2664, -0.1614], [-0.7502, 1.7135, 0.0367], [0.0389, -0.0685, 1.0296]];
    if from == to {
        return light;
    }
    let [from, to] = [from, to].map(|primaries| {
        let cones = multiply_matrices(BRADFORD, to_xyz(primaries));
        multiply_matrices(diagonal(multiply_vector(cones, [1.0; 3]).map(f64::recip)), cones)
    });
    multiply_matrices(inverse(to), from).map(|row| weighted_sum(light[0].dag, row.into_iter().zip(light), 0.0))
}

/// Applies `transform` to the colour of a float RGB image, and keeps its alpha.
pub(super) fn map_rgb<'d>(image: &Image<'d>, transform: impl FnOnce(Rgb<'d>) -> Result<Rgb<'d>>) -> Result<Image<'d>> {
    let rgb = transform([0, 1, 2].map(|component| image.components[component]))?;
    Ok(Image::new(image.picture, |component| *rgb.get(component).unwrap_or(&image.components[component])))
}

/// The parameters for evaluating transfer curves.
#[derive(Clone, Copy)]
pub(super) struct TransferContext<'p, 'd> {
    pub planner: &'p Planner<'d>,
    pub precision: Precision,
    /// The luminance of linear 1.0, in cd/m².
    pub npl: f64,
    /// Whether standard curves keep values outside their nominal range. They are then mirrored about 0.
    pub is_unclipped: bool,
}

impl<'d> TransferContext<'_, 'd> {
    /// The luminance of SDR white, as in zimg.
    pub const NPL: f64 = 100.0;
    /// The peak luminance of the assumed HLG display in cd/m², and its system gamma.
    pub const HLG_PEAK: f64 = 1000.0;
    const HLG_GAMMA: f64 = 1.2;
    /// The maximum unclipped PQ code value, just below the pole of its decoding function.
    const MAX_PQ_CODE: f64 = 1.99;

    /// Applies `curve` to one value.
    pub fn transform(self, curve: &Curve, direction: Direction, x: Value<'d>) -> Result<Value<'d>> {
        let formula = match curve {
            Curve::Tagged(transfer) => get_standard_curve(*transfer)[direction as usize].formula(),
            Curve::Custom(formula) => formula,
        };
        let npl = self.planner.dag.literal(Type::F64, self.npl);
        let mut scope = create_curve_scope(self.planner, self.precision, x).with_variable("npl", npl);
        if curve.tag() == Some(Transfer::Pq) {
            let max_code = if self.is_unclipped { Self::MAX_PQ_CODE } else { 1.0 };
            scope = scope.with_variable("max_code", self.planner.dag.float64(max_code));
        }
        formula.build(&scope)
    }

    /// Applies `curve` to a colour, including the OOTF for HLG.
    pub fn transform_rgb(
        self,
        curve: &Curve,
        primaries: Primaries,
        direction: Direction,
        rgb: Rgb<'d>,
    ) -> Result<Rgb<'d>> {
        if !self.is_unclipped || matches!(curve, Curve::Custom(_) | Curve::Tagged(Transfer::Linear)) {
            return self.transform_unmirrored(curve, primaries, direction, rgb);
        }
        let magnitudes = self.transform_unmirrored(curve, primaries, direction, rgb.map(Value::abs))?;
        Ok([0, 1, 2].map(|component| rgb[component].lt(0).select(-magnitudes[component], magnitudes[component])))
    }

    fn transform_unmirrored(
        self,
        curve: &Curve,
        primaries: Primaries,
        direction: Direction,
        rgb: Rgb<'d>,
    ) -> Result<Rgb<'d>> {
        let transform_components = |rgb: Rgb<'d>| {
            let [red, green, blue] =
                rgb.map(|x| self.transform(curve, direction, x).map(|value| value.cast(Type::F32)));
            Ok([red?, green?, blue?])
        };
        if curve.tag() != Some(Transfer::Hlg) {
            return transform_components(rgb);
        }
        let apply_ootf = |light: Rgb<'d>, gamma: f64, factor: f64| {
            let factor = self.planner.dag.literal(Type::F32, factor);
            let gain = luminance(light, primaries).max(1e-20).pow_of_positive(gamma - 1.0) * factor;
            light.map(|component| component * gain)
        };
        let peak = Self::HLG_PEAK / self.npl;
        match direction {
            Direction::ToLinear => Ok(apply_ootf(transform_components(rgb)?, Self::HLG_GAMMA, peak)),
            Direction::ToEncoded => {
                transform_components(apply_ootf(rgb, Self::HLG_GAMMA.recip(), peak.powf(-Self::HLG_GAMMA.recip())))
            }
        }
    }
}
