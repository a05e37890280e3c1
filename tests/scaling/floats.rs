//! Float samples in the filters that FFmpeg implements only for integers.

use pixjit::Picture;
use pixjit::PixelFormat::*;

use crate::common::{Clip, parse_picture, run_graph};
use crate::{apply_graph, assert_near, make_row, make_waves, plan_output};

/// Neighbourhood filters that keep a flat field, each with its radius.
const SMOOTHING: [(&str, usize); 12] = [
    ("boxblur=2:2", 4),
    ("boxblur=17:1", 17),
    ("avgblur=3", 3),
    ("avgblur=14", 14),
    ("median", 1),
    ("median=4:percentile=1", 4),
    ("unsharp=5:5:1:3:3:1", 2),
    ("convolution='1 2 1 2 4 2 1 2 1'", 1),
    ("erosion", 1),
    ("dilation", 1),
    ("inflate", 1),
    ("deflate", 1),
];

#[test]
fn floats_stay_float_wherever_they_come_from() {
    let filters = "boxblur avgblur median unsharp convolution sobel erosion inflate negate split,xfade split,overlay \
        split,overlay=format=auto split,alphamerge";
    for filter in filters.split(' ') {
        for (format, prefix) in [(Rgbaf16, ""), (Gbrapf32, "scale=4:4,negate,"), (Rgba, "format=gbrapf32le,hflip,")] {
            let graph = format!("{prefix}{filter}");
            assert_eq!(plan_output(&graph, Picture::new(format, 8, 8)).format, Gbrapf32, "{graph} on {format}");
        }
        for format in [Gray14, Ya16, Rgb24, Rgba64, Gbrap14, Yuv440p10] {
            assert!(!plan_output(filter, Picture::new(format, 8, 8)).format.is_float(), "{filter} on {format}");
        }
    }
    for (graph, expected) in [("split,overlay=format=yuv444", Yuva444p), ("format=gbrp,boxblur", Gbrp)] {
        assert_eq!(plan_output(graph, Picture::new(Gbrpf32, 8, 8)).format, expected, "{graph}");
    }
}

#[test]
fn a_flat_field_is_not_clipped() {
    let flat = Clip::from_fn(parse_picture("gbrpf32le", "40x37"), 1, |_, plane, _, _| [4.0, -0.5, 100.0][plane]);
    for graph in SMOOTHING.map(|filter| filter.0).into_iter().chain(["negate,negate", "split,overlay=3:3"]) {
        let output = apply_graph(graph, &flat);
        (0..3).for_each(|plane| assert_near(&output.samples(plane, 0), &flat.samples(plane, 0), 1e-3, graph));
    }
}

#[test]
fn floats_match_16_bit_integers_within_their_range() {
    // Samples are from 0.4 to 0.6, so that no integer result is clipped.
    let integers = apply_graph("geq='26000+p(X,Y)/5':i=n", &make_waves("gray16le", "40x37"));
    let others = [
        "negate",
        "sobel=delta=900",
        "roberts=scale=2",
        "convolution='0 -1 0 -1 5 -1 0 -1 0':0bias=700",
        "erosion=threshold0=300:coordinates=90",
        "inflate=threshold0=100",
        "median=5:radiusV=3:percentile=0.3",
    ];
    for filter in SMOOTHING.map(|filter| filter.0).into_iter().chain(others) {
        let actual = apply_graph(&format!("format=grayf32le,{filter},format=gray16le"), &integers);
        let expected = apply_graph(&format!("scale=out_range=pc,{filter},format=gray16le"), &integers);
        assert_near(&actual.samples(0, 0), &expected.samples(0, 0), 2.0, filter);
    }
}

#[test]
fn an_infinity_affects_only_its_neighbourhood() {
    let picture = parse_picture("grayf32le", "41x39");
    for infinity in [f64::INFINITY, f64::NAN] {
        let input = Clip::from_fn(picture, 1, |_, _, x, y| if (x, y) == (20, 19) { infinity } else { 2.0 });
        for (graph, radius) in SMOOTHING {
            for (index, sample) in apply_graph(graph, &input).samples(0, 0).into_iter().enumerate() {
                let distance = (index % 41).abs_diff(20).max((index / 41).abs_diff(19));
                assert!(distance <= radius || (sample - 2.0).abs() < 1e-5, "{graph}: {sample} at distance {distance}");
            }
        }
        for (graph, expected) in [("convolution='0 1 0 1 0 1 0 1 0'", 4), ("sobel", 8), ("avgblur=14", 29 * 29)] {
            let samples = apply_graph(graph, &input).samples(0, 0);
            assert_eq!(samples.iter().filter(|sample| !sample.is_finite()).count(), expected, "{graph}");
        }
    }
}

