//! Ranges, matrices and transfer curves.

use pixjit::{
    ChromaLocation, Colour, Frame, Graph, HdrMetadata, Matrix, Picture, Primaries, Range, Rational, Script, Stream,
    Transfer,
};

use crate::common::{Clip, parse_picture, shared_context};
use crate::{apply_graph, assert_near, make_row, plan_output};

#[test]
fn limited_range_grey_is_expanded() {
    let untagged = make_row("gray", &[16.0, 126.0, 235.0]);
    let mut limited = untagged.clone();
    limited.stream.picture.colour.range = Some(Range::Limited);
    for (graph, input, expected) in [
        ("format=gbrp", &limited, [0.0, 128.0, 255.0]),
        ("pixel=c,format=gbrp", &limited, [0.0, 128.0, 255.0]),
        ("scale=3:2,format=gray,format=gbrp", &limited, [0.0, 128.0, 255.0]),
        ("scale=out_range=pc", &limited, [0.0, 128.0, 255.0]),
        ("format=yuv444p", &limited, [16.0, 126.0, 235.0]),
        ("format=gray10le", &limited, [64.0, 504.0, 940.0]),
        ("scale=in_range=tv,format=gbrp", &untagged, [0.0, 128.0, 255.0]),
        ("format=gbrp", &untagged, [16.0, 126.0, 235.0]),
    ] {
        assert_eq!(apply_graph(graph, input).samples(0, 0)[..3], expected, "{graph}");
    }
}

#[test]
fn bt2020_primaries_imply_the_bt2020_matrix() {
    let untagged = Clip::waves(parse_picture("yuv444p10le", "8x4"), 1, 0);
    for (primaries, transfer, matrix) in [
        (Some(Primaries::Bt2020), Some(Transfer::Pq), "bt2020"),
        (Some(Primaries::Bt2020), None, "bt2020"),
        (None, Some(Transfer::Hlg), "bt2020"),
        (Some(Primaries::Bt709), Some(Transfer::Pq), "bt601"),
    ] {
        let mut input = untagged.clone();
        input.stream.picture.colour.primaries = primaries;
        input.stream.picture.colour.transfer = transfer;
        let expected = apply_graph(&format!("scale=in_color_matrix={matrix},format=gbrp"), &untagged);
        assert_eq!(apply_graph("format=gbrp", &input).bytes, expected.bytes, "{primaries:?}, {transfer:?}");
    }
    let mut rgb = parse_picture("rgb48le", "8x4");
    rgb.colour.primaries = Some(Primaries::Bt2020);
    assert_eq!(plan_output("format=yuv420p10le", rgb).colour.matrix, Some(Matrix::Bt2020));
}

#[test]
fn transfer_curves_do_not_clip_floats() {
    let values = [-0.05, -0.6, 0.0, 0.5, 1.2];
    for transfer in ["bt709", "srgb", "gamma22", "gamma28", "pq", "hlg"] {
        let graph = format!(
            "scale=in_transfer={transfer}:out_transfer=linear,format=grayf32le,scale=out_transfer={transfer},format=grayf32le"
        );
        assert_near(&apply_graph(&graph, &make_row("grayf32le", &values)).samples(0, 0), &values, 1e-3, &graph);
    }
}

#[test]
fn pad_does_not_clip_floats() {
    for format in ["grayf32le", "gbrpf32le", "gbrapf32le"] {
        let output = apply_graph("pad=3:1:color=white", &make_row(format, &[4.0, -0.5]));
        assert_near(&output.samples(0, 0), &[4.0, -0.5, 1.0], 1e-6, format);
    }
}

#[test]
fn floats_keep_colours_outside_the_gamut() {
    let green = Clip::from_fn(parse_picture("gbrpf32le", "1x1"), 1, |_, plane, _, _| [0.9, 0.2, 0.2][plane]);
    let graph = "scale=in_primaries=bt2020:out_primaries=bt709,format=gbrpf32le,scale=out_primaries=bt2020";
    assert_near(&apply_graph(graph, &green).samples(2, 0), &[0.2], 1e-3, graph);
}

#[test]
fn an_identity_tone_curve_does_not_change_an_sdr_picture() {
    for transfer in [Transfer::Srgb, Transfer::Gamma22, Transfer::Bt709] {
        let mut input = make_row("gbrp", &[3.0, 32.0, 200.0]);
        input.stream.picture.colour.transfer = Some(transfer);
        let output = apply_graph("tonemap=curve=x", &input);
        assert_eq!((output.bytes, output.stream.picture.colour.transfer), (input.bytes, Some(transfer)));
    }
}

