//! Runs a graph on application memory that is valid only during one call.

use std::ops::Range;
use std::sync::Arc;

use smallvec::SmallVec;

use super::frame::check_stride;
use crate::backend::{HostMemory, Lease, PlaneSize, PlaneView};
use crate::error::usage_error;
use crate::{Context, Frame, Graph, Picture, Residence, Result};

/// A plane in the application's memory, laid out as for [`Frame::write_plane`].
#[derive(Clone, Copy, Debug)]
pub struct RawPlane {
    /// The bytes from the row with the lowest address. Only the rows are written.
    pub rows: *mut [u8],
    /// The bytes from row to row. If it is negative, `rows` starts with the bottom row.
    pub stride: isize,
}

/// The application's planes that a graph may hold. Dropping it replaces those that are still held with copies.
struct BorrowedPlanes {
    planes: SmallVec<(Arc<HostMemory>, PlaneView), 8>,
    context: Context,
}

impl Graph {
    /// Calls `run` with a frame for each of `inputs`, and writes the frame that it returns to `output`. Returns whether
    /// there was one. The graph must have one output, and the planes must have the pictures of [`Self::inputs`] and
    /// [`Self::outputs`]. `run` sets the frames' times, and passes them to [`Self::filter`] or [`Self::send`].
    ///
    /// A Vulkan device copies each plane. `cpu` reads and writes them in place, at any stride and alignment. It copies
    /// only a frame with a negative stride, an input that the graph holds for a later frame, and an output that
    /// overlaps an input or has a formula that can fail. After a cancellation or a timeout, `output` is unspecified.
    ///
    /// # Safety
    ///
    /// During the call, `inputs` must be readable and `output` writable, and nothing else may write either or read
    /// `output`. `run` must not write the frames, or keep a frame anywhere but in this graph.
    pub unsafe fn run_in_place(
        &mut self,
        inputs: &[impl AsRef<[RawPlane]>],
        output: &[RawPlane],
        run: impl FnOnce(&mut Self, &mut [Frame]) -> Result<Option<Frame>>,
    ) -> Result<bool> {
        let counts = (self.inputs().len(), self.outputs().len());
        if counts != (inputs.len(), 1) {
            let message = format!("the graph has {} inputs and {} outputs", counts.0, counts.1);
            return Err(usage_error(format!("{message}, not {} and 1", inputs.len())));
        }
        let picture = self.outputs()[0].picture;
        let output_ranges = locate_planes(picture, output)?;
        let mut borrowed = BorrowedPlanes { planes: SmallVec::new(), context: self.context.clone() };
        let mut frames = SmallVec::<Frame, 2>::new();
        let mut provides_output = borrowed.accepts(output) && self.can_write_in_place();
        for (planes, stream) in inputs.iter().zip(self.inputs()) {
            let ranges = locate_planes(stream.picture, planes.as_ref())?;
            provides_output &= !ranges.iter().any(|a| output_ranges.iter().any(|b| a.start < b.end && b.start < a.end));
            // SAFETY: the caller guarantees the planes during this call.
            frames.push(unsafe { borrowed.read_frame(stream.picture, planes.as_ref()) }?);
        }
        if provides_output {
            // SAFETY: as above, and no input shares the memory.
            self.provide(0, unsafe { borrowed.wrap_frame(picture, output) }?)?;
        }
        let result = run(self, &mut frames);
        if provides_output {
            self.outputs[0].provided.clear();
        }
        let Some(result) = result? else { return Ok(false) };
        let is_in_place = borrowed.planes.last().zip(result.planes.last()).is_some_and(|(a, b)| a.1.has_same_start(b));
        if provides_output && is_in_place {
            return Ok(true);
        }
        let result = result.to(Residence::Host)?;
        drop((frames, borrowed));
        for (index, plane) in output.iter().enumerate() {
            // SAFETY: the caller guarantees the plane, and no frame refers to it any longer.
            result.read_plane(index, unsafe { &mut *plane.rows }, plane.stride)?;
        }
        Ok(true)
    }

