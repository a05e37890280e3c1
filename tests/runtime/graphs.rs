//! Sending, receiving, and changing a graph as it runs.

use pixjit::{Context, ErrorKind, Frame, Graph, Rational, Received, Residence, Stream};

use crate::common::{Clip, context_with, parse_picture, shared_context};
use crate::support::*;

const RESIDENCES: [Residence; 2] = [Residence::Host, Residence::Device];

/// A graph on small grey frames at 25 frames per second, and one such frame.
fn create_grey_graph(context: &Context, text: &str) -> (Graph, Frame) {
    let clip = Clip::new(parse_picture("gray", "16x4"), vec![100; 64]);
    (Graph::new(context, text, &[clip.stream]).unwrap(), upload_first_frame(context, &clip))
}

#[test]
fn many_frames_in_flight_are_correct_in_either_residence() {
    // Luma is large enough for the transfer queues, and chroma is not.
    let clip = make_noise(parse_picture("yuv420p", "517x259"), 20);
    let picture = clip.stream.picture;
    for (context, filter) in
        list_shared_contexts().iter().flat_map(|context| [INVERT, MIRROR, HALVE_LUMA].map(|filter| (context, filter)))
    {
        let mut graph = filter.create_graph(context, &clip).unwrap();
        for (index, bytes) in clip.frames().enumerate() {
            graph.set_residence(0, RESIDENCES[index / 2 % 2]).unwrap();
            graph
                .send(0, &Frame::from_packed(context, picture, bytes).unwrap().to(RESIDENCES[index % 2]).unwrap())
                .unwrap();
        }
        graph.finish(0).unwrap();
        let frames: Vec<_> = clip.frames().map(|_| receive_frame(&mut graph)).collect();
        assert!(matches!(graph.receive(0), Ok(Received::Ended)) && graph.next_output().is_none());
        drop(graph);
        for (index, (frame, bytes)) in frames.iter().zip(clip.frames()).enumerate() {
            assert_eq!(
                (frame.index, frame.pts, frame.residence()),
                (Some(index as u64), Some(index as i64), RESIDENCES[index / 2 % 2])
            );
            assert!(
                frame.to_packed().unwrap() == filter.compute_expected(picture, bytes),
                "{}, frame {index}",
                filter.text
            );
            assert!(frame.is_ready().unwrap());
        }
    }
}

#[test]
fn a_frame_that_is_rewritten_after_it_is_sent_keeps_its_earlier_contents() {
    let clip = make_noise(parse_picture("gray", "640x360"), 6);
    for context in list_shared_contexts() {
        let (mut graph, mut frame) =
            (MIRROR.create_graph(&context, &clip).unwrap(), upload_first_frame(&context, &clip));
        for bytes in clip.frames() {
            frame.write_plane(0, bytes, 640).unwrap();
            graph.send(0, &frame).unwrap();
        }
        for bytes in clip.frames() {
            assert!(
                receive_frame(&mut graph).to_packed().unwrap() == MIRROR.compute_expected(clip.stream.picture, bytes)
            );
        }
    }
}

#[test]
fn an_untouched_plane_is_shared_not_copied() {
    let clip = make_noise(parse_picture("yuv420p", "64x36"), 1);
    for context in list_shared_contexts() {
        let input = upload_first_frame(&context, &clip);
        let output = HALVE_LUMA.create_graph(&context, &clip).unwrap().filter(&[&input]).unwrap();
        let shared =
            [0, 1, 2].map(|plane| output.plane(plane).unwrap().as_ptr() == input.plane(plane).unwrap().as_ptr());
        assert_eq!(shared, [false, true, true]);
    }
}

