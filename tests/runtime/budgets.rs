//! The memory and time budgets, and cancellation.

use std::thread;
use std::time::Duration;

use pixjit::{ErrorKind, Frame, Graph, Rational, Received, Stream};

use crate::common::{Clip, Validated, context_with, parse_picture, run_on, shared_context};
use crate::support::*;

/// A source whose frame 1 has 6e10 loop iterations, and whose other frames are flat with the value `N`.
const SLOW_SOURCE: &str =
    "nullsrc=2048x1024,format=gray,geq='st(0,0);while(lt(st(0,ld(0)+1),eq(N,1)*(30000+X+Y)),0);N'";

fn context_with_memory_budget(mebibytes: usize) -> Validated {
    context_with(|options| options.memory_budget = Some(mebibytes << 20))
}

/// One frame of 256 KiB.
fn make_clip() -> Clip {
    Clip::new(parse_picture("gray", "512x512"), vec![7; 512 * 512])
}

#[test]
fn a_graph_over_the_memory_budget_is_refused_before_it_allocates() {
    let context = context_with_memory_budget(1024);
    let allocation_count = context.statistics().allocations;
    let stream = Stream::new(parse_picture("gbrapf32", "16384x16384"), Rational::new(25, 1));
    let expected = "`hflip`: the graph needs 8192.0 MiB, which exceeds the memory budget of 1024.0 MiB";
    assert_error(Graph::new(&context, "hflip", &[stream]), ErrorKind::Limit, expected);
    let text = "color=s=8x8[a];[0]scale=16384:16384,format=gbrapf32[b];[a][b]overlay";
    let error = Graph::new(&context, text, &[make_clip().stream]).unwrap_err();
    assert_eq!((error.kind(), &text[error.span().unwrap()]), (ErrorKind::Limit, "scale=16384:16384,format"));
    assert_eq!(context.statistics().allocations, allocation_count);
}

#[test]
fn a_change_over_the_memory_budget_leaves_the_graph_unchanged() {
    let (context, clip) = (context_with_memory_budget(4), make_clip());
    let mut graph = Graph::new(&context, "negate", &[clip.stream]).unwrap();
    assert_error(graph.replace("scale=4096:4096,negate,scale=512:512"), ErrorKind::Limit, "memory budget");
    assert_error(graph.reconfigure(&[parse_picture("gray", "4096x4096")]), ErrorKind::Limit, "`negate`");
    assert_eq!(read_flat_value(&graph.filter(&[&upload_first_frame(&context, &clip)]).unwrap()), 248);
}

#[test]
fn intermediate_results_count_only_while_they_are_live() {
    let text = vec!["geq='p(X+0.5,Y+0.5)'"; 40].join(",");
    let graph = Graph::new(&context_with_memory_budget(2), &text, &[make_clip().stream]).unwrap();
    assert_eq!(graph.outputs().len(), 1);
}

#[test]
fn queued_frames_count() {
    let (context, clip) = (context_with_memory_budget(4), make_clip());
    let frame = upload_first_frame(&context, &clip);
    for (text, receives, expected) in [
        ("negate,split[a][b];[a][b]xfade=fade:1:60", true, "`xfade`: frames that are queued for it"),
        ("negate", false, "frames that are queued for output 0"),
    ] {
        let mut graph = Graph::new(&context, text, &[clip.stream]).unwrap();
        let mut send_frame = || graph.send(0, &frame).map(|()| drop(receives.then(|| receive_frame(&mut graph))));
        (0..12).for_each(|_| send_frame().unwrap());
        assert_error((0..4).try_for_each(|_| send_frame()), ErrorKind::Limit, expected);
    }
}

#[test]
fn a_graph_continues_once_its_queue_is_drained() {
    let context = context_with_memory_budget(4);
    let mut graph = Graph::new(&context, "nullsrc=512x512,format=gray,geq=N,split", &[]).unwrap();
    let frame_count = (0..20).take_while(|_| graph.receive(0).is_ok()).count() as u8;
    assert_error(graph.receive(0), ErrorKind::Limit, "memory budget of 4.0 MiB");
    for expected in 0..frame_count {
        let Ok(Received::Frame(frame)) = graph.receive(1) else { panic!("no frame {expected}") };
        assert_eq!(read_flat_value(&frame), expected);
    }
    assert_eq!(read_flat_value(&receive_frame(&mut graph)), frame_count);
}

