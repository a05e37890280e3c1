//! A device together with its queues and its buffer pool.

use std::sync::Arc;
use std::sync::atomic::Ordering::Acquire;

use super::buffer::{Buffer, TimelineValues};
use super::pool::Pool;
use super::queue::Queue;
use super::{Device, Memory, tuning};
use crate::backend::{Lease, PlaneSize, PlaneView};
use crate::{ErrorKind, Result};

/// The role of a queue. Only `Compute` exists on every device.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum QueueKind {
    Compute,
    Upload,
    Download,
}

impl QueueKind {
    pub const ALL: [Self; 3] = [Self::Compute, Self::Upload, Self::Download];
    pub const COUNT: usize = Self::ALL.len();
}

pub(crate) struct Gpu {
    pub device: Arc<Device>,
    /// Indexed by [`QueueKind`].
    pub(super) queues: Vec<Queue>,
    pool: Arc<Pool>,
}

impl Gpu {
    pub fn new(device: Arc<Device>, pool_bytes: usize) -> Result<Self> {
        let kinds = &QueueKind::ALL[..device.handles.queues.len()];
        let queues = kinds.iter().map(|&kind| Queue::new(&device, kind)).collect::<Result<_>>()?;
        let gpu = Self { device, queues, pool: Arc::new(Pool::new(pool_bytes)) };
        // Allocate these at once and then drop them, which leaves them in the pool.
        (0..tuning::PREALLOCATED_BUFFERS)
            .map(|_| gpu.allocate_plane(1, (1, 1), Memory::Device, None))
            .collect::<Result<Vec<_>>>()?;
        Ok(gpu)
    }

    /// The memory to use for `requested`: always host memory on a device with unified memory.
    pub fn resolve_memory(&self, requested: Memory) -> Memory {
        if self.device.has_unified_memory { Memory::Host } else { requested }
    }

    /// Allocates a plane from the pool. `writer` is the queue that will write
    /// the plane, or `None` for the host.
    pub fn allocate_plane(
        &self,
        stride: usize,
        size: PlaneSize,
        memory: Memory,
        writer: Option<QueueKind>,
    ) -> Result<PlaneView> {
        let lease = self.acquire_buffer(Pool::size_class(stride * size.1), self.resolve_memory(memory), writer)?;
        PlaneView::new(lease, 0, stride, size)
    }

    /// Reuses a pooled buffer or allocates one. If memory is exhausted, empties the pool and retries once.
    fn acquire_buffer(&self, size: usize, memory: Memory, writer: Option<QueueKind>) -> Result<Lease> {
        // Barriers order accesses on one queue, so the writer's own pending work does not make a buffer busy.
        let is_idle = |buffer: &Buffer| {
            let mut other_queues = self.queues.iter().zip(QueueKind::ALL).filter(|&(_, kind)| Some(kind) != writer);
            other_queues.all(|(queue, kind)| queue.has_completed(buffer.dependency_value(kind, true)))
        };
        if let Some(lease) = self.pool.take(size, memory, is_idle, usize::MAX) {
            return Ok(lease);
        }
        self.poll()?;
        if let Some(lease) = self.pool.take(size, memory, is_idle, tuning::MAX_BUSY_BUFFERS) {
            return Ok(lease);
        }
        let allocate = || Buffer::allocate(&self.device, size, memory, Arc::downgrade(&self.pool));
        let buffer = match allocate() {
            Err(error) if error.kind() == ErrorKind::Memory && self.pool.clear() => {
                self.wait_idle().and_then(|()| allocate())
            }
            result => result,
        };
        Ok(Lease::new(Arc::new(buffer?)))
    }

    fn poll(&self) -> Result<()> {
        self.queues.iter().try_for_each(Queue::poll)
    }

    pub(super) fn has_completed(&self, values: &TimelineValues) -> Result<bool> {
        self.poll()?;
        Ok(self.queues.iter().zip(values).all(|(queue, value)| queue.has_completed(value.load(Acquire))))
    }

    /// Waits for each queue's timeline to reach its entry in `values`, then retires all completed submissions.
    pub(super) fn wait(&self, values: &TimelineValues) -> Result<()> {
        self.queues.iter().zip(values).try_for_each(|(queue, value)| queue.wait(value.load(Acquire)))?;
        self.poll()
    }

    /// Waits for all submissions, and releases their resources.
    pub fn wait_idle(&self) -> Result<()> {
        self.queues.iter().try_for_each(Queue::wait_idle)
    }
}

impl Drop for Gpu {
    fn drop(&mut self) {
        self.queues.iter().for_each(Queue::wait_flushed);
        // lavapipe 22 accesses a submission's wait semaphores even after the submission has signalled.
        if self.device.handles.is_owned {
            // SAFETY: nothing else submits to a device that pixjit owns. A lost device counts as idle.
            let _ = unsafe { self.device.raw().device_wait_idle() };
        }
    }
}
