//! Results that differ from FFmpeg's, each compared with an equivalent graph or a known value.

use pixjit::{Matrix, Script};

use crate::common::{Clip, parse_picture, run_graph};

#[test]
fn equivalent_graphs_give_the_same_bytes() {
    for (format, size, graph, equivalent) in [
        ("gray10le", "9x7", "convolution='1 2 5':0mode=column", "convolution='0 1 0 0 2 0 0 5 0'"),
        ("yuv420p16le", "33x17", "convolution='1 2 5':0mode=column", "convolution='0 1 0 0 2 0 0 5 0'"),
        ("yuv420p", "8x7", "hflip,pad=12:12,crop=8:7:0:0:exact=1", "hflip"),
        ("yuv420p", "8x9", "scale=8:7,pad=12:12,crop=8:7:0:0:exact=1", "scale=8:7"),
        ("yuv422p", "7x3", "format=yuyv422,split,hstack,format=yuv422p", "split,hstack"),
        ("yuv422p", "7x3", "format=uyvy422,vflip,format=yuv422p", "vflip"),
        ("yuv420p10le", "8x4", "format=p010le,pad=12:8:2:2:orange", "pad=12:8:2:2:orange,format=p010le"),
        ("yuv422p10le", "8x4", "format=p210le,pad=12:8:2:2:orange", "pad=12:8:2:2:orange,format=p210le"),
        ("yuv422p", "9x4", "format=yuv422p12le,crop=4:4:1:0:exact=1,format=yuv422p", "crop=4:4:1:0:exact=1"),
        ("yuv420p", "9x4", "format=nv12,crop=4:4:3:0:exact=1,format=yuv420p", "crop=4:4:3:0:exact=1"),
    ] {
        let input = Clip::waves(parse_picture(format, size), 1, 0);
        let [actual, expected] = [graph, equivalent].map(|graph| run_graph(graph, &[&input]).expect(graph).bytes);
        assert_eq!(actual, expected, "{graph} on {format} {size}");
    }
}

#[test]
fn overlay_treats_the_last_chroma_sample_of_an_odd_size_like_the_others() {
    for size in ["7x4", "8x5"] {
        let [main, overlay] = [[50.0, 60.0, 70.0, 100.0], [200.0, 210.0, 220.0, 90.0]]
            .map(|levels| Clip::from_fn(parse_picture("yuva420p", size), 1, |_, plane, _, _| levels[plane]));
        let chroma = run_graph("overlay", &[&main, &overlay]).unwrap().samples(1, 0);
        assert!(chroma.iter().all(|&sample| sample == chroma[0] && sample > 60.0), "{size}: {chroma:?}");
    }
}

#[test]
fn grey_keeps_the_luma_of_any_matrix() {
    for (matrix, levels, expected) in
        [(Matrix::Bt709, [173.0, 42.0, 26.0], 183), (Matrix::Bt470bg, [145.0, 54.0, 34.0], 150)]
    {
        let mut green = Clip::from_fn(parse_picture("yuv444p", "1x1"), 1, |_, plane, _, _| levels[plane]);
        green.stream.picture.colour.matrix = Some(matrix);
        assert_eq!(run_graph("format=gray", &[&green]).unwrap().bytes, [expected], "{matrix}");
    }
}

#[test]
fn unsupported_scaler_options_are_errors_that_name_them() {
    for (graph, name) in [
        ("scale=flags=experimental", "experimental"),
        ("scale=src_range=1", "src_range"),
        ("scale=dst_range=1", "dst_range"),
    ] {
        let error = Script::parse(graph).and_then(|script| script.check()).expect_err(graph);
        assert!(error.to_string().contains(name), "{graph}: {error}");
    }
}

#[test]
fn overlay_keeps_a_premultiplied_main_input_premultiplied() {
    let [mut main, overlay] = [[50.0, 50.0, 50.0, 102.0], [200.0, 200.0, 200.0, 51.0]]
        .map(|levels| Clip::from_fn(parse_picture("gbrap", "1x1"), 1, |_, plane, _, _| levels[plane]));
    main.stream.picture.is_premultiplied = true;
    assert_eq!(run_graph("overlay=format=gbrp", &[&main, &overlay]).unwrap().bytes, [80, 80, 80, 133]);
}
