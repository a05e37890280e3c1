//! Formats whose samples are encoded: byte order, bit fields, binary16, padding, and grey with alpha.

use half::f16;
use pixjit::PixelFormat::{self, *};
use pixjit::{FirstTier, Picture};

use crate::common::{Clip, context_with, run_on};
use crate::{apply_graph, make_row, plan_output};

/// One format of each encoding, and the planar format with the same samples or deeper ones.
const ENCODED_FORMATS: [(PixelFormat, PixelFormat); 13] = [
    (ZeroBgr, Gbrp),
    (Ya8, Gbrap),
    (Ya16Be, Gbrap16),
    (Rgbf32, Gbrpf32),
    (Rgbaf32, Gbrapf32),
    (Rgbaf16, Gbrapf32),
    (Gbrapf16, Gbrapf32),
    (Nv16, Yuv422p),
    (P210Be, Yuv422p10),
    (X2rgb10, Gbrp10),
    (Rgb565, Gbrp),
    (Bgr565Be, Gbrp),
    (Yuva420p10Be, Yuva420p10),
];

fn make_random_clip(picture: Picture) -> Clip {
    let mut generator = fastrand::Rng::with_seed(1);
    Clip::new(picture, (0..picture.packed_bytes()).map(|_| generator.u8(..)).collect())
}

/// A frame of `rgbaf16` that holds each bit pattern once.
fn make_every_binary16() -> Clip {
    Clip::new(Picture::new(Rgbaf16, 128, 128), (0..=u16::MAX).flat_map(u16::to_le_bytes).collect())
}

#[test]
fn a_round_trip_through_a_planar_format_is_exact() {
    for (format, planar) in ENCODED_FORMATS {
        let input = Clip::waves(Picture::new(format, 37, 9), 1, 0);
        let unpacked = apply_graph(&format!("format={planar}"), &input);
        assert!(apply_graph(&format!("format={format}"), &unpacked).bytes == input.bytes, "{format}");
    }
}

#[test]
fn fusion_keeps_the_rounding_of_an_intermediate_format() {
    let input = Clip::waves(Picture::new(Rgba64, 37, 9), 1, 0);
    for format in [Rgb565, X2bgr10, Rgbaf16, Ya8, Rgb0] {
        let expected = apply_graph("format=rgba64", &apply_graph(&format!("format={format}"), &input));
        let actual = apply_graph(&format!("format={format},format=rgba64"), &input);
        assert!(actual.bytes == expected.bytes && actual.bytes != input.bytes, "{format}");
    }
}

#[test]
fn a_flip_moves_every_bit_of_a_pixel() {
    let random =
        [Rgb0, X2rgb10, Rgb565Be, Ya16Be, Gray10Be].map(|format| make_random_clip(Picture::new(format, 37, 9)));
    for input in random.into_iter().chain([make_every_binary16()]) {
        let picture = input.stream.picture;
        let pixels = input.bytes.chunks(picture.format.components()[0].step as usize);
        let expected: Vec<u8> = pixels.rev().flatten().copied().collect();
        assert!(apply_graph("hflip,vflip", &input).bytes == expected, "{picture}");
    }
}

#[test]
fn padding_is_not_read_as_alpha() {
    for format in [Rgb0, ZeroRgb, X2rgb10] {
        let output = apply_graph("scale=20:5,format=gbrap", &make_random_clip(Picture::new(format, 37, 9)));
        assert_eq!(output.samples(3, 0), [255.0; 100], "{format}");
    }
}

#[test]
fn each_bit_field_is_rounded_and_clipped_to_its_own_depth() {
    let output = apply_graph("pixel='vec3(2,1,-1)*X+0.25',format=rgb565", &make_row("gray", &[0.0; 2]));
    assert_eq!(output.samples(0, 0), [8.0, 16.0, 8.0, 31.0, 63.0, 0.0]);
}

