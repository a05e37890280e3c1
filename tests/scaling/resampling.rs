//! Resampling with alpha, non-finite values, tiny pictures and displaced chroma.

use pixjit::{ChromaLocation, Emit, Script};

use crate::common::{Clip, parse_picture, run_graph};
use crate::{apply_graph, assert_near, make_row, make_waves};

#[test]
fn a_transparent_pixel_does_not_contribute_its_colour() {
    let input = Clip::new(parse_picture("rgba", "2x2"), [255, 0, 0, 255, 0, 255, 0, 0].repeat(2));
    for graph in
        ["scale=1:1:flags=area", "scale=1:1:flags=area:linear=1", "warp=0.5:0.5:s=1x1", "warp=-0.5:0:s=1x1:edge=fill"]
    {
        assert_eq!(apply_graph(graph, &input).bytes, [255, 0, 0, 128], "{graph}");
    }
}

#[test]
fn premultiplied_colour_is_not_weighted_again() {
    let mut input = Clip::new(parse_picture("rgba", "2x2"), [200, 0, 0, 200, 0, 0, 0, 0].repeat(2));
    let retagged = apply_graph("setparams=alpha_mode=premultiplied,scale=1:1:flags=area", &input);
    assert_eq!((retagged.bytes, retagged.stream.picture.is_premultiplied), (vec![100, 0, 0, 100], true));
    input.stream.picture.is_premultiplied = true;
    for graph in ["scale=1:1:flags=area", "warp=0.5:0.5:s=1x1", "scale=1:1:flags=area:linear=1:in_transfer=linear"] {
        assert_eq!(apply_graph(graph, &input).bytes, [100, 0, 0, 100], "{graph}");
    }
    let graph = "color=black:s=2x2,format=rgb24[a];[a][0]overlay=format=rgb:shortest=1";
    assert_eq!(apply_graph(graph, &input).bytes[..3], [200, 0, 0]);
}

#[test]
fn chroma_resampling_ignores_transparent_pixels() {
    let get_sample = |plane, is_visible: bool| match plane {
        3 => 255.0 * f64::from(is_visible),
        _ if is_visible => 100.0,
        _ => 240.0,
    };
    let stripes = Clip::from_fn(parse_picture("yuva444p", "8x4"), 1, |_, plane, x, _| get_sample(plane, x % 2 == 1));
    assert_eq!(apply_graph("format=yuva420p", &stripes).samples(1, 0), [100.0; 8]);
    let halves = Clip::from_fn(parse_picture("yuva420p", "8x2"), 1, |_, plane, x, _| {
        get_sample(plane, x < if matches!(plane, 1 | 2) { 2 } else { 4 })
    });
    assert_eq!(apply_graph("format=yuva444p", &halves).samples(1, 0)[..4], [100.0; 4]);
    let graph = "pixel='if(mod(X,2), vec4(c,1), vec4(0))':space=yuv,format=yuva420p";
    assert_eq!(apply_graph(graph, &halves).samples(1, 0), [100.0, 100.0, 240.0, 240.0]);
}

#[test]
fn alpha_is_ignored_if_the_output_has_none() {
    let mut input = Clip::new(parse_picture("rgba", "2x2"), [255, 0, 0, 255, 0, 255, 0, 0].repeat(2));
    input.stream.picture.colour.transfer = Some(pixjit::Transfer::Linear);
    for graph in ["scale=1:1:flags=area,format=rgb24", "scale=1:1:flags=area:linear=1,format=rgb24"] {
        assert_near(&apply_graph(graph, &input).samples(0, 0), &[127.5, 127.5, 0.0], 0.5, graph);
    }
}

#[test]
fn warp_reads_chroma_where_a_flip_moved_it() {
    // The flip moves each chroma sample from an even column to an odd one, which the warp then reads.
    let ramp = Clip::from_fn(parse_picture("yuv420p", "16x2"), 1, |_, _, x, _| 16.0 * x as f64);
    assert_eq!(apply_graph("hflip,warp=5:Y", &ramp).samples(1, 0), [80.0; 8]);
}

