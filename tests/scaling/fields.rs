//! Interlaced pictures.

use pixjit::FieldOrder::{self, BottomFirst, Progressive, TopFirst};
use pixjit::Picture;

use crate::common::{Clip, parse_picture, run_graph};
use crate::{apply_graph, assert_near, plan_output};

/// The value of every sample in the earlier field, and in the later one.
const LEVELS: [f64; 2] = [100.0, 150.0];

fn parse_interlaced(format: &str, size: &str) -> Picture {
    Picture { field_order: TopFirst, ..parse_picture(format, size) }
}

/// Two frames whose fields are flat, with different values.
fn make_fields(picture: Picture) -> Clip {
    Clip::from_fn(picture, 2, |_, _, _, y| LEVELS[y % 2])
}

/// Checks that the rows of the first field, according to the flag, still have that field's value, and so on.
fn assert_fields_are_separate(output: &Clip, order: FieldOrder, label: &str) {
    let picture = output.stream.picture;
    assert_eq!(picture.field_order, order, "{label}");
    for plane in 0..picture.format.planes() {
        let (width, height) = picture.component_size(plane);
        let get_level = |index: u32| LEVELS[(index / width % height + u32::from(order == BottomFirst)) as usize % 2];
        let expected: Vec<_> = (0..2 * width * height).map(get_level).collect();
        assert_eq!(output.samples(plane, 0), expected, "{label}, plane {plane}");
    }
}

#[test]
fn resampling_keeps_the_fields_separate() {
    for (format, size, graph) in [
        ("gray", "8x16", "scale=iw:ih/2"),
        ("gray", "8x16", "scale=iw:ih/2:interl=-1"),
        ("gray", "8x15", "scale=5:33:flags=lanczos"),
        ("gray", "3x2", "scale=3:9:flags=sinc"),
        ("gray", "8x16", "scale=8:7:flags=neighbor"),
        ("gray", "2x1200", "scale=2:3"),
        ("gbrp", "8x16", "scale=8:10:linear=1"),
        ("yuv420p", "16x16", "scale=24:10"),
        ("yuv420p", "16x18", "format=yuv444p"),
        ("yuv422p", "16x18", "format=yuv420p"),
        ("yuva420p", "16x13", "scale=9:20"),
        ("yuv420p", "16x18", "format=yuv444p,pixel=c:space=yuv,format=yuv420p"),
        ("yuv420p", "16x18", "pixel=c:space=yuv,format=yuv444p"),
        ("yuv420p", "16x17", "warp=X:Y*0.7+1:i=bicubic:edge=mirror"),
        ("gray", "16x17", "warp=X:Y+1"),
    ] {
        let output = apply_graph(graph, &make_fields(parse_interlaced(format, size)));
        assert_fields_are_separate(&output, TopFirst, &format!("{graph} on {format} {size}"));
    }
}

#[test]
fn a_pixel_has_the_chroma_of_its_own_field() {
    for size in ["8x8", "8x6", "8x7", "8x5"] {
        let input = make_fields(parse_interlaced("yuv420p", size));
        // Luma and chroma are on the same side of their midpoints only if they come from the same field.
        let graph = "pixel='if((y>0.5)==(u>0.49), c, vec3(0))':space=yuv";
        assert_fields_are_separate(&apply_graph(graph, &input), TopFirst, size);
    }
}

#[test]
fn scaled_fields_keep_their_positions_in_the_frame() {
    let ramp = Clip::from_fn(parse_interlaced("gray", "1x16"), 1, |_, _, _, y| 16.0 * y as f64);
    let expected: Vec<_> = (3..29).map(|y| 8.0 * f64::from(y) - 4.0).collect();
    assert_near(&apply_graph("scale=1:32:flags=bilinear", &ramp).samples(0, 0)[3..29], &expected, 0.0, "luma");
    let ramp = Clip::from_fn(parse_interlaced("yuv420p", "1x16"), 1, |_, _, _, y| 32.0 * y as f64);
    let expected: Vec<_> = (3..13).map(|y| 16.0 * f64::from(y) - 8.0).collect();
    let output = apply_graph("scale=flags=bilinear,format=yuv444p", &ramp);
    assert_near(&output.samples(1, 0)[3..13], &expected, 0.0, "chroma");
}