    /// Like [`Self::send`], for a frame with this `picture` and `pts` in the application's planes. They are copied as
    /// for [`Self::run_in_place`], and are not accessed after the call.
    ///
    /// # Safety
    ///
    /// During the call, the planes must be readable, and nothing may write them.
    pub unsafe fn send_planes(
        &mut self,
        input: usize,
        picture: Picture,
        planes: &[RawPlane],
        pts: Option<i64>,
    ) -> Result<()> {
        locate_planes(picture, planes)?;
        let mut borrowed = BorrowedPlanes { planes: SmallVec::new(), context: self.context.clone() };
        // SAFETY: the caller guarantees the planes during this call.
        let mut frame = unsafe { borrowed.read_frame(picture, planes) }?;
        frame.pts = pts;
        self.send(input, &frame)
    }

    /// Whether a provided frame would be the next one received, and no formula can fail after writing part of it.
    fn can_write_in_place(&self) -> bool {
        let output = &self.outputs[0];
        let can_fail = self.plan().stages.iter().any(|stage| !stage.program.checks.is_empty());
        output.provided.is_empty() && output.started.is_empty() && !can_fail
    }
}

/// Checks that the planes hold a picture, and returns the address range of each.
fn locate_planes(picture: Picture, planes: &[RawPlane]) -> Result<SmallVec<Range<usize>, 4>> {
    picture.check()?;
    let (format, count) = (picture.format, planes.len());
    if count != format.planes() {
        return Err(usage_error(format!("{format} has {} planes, not {count}", format.planes())));
    }
    let locate = |(index, plane): (usize, &RawPlane)| {
        let length = plane.measure_rows(picture.plane_size(index))?.1;
        Ok(plane.rows.addr()..plane.rows.addr() + length)
    };
    planes.iter().enumerate().map(locate).collect()
}

impl RawPlane {
    /// The distance between rows, and the bytes from the start of the first to the end of the last.
    fn measure_rows(&self, size: PlaneSize) -> Result<(usize, usize)> {
        check_stride(size, self.rows.len(), self.stride).map(|stride| (stride, stride * (size.1 - 1) + size.0))
    }
}

impl BorrowedPlanes {
    fn accepts(&self, planes: &[RawPlane]) -> bool {
        self.context.backend().accepts_host_memory() && planes.iter().all(|plane| plane.stride > 0)
    }

    /// # Safety
    ///
    /// The planes must stay valid until `self` is dropped.
    unsafe fn wrap_frame(&mut self, picture: Picture, planes: &[RawPlane]) -> Result<Frame> {
        Frame::from_planes(&self.context, picture, Residence::Host, planes.len(), |index, size| {
            let (stride, length) = planes[index].measure_rows(size)?;
            let bytes = std::ptr::slice_from_raw_parts_mut(planes[index].rows.cast(), length);
            // SAFETY: `drop` relocates the memory if anything else still refers to it.
            let memory = Arc::new(unsafe { HostMemory::new(bytes, None) });
            let plane = PlaneView::new(Lease::new(memory.clone()), 0, stride, size)?;
            self.planes.push((memory, plane.clone()));
            Ok(plane)
        })
    }

    /// A frame with the planes' samples, which are copied unless the device can read them in place.
    ///
    /// # Safety
    ///
    /// As for [`Self::wrap_frame`].
    unsafe fn read_frame(&mut self, picture: Picture, planes: &[RawPlane]) -> Result<Frame> {
        if self.accepts(planes) {
            // SAFETY: the caller guarantees the planes.
            return unsafe { self.wrap_frame(picture, planes) };
        }
        let mut frame = Frame::new(&self.context, picture, Residence::Host)?;
        for (index, plane) in planes.iter().enumerate() {
            // SAFETY: the caller guarantees the planes.
            frame.write_plane(index, unsafe { &*plane.rows }, plane.stride)?;
        }
        Ok(frame)
    }
}

impl Drop for BorrowedPlanes {
    fn drop(&mut self) {
        let backend = self.context.backend();
        for (memory, plane) in self.planes.iter().filter(|(_, plane)| plane.is_shared()) {
            let copy = backend.allocate_plane(plane.stride(), plane.size(), Residence::Host).and_then(|copy| {
                backend.copy_planes(std::slice::from_ref(plane), std::slice::from_ref(&copy)).map(|()| copy)
            });
            // SAFETY: only the graph holds the plane, and it is not running.
            unsafe { memory.relocate(copy.ok()) };
        }
    }
}
