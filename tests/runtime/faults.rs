//! Failed allocations and lost devices.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use pixjit::{Context, ErrorKind, Faults, Frame, Graph, Options, Result};

use crate::common::{Validated, context_with, parse_picture};
use crate::support::*;

/// A context that emulates a discrete GPU and pools no buffers, with its options and its fault injector.
fn context_with_faults() -> (Validated, Options, Arc<Faults>) {
    let mut saved_options = Options::default();
    let context = context_with(|options| {
        emulate_discrete_gpu(options);
        options.pool_bytes = 0;
        saved_options = options.clone();
    });
    let faults = saved_options.faults.clone().unwrap();
    (context, saved_options, faults)
}

/// Runs `operation` with an out-of-memory error injected at successive calls, `stride(call)` apart, until it
/// succeeds. Returns the number of calls before the one at which it did.
fn inject_allocation_failures(
    faults: &Faults,
    stride: impl Fn(u64) -> u64,
    mut operation: impl FnMut() -> Result<()>,
) -> u64 {
    let mut call = 1;
    loop {
        faults.fail_from.store(faults.calls.load(Relaxed) + call, Relaxed);
        let result = operation();
        faults.fail_from.store(0, Relaxed);
        match result {
            Ok(()) => return call - 1,
            Err(error) => assert_eq!(error.kind(), ErrorKind::Memory, "call {call}: {error}"),
        }
        call += stride(call);
    }
}

#[test]
fn opening_a_context_fails_cleanly_at_each_allocation() {
    let (_listener, mut options, _) = context_with_faults();
    let (faults, directory) = (Arc::new(Faults::poisoning()), tempfile::tempdir().unwrap());
    (options.faults, options.cache_folder) = (Some(faults.clone()), Some(directory.path().into()));
    // The same few allocations repeat for each submission of the queue.
    let failure_count =
        inject_allocation_failures(&faults, |call| if call < 9 { 1 } else { 40 }, || Context::new(&options).map(drop));
    assert!(failure_count > 9);
    assert_eq!(Arc::strong_count(&faults), 2, "a device is still open");
}

#[test]
fn compiling_fails_cleanly_at_each_allocation() {
    let ((context, _, faults), clip) = (context_with_faults(), make_noise(parse_picture("gray", "8x2"), 1));
    assert!(inject_allocation_failures(&faults, |_| 1, || INVERT.create_graph(&context, &clip).map(drop)) >= 4);
    let mut graph = INVERT.create_graph(&context, &clip).unwrap();
    let failure_count = inject_allocation_failures(
        &faults,
        |_| 1,
        || {
            let replaced = graph.replace(MIRROR.text);
            faults.fail_from.store(0, Relaxed);
            let (filter, output) = (
                if replaced.is_ok() { MIRROR } else { INVERT },
                graph.filter(&[&upload_first_frame(&context, &clip)])?,
            );
            assert_eq!(output.to_packed()?, filter.compute_expected(clip.stream.picture, &clip.bytes));
            replaced
        },
    );
    assert!(failure_count >= 4);
}

#[test]
fn a_frame_fails_cleanly_at_each_allocation_and_the_next_is_correct() {
    let ((context, _, faults), clip) = (context_with_faults(), make_noise(parse_picture("gray", "512x257"), 1));
    let (picture, idle_bytes) = (clip.stream.picture, context.statistics().buffer_bytes);
    let with_tables = "geq='p(X,Y)*lt(sin(X*X),2)*lt(cos(Y*Y),2)',hflip";
    for (text, filter) in [(MIRROR.text, MIRROR), (COUNT.text, COUNT), (with_tables, MIRROR)] {
        let failure_count = inject_allocation_failures(
            &faults,
            |_| 1,
            || {
                let failing_call = faults.fail_from.swap(0, Relaxed) - faults.calls.load(Relaxed);
                let mut graph = Graph::new(&context, text, &[clip.stream])?;
                let mut run = || graph.filter(&[&Frame::from_packed(&context, picture, &clip.bytes)?])?.to_packed();
                faults.fail_from.store(faults.calls.load(Relaxed) + failing_call, Relaxed);
                let result = run();
                faults.fail_from.store(0, Relaxed);
                assert!(
                    run().unwrap() == filter.compute_expected(picture, &clip.bytes),
                    "{text} after a failure at call {failing_call}"
                );
                result.map(|bytes| assert!(bytes == filter.compute_expected(picture, &clip.bytes)))
            },
        );
        assert!(failure_count >= 10);
        assert_eq!(context.statistics().buffer_bytes, idle_bytes, "{text} leaks");
    }
}

#[test]
fn a_lost_device_is_an_error_everywhere_and_can_be_dropped() {
    let ((context, options, faults), clip) = (context_with_faults(), make_noise(parse_picture("gray", "640x360"), 1));
    let (mut graph, frame) = (MIRROR.create_graph(&context, &clip).unwrap(), upload_first_frame(&context, &clip));
    let mut looping = COUNT.create_graph(&context, &clip).unwrap();
    graph.send(0, &frame).unwrap();
    let in_flight = receive_frame(&mut graph);
    faults.lost.store(true, Relaxed);
    assert_error(in_flight.plane(0), ErrorKind::Device, "lost");
    assert_error(in_flight.is_ready(), ErrorKind::Device, "lost");
    assert_error(graph.filter(&[&frame]), ErrorKind::Device, "lost");
    assert_error(looping.filter(&[&frame]), ErrorKind::Device, "lost");
    drop((graph, looping, frame, in_flight, options, context));
    assert_eq!(Arc::strong_count(&faults), 1, "the device is still open");
}