#[test]
fn a_provided_frame_is_written_and_its_clones_are_not() {
    let clip = make_noise(parse_picture("yuv420p", "37x21"), 1);
    for context in list_shared_contexts() {
        for (filter, residence) in
            TEST_FILTERS.iter().flat_map(|filter| RESIDENCES.map(|residence| (filter, residence)))
        {
            let (mut graph, input) =
                (filter.create_graph(&context, &clip).unwrap(), upload_first_frame(&context, &clip));
            let original = input.to(residence).unwrap();
            graph.provide(0, original.clone()).unwrap();
            let output = graph.filter(&[&input]).unwrap();
            assert_eq!(output.residence(), residence);
            assert_eq!(output.to_packed().unwrap(), filter.compute_expected(clip.stream.picture, &clip.bytes));
            assert_eq!(original.to_packed().unwrap(), clip.bytes);
        }
        let target = Frame::new(&context, clip.stream.picture, Residence::Host).unwrap();
        let (mut graph, address) = (MIRROR.create_graph(&context, &clip).unwrap(), target.plane(0).unwrap().as_ptr());
        graph.provide(0, target).unwrap();
        assert_eq!(graph.filter(&[&upload_first_frame(&context, &clip)]).unwrap().plane(0).unwrap().as_ptr(), address);
    }
}

#[test]
fn device_frames_in_flight_are_correct_when_read_in_any_order() {
    let (context, clip) = (context_with(emulate_discrete_gpu), make_noise(parse_picture("gray", "640x360"), 1));
    let input = upload_first_frame(&context, &clip).to(Residence::Device).unwrap();
    let mut graph = Graph::new(&context, "geq='p(X,Y)*sin(X*Y+N)',gblur=1,geq='N+0*p(X+1,Y)'", &[clip.stream]).unwrap();
    graph.set_residence(0, Residence::Device).unwrap();
    let frames = Vec::from_iter((0..40).map(|_| graph.send(0, &input).map(|()| receive_frame(&mut graph)).unwrap()));
    while !frames[39].is_ready().unwrap() {
        std::thread::yield_now();
    }
    let more = Vec::from_iter((0..6).map(|_| graph.send(0, &input).map(|()| receive_frame(&mut graph)).unwrap()));
    let levels = frames.iter().chain(&more).rev().map(read_flat_value);
    assert_eq!(Vec::from_iter(levels), Vec::from_iter((0..46).rev()));
}

#[test]
fn a_graph_submits_at_most_once_per_frame_and_a_new_one_allocates_nothing() {
    let (context, clip) = (context_with(emulate_discrete_gpu), make_noise(parse_picture("yuv420p", "64x36"), 1));
    let input = upload_first_frame(&context, &clip).to(Residence::Device).unwrap();
    let run = |text: &str, frames: u64| {
        let mut graph = Graph::new(&context, text, &[clip.stream]).unwrap();
        graph.set_residence(0, Residence::Device).unwrap();
        for _ in 0..frames {
            graph.send(0, &input).unwrap();
            receive_frame(&mut graph);
        }
        context.statistics()
    };
    let before = run("geq='p(X,Y)+X*N'", 1);
    let after = run("geq='max(p(X,Y),X*N)'", 50);
    assert!(after.submissions - before.submissions <= 50);
    assert_eq!(after.allocations, before.allocations);
}

#[test]
fn a_longer_chain_takes_no_more_memory() {
    let clip = make_noise(parse_picture("gray", "512x256"), 1);
    let bytes = |length: usize| {
        let (context, text) = (context_with(emulate_discrete_gpu), vec!["geq='p(X+0.5,Y+0.5)'"; length].join(","));
        Graph::new(&context, &text, &[clip.stream]).unwrap().filter(&[&upload_first_frame(&context, &clip)]).unwrap();
        context.statistics().buffer_bytes
    };
    assert!(bytes(40) <= bytes(4) + clip.bytes.len());
}

