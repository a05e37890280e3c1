//! Records and submits command buffers.

use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use ash::vk::{self, AccessFlags as Access, PipelineStageFlags as Stage};
use smallvec::SmallVec;

use super::queue::{Queue, SemaphoreValue};
use super::submission::{BufferAccess, Submission};
use super::{Descriptor, Gpu, Memory, Pipeline, QueueKind};
use crate::backend::PlaneView;
use crate::{Error, ErrorKind, Result};

/// The buffer range bound to one storage or texel buffer descriptor.
pub(crate) struct BufferBinding<'a> {
    pub plane: &'a PlaneView,
    /// Relative to the first row of `plane`.
    pub bytes: Range<usize>,
    pub is_written: bool,
}

/// The pipeline stages and memory accesses on one side of a barrier.
pub(super) struct BarrierScope {
    pub stages: Stage,
    pub access: Access,
}

/// A command recorder for one queue. The first command begins a command buffer and submitting ends it, after which
/// the recorder can be reused. Dropping it discards unsubmitted commands.
pub(crate) struct Commands<'a> {
    gpu: &'a Gpu,
    queue_kind: QueueKind,
    submission: Option<Submission>,
}

impl<'a> Commands<'a> {
    pub fn new(gpu: &'a Gpu, queue_kind: QueueKind) -> Self {
        Self { gpu, queue_kind, submission: None }
    }

