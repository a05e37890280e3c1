//! Inputs whose size, format or colour tags change in mid-stream.

use pixjit::{Colour, Context, ErrorKind, Frame, Graph, Matrix, Picture, Range, Rational, Residence, Stream};

use crate::common::{parse_picture, shared_context};
use crate::support::*;

fn create_flat_frame(context: &Context, picture: Picture, value: u8) -> Frame {
    Frame::from_packed(context, picture, &vec![value; picture.packed_bytes()]).unwrap()
}

fn create_grey_frame(context: &Context, size: &str, value: u8) -> Frame {
    create_flat_frame(context, parse_picture("gray", size), value)
}

fn create_graph(context: &Context, text: &str, frames: &[&Frame]) -> Graph {
    let streams = frames.iter().map(|frame| Stream::new(frame.picture(), Rational::new(25, 1)));
    Graph::new(context, text, &Vec::from_iter(streams)).unwrap()
}

/// Receives a flat frame, and returns its width and value.
fn receive_width_and_value(graph: &mut Graph) -> (u32, u8) {
    let frame = receive_frame(graph);
    (frame.picture().width, read_flat_value(&frame))
}

fn with_range(picture: Picture, range: Range) -> Picture {
    Picture { colour: Colour { range: Some(range), ..picture.colour }, ..picture }
}

#[test]
fn a_change_keeps_parameters_counts_and_frames_in_flight() {
    for context in list_shared_contexts() {
        let frames = [("gray", "96x64"), ("gray", "64x96"), ("yuv420p", "64x96"), ("gray", "96x64")]
            .map(|(format, size)| create_flat_frame(&context, parse_picture(format, size), 100));
        let mut graph = create_graph(&context, "geq='p(X,Y)+N+$lift'", &[&frames[0]]);
        graph.set_parameter("lift", 10.0).unwrap();
        for frame in &frames {
            graph.send(0, frame).unwrap();
            assert_eq!(graph.outputs()[0].picture.to_string(), frame.picture().to_string());
        }
        for (index, input) in (0..).zip(&frames) {
            let output = receive_frame(&mut graph);
            assert_eq!(output.picture().to_string(), input.picture().to_string());
            assert_eq!((output.pts, read_flat_value(&output)), (Some(index.into()), 110 + index));
        }
    }
}

#[test]
fn the_previous_frame_is_converted() {
    let context = shared_context();
    let frames = [("8x4", 10), ("200x100", 30), ("200x100", 70), ("2x2", 150)];
    let frames = frames.map(|(size, value)| create_grey_frame(&context, size, value));
    let mut graph = create_graph(&context, "tblend=all_expr=A-B", &[&frames[0]]);
    frames.iter().for_each(|frame| graph.send(0, frame).unwrap());
    assert_eq!([(); 3].map(|()| receive_width_and_value(&mut graph)), [(200, 20), (200, 40), (2, 80)]);

    let limited = create_flat_frame(&context, with_range(parse_picture("gray", "4x4"), Range::Limited), 235);
    let full = create_flat_frame(&context, with_range(limited.picture(), Range::Full), 0);
    let mut graph = create_graph(&context, "tblend=all_expr=B", &[&limited]);
    graph.send(0, &limited).unwrap();
    assert_eq!(read_flat_value(&graph.filter(&[&full]).unwrap()), 255);
}

#[test]
fn queued_frames_keep_their_size() {
    let context = shared_context();
    let [narrow, wide, second] = ["4x4", "40x4", "2x4"].map(|size| create_grey_frame(&context, size, 9));
    let mut graph = create_graph(&context, "[0]geq='p(X,Y)'[a];[a][1]hstack", &[&narrow, &second]);
    [&narrow, &narrow, &wide, &wide].into_iter().for_each(|frame| graph.send(0, frame).unwrap());
    [&second, &narrow].into_iter().for_each(|frame| graph.send(1, frame).unwrap());
    graph.finish(1).unwrap();
    assert_eq!([(); 4].map(|()| receive_width_and_value(&mut graph)), [(6, 9), (8, 9), (44, 9), (44, 9)]);
}

#[test]
fn inputs_that_must_match_change_together() {
    let context = shared_context();
    let [small, large] = [("4x4", 10), ("100x50", 20)].map(|(size, value)| create_grey_frame(&context, size, value));
    let mut graph = create_graph(&context, "blend=all_expr=A+B", &[&small, &small]);
    assert_error(graph.send(0, &large), ErrorKind::Text, "input 0 changes from gray 4x4 to gray 100x50: ");
    assert_eq!(graph.inputs()[0].picture, small.picture());
    assert_eq!(graph.filter(&[&small, &small]).unwrap().index, Some(0));
    assert_eq!(read_flat_value(&graph.filter(&[&large, &large]).unwrap()), 40);
    // The second input's last frame is repeated at the new size.
    graph.finish(1).unwrap();
    graph.reconfigure(&[small.picture(); 2]).unwrap();
    graph.send(0, &small).unwrap();
    assert_eq!(receive_width_and_value(&mut graph), (4, 30));
    assert_error(graph.reconfigure(&[]), ErrorKind::Usage, "2 inputs, got 0");
}

#[test]
fn specified_tags_apply_and_unspecified_ones_are_kept() {
    let context = shared_context();
    let untagged = parse_picture("gray", "4x4");
    let [limited, full] = [Range::Limited, Range::Full].map(|range| with_range(untagged, range));
    let mut graph = create_graph(&context, "format=rgb24", &[&create_flat_frame(&context, limited, 0)]);
    let values = [untagged, full, untagged, limited]
        .map(|picture| read_flat_value(&graph.filter(&[&create_flat_frame(&context, picture, 16)]).unwrap()));
    assert_eq!(values, [0, 16, 16, 0]);
}

#[test]
fn a_graph_from_a_plan_refuses_a_change() {
    let context = shared_context();
    let picture = parse_picture("yuv420p", "4x4");
    let frame = create_flat_frame(&context, picture, 1);
    let mut graph = Graph::from_plan(&context, create_graph(&context, "hflip", &[&frame]).plan().clone()).unwrap();
    let mut filter = |picture| graph.filter(&[&create_flat_frame(&context, picture, 1)]);
    assert_error(filter(Picture { width: 6, ..picture }), ErrorKind::Usage, "6x4: a graph that was made from a plan");
    assert_error(filter(with_range(picture, Range::Full)), ErrorKind::Usage, "range pc");
    let colour = Colour { matrix: Some(Matrix::Smpte170m), range: Some(Range::Limited), ..Colour::default() };
    assert_eq!(filter(Picture { colour, ..picture }).unwrap().index, Some(0));
}

#[test]
fn a_provided_frame_is_never_written_at_another_size() {
    let context = shared_context();
    let [small, large] = ["4x4", "100x50"].map(|size| create_grey_frame(&context, size, 5));
    let mut graph = create_graph(&context, INVERT.text, &[&small]);
    graph.provide(0, Frame::new(&context, small.picture(), Residence::Host).unwrap()).unwrap();
    assert_error(graph.send(0, &large), ErrorKind::Usage, "output 0 cannot hold gray 100x50");
    graph.reconfigure(&[large.picture()]).unwrap();
    graph.send(0, &large).unwrap();
    assert_eq!(receive_width_and_value(&mut graph), (100, 250));
}
