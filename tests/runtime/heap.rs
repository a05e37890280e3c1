//! In steady state, a graph allocates nothing on the heap.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use pixjit::{Frame, Graph, Options, Residence};

use crate::common::{context_with, parse_picture};
use crate::support::*;

thread_local!(static ALLOCATIONS: Cell<u64> = const { Cell::new(0) });

struct CountingAllocator;

#[global_allocator]
static ALLOCATOR: CountingAllocator = CountingAllocator;

// SAFETY: it forwards every call to the system's allocator.
unsafe impl GlobalAlloc for CountingAllocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the caller upholds the same contract.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        // SAFETY: the caller upholds the same contract.
        unsafe { System.dealloc(memory, layout) }
    }
}

#[test]
fn a_graph_in_steady_state_allocates_nothing() {
    assert_no_allocations(emulate_discrete_gpu);
    assert_no_allocations(|options| options.device = Some("cpu".into()));
}

#[test]
fn sharing_a_frame_between_threads_allocates_nothing() {
    let context = context_with(|options| (options.device, options.thread_count) = (Some("cpu".into()), 4));
    let clip = make_noise(parse_picture("gray", "2048x1024"), 1);
    let mut graph = INVERT.create_graph(&context, &clip).unwrap();
    graph.wait_compiled().unwrap();
    let mut frame = upload_first_frame(&context, &clip);
    let mut run = || {
        frame.write_plane(0, &clip.bytes, 2048).unwrap();
        graph.filter(&[&frame]).unwrap();
        ALLOCATIONS.get()
    };
    // The caller allocates its scratch space in the first frame of which it computes a tile, whichever that is.
    let counts = [(); 12].map(|()| run());
    let allocating_frame_count = counts.array_windows().filter(|[before, after]| before != after).count();
    assert!(allocating_frame_count <= 2, "allocations after each frame: {counts:?}");
}

fn assert_no_allocations(configure: fn(&mut Options)) {
    let clip = make_noise(parse_picture("yuv420p", "64x36"), 1);
    for text in [INVERT.text, MIRROR.text, COUNT.text, "geq='p(X+sin(Y+T),Y)',tblend=difference,lut=y='val/2'"] {
        let context = context_with(configure);
        let mut graph = Graph::new(&context, text, &[clip.stream]).unwrap();
        graph.send(0, &upload_first_frame(&context, &clip)).unwrap();
        // Each frame is waited for, so that the same submissions and buffers are reused.
        let mut run = |frames: usize| {
            for _ in 0..frames {
                let mut frame = Frame::new(&context, clip.stream.picture, Residence::Host).unwrap();
                (0..3).for_each(|plane| frame.plane_mut(plane).unwrap().fill(99));
                graph.filter(&[&frame]).unwrap();
            }
            ALLOCATIONS.get()
        };
        let after_warm_up = run(100);
        assert_eq!(run(100) - after_warm_up, 0, "{text}");
    }
}