    fn queue(&self) -> &'a Queue {
        &self.gpu.queues[self.queue_kind as usize]
    }

    pub(super) fn is_recording(&self) -> bool {
        self.submission.is_some()
    }

    /// Returns the submission being recorded, and begins one if there is none.
    fn ensure_recording(&mut self) -> Result<&mut Submission> {
        if self.submission.is_none() {
            let mut submission = self.queue().acquire_submission()?;
            if let Err(error) = submission.begin() {
                self.queue().recycle_submission(submission);
                return Err(error);
            }
            self.submission = Some(submission);
        }
        self.submission.as_mut().ok_or_else(|| Error::new(ErrorKind::Internal, "no command buffer is recording"))
    }

    /// Returns the submission being recorded. If `needs_barrier`, its next command runs after all earlier submissions.
    fn prepare_submission(&mut self, needs_barrier: bool) -> Result<&mut Submission> {
        if !self.ensure_recording()?.has_barrier && needs_barrier {
            self.barrier();
        }
        self.ensure_recording()
    }

    /// Returns the command buffer, ordered after earlier submissions, and tracks the `accesses` of the next command.
    pub(super) fn prepare_command_buffer(
        &mut self,
        accesses: impl IntoIterator<Item = BufferAccess>,
    ) -> Result<(&'a ash::Device, vk::CommandBuffer)> {
        let device = self.gpu.device.raw();
        let submission = self.prepare_submission(true)?;
        submission.accesses.extend(accesses);
        Ok((device, submission.command_buffer))
    }

    /// The scope of a barrier on this queue: `transfer_access`, and `shader_access` if it is the compute queue.
    fn scope(&self, transfer_access: Access, shader_access: Access) -> BarrierScope {
        match self.queue_kind {
            QueueKind::Compute => BarrierScope {
                stages: Stage::TRANSFER | Stage::COMPUTE_SHADER,
                access: transfer_access | shader_access,
            },
            QueueKind::Upload | QueueKind::Download => {
                BarrierScope { stages: Stage::TRANSFER, access: transfer_access }
            }
        }
    }

    /// All writes that this queue performs.
    fn write_scope(&self) -> BarrierScope {
        self.scope(Access::TRANSFER_WRITE, Access::SHADER_WRITE)
    }

    /// Records a barrier between all earlier and all later commands on the queue.
    pub fn barrier(&mut self) {
        let destination =
            self.scope(Access::TRANSFER_READ | Access::TRANSFER_WRITE, Access::SHADER_READ | Access::SHADER_WRITE);
        self.memory_barrier(self.write_scope(), destination);
        self.submission.iter_mut().for_each(|submission| submission.has_barrier = true);
    }

    /// Records a global memory barrier, if a command buffer is recording.
    pub(super) fn memory_barrier(&self, source: BarrierScope, destination: BarrierScope) {
        let Some(Submission { command_buffer, .. }) = self.submission else { return };
        let barriers =
            [vk::MemoryBarrier::default().src_access_mask(source.access).dst_access_mask(destination.access)];
        let device = self.gpu.device.raw();
        let flags = vk::DependencyFlags::empty();
        // SAFETY: the command buffer is recording, and its queue family supports the stages of both scopes.
        unsafe {
            device.cmd_pipeline_barrier(command_buffer, source.stages, destination.stages, flags, &barriers, &[], &[]);
        }
    }

    /// Fills a pooled `plane` with a word, including its row padding.
    pub fn fill(&mut self, plane: &PlaneView, word: u32) -> Result<()> {
        let (device, command_buffer) = self.prepare_command_buffer([BufferAccess::new(plane, true)])?;
        let size = plane.padded_len() as u64 & !3;
        // SAFETY: the range is 4-byte aligned and within the buffer.
        unsafe { device.cmd_fill_buffer(command_buffer, plane.buffer().raw, plane.offset() as u64, size, word) };
        Ok(())
    }

    /// Copies the rows and columns that both planes have. Never writes the row padding of an external `destination`.
    pub fn copy(&mut self, source: &PlaneView, destination: &PlaneView) -> Result<()> {
        let row_bytes = source.size().0.min(destination.size().0);
        let row_count = source.size().1.min(destination.size().1);
        let region = |row: usize, size: usize| vk::BufferCopy {
            src_offset: (source.offset() + row * source.stride()) as u64,
            dst_offset: (destination.offset() + row * destination.stride()) as u64,
            size: size as u64,
        };
        let must_preserve_padding = destination.is_external() && destination.stride() != row_bytes;
        let regions: SmallVec<_, 1> = if source.stride() == destination.stride() && !must_preserve_padding {
            [region(0, source.unpadded_len().min(destination.unpadded_len()))].into()
        } else {
            (0..row_count).map(|row| region(row, row_bytes)).collect()
        };
        let accesses = [BufferAccess::new(source, false), BufferAccess::new(destination, true)];
        let (device, command_buffer) = self.prepare_command_buffer(accesses)?;
        // SAFETY: `PlaneView::new` checked that the rows of each plane are within its buffer.
        unsafe { device.cmd_copy_buffer(command_buffer, source.buffer().raw, destination.buffer().raw, &regions) };
        Ok(())
    }

    /// Dispatches `group_count` workgroups of `pipeline`, starting at `base_group`. Both are `[x, y]`.
    pub fn dispatch(
        &mut self,
        pipeline: &Arc<Pipeline>,
        uniforms: &[u64],
        bindings: &[BufferBinding],
        [base_group, group_count]: [[u32; 2]; 2],
    ) -> Result<()> {
        let device = &*self.gpu.device;
        let limits = &device.properties.limits;
        let is_invalid = |BufferBinding { plane, bytes, .. }: &_| bytes.is_empty() || bytes.end > plane.capacity();
        if bindings.len() != pipeline.buffers.len() || bindings.iter().any(is_invalid) {
            return Err(Error::new(ErrorKind::Internal, "a kernel's buffers do not match its bindings"));
        }
        for axis in 0..2 {
            let end_group = base_group[axis] as usize + group_count[axis] as usize;
            device.check_limit("maxComputeWorkGroupCount", limits.max_compute_work_group_count[axis], end_group)?;
        }
        // Without a barrier, frames that share no buffers execute concurrently.
        let needs_barrier =
            bindings.iter().any(|binding| self.queue().needs_barrier(binding.plane.buffer(), binding.is_written));
        let submission = self.prepare_submission(needs_barrier)?;
        let set = submission.allocate_descriptor_set(pipeline)?;
        let mut buffer_infos: SmallVec<_, 16> =
            smallvec::from_elem(submission.push_uniforms(uniforms, pipeline.uniform_words)?, 1);
        for BufferBinding { plane, bytes, is_written } in bindings {
            device.check_limit("maxStorageBufferRange", limits.max_storage_buffer_range, bytes.len())?;
            buffer_infos.push(vk::DescriptorBufferInfo {
                buffer: plane.buffer().raw,
                offset: (plane.offset() + bytes.start) as u64,
                range: bytes.len() as u64,
            });
            submission.accesses.push(BufferAccess::new(plane, *is_written));
        }
        submission.pipelines.push(pipeline.clone());
        let texel_views = pipeline.bindings().zip(&buffer_infos).map(|((_, descriptor), info)| match descriptor {
            Descriptor::UniformTexel => submission.create_texel_view(info),
            _ => Ok(vk::BufferView::null()),
        });
        let texel_views = texel_views.collect::<Result<SmallVec<_, 16>>>()?;
        let writes = pipeline.bindings().zip(buffer_infos.chunks(1).zip(texel_views.chunks(1)));
        let writes = writes.map(|((binding, descriptor), (buffer_info, texel_view))| {
            let write = vk::WriteDescriptorSet::default().dst_set(set).dst_binding(binding);
            write.descriptor_type(descriptor.raw()).buffer_info(buffer_info).texel_buffer_view(texel_view)
        });
        let raw = device.raw();
        let command_buffer = submission.command_buffer;
        let bind_point = vk::PipelineBindPoint::COMPUTE;
        // SAFETY: every binding of the layout is set to a range within a buffer that the submission keeps alive.
        unsafe {
            raw.update_descriptor_sets(&writes.collect::<SmallVec<_, 16>>(), &[]);
            raw.cmd_bind_pipeline(command_buffer, bind_point, pipeline.raw);
            raw.cmd_bind_descriptor_sets(command_buffer, bind_point, pipeline.layout, 0, &[set], &[]);
            match base_group {
                [0, 0] => raw.cmd_dispatch(command_buffer, group_count[0], group_count[1], 1),
                [x, y] => raw.cmd_dispatch_base(command_buffer, x, y, 0, group_count[0], group_count[1], 1),
            }
        }
        Ok(())
    }

    /// Submits the recorded commands, if any.
    pub fn submit(&mut self) -> Result<()> {
        self.submit_with_semaphores(&[], &[]).map(drop)
    }

    /// Submits the recorded commands and waits. Returns their execution time, excluding earlier submissions.
    pub fn submit_timed(&mut self) -> Result<Duration> {
        let value = self.submit_with_semaphores(&[], &[])?;
        self.queue().wait(value.saturating_sub(1))?;
        let start = Instant::now();
        self.queue().wait(value)?;
        Ok(start.elapsed())
    }

    /// Submits with the application's semaphores. Returns the timeline value, or 0 if nothing was recorded.
    pub(super) fn submit_with_semaphores(
        &mut self,
        waits: &[SemaphoreValue],
        signals: &[SemaphoreValue],
    ) -> Result<u64> {
        let Some(submission) = &self.submission else { return Ok(0) };
        if submission.accesses.iter().any(|access| access.is_write && access.lease.buffer().memory == Memory::Host) {
            let host_scope = BarrierScope { stages: Stage::HOST, access: Access::HOST_READ | Access::HOST_WRITE };
            self.memory_barrier(self.write_scope(), host_scope);
        }
        // SAFETY: the command buffer is recording.
        let end = |raw: &ash::Device| unsafe { raw.end_command_buffer(submission.command_buffer) };
        self.gpu.device.call_allocating("end a command buffer", end)?;
        self.queue().submit(&mut self.submission, &self.gpu.queues, waits, signals)
    }
}

impl Drop for Commands<'_> {
    fn drop(&mut self) {
        if let Some(submission) = self.submission.take() {
            self.queue().recycle_submission(submission);
        }
    }
}
