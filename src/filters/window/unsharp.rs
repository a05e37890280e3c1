//! `unsharp`: adds a multiple of the difference between each sample and a binomial blur.

use super::fold::Window;
use super::plane::Plane;
use super::separable::Separable;
use super::{ALL_PLANES, get_plane_group, map_planes};
use crate::Matrix;
use crate::filters::prelude::*;
use crate::filters::scaling::luma_weights;
use crate::plan::Edge;

filters! {
    /// Sharpens or blurs with an unsharp mask.
    UNSHARP("unsharp", timeline) = |options: Options| Ok(create(options));
}

options! {
    struct Options {
        /// This dimension of the luma matrix. It must be odd.
        luma_size as ["luma_msize_x|lx", "luma_msize_y|ly"]: [i32; 2] = matrix_size(), "5";
        /// The strength for luma. Positive values sharpen and negative values blur.
        luma_amount as "luma_amount|la": f64 = number(-2.0..=5.0), "1";
        /// This dimension of the chroma matrix. It must be odd.
        chroma_size as ["chroma_msize_x|cx", "chroma_msize_y|cy"]: [i32; 2] = matrix_size(), "5";
        /// The strength for chroma.
        chroma_amount as "chroma_amount|ca": f64 = number(-2.0..=5.0), "0";
        /// This dimension of the alpha matrix. It must be odd.
        alpha_size as ["alpha_msize_x|ax", "alpha_msize_y|ay"]: [i32; 2] = matrix_size(), "5";
        /// The strength for alpha.
        alpha_amount as "alpha_amount|aa": f64 = number(-2.0..=5.0), "0";
    }
}

const MAX_MATRIX_SIZE: i32 = 23;

/// A mask for luma, chroma and alpha.
struct Unsharp([Mask; 3]);

struct Mask {
    radius: [i32; 2],
    /// 16.16 fixed point.
    amount: i32,
}

fn matrix_size() -> impl OptionType<Value = i32> {
    types::integer(3..=MAX_MATRIX_SIZE).and_then(|size, argument| match size % 2 {
        0 => Err(argument.error(format!("`{}` must be odd, not {size}", argument.name))),
        _ => Ok(size),
    })
}

fn create(options: Options) -> Filter {
    let create_mask = |size: [i32; 2], amount: f64| Mask {
        radius: size.map(|size| size / 2),
        amount: (amount as f32 * 65_536.0) as i32,
    };
    let unsharp = Unsharp([
        create_mask(options.luma_size, options.luma_amount),
        create_mask(options.chroma_size, options.chroma_amount),
        create_mask(options.alpha_size, options.alpha_amount),
    ]);
    let formats = FormatSet::matching(|f| f.family() == Family::Yuv && f.is_planar() && f.depth() != 14);
    let formats = formats.without(&[PixelFormat::Yuvj411p]);
    Filter::for_formats(formats, move |context, inputs| unsharp.apply(context, inputs)).with_floats()
}

impl Unsharp {
    fn apply<'d>(&self, context: &FilterContext<'_, 'd>, inputs: &[Image<'d>]) -> Result<Image<'d>> {
        let image = &inputs[0];
        let format = inputs[0].picture.format;
        if format.is_float() {
            return Ok(self.sharpen_floats(context, image));
        }
        map_planes(image, ALL_PLANES, |component| {
            let Mask { radius, amount } = self.0[get_plane_group(format, component)];
            if amount == 0 {
                return Ok(image.components[component]);
            }
            let plane = Plane::new(context.planner, image, component);
            let detail = plane.value - binomial_blur(plane, radius, format.depth() as i32);
            // Multiply by the high and low parts of the amount separately, so that 16-bit samples do not overflow.
            let [high, low] = [amount >> 8, amount & 0xFF].map(|part| detail * plane.literal(part));
            Ok((plane.value + ((high + (low >> 8)) >> 8)).clamp(0, format.peak() as i32))
        })
    }

    /// No YUV format is float, so the masks apply to the luma and the colour differences of RGB.
    fn sharpen_floats<'d>(&self, context: &FilterContext<'_, 'd>, image: &Image<'d>) -> Image<'d> {
        let [luma_mask, chroma_mask, alpha_mask] = &self.0;
        let add_detail = |sample: Value<'d>, &Mask { radius, amount }: &Mask, value| {
            if amount == 0 {
                return sample;
            }
            let plane = Plane { planner: context.planner, size: image.picture.component_size(0), value }.limit_cost();
            sample + (plane.value - float_blur(plane, radius)) * context.number(f64::from(amount) / 65_536.0)
        };
        let (kr, kb) = luma_weights(Some(Matrix::Bt709));
        let luma = match image.components[..] {
            [red, green, blue, ..] => red * kr + green * (1.0 - kr - kb) + blue * kb,
            _ => return Image::new(image.picture, |_| add_detail(image.components[0], luma_mask, image.components[0])),
        };
        let luma_detail = add_detail(luma.dag.constant(Type::F32, 0.0), luma_mask, luma);
        Image::new(image.picture, |component| match image.components[component] {
            alpha if component == 3 => add_detail(alpha, alpha_mask, alpha),
            colour => add_detail(colour + luma_detail, chroma_mask, colour - luma),
        })
    }
}

/// Builds the blur in `F32`.
fn float_blur<'d>(plane: Plane<'_, 'd>, radius: [i32; 2]) -> Value<'d> {
    let rows = build_binomial_rows(plane, radius);
    Separable::mean("unsharp", radius).apply(plane, |axis, offset| offset.abs().select_from(&rows[axis])).value
}

/// Builds each axis's weights, from the centre outward.
fn build_binomial_rows<'d>(plane: Plane<'_, 'd>, radius: [i32; 2]) -> [Vec<Value<'d>>; 2] {
    radius.map(|radius| compute_binomial_weights(radius).map(|coefficient| plane.literal(coefficient)).into())
}

/// Builds the blur, rounded to the nearest integer.
fn binomial_blur<'d>(plane: Plane<'_, 'd>, radius: [i32; 2], depth: i32) -> Value<'d> {
    let bits = 2 * (radius[0] + radius[1]);
    // Binary32 is exact up to 24 bits, and integer sums up to 32. Above that FFmpeg overflows, so binary32 is used
    // again.
    if !(25..=32).contains(&(depth + bits)) {
        return (float_blur(plane, radius) + 0.5).cast(Type::I32);
    }
    let rows = build_binomial_rows(plane, radius);
    let pass = |plane, axis: usize, finish: &dyn Fn(Value<'d>) -> Value<'d>| {
        let mut window = Window::along(plane, axis, radius[axis], Edge::Clamp);
        let weight =
            window.set_weight_table(|tap| (tap[axis] - plane.literal(radius[axis])).abs().select_from(&rows[axis]));
        window.sum("unsharp", weight, finish)
    };
    let first_axis = usize::from(radius[1] < radius[0]);
    let rounded =
        |sum: Value<'d>| (sum + plane.literal(1 << (bits - 1))).logical_shift_right(plane.literal(bits)) & 0xFFFF;
    pass(pass(plane, first_axis, &|sum| sum).limit_cost(), 1 - first_axis, &rounded).value
}

/// Returns row `2 * radius` of Pascal's triangle from its centre outward, padded with zeros.
fn compute_binomial_weights(radius: i32) -> [i32; MAX_MATRIX_SIZE as usize / 2 + 1] {
    let choose = |k: i32| (0..k).fold(1, |product, index| product * (2 * radius - index) / (index + 1));
    std::array::from_fn(|distance| choose(radius + distance as i32))
}