#[test]
fn a_delayed_source_is_generated_again_instead_of_queued() {
    let run = |offset: usize| {
        let context = context_with_memory_budget(1);
        let source = format!("nullsrc=1x1:r=1:d={},format=gray,geq=N", offset + 3);
        let shared = format!("{source},split[a][b];[a][b]xfade=fade:2:{offset}");
        let separate = format!("{source}[a];{source}[b];[a][b]xfade=fade:2:{offset}");
        let mut graph = Graph::new(&context, &shared, &[]).unwrap();
        for expected in run_on(&shared_context(), &separate, &[]).unwrap().bytes {
            assert_eq!(read_flat_value(&receive_frame(&mut graph)), expected);
        }
        assert!(matches!(graph.receive(0), Ok(Received::Ended)));
        context.statistics().buffer_bytes
    };
    assert_eq!(run(200), run(20));
}

#[test]
fn a_frame_over_the_time_budget_is_stopped() {
    let context = context_with(|options| options.time_budget = Duration::from_millis(100));
    // The second graph needs 10^10 frames of its second input for one output frame.
    let many_runs = "nullsrc=2x2:r=1/100000[a];nullsrc=2x2:r=100000[b];[a][b]blend";
    // This loop is the same for every sample, so the host evaluates it.
    let host_loop =
        "nullsrc=2x2,format=gray,geq='st(0,N);st(1,0);while(lt(st(0,ld(0)+1),2e5),st(1,pow(2,sin(ld(0)+ld(1)))))'";
    let geq = "`nullsrc`, `format`, `geq`: ";
    for (text, filters) in [(SLOW_SOURCE, geq), (host_loop, geq), (many_runs, "")] {
        let mut graph = Graph::new(&context, text, &[]).unwrap();
        graph.seek(0.04).unwrap();
        let expected = format!("{filters}a frame exceeded the time budget of 0.1 s");
        assert_error((0..2).try_for_each(|_| graph.receive(0).map(drop)), ErrorKind::Limit, &expected);
    }
}

#[test]
fn another_thread_cancels_a_running_frame() {
    let context = context_with(|options| options.time_budget = Duration::MAX);
    let mut graph = Graph::new(&context, SLOW_SOURCE, &[]).unwrap();
    graph.seek(0.04).unwrap();
    let handle = graph.cancel_handle();
    let dispatch_count = context.statistics().dispatches;
    thread::scope(|scope| {
        scope.spawn(|| {
            while context.statistics().dispatches == dispatch_count {
                thread::yield_now();
            }
            handle.cancel();
        });
        assert_error(graph.receive(0), ErrorKind::Cancelled, "cancelled");
    });
    assert_eq!(read_flat_value(&receive_frame(&mut graph)), 2);
}

#[test]
fn a_cancellation_drops_one_frame_and_keeps_a_still_secondary_input() {
    let context = shared_context();
    let clip = Clip::new(parse_picture("gray", "4x2"), vec![0; 8]);
    let still = "nullsrc=4x2:d=0.04,format=gray,geq=100[b]";
    for text in [format!("{still};[0][b]blend=all_expr=A+B"), format!("{still};[0]gblur[a];[a][b]blend=all_expr=A+B")] {
        let mut graph = Graph::new(&context, &text, &[clip.stream]).unwrap();
        let handle = graph.cancel_handle();
        let mut filter = |value| graph.filter(&[&Frame::from_packed(&context, clip.stream.picture, &[value; 8])?]);
        for value in [1, 2] {
            handle.cancel();
            assert_error(filter(50), ErrorKind::Cancelled, "cancelled");
            assert_eq!(read_flat_value(&filter(value).unwrap()), 100 + value, "{text}");
        }
        handle.cancel();
        handle.reset();
        assert_eq!(read_flat_value(&filter(3).unwrap()), 103);
    }
}