#[test]
fn grey_with_alpha_is_resampled_like_rgba() {
    let input = Clip::waves(Picture::new(Ya8, 37, 9), 1, 0);
    let rgba = apply_graph("format=rgba", &input);
    for graph in ["scale=20:13", "warp=X*1.3-2:Y+0.4", "pixel='vec4(1-c,a/2)'"] {
        let expected = apply_graph(graph, &rgba).bytes;
        let expected: Vec<u8> = expected.chunks(4).flat_map(|pixel| [pixel[0], pixel[3]]).collect();
        let actual = apply_graph(graph, &input).bytes;
        assert_eq!(actual.len(), expected.len(), "{graph}");
        // The grey has one more rounding step in binary32 than a colour component has.
        assert!(actual.iter().zip(expected).all(|(actual, expected)| actual.abs_diff(expected) <= 1), "{graph}");
    }
}

#[test]
fn every_binary16_converts_exactly_to_binary32() {
    let input = make_every_binary16();
    let actual = apply_graph("format=rgbaf32", &input).samples(0, 0);
    for (expected, actual) in input.samples(0, 0).into_iter().zip(actual) {
        assert!(expected.to_bits() == actual.to_bits() || expected.is_nan() && actual.is_nan(), "{expected}: {actual}");
    }
}

#[test]
fn binary32_rounds_to_the_nearest_binary16_with_ties_to_even() {
    // Each finite binary16, the midpoint above it, and the two neighbours of that midpoint.
    let list_neighbours = |bits: u16| {
        let value = f16::from_bits(bits).to_f32();
        let next = f16::from_bits(bits + 1).to_f32().min(65536.0);
        let midpoint = value.midpoint(next);
        [value, midpoint.next_down(), midpoint, midpoint.next_up()]
    };
    let special = [f32::INFINITY, f32::MAX, f32::NAN, f32::from_bits(0x7F80_0001), f32::from_bits(1), 1e-20, 1e5, 7e4];
    let magnitudes = (0..0x7C00).flat_map(list_neighbours).chain(special.repeat(32));
    let values: Vec<f32> = magnitudes.flat_map(|magnitude| [magnitude, -magnitude]).collect();
    let picture = Picture::new(Rgbaf32, 128, values.len() as u32 / 512);
    let input = Clip::new(picture, values.iter().flat_map(|value| value.to_le_bytes()).collect());
    for tier in [FirstTier::On, FirstTier::Off] {
        let output = run_on(&context_with(|options| options.first_tier = tier), "format=rgbaf16", &[&input]).unwrap();
        for (&value, &actual) in values.iter().zip(output.bytes.as_chunks().0) {
            let expected = if value.is_nan() { 0x7E00 } else { f16::from_f32(value).to_bits() };
            assert_eq!(u16::from_le_bytes(actual), expected, "{value:e} with the first tier {tier:?}");
        }
    }
}

#[test]
fn a_float_input_stays_float_in_a_filter_that_accepts_floats() {
    for (format, expected) in [(Rgbaf16, Gbrapf32), (Rgbaf32, Gbrapf32), (Rgbf32, Gbrpf32), (Gbrpf16, Gbrpf32)] {
        for graph in ["gblur", "geq=r='r(X,Y)'", "split,blend"] {
            assert_eq!(plan_output(graph, Picture::new(format, 8, 8)).format, expected, "{graph} on {format}");
        }
    }
    assert_eq!(plan_output("format=rgba64|rgbaf16", Picture::new(Gbrapf32, 8, 8)).format, Rgbaf16);
    let pixel = [-2.0, 1000.0, 0.5, 1.0];
    let input = Clip::from_fn(Picture::new(Rgbaf16, 4, 1), 1, |_, _, x, _| pixel[x % 4]);
    assert_eq!(apply_graph("scale=2:1", &input).samples(0, 0), pixel.repeat(2));
}

#[test]
fn every_filter_accepts_every_encoding() {
    let graphs = "crop=4:4 transpose pad=12:12 negate lut geq=X avgblur boxblur=1 gblur unsharp median erosion sobel \
        alphaextract split,hstack split,blend split,lut2 split,xfade split,overlay split,alphamerge scale=5:5 \
        scale=out_transfer=linear tonemap=in_transfer=pq warp=X/2:Y pixel=c/2 tblend";
    for (format, _) in ENCODED_FORMATS {
        for graph in graphs.split(' ') {
            let output = plan_output(&format!("{graph},scale,format={format}"), Picture::new(format, 8, 8));
            assert_eq!(output.format, format, "{graph}");
        }
    }
}
