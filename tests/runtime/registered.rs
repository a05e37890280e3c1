//! Frames in the caller's own memory.

use std::sync::Arc;

use pixjit::{ErrorKind, Picture, Registration};

use crate::common::{parse_picture, shared_context};
use crate::support::*;

pub const GUARD: u8 = 0xA5;

/// The byte offset and the stride of each of a frame's planes.
pub struct Layout {
    pub planes: Vec<(usize, usize)>,
    picture: Picture,
}

impl Layout {
    /// Planes after `start`, each `misalignment` bytes past an aligned offset, with `padding` after each row.
    pub fn new(picture: Picture, mut start: usize, misalignment: usize, padding: usize) -> Self {
        let planes = (0..picture.format.planes()).map(|plane| {
            let ((bytes, rows), offset) = (picture.plane_size(plane), start.next_multiple_of(256) + misalignment);
            start = offset + (bytes + padding) * rows;
            (offset, bytes + padding)
        });
        Self { planes: planes.collect(), picture }
    }

    pub fn fill(&self, memory: &mut [u8], mut packed: &[u8]) {
        for (plane, &(offset, stride)) in self.planes.iter().enumerate() {
            let (bytes, rows) = self.picture.plane_size(plane);
            (0..rows).for_each(|y| {
                memory[offset + y * stride..][..bytes].copy_from_slice(packed.split_off(..bytes).unwrap())
            });
        }
    }
}

/// Size, misalignment and row padding: tightly packed, padded, odd row lengths, and unaligned.
pub const MEMORY_LAYOUTS: [(&str, usize, usize); 5] =
    [("64x10", 0, 0), ("64x10", 0, 48), ("61x9", 0, 3), ("61x9", 0, 0), ("64x10", 3, 5)];

#[test]
fn frames_in_registered_memory_are_correct_and_surrounding_bytes_are_untouched() {
    for context in list_shared_contexts() {
        let mut storage = vec![GUARD; 40_000];
        let skip = storage.as_ptr().align_offset(4096) + 256;
        let memory = &mut storage[skip..][..32_000];
        for (filter, (size, misalignment, padding)) in TEST_FILTERS
            .iter()
            .flat_map(|filter| MEMORY_LAYOUTS.map(|make_distinct_formula| (filter, make_distinct_formula)))
        {
            let clip = make_noise(parse_picture("yuv420p", size), 1);
            let picture = clip.stream.picture;
            let [input, output] = [100, 16_000].map(|start| Layout::new(picture, start, misalignment, padding));
            memory.fill(GUARD);
            input.fill(memory, &clip.bytes);
            let mut expected = memory.to_vec();
            output.fill(&mut expected, &filter.compute_expected(picture, &clip.bytes));

            let (start, owner) = (memory.as_mut_ptr(), Arc::new(()));
            // SAFETY: the memory is not touched until the registration has been dropped.
            let registration = unsafe { context.register(start, memory.len()) }.unwrap();
            let [input, output] = [input, output].map(|Layout { planes, .. }| {
                let planes = planes.iter().map(|&(offset, stride)| (&registration, start.wrapping_add(offset), stride));
                // SAFETY: as above.
                unsafe { Registration::frame(picture, &planes.collect::<Vec<_>>(), Some(owner.clone())) }.unwrap()
            });
            let mut graph = filter.create_graph(&context, &clip).unwrap();
            graph.send(0, &input).unwrap();
            let pooled = receive_frame(&mut graph);
            graph.provide(0, output).unwrap();
            graph.filter(&[&input]).unwrap();
            drop(input);
            assert_eq!(Arc::strong_count(&owner), 1, "the caller's memory is still held");
            drop(registration);
            assert!(
                memory == expected,
                "{} at {size}, misaligned by {misalignment} and padded by {padding}",
                filter.text
            );
            memory.fill(0);
            assert_eq!(pooled.to_packed().unwrap(), filter.compute_expected(picture, &clip.bytes));
        }
    }
}

#[test]
fn aligned_rows_are_processed_without_a_copy() {
    let (context, clip) = (vulkan_context_without_first_tier(), make_noise(parse_picture("gray", "64x8"), 1));
    let mut storage = vec![100; 8192];
    let start = storage.as_mut_ptr().wrapping_add(storage.as_ptr().align_offset(4096));
    // SAFETY: the storage outlives everything else here, and is touched only through frames.
    let registration = unsafe { context.register(start, 4096) }.unwrap();
    // SAFETY: as above.
    let frame =
        |offset| unsafe { Registration::frame(clip.stream.picture, &[(&registration, start.add(offset), 80)], None) };
    let (mut graph, before) = (INVERT.create_graph(&context, &clip).unwrap(), context.statistics().submissions);
    graph.provide(0, frame(2048).unwrap()).unwrap();
    assert_eq!(read_flat_value(&graph.filter(&[&frame(0).unwrap()]).unwrap()), 155);
    assert_eq!(context.statistics().submissions - before, 1);
}

#[test]
fn planes_outside_the_registration_are_rejected() {
    let (context, gray, mut storage) = (shared_context(), parse_picture("gray", "8x4"), [0; 100]);
    let start = storage.as_mut_ptr();
    // SAFETY: the storage outlives the registration, and no frame is created.
    unsafe {
        assert_error(context.register(std::ptr::null_mut(), 8).map(drop), ErrorKind::Usage, "null");
        let registration = context.register(start, 64).unwrap();
        assert!(registration.contains(start.add(63)) && !registration.contains(start.add(64)));
        let frame =
            |picture, offset, stride| Registration::frame(picture, &[(&registration, start.add(offset), stride)], None);
        assert_error(frame(gray, 64, 8), ErrorKind::Usage, "outside");
        assert_error(frame(gray, 33, 8), ErrorKind::Usage, "do not fit");
        assert_error(frame(gray, 0, usize::MAX), ErrorKind::Usage, "do not fit");
        assert_error(frame(gray, 0, 7), ErrorKind::Usage, "less than a row");
        assert_error(frame(parse_picture("nv12", "2x2"), 0, 8), ErrorKind::Usage, "2 planes");
    }
}