#[test]
fn median_selects_a_sample_exactly() {
    // The samples have both signs, and many differ only in their low bits.
    let get_sample = |x: usize, y: usize| {
        let hash = (x * 7919 + y * 104_729) % 1009;
        [3.0, -3.0, 3.0, 1e-3][hash % 4] * (1.0 + hash as f64 * 1e-6)
    };
    let input = Clip::from_fn(parse_picture("grayf32le", "23x13"), 1, |_, _, x, y| get_sample(x, y));
    let samples = input.samples(0, 0);
    for (radius, percentile) in [(1, 0.5), (3, 0.25), (4, 0.5), (5, 0.125), (6, 0.75)] {
        let select = |index: i32| {
            let load = |dx: i32, dy: i32| {
                samples[((index / 23 + dy).clamp(0, 12) * 23 + (index % 23 + dx).clamp(0, 22)) as usize]
            };
            let offsets = (-radius..=radius).flat_map(|dy| (-radius..=radius).map(move |dx| (dx, dy)));
            let mut window: Vec<_> = offsets.map(|(dx, dy)| load(dx, dy)).collect();
            window.sort_by(f64::total_cmp);
            window[((window.len() - 1) as f64 * percentile) as usize]
        };
        let graph = format!("median={radius}:percentile={percentile}");
        assert_eq!(apply_graph(&graph, &input).samples(0, 0), Vec::from_iter((0..23 * 13).map(select)), "{graph}");
    }
}

#[test]
fn unsharp_sharpens_the_luma_of_rgb() {
    let edge = [2.0, 2.0, 6.0, 6.0];
    let green = Clip::from_fn(parse_picture("gbrpf32le", "4x1"), 1, |_, plane, x, _| [edge[x], 0.0, 0.0][plane]);
    assert_near(&apply_graph("unsharp=3:3:1", &green).samples(1, 0), &[0.0, -0.7152, 0.7152, 0.0], 1e-5, "luma");
    let both = apply_graph("unsharp=3:3:1:3:3:1", &green);
    assert_near(&both.samples(0, 0), &[2.0, 1.0, 7.0, 6.0], 1e-5, "green");
    assert_near(&both.samples(1, 0), &[0.0; 4], 1e-5, "blue");
}

#[test]
fn overlay_composites_floats_by_their_alpha() {
    let make_layer = |colours: [f64; 3], alphas: [f64; 3]| {
        Clip::from_fn(
            parse_picture("gbrapf32le", "3x1"),
            1,
            |_, plane, x, _| if plane == 3 { alphas } else { colours }[x],
        )
    };
    let main = make_layer([4.0, 4.0, f64::INFINITY], [0.5; 3]);
    let overlay = make_layer([f64::NAN, -2.0, 8.0], [0.0, 0.5, 1.0]);
    for (graph, expected) in [
        ("overlay", [4.0, 0.0, 8.0]),
        ("[0]format=gbrpf32le[main];[main][1]overlay", [4.0, 1.0, 8.0]),
        ("[0]setparams=alpha_mode=premultiplied[main];[main][1]overlay", [4.0, 1.0, 8.0]),
    ] {
        assert_near(&run_graph(graph, &[&main, &overlay]).unwrap().samples(0, 0), &expected, 1e-6, graph);
    }
    assert_near(&run_graph("overlay", &[&main, &overlay]).unwrap().samples(3, 0), &[0.5, 0.75, 1.0], 0.0, "alpha");
    let merged = run_graph("alphamerge", &[&overlay, &make_row("grayf32le", &[0.001, 0.5, 1.0])]).unwrap();
    assert_near(&merged.samples(3, 0), &[0.001, 0.5, 1.0], 1e-9, "alphamerge");
}

#[test]
fn xfade_mixes_floats_and_ignores_those_with_a_weight_of_zero() {
    let picture = parse_picture("gbrpf32le", "16x1");
    let first = Clip::from_fn(picture, 4, |_, _, _, _| 8.0);
    let second = Clip::from_fn(picture, 4, |_, _, x, _| if x == 0 { f64::INFINITY } else { -4.0 });
    for transition in ["fade", "fadeslow", "fadefast", "fadegrays", "hblur", "smoothleft"] {
        let samples = run_graph(&format!("xfade={transition}:0.08"), &[&first, &second]).unwrap().samples(0, 0);
        assert_near(&samples[..16], &[8.0; 16], 1e-5, transition);
        assert!(samples[17..32].iter().all(|sample| (-4.0..=8.0).contains(sample)), "{transition}: {samples:?}");
        if ["fade", "hblur"].contains(&transition) {
            assert_near(&samples[17..32], &[2.0; 15], 1e-5, transition);
        }
    }
}