#[test]
fn visible_colours_are_independent_of_transparent_ones() {
    for (format, hidden) in [("yuva420p", 250.0), ("yuva444p16le", 60_000.0), ("gbrapf32le", f64::NAN)] {
        let picture = parse_picture(format, "15x6");
        let peak = f64::from(picture.format.peak());
        let visible = if picture.format.is_float() { 0.25 } else { 100.0 };
        let input = Clip::from_fn(picture, 1, |_, plane, x, _| {
            let is_opaque = x * picture.width.div_ceil(picture.component_size(plane).0) as usize <= 7;
            match plane {
                3 => peak * f64::from(is_opaque),
                _ if is_opaque => visible,
                _ => hidden,
            }
        });
        for filter in ["scale=22:10", "scale=6:4:flags=lanczos", "warp=X+0.3:Y:i=bicubic"] {
            let graph = format!("{filter},format={format}");
            let output = apply_graph(&graph, &input);
            let alpha = output.samples(3, 0);
            for plane in 0..3 {
                let width = output.stream.picture.component_size(plane).0;
                let spacing = output.stream.picture.width.div_ceil(width) as usize;
                let row = output.samples(plane, 0).into_iter().take(width as usize);
                let actual: Vec<_> = row
                    .zip(alpha.iter().step_by(spacing))
                    .filter(|pair| *pair.1 > 0.1 * peak)
                    .map(|pair| pair.0)
                    .collect();
                assert!(!actual.is_empty(), "{graph}");
                assert_near(&actual, &vec![visible; actual.len()], 1e-5, &graph);
            }
        }
    }
}

#[test]
fn a_constant_alpha_does_not_change_colours() {
    for alpha in [0.0, 0.3, 1.0] {
        let colour = |plane, x, y| ((plane + 3 * x + 7 * y) % 11) as f64 / 10.0;
        let opaque = Clip::from_fn(parse_picture("gbrpf32le", "9x5"), 1, |_, plane, x, y| colour(plane, x, y));
        let input =
            Clip::from_fn(
                parse_picture("gbrapf32le", "9x5"),
                1,
                |_, plane, x, y| {
                    if plane == 3 { alpha } else { colour(plane, x, y) }
                },
            );
        for graph in ["scale=13:3", "warp=X*0.7:Y+0.2"] {
            let output = apply_graph(graph, &input);
            assert_near(&output.samples(0, 0), &apply_graph(graph, &opaque).samples(0, 0), 1e-5, graph);
            assert!(output.samples(3, 0).iter().all(|actual| (actual - alpha).abs() <= alpha * 1e-5), "{graph}");
        }
    }
}

#[test]
fn an_infinity_affects_only_outputs_with_a_non_zero_weight() {
    for (width, graph, expected) in [
        (8, "scale=16:1:flags=bilinear", 5..9),
        (8, "transpose,scale=1:16:flags=bilinear", 5..9),
        (8, "warp=X/2:Y:s=16x1", 5..8),
        (8, "window=weight='abs(dx)<=1':radius=2:radius_y=0", 2..5),
        (8, "window=weight='d<=1':radius=2", 2..5),
        (8, "window=weight='d==1&&dx>0':reduce=sum", 2..3),
        (8, "window=weight='dx<0':precision=exact", 4..5),
        (900, "scale=3:1:flags=area", 0..1),
    ] {
        let values: Vec<_> = (0..width).map(|x| if x == 3 { f64::INFINITY } else { 1.0 }).collect();
        for (index, actual) in apply_graph(graph, &make_row("grayf32le", &values)).samples(0, 0).into_iter().enumerate()
        {
            let is_correct =
                if expected.contains(&index) { actual == f64::INFINITY } else { (actual - 1.0).abs() < 1e-6 };
            assert!(is_correct, "{graph}: sample {index} is {actual}");
        }
    }
}