#[test]
fn tags_set_by_options_imply_the_same_matrix_as_tags_on_the_input() {
    let untagged = parse_picture("yuv420p10le", "1280x720");
    for (graph, expected) in [
        ("scale=in_primaries=bt2020", Matrix::Bt2020),
        ("scale=in_transfer=pq", Matrix::Bt2020),
        ("setparams=color_primaries=bt2020", Matrix::Bt2020),
        ("hflip,format=yuv444p,tblend,scale=64:36,setparams=color_trc=hlg", Matrix::Bt2020),
        ("scale=64:36,setparams=color_primaries=bt709", Matrix::Bt709),
        ("setparams=color_primaries=bt2020,setparams=color_primaries=bt709", Matrix::Bt709),
        ("setparams=colorspace=bt709,setparams=color_primaries=bt2020", Matrix::Bt709),
        ("scale=out_color_matrix=bt709,scale=in_primaries=bt2020", Matrix::Bt709),
        ("scale=out_primaries=bt2020,scale", Matrix::Bt709),
    ] {
        assert_eq!(plan_output(graph, untagged).assumed_colour().matrix, Some(expected), "{graph}");
    }
    let mut tagged = untagged;
    tagged.colour.matrix = Some(Matrix::Bt709);
    assert_eq!(plan_output("scale=in_primaries=bt2020", tagged).colour.matrix, Some(Matrix::Bt709));
}

#[test]
fn grey_has_the_same_weights_at_any_size() {
    for size in ["16x2", "1280x2"] {
        let green = Clip::from_fn(parse_picture("gbrp", size), 1, |_, plane, _, _| [255.0, 0.0, 0.0][plane]);
        for graph in
            ["format=gray", "pixel=c,format=gray", "scale=iw*2:ih,format=gray", "format=gray,pad=iw+2:2:2:0:lime"]
        {
            assert_eq!(apply_graph(graph, &green).bytes[0], 150, "{graph} on {size}");
        }
    }
    let output = plan_output("format=gray,format=yuv420p", parse_picture("rgb24", "1280x720"));
    assert_eq!(output.colour.matrix, Some(Matrix::Bt709));
}

#[test]
fn tonemap_takes_its_peak_from_the_metadata() {
    let ramp = make_row("gbrp10le", &[100.0, 500.0, 600.0, 700.0, 800.0, 900.0, 1023.0]);
    for (graph, mastering_peak, max_cll, peak) in [
        ("tonemap=in_transfer=pq", 0, 0, "1000/203"),
        ("tonemap=in_transfer=pq", 4000, 0, "4000/203"),
        ("tonemap=in_transfer=pq", 4000, 600, "600/203"),
        ("tonemap=hable:in_transfer=pq", 0, 50, "1"),
        ("tonemap=in_transfer=hlg", 4000, 0, "1000/203"),
        ("scale=in_transfer=pq:out_transfer=linear,format=gbrpf32le,tonemap=hable", 4000, 0, "40"),
    ] {
        let mut input = ramp.clone();
        input.stream.picture.hdr_metadata = HdrMetadata { mastering_peak, max_cll };
        let output = apply_graph(graph, &input);
        assert_eq!(output.bytes, apply_graph(&format!("{graph}:peak={peak}"), &ramp).bytes, "{graph}, {peak}");
        assert_ne!(output.bytes, apply_graph(&format!("{graph}:peak=7"), &input).bytes, "{graph}, {peak}");
    }
}

#[test]
fn only_hdr_outputs_keep_the_metadata() {
    let mut input = parse_picture("yuv420p10le", "16x16");
    input.colour.transfer = Some(Transfer::Pq);
    input.hdr_metadata = HdrMetadata { mastering_peak: 4000, max_cll: 1200 };
    for graph in ["hflip,crop=8:8,format=rgb48le", "scale=8:8:linear=1", "pixel=c", "scale=out_primaries=smpte432"] {
        assert_eq!(plan_output(graph, input).hdr_metadata, input.hdr_metadata, "{graph}");
    }
    for graph in ["tonemap", "scale=out_transfer=bt709", "scale=out_transfer=hlg"] {
        assert_eq!(plan_output(graph, input).hdr_metadata, HdrMetadata::default(), "{graph}");
    }
}

#[test]
fn frames_without_hdr_metadata_keep_that_of_the_stream() {
    let context = shared_context();
    let bare = parse_picture("gray", "4x4");
    let picture = Picture { hdr_metadata: HdrMetadata { mastering_peak: 4000, max_cll: 0 }, ..bare };
    let mut graph = Graph::new(&context, "hflip", &[Stream::new(picture, Rational::new(25, 1))]).unwrap();
    graph.send(0, &Frame::from_packed(&context, bare, &[0; 16]).unwrap()).unwrap();
    assert_eq!(graph.outputs()[0].picture, picture);
}