#[test]
fn a_table_is_refilled_only_when_it_would_change() {
    let context = context_without_first_tier();
    let (mut graph, frame) = create_grey_graph(&context, "lut=c0='gammaval(2.2)*0+val*$gain'");
    let mut run = |gain| {
        let before = context.statistics().dispatches;
        graph.set_parameter("gain", gain).unwrap();
        (read_flat_value(&graph.filter(&[&frame]).unwrap()), context.statistics().dispatches - before)
    };
    assert_eq!([run(2.0), run(2.0), run(0.5), run(0.5)], [(200, 2), (200, 1), (50, 2), (50, 1)]);
}

#[test]
fn frames_carry_their_own_index_and_time() {
    let context = shared_context();
    let (_, mut frame) = create_grey_graph(&context, "null");
    let milliseconds =
        Stream { time_base: Rational::new(1, 1000), ..Stream::new(frame.picture(), Rational::new(25, 1)) };
    let mut graph = Graph::new(&context, "geq='N+10*T'", &[milliseconds]).unwrap();
    let mut run = |index, pts| {
        (frame.index, frame.pts) = (index, pts);
        let output = graph.filter(&[&frame]).unwrap();
        (output.index.unwrap(), output.pts.unwrap(), read_flat_value(&output))
    };
    assert_eq!(run(Some(100), None), (100, 4000, 140));
    assert_eq!(run(None, Some(9000)), (101, 9000, 191));
}

#[test]
fn a_parameter_must_be_set_and_applies_to_later_frames() {
    let context = vulkan_context_without_first_tier();
    let (mut graph, frame) = create_grey_graph(&context, "geq='p(X,Y)*$gain'");
    assert_eq!(graph.parameters(), ["gain"]);
    assert_error(graph.send(0, &frame), ErrorKind::Usage, "`$gain` has no value");
    assert_error(graph.set_parameter("gian", 1.0), ErrorKind::Usage, "it has $gain");
    let compile_count = context.statistics().pipelines.misses;
    for gain in [0.5, 2.0] {
        graph.set_parameter("gain", gain).unwrap();
        graph.send(0, &frame).unwrap();
    }
    assert_eq!(
        [receive_frame(&mut graph), receive_frame(&mut graph)].map(|f| (f.index, read_flat_value(&f))),
        [(Some(0), 50), (Some(1), 200)]
    );
    assert_eq!(context.statistics().pipelines.misses, compile_count);
}

#[test]
fn a_replacement_keeps_frames_and_parameters_and_an_invalid_one_changes_nothing() {
    let context = shared_context();
    let (mut graph, frame) = create_grey_graph(&context, "tblend=all_expr='A+$lift'");
    graph.set_parameter("lift", 5.0).unwrap();
    graph.send(0, &frame).unwrap();
    graph.send(0, &frame).unwrap();
    graph.set_option("tblend", "all_expr", "if(A,A+B+$lift,0)").unwrap();
    graph.send(0, &frame).unwrap();
    assert_eq!(graph.set_option("tblend", "all_expr", "A+nonsense").unwrap_err().span(), Some(2..10));
    assert_eq!(graph.set_option("tblend", "all_expr", "A*'2'").unwrap_err().span(), Some(2..3));
    assert_eq!(graph.set_option("tblend", "all_expr", " A+x:y").unwrap_err().span(), Some(4..5));
    assert_error(graph.replace("negate"), ErrorKind::Usage, "frame timing");
    assert_error(graph.replace("tblend,crop=8:4"), ErrorKind::Usage, "sizes");
    graph.send(0, &frame).unwrap();
    assert_eq!([(); 3].map(|()| read_flat_value(&receive_frame(&mut graph))), [105, 205, 205]);
}

#[test]
fn a_graph_reports_which_input_it_needs() {
    let context = shared_context();
    let (single, frame) = create_grey_graph(&context, "null");
    let mut graph = Graph::new(&context, "blend=all_expr='A+B'", &[single.inputs()[0]; 2]).unwrap();
    let mut requested_inputs = Vec::new();
    let output = loop {
        match graph.receive(0).unwrap() {
            Received::Wants(input) => requested_inputs.push(input),
            Received::Frame(frame) => break frame,
            Received::Ended => panic!("no input has ended"),
        }
        graph.send(requested_inputs[requested_inputs.len() - 1], &frame).unwrap();
    };
    assert_eq!((requested_inputs, read_flat_value(&output)), (vec![0, 1], 200));
}

