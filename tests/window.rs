//! Properties of the window filters, and `window` against its definition.

#![cfg(all(feature = "compiler", feature = "runtime"))]

mod common;

use common::{Clip, parse_picture, run_graph, run_on};
use pixjit::{ErrorKind, Script, limits};

/// Filters that keep a flat field as it is, covering every implementation of each.
const SMOOTHING: [&str; 16] = [
    "gblur=2",
    "gblur=300",
    "gblur=3:2",
    "boxblur=3:2",
    "boxblur=40:1",
    "avgblur=2",
    "avgblur=50",
    "unsharp=7:7:2:7:7:2",
    "convolution='1 2 1 2 4 2 1 2 1'",
    "erosion,dilation",
    "inflate,deflate",
    "median",
    "median=4",
    "window='exp(-d*d/8)':6",
    "window='exp(-d-9*abs(v-c))':3:edge=mirror",
    "window=1:5:max",
];

#[test]
fn a_flat_field_stays_flat_at_any_size() {
    for format in ["yuv444p", "yuv444p16"] {
        for size in ["1x1", "2x3", "83x81"] {
            let picture = parse_picture(format, size);
            let peak = f64::from(picture.format.peak());
            let flat = Clip::from_fn(picture, 1, |_, plane, _, _| [peak, 1.0, peak * 0.6][plane]);
            for graph in SMOOTHING {
                assert!(run_graph(graph, &[&flat]).unwrap().bytes == flat.bytes, "{graph} on {picture}");
            }
            assert!(run_graph("sobel", &[&flat]).unwrap().bytes.iter().all(|&byte| byte == 0), "sobel on {picture}");
        }
    }
}

#[test]
fn a_window_of_the_centre_alone_changes_nothing() {
    for format in ["gray", "yuv420p10", "gbrap16", "grayf32", "nv12", "p010", "rgb24", "rgba64", "yuyv422"] {
        let clip = Clip::waves(parse_picture(format, "22x9"), 1, 0);
        for graph in ["window='eq(d,0)':2", "window=radius=0", "window='eq(d,0)':reduce=sum:precision=exact"] {
            assert!(run_graph(graph, &[&clip]).unwrap().bytes == clip.bytes, "{graph} on {format}");
        }
    }
}

/// A weight from `dx`, `dy`, `c`, `v` and `X`.
type Weight = fn([f64; 5]) -> f64;

/// The documented result of `window` for a grey picture, before rounding.
fn compute_reference(
    clip: &Clip,
    weight: Weight,
    [radius_x, radius_y]: [i32; 2],
    reduce: &str,
    mirror: bool,
) -> Vec<f64> {
    let (picture, samples) = (clip.stream.picture, clip.samples(0, 0));
    let (width, height, peak) = (picture.width as i32, picture.height as i32, f64::from(picture.format.peak()));
    let resolve_edge = |position: i32, length: i32| match position.rem_euclid(2 * length) {
        position if mirror => position.min(2 * length - 1 - position),
        _ => position.clamp(0, length - 1),
    };
    let sample_at = |x, y| samples[(resolve_edge(y, height) * width + resolve_edge(x, width)) as usize] / peak;
    let result = |(x, y): (i32, i32)| {
        let offsets = (-radius_y..=radius_y).flat_map(|dy| (-radius_x..=radius_x).map(move |dx| (dx, dy)));
        let tap = |(dx, dy): (i32, i32)| {
            let value = sample_at(x + dx, y + dy);
            (weight([dx.into(), dy.into(), sample_at(x, y), value, x.into()]), value)
        };
        let taps: Vec<_> = offsets.map(tap).collect();
        let (sum, total) = taps.iter().fold((0.0, 0.0), |(sum, total), (w, v)| (sum + w * v, total + w));
        let selected = taps.iter().filter(|tap| tap.0 > 0.0).map(|tap| tap.1);
        let result = match reduce {
            "mean" => (total != 0.0).then_some(sum / total),
            "sum" => Some(sum),
            "min" => selected.reduce(f64::min),
            _ => selected.reduce(f64::max),
        };
        result.unwrap_or(sample_at(x, y)).clamp(0.0, 1.0) * peak
    };
    (0..height).flat_map(|y| (0..width).map(move |x| (x, y))).map(result).collect()
}

fn measure_max_error(clip: &Clip, expected: &[f64]) -> f64 {
    clip.samples(0, 0).iter().zip(expected).map(|(actual, expected)| (actual - expected).abs()).fold(0.0, f64::max)
}

