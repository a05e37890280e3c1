//! Timestamps and indices. Frame pairing is compared with FFmpeg in `tests/cases/timing.jsonl`.

use pixjit::{Frame, Graph, Rational, Received};

use crate::common::{Clip, parse_picture, run_graph, run_to_end, shared_context};

/// A clip of one grey pixel, whose value is the frame's index.
fn make_counter_clip(rate: u32, frames: usize) -> Clip {
    Clip::new(parse_picture("gray", "1x1"), (0..frames as u8).collect()).at_rate(Rational::new(rate, 1))
}

#[test]
fn outputs_have_ffmpegs_timestamps() {
    let (first, second) = (make_counter_clip(10, 3), make_counter_clip(4, 4));
    for (graph, ticks_per_second, timestamps) in [
        ("blend", 20, &[0, 2, 4, 5, 10, 15][..]),
        ("blend=repeatlast=0", 10, &[0, 1, 2]),
        ("blend,tblend", 20, &[2, 4, 5, 10, 15]),
        ("hstack=shortest=1", 20, &[0, 2, 4]),
        ("[0]format=gbrap[a];[a][1]alphamerge", 10, &[0, 1, 2, 3, 5, 8]),
    ] {
        let output = run_graph(graph, &[&first, &second]).expect(graph);
        assert_eq!(
            (output.stream.time_base, &output.timestamps[..]),
            (Rational::new(1, ticks_per_second), timestamps),
            "{graph}"
        );
    }
}

#[test]
fn a_transition_counts_from_its_first_frame_and_the_second_input_continues_its_timestamps() {
    let late = Clip { timestamps: (100..110).collect(), ..make_counter_clip(10, 10) };
    let output = run_graph("xfade=custom:0.2:0.2:A*10+B", &[&late, &make_counter_clip(10, 6)]).unwrap();
    assert_eq!(output.bytes, [0, 1, 20, 31, 42, 53, 4, 5]);
    assert_eq!(output.timestamps, Vec::from_iter(100..108));

    let cut = run_graph("xfade=offset=9", &[&make_counter_clip(10, 2), &make_counter_clip(10, 2)]).unwrap();
    assert_eq!((cut.bytes, cut.timestamps), (vec![0, 1, 0, 1], vec![0, 1, 2, 3]));
}

#[test]
fn empty_inputs_end_the_graph_or_are_skipped() {
    let (empty, three_frames) = (make_counter_clip(25, 0), make_counter_clip(25, 3));
    for (graph, inputs, frames) in [
        ("blend", [&three_frames, &empty], 3),
        ("blend", [&empty, &three_frames], 0),
        ("lut2", [&three_frames, &empty], 0),
        ("vstack", [&three_frames, &empty], 0),
        ("xfade", [&empty, &three_frames], 3),
    ] {
        assert_eq!(run_graph(graph, &inputs).expect(graph).timestamps.len(), frames, "{graph}");
    }
    assert_eq!(run_graph("tblend", &[&make_counter_clip(25, 1)]).unwrap().bytes, [0u8; 0]);
}

#[test]
fn each_output_gets_all_its_frames() {
    let (context, input) = (shared_context(), make_counter_clip(25, 4));
    let mut graph = Graph::new(&context, "split=3[a][b];[a]tblend=all_expr=A+B;[b]negate", &[input.stream]).unwrap();
    let outputs: Vec<_> =
        run_to_end(&context, &mut graph, &[&input]).unwrap().into_iter().map(|clip| clip.bytes).collect();
    assert_eq!(outputs, [vec![0, 1, 2, 3], vec![1, 3, 5], vec![255, 254, 253, 252]]);
}

#[test]
fn a_chunk_from_mid_stream_matches_the_full_stream() {
    let (context, input) = (shared_context(), make_counter_clip(25, 9));
    let text = "tblend=all_expr=N+A*2,geq='p(X,Y)+N*3+T*100'";
    let mut graph = Graph::new(&context, text, &[input.stream]).unwrap();
    let mut chunk = Vec::new();
    for index in 5..9 {
        let mut frame = Frame::from_packed(&context, input.stream.picture, &[index]).unwrap();
        (frame.pts, frame.index) = (Some(index.into()), Some(index.into()));
        graph.send(0, &frame).unwrap();
        if let Received::Frame(frame) = graph.receive(0).unwrap() {
            chunk.extend(frame.to_packed().unwrap());
        }
    }
    assert_eq!(chunk, run_graph(text, &[&input]).unwrap().bytes[5..]);
}
