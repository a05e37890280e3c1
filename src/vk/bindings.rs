//! Assigns memory to each buffer of a program, for each frame.

use super::{Copies, Gpu, Memory, QueueKind};
use crate::backend::{OutputTarget, PlaneView, RunRequest};
use crate::plan::BufferId;
use crate::specialize::{Binding, BufferRole, KernelProgram, WordBuffer};
use crate::{Error, ErrorKind, Residence, Result};

/// The planes bound to a program's buffers. Persistent buffers keep theirs between frames. A transient buffer is bound
/// when a dispatch first uses it, and its plane is reused after its last use.
pub(super) struct Bindings {
    planes: Vec<Option<PlaneView>>,
    /// The index of the last dispatch that uses each buffer.
    last_uses: Vec<Option<usize>>,
    /// The number of output planes that each buffer holds.
    output_counts: Vec<u32>,
    /// Planes that become reusable after the next barrier.
    retired: Vec<PlaneView>,
    reusable: Vec<PlaneView>,
    /// Whether this frame's inputs are uploaded on a transfer queue.
    has_uploads: bool,
}

impl Bindings {
    pub fn new(program: &KernelProgram) -> Self {
        let buffer_count = program.buffers.len();
        let mut last_uses = vec![None; buffer_count];
        for (index, dispatch) in program.dispatches.iter().enumerate() {
            dispatch.buffers.iter().for_each(|&id| last_uses[id] = Some(index));
        }
        let mut output_counts = vec![0; buffer_count];
        program.outputs.iter().flatten().for_each(|&id| output_counts[id] += 1);
        let planes = vec![None; buffer_count];
        Self { planes, last_uses, output_counts, retired: Vec::new(), reusable: Vec::new(), has_uploads: false }
    }

    /// Binds the inputs that kernels read, and copies those that they cannot read in place.
    pub fn bind_inputs(&mut self, gpu: &Gpu, program: &KernelProgram, request: &RunRequest) -> Result<()> {
        let mut copies = Copies::new(gpu);
        for (id, buffer) in program.buffers.iter().enumerate().filter(|&(id, _)| self.last_uses[id].is_some()) {
            let Some(plane) = find_input_plane(buffer, request) else { continue };
            self.planes[id] = Some(if is_bindable(gpu, plane, buffer) {
                plane.clone()
            } else {
                // With the same stride, the copy is one region instead of one for each row.
                let keeps_stride = accepts_stride(buffer, plane.stride()) && plane.stride() < 2 * buffer.stride;
                copies.duplicate(plane, if keeps_stride { plane.stride() } else { buffer.stride }, Memory::Device)?
            });
        }
        self.has_uploads = copies.has_uploads();
        copies.submit()
    }

    /// Binds those planes of an output that kernels can write directly to its target.
    pub fn bind_output(
        &mut self,
        gpu: &Gpu,
        program: &KernelProgram,
        output: usize,
        target: OutputTarget,
    ) -> Result<()> {
        for (index, &id) in program.outputs[output].iter().enumerate() {
            let buffer = &program.buffers[id];
            if buffer.role != BufferRole::Transient || self.planes[id].is_some() {
                continue;
            }
            self.planes[id] = match target {
                // A kernel that writes across the bus slows an upload more than a download does.
                OutputTarget::Pooled(Residence::Host) if buffer.is_streamed && !self.has_uploads => {
                    Some(allocate_plane(gpu, buffer, Memory::Host)?)
                }
                OutputTarget::Pooled(_) => None,
                OutputTarget::Provided(planes) => Some(&planes[index])
                    .filter(|plane| self.output_counts[id] == 1 && plane.size().1 >= buffer.row_count)
                    .filter(|plane| !plane.is_external() || buffer.padded_row_bytes == plane.size().0)
                    .filter(|plane| is_bindable(gpu, plane, buffer))
                    .cloned(),
            };
        }
        Ok(())
    }

