//! Invariants of scaling and colour conversion at any size and in any format.

#![cfg(all(feature = "compiler", feature = "runtime"))]

mod colour;
#[path = "../common/mod.rs"]
mod common;
mod fields;
mod floats;
mod formats;
mod resampling;

use common::{Clip, parse_picture, run_graph, run_on, run_to_end, shared_context};
use pixjit::{ChromaLocation, Graph, Matrix, Picture, PixelFormat, Primaries, Range, Script, Transfer};

fn make_waves(format: &str, size: &str) -> Clip {
    Clip::waves(parse_picture(format, size), 1, 0)
}

/// A picture of one row, with these values in every plane.
fn make_row(format: &str, values: &[f64]) -> Clip {
    Clip::from_fn(parse_picture(format, &format!("{}x1", values.len())), 1, |_, _, x, _| values[x])
}

fn assert_near(actual: &[f64], expected: &[f64], tolerance: f64, label: &str) {
    let is_near = |(actual, expected): (&f64, &f64)| (actual - expected).abs() <= tolerance;
    assert!(
        actual.len() == expected.len() && actual.iter().zip(expected).all(is_near),
        "{label}: {actual:?}, expected {expected:?}"
    );
}

fn apply_graph(graph: &str, input: &Clip) -> Clip {
    run_graph(graph, &[input]).unwrap_or_else(|error| panic!("{graph} on {}: {error}", input.stream.picture))
}

fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

fn plan_output(graph: &str, input: Picture) -> Picture {
    let stream = pixjit::Stream::new(input, pixjit::Rational::new(25, 1));
    Script::parse(graph).unwrap().plan(&[stream]).unwrap().outputs()[0].picture
}

#[test]
fn the_identity_is_exact_in_every_format() {
    for &format in PixelFormat::ALL {
        let input = Clip::waves(Picture::new(format, 10, 5), 1, 0);
        for graph in ["scale=iw:ih:flags=gauss:dither=ordered", "warp=X:Y,pixel=c"] {
            assert!(apply_graph(graph, &input).bytes == input.bytes, "{graph} changes {format}");
        }
    }
}

#[test]
fn round_trips_through_more_bits_are_exact() {
    for (format, graph) in [
        ("rgb24", "format=yuv444p12le,format=rgb24"),
        ("yuva444p", "format=gbrapf32le,format=yuva444p"),
        ("yuv420p", "scale=in_range=pc:out_range=tv,format=p016le,pixel=c:space=yuv,scale=out_range=pc,format=yuv420p"),
        ("gray", "format=yuv420p10le,format=rgba64le,format=gray"),
        ("yuv420p10le", "pixel=c:space=linear"),
        (
            "gbrp",
            "scale=out_transfer=hlg:out_primaries=bt2020,format=gbrpf32le,scale=out_transfer=srgb:out_primaries=bt709,format=gbrp",
        ),
    ] {
        let input = make_waves(format, "21x9");
        assert!(apply_graph(graph, &input).bytes == input.bytes, "{graph} changes {format}");
    }
}

#[test]
fn a_flat_field_stays_flat_at_any_size() {
    let level = |plane| [65_000.0, 1_234.0, 40_001.0][plane];
    for (size, graph) in [
        ("1x1", "scale=1:7"),
        ("1x1", "scale=37:21:flags=lanczos"),
        ("37x21", "scale=1:1:flags=lanczos"),
        ("2x3", "scale=3:2:flags=spline36,format=yuv444p16le"),
        ("333x77", "scale=7:90:flags=area"),
        ("16384x2", "scale=1:3:flags=sinc"),
        ("3x16384", "scale=2:900:flags=gauss"),
        ("3x2", "scale=16384:1:flags=spline"),
        ("31x17", "scale=50:9:kernel='exp(x)':radius=2.3"),
        ("31x17", "scale=50:9:kernel=0:radius=1"),
        ("31x17", "scale=5:3:flags=neighbor"),
        ("1x1", "warp=X*9-3.3:1e30:i=lanczos:edge=wrap:s=5x3"),
        ("9x5", "warp='vec2(0/0,Y/3-7)':i=bicubic:edge=mirror"),
    ] {
        let result =
            apply_graph(graph, &Clip::from_fn(parse_picture("yuv420p16le", size), 1, |_, plane, _, _| level(plane)));
        for plane in 0..3 {
            let mismatch = result.samples(plane, 0).into_iter().find(|&sample| sample != level(plane));
            assert_eq!(mismatch, None, "{graph} on {size}, plane {plane}");
        }
    }
}

#[test]
fn downscaling_to_one_pixel_returns_the_mean() {
    let input = make_waves("gray16le", "1001x303");
    let result = apply_graph("scale=1:1:flags=area", &input).samples(0, 0);
    assert!((result[0] - mean(&input.samples(0, 0))).abs() <= 0.51, "{result:?}");
}