#[test]
fn a_non_finite_weight_is_an_error_at_the_formula() {
    let input = make_waves("gray", "12x12");
    for (filter, kernel, message) in [
        ("scale=4:4", "sin(PI*x)/(PI*x)", "at x = 0"),
        ("scale=4:4", "sin(PI*x)/(PI*x)", "`sinc(x)`"),
        ("scale=4:4", "1/abs(x)", "is inf at x = 0"),
        ("scale=5:5", "sqrt(1-x*x)", "not a number"),
        ("scale=5:5", "1/N", "not a number"),
        ("warp=X:Y", "sin(PI*x)/(PI*x)", "not a number"),
    ] {
        let graph = format!("{filter}:kernel={kernel}:radius=3");
        let error = run_graph(&graph, &[&input]).unwrap_err();
        assert!(error.to_string().contains(message), "{graph}: {error}");
        assert_eq!(&graph[error.span().unwrap()], kernel, "{graph}");
    }
    // These are finite at every distance that is sampled.
    for (graph, equivalent) in [
        ("scale=6:6:kernel=sin(PI*x)/(PI*x):radius=3", "scale=6:6:kernel=sinc(x):radius=3"),
        ("scale=7:7:kernel=sqrt(1-x*x):radius=1", "scale=7:7:kernel='sqrt(max(1-x*x,0))':radius=1"),
    ] {
        assert_near(
            &apply_graph(graph, &input).samples(0, 0),
            &apply_graph(equivalent, &input).samples(0, 0),
            1.0,
            graph,
        );
    }
}

#[test]
fn a_kernel_wider_than_the_picture_stays_symmetric() {
    let step = make_row("gray", &[0.0, 0.0, 0.0, 0.0, 200.0, 200.0, 200.0, 200.0]);
    for graph in ["scale=1:1:flags=lanczos", "scale=1:1:flags=sinc", "scale=1:1", "transpose,scale=1:1:flags=spline"] {
        assert_eq!(apply_graph(graph, &step).bytes, [100], "{graph}");
    }
    for edge in ["mirror", "wrap"] {
        let graph = format!("warp=0.5:0:s=1x1:i=lanczos:param0=4:edge={edge}");
        assert_eq!(apply_graph(&graph, &make_row("gray", &[0.0, 200.0])).bytes, [100], "{graph}");
    }
}

#[test]
fn chroma_stays_on_its_luma_after_a_flip() {
    for (size, location) in
        [("16x12", ChromaLocation::Left), ("15x11", ChromaLocation::Left), ("16x12", ChromaLocation::TopLeft)]
    {
        let mut input = make_waves("yuv420p", size);
        input.stream.picture.colour.chroma_location = Some(location);
        for flip in [
            "hflip",
            "vflip",
            "transpose=clock",
            "hflip,lutyuv=y=negval,format=nv12,vflip",
            "hflip,hflip",
            "hflip,split,blend=all_mode=average",
        ] {
            let actual = apply_graph(&format!("{flip},format=yuv444p"), &input);
            let reference_flip = flip.replace("nv12", "yuv444p");
            let expected = apply_graph(&format!("format=yuv444p,{reference_flip}"), &input);
            assert_near(&actual.samples(1, 0), &expected.samples(1, 0), 1.0, &format!("{flip} of {size}, {location}"));
        }
    }
    // A resize restores the tagged location: output sample 2 lies on input pixel 13.25, where the ramp is 106.
    let ramp = Clip::from_fn(parse_picture("yuv420p", "16x4"), 1, |_, _, x, _| 16.0 * x as f64);
    let row = apply_graph("hflip,scale=32:4:flags=bilinear", &ramp).samples(1, 0);
    assert_eq!(row[2..5], [106.0, 98.0, 90.0]);
    // A conversion that needs no resampling keeps the samples.
    assert_eq!(apply_graph("hflip,format=nv12,format=yuv420p", &ramp).bytes, apply_graph("hflip", &ramp).bytes);
}

#[test]
fn only_float_sources_test_for_zero_weights() {
    for graph in ["scale=100:50", "format=yuv420p", "gblur=sigma=40"] {
        for (format, expected) in [("rgb24", false), ("gbrpf32le", true)] {
            let stream = make_waves(format, "64x36").stream;
            let json = String::from_utf8(Script::parse(graph).unwrap().emit(&[stream], Emit::Json).unwrap()).unwrap();
            let json: String = json.split_whitespace().collect();
            assert_eq!(json.contains(r#""SKIPS_ZERO_WEIGHTS","value":1"#), expected, "{graph} on {format}");
        }
    }
}