#[test]
fn a_matrix_without_a_conversion_passes_through() {
    for matrix in [Matrix::YCgCo, Matrix::ICtCp, Matrix::Bt2020Constant] {
        let mut input = parse_picture("yuv420p", "16x16");
        input.colour.matrix = Some(matrix);
        for graph in ["hflip", "scale=1280:720,format=yuv444p10le", "pad=32:32", "pixel=c:space=yuv"] {
            assert_eq!(plan_output(graph, input).colour.matrix, Some(matrix), "{graph}");
        }
        for graph in [
            "format=rgb24",
            "scale=out_color_matrix=bt709",
            "scale=out_transfer=pq",
            "pixel=1-c",
            "pad=32:32:color=red",
            "warp=X+1:fill=red",
            "color=red[a];[0][a]overlay",
        ] {
            let error = Script::parse(graph).unwrap().plan(&[Stream::new(input, Rational::new(25, 1))]).unwrap_err();
            assert!(error.to_string().contains(&format!("colour matrix {matrix}")), "{graph}: {error}");
        }
        assert_eq!(plan_output("scale=in_color_matrix=bt709,format=rgb24", input).colour.matrix, Some(Matrix::Rgb));
    }
}

#[test]
fn rare_transfers_and_primaries_follow_h273() {
    let codes = [0.0, 0.5, 1.0];
    for (transfer, expected) in [
        ("log100", [0.0, 0.1, 1.0]),
        ("log316", [0.0, 0.056_234, 1.0]),
        ("smpte428", [0.0, 0.179_955, 1.091_042]),
        ("iec61966-2-4", [0.0, 0.189_465, 1.0]),
    ] {
        let graph = format!("scale=in_transfer={transfer}:out_transfer=linear");
        let linear = apply_graph(&graph, &make_row("grayf32le", &codes));
        assert_near(&linear.samples(0, 0), &expected, 1e-4, &graph);
        assert_near(
            &apply_graph(&format!("scale=out_transfer={transfer}"), &linear).samples(0, 0),
            &codes,
            1e-4,
            transfer,
        );
    }
    // The green plane of XYZ is luminance.
    let green = Clip::from_fn(parse_picture("gbrpf32le", "1x1"), 1, |_, plane, _, _| f64::from(plane == 0));
    let graph = "scale=in_transfer=linear:out_primaries=smpte428";
    assert_near(&apply_graph(graph, &green).samples(0, 0), &[0.7152], 0.01, graph);
}

#[test]
fn an_unspecified_tag_stays_unspecified() {
    for format in ["yuv420p", "yuvj422p", "gray", "rgb24", "gbrpf32le"] {
        let input = parse_picture(format, "64x36");
        for graph in ["null", "hflip,tblend", "scale=32:18", "split[a][b];[a]gblur[c];[b][c]hstack", "pixel=c/2"] {
            assert_eq!(plan_output(graph, input).colour, Colour::default(), "{graph} on {format}");
        }
    }
    let input = make_row("yuv444p", &[16.0, 235.0]);
    assert_eq!(apply_graph("hflip", &input).stream.picture, input.stream.picture);
}

#[test]
fn an_inferred_tag_is_output_if_it_is_specified_or_cannot_be_inferred_again() {
    let none = Colour::default();
    let bt601 = Colour { matrix: Some(Matrix::Bt470bg), ..none };
    let limited = Colour { range: Some(Range::Limited), ..none };
    let left = Colour { chroma_location: Some(ChromaLocation::Left), ..none };
    for (format, graph, expected) in [
        ("yuv420p", "scale=1280:720", bt601),
        ("yuv420p", "pad=1280:720", bt601),
        ("yuv420p", "scale=out_color_matrix=bt601,hflip", bt601),
        ("yuv420p", "scale=in_range=tv", limited),
        ("yuv420p", "format=color_ranges=tv", limited),
        ("yuv420p", "setparams=chroma_location=left,tblend", left),
        ("yuvj420p", "format=yuv420p", Colour { range: Some(Range::Full), ..none }),
        ("rgb24", "format=yuv420p", parse_picture("yuv420p", "64x36").assumed_colour()),
    ] {
        assert_eq!(plan_output(graph, parse_picture(format, "64x36")).colour, expected, "{graph} on {format}");
    }
    let tagged = Picture { colour: bt601, ..parse_picture("yuv420p", "64x36") };
    assert_eq!(plan_output("hflip", tagged).colour, bt601);
}