#[test]
fn interl_overrides_the_flag() {
    let interlaced = make_fields(parse_interlaced("gray", "4x16"));
    let progressive = make_fields(parse_picture("gray", "4x16"));
    let by_field = apply_graph("scale=4:8", &interlaced).bytes;
    let by_frame = apply_graph("scale=4:8", &progressive).bytes;
    assert_ne!(by_field, by_frame);
    for (graph, input, expected, order) in [
        ("scale=4:8:interl=1", &progressive, &by_field, Progressive),
        ("scale=4:8:interl=-1", &progressive, &by_frame, Progressive),
        ("scale=4:8:interl=0", &interlaced, &by_frame, Progressive),
        ("setfield=prog,scale=4:8", &interlaced, &by_frame, Progressive),
        ("setfield=bff,scale=4:8", &progressive, &by_field, BottomFirst),
        ("setfield,setparams,scale=4:8:interl=auto", &interlaced, &by_field, TopFirst),
        ("setparams=field_mode=1,scale=4:8", &progressive, &by_field, TopFirst),
    ] {
        let output = apply_graph(graph, input);
        assert_eq!((&output.bytes, output.stream.picture.field_order), (expected, order), "{graph}");
    }
}

#[test]
fn moving_rows_updates_the_field_order() {
    for (format, size, graph, order) in [
        ("gray", "4x8", "hflip", TopFirst),
        ("gray", "4x8", "vflip", BottomFirst),
        ("gray", "4x7", "vflip", TopFirst),
        ("gray", "4x8", "vflip,vflip", TopFirst),
        ("yuv420p", "4x8", "vflip", BottomFirst),
        ("yuv420p", "4x10", "vflip", BottomFirst),
        ("yuv420p", "4x7", "vflip", TopFirst),
        ("gray", "4x8", "crop=4:4:0:1", BottomFirst),
        ("gray", "4x8", "crop=4:6", BottomFirst),
        ("gray", "4x8", "crop=2:3:1:x", BottomFirst),
        ("gray", "4x8", "crop=2:3:n:99", BottomFirst),
        ("gray", "4x8", "crop=4:4:0:2+n", TopFirst),
        ("yuv420p", "4x16", "crop=4:8:0:2", TopFirst),
        ("yuv420p", "4x16", "crop=4:8:0:1:exact=1", BottomFirst),
        ("yuv420p", "4x16", "crop=4:8:0:2+2*n", TopFirst),
        ("yuv420p", "4x16", "pad=4:24:0:2,crop=4:8:0:4", TopFirst),
        ("gray", "4x8", "pad=4:12:0:3,crop=4:4:0:4", BottomFirst),
    ] {
        let output = apply_graph(graph, &make_fields(parse_interlaced(format, size)));
        assert_fields_are_separate(&output, order, &format!("{graph} on {format} {size}"));
    }
    let landscape = parse_interlaced("gray", "8x4");
    assert_eq!(plan_output("transpose", landscape).field_order, Progressive);
    assert_eq!(plan_output("transpose=passthrough=landscape", landscape).field_order, TopFirst);
}

#[test]
fn a_filter_with_several_inputs_outputs_the_order_of_their_fields() {
    let make_input = |format, size, field_order| {
        let picture = Picture { field_order, ..parse_picture(format, size) };
        Clip::from_fn(picture, 2, |_, _, _, y| LEVELS[(y + usize::from(field_order == BottomFirst)) % 2])
    };
    for (format, size, graph, orders, expected) in [
        ("yuv420p", "4x8", "blend=all_expr=B", [Progressive, BottomFirst], BottomFirst),
        ("yuv420p", "4x8", "blend=all_expr=A", [TopFirst, Progressive], TopFirst),
        ("yuv420p", "4x8", "[0][1]pixel=c1:space=yuv", [Progressive, TopFirst], TopFirst),
        ("yuv420p", "4x8", "blend=all_mode=average", [TopFirst, BottomFirst], TopFirst),
        ("gray", "4x7", "hstack", [BottomFirst, TopFirst], BottomFirst),
        ("gray", "4x7", "vstack", [TopFirst, TopFirst], TopFirst),
        ("yuv420p", "4x6", "vstack", [TopFirst, BottomFirst], TopFirst),
        ("yuv420p", "4x8", "overlay", [Progressive, TopFirst], TopFirst),
        ("yuv420p", "4x16", "overlay=0:2+n", [TopFirst, TopFirst], TopFirst),
        ("yuv444p", "4x8", "overlay=0:1+n:format=yuv444", [BottomFirst, TopFirst], BottomFirst),
    ] {
        let [first, second] = orders.map(|order| make_input(format, size, order));
        let output = run_graph(graph, &[&first, &second]).unwrap();
        assert_fields_are_separate(&output, expected, &format!("{graph} on {format} {size}, {orders:?}"));
    }
}

#[test]
fn a_progressive_overlay_keeps_its_row_on_interlaced_video() {
    let graph = "color=white:1x1,format=gbrap[dot];[0][dot]overlay=0:1:format=gbrp:shortest=1";
    let output = apply_graph(graph, &make_fields(parse_interlaced("gbrp", "1x4")));
    assert_eq!(output.samples(0, 0)[..4], [100.0, 255.0, 100.0, 150.0]);
}