#[test]
fn a_colour_edge_keeps_its_position_through_subsampling() {
    // The area of a rectangle in the corner determines the positions of its two edges.
    let inside = |x, y| x < 13 && y < 10;
    let input =
        Clip::from_fn(parse_picture("yuv444p16le", "31x25"), 1, |_, _, x, y| if inside(x, y) { 4e4 } else { 2e4 });
    for location in ["left", "center", "topleft", "top", "bottomleft", "bottom"] {
        let graph = format!(
            "scale=out_chroma_loc={location},format=yuv420p16le,scale=62:50,format=yuv420p16le,scale=31:25,format=yuv444p16le"
        );
        let coverage: Vec<_> = apply_graph(&graph, &input).samples(1, 0).iter().map(|code| code / 2e4 - 1.0).collect();
        let (edge_x, edge_y) = (coverage[..31].iter().sum::<f64>(), coverage.iter().step_by(31).sum::<f64>());
        assert!(
            (edge_x - 13.0).abs() < 0.02 && (edge_y - 10.0).abs() < 0.02,
            "{location}: edges at {edge_x}, {edge_y}"
        );
    }
}

#[test]
fn fusing_changes_no_byte() {
    for (format, text) in [
        ("yuv420p", "lutyuv=y=negval,scale=23:14:flags=lanczos,format=gbrp,geq=r='p(X,Y)*X/W'"),
        ("yuv420p10le", "scale=iw/2:-2,tonemap=in_transfer=pq:dither=noise,format=nv12"),
        ("rgba", "pixel='c.gbr^2',scale=60:11:linear=1,format=yuva420p,hflip,format=bgra"),
        ("uyvy422", "warp=Y:X/2,scale=30:40,pixel='c*c(X+1.5,Y)',format=yuyv422"),
    ] {
        let (context, input) = (shared_context(), make_waves(format, "46x27"));
        let plan = Script::parse(text).unwrap().plan_unfused(&[input.stream]).unwrap();
        let unfused = run_to_end(&context, &mut Graph::from_plan(&context, plan.into()).unwrap(), &[&input]).unwrap();
        assert!(apply_graph(text, &input).bytes == unfused[0].bytes, "{text}");
    }
}

#[test]
fn a_resize_is_fused_with_adjacent_filters() {
    let thumbnail = "scale=96:54:flags=lanczos,format=gbrp,geq=r='255-p(X,Y)':g='p(X,Y)*X/W'";
    for (text, passes) in [
        (format!("lutyuv=y=negval,{thumbnail}"), 1),
        (format!("geq='p(X+9*sin(Y/20+T),Y)',{thumbnail}"), 2),
        ("scale=96:54,format=yuv444p10le,tonemap=in_transfer=pq,format=rgba".into(), 1),
        ("pixel='c.bgr*r'".into(), 1),
    ] {
        let plan = Script::parse(&text).unwrap().explain(&[make_waves("yuv420p", "192x108").stream]).unwrap();
        assert!(plan.ends_with(&format!("passes a frame: {passes}\n")), "{text}:\n{plan}");
    }
}

#[test]
fn sizes_matrices_and_kernel_literals_do_not_recompile() {
    let context = common::vulkan_context_with(|_| ());
    let count_compiles = |size: &str, output_size: &str, matrix: &str, sharpness: f64| {
        let graph = format!(
            "scale={output_size}:kernel='exp(-{sharpness}*x*x)':radius=2:in_color_matrix={matrix},format=rgb24"
        );
        run_on(&context, &graph, &[&make_waves("yuv420p", size)]).unwrap();
        (context.statistics().modules.misses, context.statistics().pipelines.misses)
    };
    let first = count_compiles("64x48", "32:24", "bt709", 1.5);
    assert_eq!(count_compiles("200x80", "100:40", "bt2020", 2.5), first);
    let other_ratio = count_compiles("200x80", "37:61", "bt601", 0.7);
    assert_eq!(other_ratio.0, first.0);
}

#[test]
fn a_kernel_may_change_with_time() {
    let input = Clip::waves(parse_picture("gray", "20x12"), 2, 0);
    let changing = apply_graph("scale=31:17:kernel='if(N,1-abs(x),1)':radius=1", &input);
    let frame = |clip: &Clip, index| clip.frames().nth(index).unwrap().to_vec();
    assert_eq!(frame(&changing, 0), frame(&apply_graph("scale=31:17:kernel=1:radius=1", &input), 0));
    assert_eq!(frame(&changing, 1), frame(&apply_graph("scale=31:17:flags=bilinear", &input), 1));
}

#[test]
fn dither_keeps_the_mean_between_two_codes() {
    let input = Clip::from_fn(parse_picture("gray16le", "64x64"), 1, |_, _, _, _| 100.3 * 257.0);
    for (dither, expected) in [("none", 100.0), ("ordered", 100.3), ("noise", 100.3)] {
        let samples = apply_graph(&format!("scale=dither={dither},format=gray"), &input).samples(0, 0);
        assert!(samples.iter().all(|sample| [100.0, 101.0].contains(sample)), "{dither}");
        assert!((mean(&samples) - expected).abs() < 0.01, "{dither}: the mean is {}", mean(&samples));
    }
}

