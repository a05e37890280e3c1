//! Contexts that are shared, dropped and long-lived.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Barrier};
use std::thread;

use pixjit::{FirstTier, Frame, Graph, Residence};

use crate::cache::{make_distinct_formula, make_flat_clip};
use crate::common::{context_with, parse_picture, run_on};
use crate::support::*;

#[test]
fn eight_threads_share_a_context_and_its_compiles() {
    let (context, single_threaded, barrier) =
        (context_with(emulate_discrete_gpu), context_with(emulate_discrete_gpu), Barrier::new(8));
    let clip = make_noise(parse_picture("yuv420p", "517x259"), 3);
    let work = |thread: usize| {
        barrier.wait();
        for filter in TEST_FILTERS.iter().cycle().skip(thread).take(TEST_FILTERS.len()) {
            let output = run_on(&context, filter.text, &[&clip]).unwrap();
            let expected = clip.frames().flat_map(|frame| filter.compute_expected(clip.stream.picture, frame));
            assert!(output.bytes.into_iter().eq(expected), "{}", filter.text);
        }
    };
    thread::scope(|scope| (0..8).for_each(|thread| drop(scope.spawn(move || work(thread)))));
    TEST_FILTERS.iter().for_each(|filter| drop(filter.create_graph(&single_threaded, &clip).unwrap()));
    assert_eq!(context.statistics().plans.misses, TEST_FILTERS.len() as u64);
    assert_eq!(context.statistics().pipelines.misses, single_threaded.statistics().pipelines.misses);
}

/// Filters a frame that is large enough for several threads, and checks the result.
fn assert_large_frame_is_inverted(context: &pixjit::Context) {
    let clip = make_noise(parse_picture("gray", "2048x1024"), 1);
    let output = run_on(context, INVERT.text, &[&clip]).unwrap();
    assert!(output.bytes == INVERT.compute_expected(clip.stream.picture, &clip.bytes));
}

#[test]
fn graphs_on_several_threads_share_the_workers() {
    let context = context_with(|options| options.thread_count = 4);
    thread::scope(|scope| (0..4).for_each(|_| drop(scope.spawn(|| assert_large_frame_is_inverted(&context)))));
}

#[test]
fn a_lent_pool_runs_the_jobs() {
    let max_job_count = Arc::new(AtomicUsize::new(0));
    let context = context_with(|options| {
        let max_job_count = max_job_count.clone();
        options.thread_count = 3;
        options.thread_pool = Some(Arc::new(move |job_count, job| {
            max_job_count.fetch_max(job_count, Relaxed);
            thread::scope(|scope| (0..job_count).rev().for_each(|index| drop(scope.spawn(move || job(index)))));
        }));
    });
    assert_large_frame_is_inverted(&context);
    assert_eq!(max_job_count.load(Relaxed), 3);
}

#[test]
fn a_graph_and_its_frames_move_between_threads_with_small_stacks() {
    let (context, clip) = (context_without_first_tier(), make_noise(parse_picture("gray", "640x360"), 1));
    let small_stack_thread = || thread::Builder::new().stack_size(256 << 10);
    let output = thread::scope(|scope| {
        let mut graph = small_stack_thread()
            .spawn_scoped(scope, || MIRROR.create_graph(&context, &clip))
            .unwrap()
            .join()
            .unwrap()
            .unwrap();
        let frame = upload_first_frame(&context, &clip);
        let run = move || graph.send(0, &frame).map(|()| receive_frame(&mut graph));
        small_stack_thread().spawn_scoped(scope, run).unwrap().join().unwrap().unwrap()
    });
    assert!(output.to_packed().unwrap() == MIRROR.compute_expected(clip.stream.picture, &clip.bytes));
}

#[test]
fn contexts_are_dropped_with_work_in_flight() {
    let clip = make_noise(parse_picture("gray", "640x360"), 1);
    for _ in 0..10 {
        let mut weak_faults = None;
        let context = context_with(|options| {
            emulate_discrete_gpu(options);
            weak_faults = options.faults.as_ref().map(std::sync::Arc::downgrade);
        });
        let mut graph = MIRROR.create_graph(&context, &clip).unwrap();
        (0..4).for_each(|_| graph.send(0, &upload_first_frame(&context, &clip)).unwrap());
        drop((graph, context));
        assert!(weak_faults.unwrap().upgrade().is_none(), "the device is still open");
    }
}

/// `PIXJIT_SOAK_FRAMES` sets the number of frames.
#[test]
fn memory_use_is_constant_while_formulas_change() {
    let frames = std::env::var("PIXJIT_SOAK_FRAMES").map_or(600, |text| text.parse().unwrap());
    let context = context_with(|options| {
        emulate_discrete_gpu(options);
        (options.first_tier, options.cache_entries) = (FirstTier::Auto, 8);
    });
    let (mut graph, mut baseline) =
        (Graph::new(&context, &make_distinct_formula(0).0, &[make_flat_clip().stream]).unwrap(), None);
    for frame_index in 0..frames {
        let (text, expected) = make_distinct_formula(frame_index / 10 % 1000);
        graph.replace(&text).unwrap();
        let mut frame = Frame::new(&context, make_flat_clip().stream.picture, Residence::Host).unwrap();
        frame.plane_mut(0).unwrap().fill(100);
        assert_eq!(read_flat_value(&graph.filter(&[&frame]).unwrap()), expected);
        let statistics = context.statistics();
        assert!(
            statistics.queued_compiles <= 4
                && statistics.plans.entries.max(statistics.modules.entries).max(statistics.pipelines.entries) <= 8
        );
        if frame_index >= 200 {
            assert_eq!(
                (statistics.buffer_bytes, statistics.allocations),
                *baseline.get_or_insert((statistics.buffer_bytes, statistics.allocations))
            );
        }
    }
}