#[test]
fn a_source_generates_frames_on_demand_from_a_stored_plan_too() {
    let context = shared_context();
    let compiled_graph = Graph::new(&context, "nullsrc=s=16x4:r=2:d=1.5,format=gray,geq='N*10'", &[]).unwrap();
    let mut graph = Graph::from_plan(&context, compiled_graph.plan().clone()).unwrap();
    assert_eq!([(); 3].map(|()| read_flat_value(&graph.filter(&[]).unwrap())), [0, 10, 20]);
    assert_error(graph.filter(&[]), ErrorKind::Usage, "no more frames");
}

#[test]
fn a_source_can_seek() {
    let context = shared_context();
    let mut graph = Graph::new(&context, "nullsrc=s=16x4:r=10,format=gray,geq='N+20*T'", &[]).unwrap();
    assert_error(graph.seek(f64::NAN), ErrorKind::Usage, "NaN");
    graph.seek(3.0).unwrap();
    let frame = graph.filter(&[]).unwrap();
    assert_eq!((frame.index, frame.pts, read_flat_value(&frame)), (Some(30), Some(30), 90));
}

#[test]
fn each_output_has_its_own_residence() {
    for context in list_shared_contexts() {
        let (mut graph, frame) = create_grey_graph(&context, "geq='p(X,Y)+1',split");
        graph.set_residence(1, Residence::Device).unwrap();
        graph.send(0, &frame).unwrap();
        for (output, residence) in RESIDENCES.into_iter().enumerate() {
            assert_eq!(graph.next_output(), Some(output));
            let Ok(Received::Frame(frame)) = graph.receive(output) else { panic!("no frame at output {output}") };
            assert_eq!((frame.residence(), read_flat_value(&frame)), (residence, 101));
        }
    }
}

#[test]
fn invalid_calls_are_rejected_without_side_effects() {
    let [context, other, _] = list_shared_contexts();
    let (mut graph, frame) = create_grey_graph(&context, INVERT.text);
    let wide = Frame::new(&context, parse_picture("gray", "17x4"), Residence::Host).unwrap();
    assert_error(graph.send(1, &frame), ErrorKind::Usage, "no input 1");
    assert_error(graph.receive(1), ErrorKind::Usage, "no output 1");
    assert_error(graph.provide(0, wide), ErrorKind::Usage, "gray 16x4, not gray 17x4");
    assert_error(graph.send(0, &create_grey_graph(&other, "null").1), ErrorKind::Usage, "another context");
    assert_error(graph.filter(&[&frame, &frame]), ErrorKind::Usage, "not 2");
    assert_eq!(read_flat_value(&graph.filter(&[&frame]).unwrap()), 155);
    graph.finish(0).unwrap();
    assert_error(graph.send(0, &frame), ErrorKind::Usage, "finished");
}

#[test]
fn a_plane_may_be_larger_than_the_minimum_binding_size_that_vulkan_guarantees() {
    let (context, large) = (vulkan_context_without_first_tier(), parse_picture("gray16", "16384x4100"));
    let mut frame = Frame::new(&context, large, Residence::Host).unwrap();
    let stride = frame.stride(0);
    frame.plane_mut(0).unwrap().chunks_mut(stride).enumerate().for_each(|(y, row)| row[..2].fill(y as u8));
    let mut graph = Graph::new(&context, "vflip", &[Stream::new(large, Rational::new(25, 1))]).unwrap();
    let output = graph.filter(&[&frame]).unwrap();
    assert!(output.plane(0).unwrap().chunks(stride).rev().enumerate().all(|(y, row)| row[..2] == [y as u8; 2]));
}