#[test]
fn bt2390_matches_the_itu_formula() {
    let (m1, m2, c1, c2, c3) = (0.159_301_757_812_5, 78.84375, 0.835_937_5, 18.851_562_5, 18.6875);
    let pq = |nits: f64| ((c1 + c2 * (nits / 1e4).powf(m1)) / (1.0 + c3 * (nits / 1e4).powf(m1))).powf(m2);
    let nits = |code: f64| 1e4 * ((code.powf(1.0 / m2) - c1).max(0.0) / (c2 - c3 * code.powf(1.0 / m2))).powf(1.0 / m1);
    let eetf = |code: f64| {
        let (e, max_luminance) = ((code / pq(1000.0)).min(1.0), pq(203.0) / pq(1000.0));
        let knee = 1.5 * max_luminance - 0.5;
        let t = (e - knee) / (1.0 - knee);
        let (t2, t3) = (t * t, t * t * t);
        let spline = (2.0 * t3 - 3.0 * t2 + 1.0) * knee
            + (t3 - 2.0 * t2 + t) * (1.0 - knee)
            + (3.0 * t2 - 2.0 * t3) * max_luminance;
        pq(1000.0) * if e < knee { e } else { spline }
    };
    let ramp = Clip::from_fn(parse_picture("gbrp10le", "1024x1"), 1, |_, _, x, _| x as f64);
    for precision in ["fast", "exact"] {
        let result = apply_graph(&format!("tonemap=in_transfer=pq:precision={precision},format=gbrp16le"), &ramp);
        for (code, actual) in result.samples(0, 0).into_iter().enumerate().skip(20) {
            let expected = 65_535.0 * (nits(eetf(code as f64 / 1023.0)) / 203.0).powf(1.0 / 2.4);
            assert!((actual - expected).abs() < 8.0, "{precision}: code {code} is {actual}, expected {expected}");
        }
    }
}

#[test]
fn pixel_is_independent_of_the_format() {
    let input = Clip::from_fn(parse_picture("gbrp", "8x4"), 1, |_, plane, _, _| [200.0, 30.0, 90.0][plane]);
    for format in ["rgba", "yuv420p10le", "p016le", "yuvj422p", "gbrpf32le"] {
        let result = apply_graph(&format!("format={format},pixel='2*c.gbr',format={format},format=gbrp"), &input);
        for (plane, expected) in [60.0, 180.0, 255.0].into_iter().enumerate() {
            assert!(
                result.samples(plane, 0).iter().all(|actual| (actual - expected).abs() <= 2.0),
                "{format}, plane {plane}"
            );
        }
    }
}

#[test]
fn tags_follow_conversions() {
    let mut hdr = parse_picture("yuv420p10le", "3840x2160");
    (hdr.colour.matrix, hdr.colour.transfer) = (Some(Matrix::Bt2020), Some(Transfer::Hlg));
    hdr.colour.chroma_location = Some(ChromaLocation::TopLeft);
    let small = plan_output("scale=320:-2", hdr).colour;
    assert_eq!(
        (small.matrix, small.transfer, small.chroma_location),
        (hdr.colour.matrix, hdr.colour.transfer, hdr.colour.chroma_location)
    );
    let sdr = plan_output("tonemap", hdr).colour;
    assert_eq!(
        (sdr.matrix, sdr.primaries, sdr.transfer),
        (Some(Matrix::Bt709), Some(Primaries::Bt709), Some(Transfer::Bt709))
    );
    let from_rgb = plan_output("scale=1280:720,format=nv12", parse_picture("rgb24", "64x36")).colour;
    assert_eq!((from_rgb.matrix, from_rgb.range), (Some(Matrix::Bt709), Some(Range::Limited)));
    assert_eq!(plan_output("scale=out_transfer='sqrt(x)'", hdr).colour.transfer, None);
}

#[test]
fn invalid_options_are_reported_with_their_spans() {
    for (graph, span_text, message) in [
        ("scale=640", "640", "needs a height"),
        ("scale=8:8:flags=lancos", "lancos", "did you mean `lanczos`"),
        ("scale=8:8:flags=area+gauss", "area+gauss", "two kernels"),
        ("scale=8:8:flags=lanczos:param0=0", "scale", "radius from 0.5 to 64, but is 0"),
        ("scale=kernel=1-abs(y):radius=1", "y", "unknown name"),
        ("scale=8:8:kernel=x", "x", "needs a `radius`"),
        ("scale=99999:2", "scale", "outside the limits"),
        ("scale=0/0:2", "scale", "NaN"),
        ("scale=in_transfer=srbg", "srbg", "did you mean `srgb`"),
        ("scale=interl=both", "both", "both"),
        ("tonemap", "tonemap", "in_transfer=pq"),
        ("warp='vec3(X)'", "vec3(X)", "a number, or a vec2"),
        ("warp=i=sinc", "warp", "radius up to 4"),
        ("pixel=c.xy", "c.xy", "cannot be a vec2"),
        ("pixel=c1:inputs=1", "c1", "unknown name"),
    ] {
        let error =
            Script::parse(graph).and_then(|script| script.plan(&[make_waves("yuv420p", "16x16").stream])).unwrap_err();
        assert!(error.to_string().contains(message), "{graph}: {error}");
        assert_eq!(&graph[error.span().unwrap()], span_text, "{graph}: {error}");
    }
}
