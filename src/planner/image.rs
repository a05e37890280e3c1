//! Lazy images, and the conversion of numbers to samples.

use smallvec::SmallVec;

use super::{Annotations, Size, binary16};
use crate::expr::{Bounds, Dependencies, Op, Type, Value};
use crate::{Picture, PixelFormat};

/// A picture whose samples are expressions.
#[derive(Clone, Debug)]
pub(crate) struct Image<'d> {
    pub picture: Picture,
    /// For each of [`PixelFormat::stored_components`], the stored sample as a function of the position in the
    /// component's own plane. It is `F32` in float formats, and otherwise `I32`.
    pub components: SmallVec<Value<'d>, 4>,
    pub annotations: Annotations,
}

impl<'d> Image<'d> {
    /// An image whose components come from a function of their index.
    pub fn new(picture: Picture, component: impl FnMut(usize) -> Value<'d>) -> Self {
        Self {
            picture,
            components: (0..picture.format.stored_components().len()).map(component).collect(),
            annotations: Annotations::default(),
        }
    }

    /// The same, with a function that can fail.
    pub fn try_new<E>(picture: Picture, component: impl FnMut(usize) -> Result<Value<'d>, E>) -> Result<Self, E> {
        let components = (0..picture.format.stored_components().len()).map(component).collect::<Result<_, E>>()?;
        Ok(Self { picture, components, annotations: Annotations::default() })
    }

    /// An image with one component, in a grey format.
    pub fn gray(format: PixelFormat, (width, height): Size, value: Value<'d>) -> Self {
        Self::new(Picture::new(format, width, height), |_| value)
    }

    /// A component at a position that the caller keeps inside it. `PlaneSampler` clamps positions.
    pub fn component_at(&self, component: usize, x: Value<'d>, y: Value<'d>) -> Value<'d> {
        evaluate_at(self.components[component], x, y)
    }
}

/// A function of the position, at another position.
pub(crate) fn evaluate_at<'d>(value: Value<'d>, x: Value<'d>, y: Value<'d>) -> Value<'d> {
    evaluate_all_at(&[value], x, y)[0]
}

/// Several functions of the position, at another position.
pub(super) fn evaluate_all_at<'d>(values: &[Value<'d>], x: Value<'d>, y: Value<'d>) -> Vec<Value<'d>> {
    x.dag.rewrite(values, Dependencies::COLUMN | Dependencies::ROW, |old, _| {
        (old.op() == Op::Position).then(|| [x, y][old.instruction().index()])
    })
}

/// Converts a number as FFmpeg's formula filters do: it is truncated, and wraps at 8 or 16 bits.
pub(crate) fn wrap_sample(value: Value, format: PixelFormat) -> Value {
    if format.is_float() {
        return round_float(value, format);
    }
    let mask = (1 << (8 * format.sample_bytes())) - 1;
    // NaN wraps to 0, so a clipped value needs no test of its range.
    let Bounds { min, max, may_be_nan, .. } = value.bounds();
    let is_clipped = may_be_nan && min >= 0.0 && max <= mask.into() && !value.depends_on(Dependencies::LITERAL);
    (if is_clipped { value.max(0) } else { value }).to_int() & mask
}

/// Converts a number to the nearest sample of `component`, with ties to even, within 0 and the peak. NaN yields 0. A
/// float format is not clipped.
pub(crate) fn saturate_sample(value: Value, format: PixelFormat, component: usize) -> Value {
    let peak = format.component_peak(component) as i32;
    match value.ty() {
        _ if format.is_float() => round_float(value, format),
        // Adding 2^23 rounds, and leaves the result in the low bits.
        Type::F32 => (value.clamp(0, peak) + 8_388_608.0).to_bits() & peak,
        _ => value.clamp(0, peak).rint().cast(Type::I32) & peak,
    }
}

/// Rounds a number to the precision of a float `format`.
fn round_float(value: Value, format: PixelFormat) -> Value {
    if format.is_binary16() { binary16::round(value.cast(Type::F32)) } else { value.cast(Type::F32) }
}
