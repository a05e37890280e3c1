//! Formulas with loops: dispatched in bands, and aborted if they do not terminate.

use pixjit::{ErrorKind, Graph};

use crate::common::{parse_picture, shared_context};
use crate::support::*;

#[test]
fn bands_cover_the_frame() {
    for size in ["1021x613", "16384x9"] {
        let (context, clip) = (vulkan_context_without_first_tier(), make_noise(parse_picture("gray", size), 1));
        let output =
            COUNT.create_graph(&context, &clip).unwrap().filter(&[&upload_first_frame(&context, &clip)]).unwrap();
        assert!(output.to_packed().unwrap() == COUNT.compute_expected(clip.stream.picture, &clip.bytes));
        assert!(context.statistics().submissions > 2);
    }
}

#[test]
fn an_infinite_loop_at_4k_is_an_error_with_a_span_and_the_graph_can_be_replaced() {
    let (context, clip) = (shared_context(), make_noise(parse_picture("gray", "3840x2160"), 1));
    let (text, frame) = ("geq='while(1+p(X,Y)+X+Y,1)'", upload_first_frame(&context, &clip));
    let mut graph = Graph::new(&context, text, &[clip.stream]).unwrap();
    let error = graph.filter(&[&frame]).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Formula, "{error}");
    assert!(text[error.span().unwrap()].starts_with("while"));
    graph.replace(INVERT.text).unwrap();
    assert!(
        graph.filter(&[&frame]).unwrap().to_packed().unwrap()
            == INVERT.compute_expected(clip.stream.picture, &clip.bytes)
    );
}

#[test]
fn a_run_time_error_fails_only_its_frame() {
    let clip = make_noise(parse_picture("gray", "8x2"), 1);
    // The first loop runs on the device, and the second on the host.
    for text in ["geq='while($stuck*eq(N,1)*(1+X+Y+p(X,Y)),1);N'", "geq='while($stuck*eq(N,1),1);N'"] {
        for context in list_shared_contexts() {
            let (mut graph, frame) =
                (Graph::new(&context, text, &[clip.stream]).unwrap(), upload_first_frame(&context, &clip));
            graph.set_parameter("stuck", 1.0).unwrap();
            (0..3).for_each(|_| graph.send(0, &frame).unwrap());
            assert_eq!(read_flat_value(&receive_frame(&mut graph)), 0);
            assert_error(graph.receive(0), ErrorKind::Formula, "loop");
            graph.send(0, &frame).unwrap();
            assert_eq!([(); 2].map(|()| read_flat_value(&receive_frame(&mut graph))), [2, 3]);
        }
    }
}

#[test]
fn an_error_fails_every_frame_that_depends_on_it() {
    let clip = make_noise(parse_picture("gray", "8x2"), 1);
    for (text, expected) in [
        // A table that is filled once, a frame that is used twice, and a frame that is held.
        ("lut=c0='sqrt(val-9)'", "xxxxx"),
        ("geq='while(eq(N,2)*(1+X+p(X,Y)),1)',tblend", ".xx."),
        ("nullsrc=8x2:r=12.5,format=gray,geq='while(eq(N,1)*(1+X),1)'[b];[0][b]blend", "..xx."),
    ] {
        for context in list_shared_contexts() {
            let mut graph = Graph::new(&context, text, &[clip.stream]).unwrap();
            (0..5).for_each(|_| graph.send(0, &upload_first_frame(&context, &clip)).unwrap());
            let outcomes = expected.chars().map(|_| if graph.receive(0).is_ok() { '.' } else { 'x' });
            assert_eq!(String::from_iter(outcomes), expected, "{text}");
        }
    }
}

#[test]
fn a_run_time_error_after_set_option_points_into_the_value() {
    let (context, clip) = (shared_context(), make_noise(parse_picture("gray", "8x2"), 1));
    let frame = upload_first_frame(&context, &clip);
    let mut graph = Graph::new(&context, "hflip,geq=0", &[clip.stream]).unwrap();
    graph.set_option("geq", "lum", "1+while(1,1)").unwrap();
    graph.send(0, &frame).unwrap();
    graph.set_option("geq", "lum", "st(0,1); while(1+X,ld(0))").unwrap();
    graph.send(0, &frame).unwrap();
    assert_eq!([(); 2].map(|()| graph.receive(0).unwrap_err().span()), [Some(0..12), Some(0..25)]);

    let text = graph.text().unwrap().to_owned();
    graph.replace(&text).unwrap();
    assert!(text[graph.filter(&[&frame]).unwrap_err().span().unwrap()].starts_with("st(0"));
    graph.set_option("geq", "interpolation", "nearest").unwrap();
    assert_eq!(graph.filter(&[&frame]).unwrap_err().span(), None);
}