#[test]
fn window_matches_its_definition() {
    let cases: [(&str, Weight, [i32; 2], &str); 15] = [
        ("exp(-d*d/8)", |[x, y, ..]| (-(x * x + y * y) / 8.0).exp(), [5, 3], "mean"),
        ("gauss(d/2)*(9+dx)", |[x, y, ..]| (-(x * x + y * y) / 8.0).exp() * (9.0 + x), [4, 4], "mean"),
        ("2^(dx-abs(dy))/(3+dy)", |[x, y, ..]| (x - y.abs()).exp2() / (3.0 + y), [2, 2], "mean"),
        ("dx*(2-abs(dy))", |[x, y, ..]| x * (2.0 - y.abs()), [1, 1], "sum"),
        ("dx*(2-abs(dy))", |[x, y, ..]| x * (2.0 - y.abs()), [1, 1], "mean"),
        ("exp(dx/4-dy*dy/40)", |[x, y, ..]| (x / 4.0 - y * y / 40.0).exp(), [12, 12], "mean"),
        ("exp(dx/4-dy*dy/40)/400", |[x, y, ..]| (x / 4.0 - y * y / 40.0).exp() / 400.0, [13, 9], "sum"),
        ("1/(1+d)", |[x, y, ..]| 1.0 / (1.0 + x.hypot(y)), [9, 2], "mean"),
        ("(dx+2*dy)/9", |[x, y, ..]| (x + 2.0 * y) / 9.0, [2, 1], "sum"),
        (
            "exp(-d*d/9-(v-c)^2*50)",
            |[x, y, c, v, _]| (-(x * x + y * y) / 9.0 - (v - c).powi(2) * 50.0).exp(),
            [3, 3],
            "mean",
        ),
        ("abs(dx)<=X/4", |[x, .., column]| f64::from(x.abs() <= column / 4.0), [6, 0], "mean"),
        ("d<3.1", |[x, y, ..]| f64::from(x.hypot(y) < 3.1), [3, 3], "min"),
        ("dx>0&&dy<2", |[x, y, ..]| f64::from(x > 0.0 && y < 2.0), [4, 3], "max"),
        ("dx>9&&dy<2", |_| 0.0, [4, 3], "min"),
        ("v<c", |[_, _, c, v, _]| f64::from(v < c), [1, 2], "max"),
    ];
    for size in ["27x14", "3x2"] {
        let clip = Clip::waves(parse_picture("gray16", size), 1, 1);
        for (index, (formula, weight, radius, reduce)) in cases.into_iter().enumerate() {
            let edge = ["clamp", "mirror"][index % 2];
            let expected = compute_reference(&clip, weight, radius, reduce, edge == "mirror");
            for (precision, tolerance) in [("fast", 0.6), ("exact", 0.500_001)] {
                let [radius_x, radius_y] = radius;
                let graph =
                    format!("window='{formula}':{radius_x}:{reduce}:{radius_y}:edge={edge}:precision={precision}");
                let error = measure_max_error(&run_graph(&graph, &[&clip]).unwrap(), &expected);
                assert!(error <= tolerance, "{graph} at {size} has a maximum error of {error}");
            }
        }
    }
}

#[test]
fn a_sum_centres_chroma_on_grey_and_biases_luma() {
    let flat = |codes: [f64; 3]| Clip::from_fn(parse_picture("yuv420p", "8x6"), 1, |_, plane, _, _| codes[plane]);
    for weight in ["2*(d==0)", "2*(dx==0)*(dy==0)"] {
        let graph = format!("window='{weight}':reduce=sum:bias=0.2");
        let doubled = run_graph(&graph, &[&flat([50.0, 138.0, 100.0])]).unwrap();
        assert_eq!(doubled.bytes, flat([151.0, 148.0, 72.0]).bytes, "{weight}");
    }
}