    /// Binds a buffer to device memory unless it is bound already, and returns whether it did.
    pub fn ensure_bound(&mut self, gpu: &Gpu, program: &KernelProgram, id: BufferId) -> Result<bool> {
        if self.planes[id].is_some() {
            return Ok(false);
        }
        let buffer = &program.buffers[id];
        let size = buffer.stride * buffer.row_count;
        let fits =
            |plane: &PlaneView| buffer.role == BufferRole::Transient && (size..=4 * size).contains(&plane.capacity());
        self.planes[id] = Some(match self.reusable.iter().position(fits) {
            Some(index) => {
                self.reusable.swap_remove(index).reshaped(buffer.stride, (buffer.row_bytes, buffer.row_count))?
            }
            None => allocate_plane(gpu, buffer, Memory::Device)?,
        });
        Ok(true)
    }

    pub fn plane(&self, id: BufferId) -> Result<&PlaneView> {
        self.planes[id]
            .as_ref()
            .ok_or_else(|| Error::new(ErrorKind::Internal, "a plan reads a buffer that nothing wrote"))
    }

    pub fn stride(&self, program: &KernelProgram, id: BufferId) -> usize {
        self.planes[id].as_ref().map_or(program.buffers[id].stride, PlaneView::stride)
    }

    /// Retires the intermediate buffers whose last use is the dispatch that has just been recorded.
    pub fn retire_buffers(&mut self, program: &KernelProgram, dispatch: usize) {
        for &id in &program.dispatches[dispatch].buffers {
            let is_intermediate = self.output_counts[id] == 0 && program.buffers[id].role == BufferRole::Transient;
            if is_intermediate && self.last_uses[id] == Some(dispatch) {
                self.retired.extend(self.planes[id].take());
            }
        }
    }

    /// Makes the retired planes reusable. A barrier must have been recorded since they were retired.
    pub fn reclaim_retired(&mut self) {
        self.reusable.append(&mut self.retired);
    }

    /// The plane of an output's buffer. If no kernel writes it, that is the input's own plane.
    pub fn output_plane<'a>(
        &'a self,
        buffer: &WordBuffer,
        id: BufferId,
        request: &'a RunRequest,
    ) -> Result<&'a PlaneView> {
        find_input_plane(buffer, request).map_or_else(|| self.plane(id), Ok)
    }

    /// Unbinds every buffer that is not persistent.
    pub fn release_frame(&mut self, program: &KernelProgram) {
        let buffers = self.planes.iter_mut().zip(&program.buffers);
        buffers.filter(|(_, buffer)| buffer.role != BufferRole::Persistent).for_each(|(plane, _)| *plane = None);
        self.retired.clear();
        self.reusable.clear();
    }
}

fn find_input_plane<'a>(buffer: &WordBuffer, request: &'a RunRequest) -> Option<&'a PlaneView> {
    let BufferRole::Input { input, plane } = buffer.role else { return None };
    request.input_planes(input)?.get(plane)
}

fn allocate_plane(gpu: &Gpu, buffer: &WordBuffer, memory: Memory) -> Result<PlaneView> {
    gpu.allocate_plane(buffer.stride, (buffer.row_bytes, buffer.row_count), memory, Some(QueueKind::Compute))
}

/// Whether kernels can access a buffer with this stride, through the descriptors that were planned for it.
fn accepts_stride(buffer: &WordBuffer, stride: usize) -> bool {
    let is_aligned = stride.is_multiple_of(16) && stride >= buffer.padded_row_bytes;
    let fits_one_window = stride.max(buffer.stride).saturating_mul(buffer.row_count) <= Binding::WINDOW_BYTES;
    stride == buffer.stride || (is_aligned && fits_one_window)
}

/// Whether kernels can access a plane in place, and at full speed.
fn is_bindable(gpu: &Gpu, plane: &PlaneView, buffer: &WordBuffer) -> bool {
    let is_fast = plane.memory() == Memory::Device || gpu.device.has_unified_memory || buffer.is_streamed;
    let accessed_bytes = || plane.stride() * (buffer.row_count - 1) + buffer.padded_row_bytes.next_multiple_of(4);
    is_fast && plane.is_aligned() && accepts_stride(buffer, plane.stride()) && accessed_bytes() <= plane.capacity()
}
