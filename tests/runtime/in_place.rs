//! Graphs that run on the caller's memory for one call.

use pixjit::{ErrorKind, Graph, RawPlane, Received, Result};

use crate::common::{context_with, parse_picture, run_on, shared_context};
use crate::registered::{GUARD, Layout, MEMORY_LAYOUTS};
use crate::support::*;

fn locate_planes(memory: *mut [u8], layout: &Layout) -> Vec<RawPlane> {
    let locate = |&(offset, stride): &(usize, usize)| RawPlane {
        rows: std::ptr::slice_from_raw_parts_mut(memory.cast::<u8>().wrapping_add(offset), 2000),
        stride: stride as isize,
    };
    layout.planes.iter().map(locate).collect()
}

/// Sends `input`, and writes the frame that follows to `output`. Returns whether there was one.
fn filter_planes(graph: &mut Graph, input: &[RawPlane], output: &[RawPlane]) -> Result<bool> {
    // SAFETY: the tests' memory outlives the call, and the frames go only to the graph.
    unsafe {
        graph.run_in_place(&[input], output, |graph, frames| {
            graph.send(0, &frames[0])?;
            Ok(if let Received::Frame(frame) = graph.receive(0)? { Some(frame) } else { None })
        })
    }
}

#[test]
fn only_the_output_rows_are_written_and_they_may_be_the_input() {
    for context in list_shared_contexts() {
        for filter in TEST_FILTERS {
            for ((size, misalignment, padding), output_start) in
                MEMORY_LAYOUTS.into_iter().flat_map(|layout| [(layout, 100), (layout, 8000)])
            {
                let clip = make_noise(parse_picture("yuv420p", size), 1);
                let picture = clip.stream.picture;
                let layouts = [100, output_start].map(|start| Layout::new(picture, start, misalignment, padding));
                let mut memory = vec![GUARD; 16_000];
                layouts[0].fill(&mut memory, &clip.bytes);
                let mut expected = memory.clone();
                layouts[1].fill(&mut expected, &filter.compute_expected(picture, &clip.bytes));
                let bytes = &raw mut memory[..];
                let [input, output] = layouts.map(|layout| locate_planes(bytes, &layout));
                assert!(filter_planes(&mut filter.create_graph(&context, &clip).unwrap(), &input, &output).unwrap());
                assert!(memory == expected, "{} at {size}, padded by {padding}, to {output_start}", filter.text);
            }
        }
    }
}

#[test]
fn the_cpu_needs_no_frame_of_its_own() {
    let context = context_with(|options| options.device = Some("cpu".into()));
    let mut clip = make_noise(parse_picture("gray", "61x9"), 1);
    let mut graph = INVERT.create_graph(&context, &clip).unwrap();
    let mut actual = vec![0; clip.bytes.len()];
    let [input, output] = [&raw mut clip.bytes[..], &raw mut actual[..]].map(|rows| [RawPlane { rows, stride: 61 }]);
    assert!(filter_planes(&mut graph, &input, &output).unwrap());
    assert_eq!(context.statistics().allocations, 0);
    assert_eq!(actual, INVERT.compute_expected(clip.stream.picture, &clip.bytes));
}

#[test]
fn a_frame_that_the_graph_holds_survives_the_reuse_of_its_memory() {
    let (context, clip) = (shared_context(), make_noise(parse_picture("gray", "32x4"), 4));
    let text = "tblend=difference";
    for stride in [32, -32] {
        let mut graph = Graph::new(&context, text, &[clip.stream]).unwrap();
        let mut actual = Vec::new();
        let (mut source, mut destination) = ([0; 128], [0; 128]);
        for frame in clip.frames() {
            source.copy_from_slice(frame);
            let [input, output] =
                [&raw mut source[..], &raw mut destination[..]].map(|rows| [RawPlane { rows, stride }]);
            if filter_planes(&mut graph, &input, &output).unwrap() {
                actual.extend(destination);
            }
        }
        assert_eq!(actual, run_on(&context, text, &[&clip]).unwrap().bytes, "with a stride of {stride}");
    }
}

#[test]
fn invalid_planes_and_failed_formulas_leave_the_output_unchanged() {
    let (context, clip) = (context_without_first_tier(), make_noise(parse_picture("gray", "32x4"), 1));
    let mut graph = Graph::new(&context, "geq='while(eq(Y,3)*(1+X+p(X,Y)),1);9'", &[clip.stream]).unwrap();
    let (mut source, mut destination) = ([0; 128], [GUARD; 128]);
    let [input, output] = [&raw mut source[..], &raw mut destination[..]].map(|rows| RawPlane { rows, stride: 32 });
    assert_error(filter_planes(&mut graph, &[input; 2], &[output]), ErrorKind::Usage, "1 planes, not 2");
    assert_error(filter_planes(&mut graph, &[input], &[RawPlane { stride: 33, ..output }]), ErrorKind::Usage, "fit");
    assert_error(filter_planes(&mut graph, &[input], &[output]), ErrorKind::Formula, "loop");
    assert_eq!(destination, [GUARD; 128]);
}