#[test]
fn gblur_is_a_gaussian_at_any_sigma() {
    let clip = Clip::waves(parse_picture("gray16", "40x30"), 1, 0);
    // Truncating the Gaussian at three standard deviations causes an error of about a thousandth of full scale.
    let cases: [(&str, Weight, [i32; 2]); 4] = [
        ("gblur=5", |[x, y, ..]| (-(x * x + y * y) / 50.0).exp(), [22, 22]),
        ("gblur=6.1:sigmaV=0", |[x, ..]| (-x * x / 74.42).exp(), [30, 0]),
        ("gblur=10:sigmaV=0", |[x, ..]| (-x * x / 200.0).exp(), [50, 0]),
        ("gblur=0:sigmaV=60", |[_, y, ..]| (-y * y / 7200.0).exp(), [0, 300]),
    ];
    for (graph, weight, radius) in cases {
        let error = measure_max_error(
            &run_graph(graph, &[&clip]).unwrap(),
            &compute_reference(&clip, weight, radius, "mean", false),
        );
        assert!(error < 65_535.0 * 0.002, "{graph} has a maximum error of {error}");
    }
}

#[test]
fn the_longest_loops_run_to_completion() {
    // Steps force the 16-bit median to rebuild its histogram at every sample.
    let steps = Clip::from_fn(parse_picture("gray16", "256x21"), 1, |_, _, x, _| (x * 256 + 77) as f64);
    assert!(run_graph("median=127", &[&steps]).unwrap().bytes == steps.bytes);
    let small = Clip::waves(parse_picture("gray", "5x2"), 1, 0);
    let expected = compute_reference(&small, |[x, y, ..]| 1.0 / (1.0 + x.hypot(y)), [127; 2], "mean", false);
    assert!(measure_max_error(&run_graph("window='1/(1+d)':127", &[&small]).unwrap(), &expected) < 0.51);
    let long = Clip::from_fn(parse_picture("gray", "16384x3"), 1, |_, _, _, _| 200.0);
    for graph in ["boxblur=8191:1", "gblur=1024:1", "gblur=1024"] {
        assert!(run_graph(graph, &[&long]).unwrap().bytes == long.bytes, "{graph}");
    }
}

#[test]
fn two_radii_share_a_module_and_have_a_pipeline_each() {
    let clip = Clip::waves(parse_picture("gray", "64x48"), 1, 0);
    for graph in
        ["gblur=#", "gblur=4+#/2", "boxblur=#:1", "avgblur=#", "window='exp(-d-abs(v-c))':#", "window='1/(1+d)':#"]
    {
        let context = common::vulkan_context_with(|options| options.first_tier = pixjit::FirstTier::Off);
        let [first, second] = ["2", "3"].map(|radius| {
            run_on(&context, &graph.replace('#', radius), &[&clip]).unwrap();
            context.statistics()
        });
        assert_eq!(second.modules.entries, first.modules.entries, "{graph}");
        // `boxblur` has a kernel for each direction.
        let kernels = if graph.starts_with("boxblur") { 2 } else { 1 };
        assert_eq!(second.pipelines.entries, first.pipelines.entries + kernels, "{graph}");
    }
}

#[test]
fn separable_weights_use_the_separable_template() {
    let stream = Clip::waves(parse_picture("gray", "64x48"), 1, 0).stream;
    let is_separable = |weight: &str| {
        let explained = Script::parse(&format!("window='{weight}':7")).unwrap().explain(&[stream]).unwrap();
        explained.contains("separable window")
    };
    for weight in ["1", "exp(-d*d/$s)", "exp(-(dx^2+dy^2)/2/T)", "gauss(d/3)", "(8-abs(dx))*(8-abs(dy))", "dx>0&&dy>0"]
    {
        assert!(is_separable(weight), "{weight}");
    }
    for weight in ["exp(-d)", "d<R", "dx+dy", "exp(-d*d/X)", "v"] {
        assert!(!is_separable(weight), "{weight}");
    }
}

#[test]
fn invalid_options_are_reported() {
    let excessive_radius = format!("window=1:{}", limits::WINDOW_RADIUS + 1);
    for (graph, message) in [
        (excessive_radius.as_str(), "from 0 to 127"),
        ("boxblur=2:101", "from 0 to 100"),
        ("boxblur=-3", "at least 0"),
        ("window=dz", "unknown name `dz`"),
        ("window=reduce=median", "median"),
        ("convolution='1 2 3'", "9, 25 or 49"),
        ("convolution='0.1 1 1':0mode=row", "integers separated by spaces"),
        ("unsharp=4", "odd"),
    ] {
        let error = Script::parse(graph).and_then(|script| script.check()).expect_err(graph);
        assert!(error.to_string().contains(message), "{graph}: {error}");
    }
    let clip = Clip::waves(parse_picture("gray", "8x4"), 1, 0);
    assert_eq!(run_graph("window='while(1+v,1)'", &[&clip]).unwrap_err().kind(), ErrorKind::Formula);
}
