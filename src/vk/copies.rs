//! Buffer copies, each routed to the compute queue or a transfer queue.

use super::{Commands, Gpu, Memory, QueueKind, tuning};
use crate::Result;
use crate::backend::PlaneView;

/// A batch of independent copies. Uploads and downloads use dedicated transfer queues if the device has them, so
/// that they overlap each other and the kernels of other frames.
pub(crate) struct Copies<'a> {
    gpu: &'a Gpu,
    recorders: [Commands<'a>; QueueKind::COUNT],
}

impl<'a> Copies<'a> {
    pub fn new(gpu: &'a Gpu) -> Self {
        Self { gpu, recorders: QueueKind::ALL.map(|kind| Commands::new(gpu, kind)) }
    }

    fn select_queue(&self, source: &PlaneView, destination: Memory) -> QueueKind {
        let kind = match (source.memory(), destination) {
            _ if source.unpadded_len() < tuning::MIN_TRANSFER_BYTES => QueueKind::Compute,
            (Memory::Host, Memory::Device) => QueueKind::Upload,
            (Memory::Device, Memory::Host) => QueueKind::Download,
            _ => QueueKind::Compute,
        };
        if (kind as usize) < self.gpu.queues.len() { kind } else { QueueKind::Compute }
    }

    pub fn copy(&mut self, source: &PlaneView, destination: &PlaneView) -> Result<()> {
        self.recorders[self.select_queue(source, destination.memory()) as usize].copy(source, destination)
    }

    /// Copies `source` to a new pooled plane with the given `stride`, in `memory`.
    pub fn duplicate(&mut self, source: &PlaneView, stride: usize, memory: Memory) -> Result<PlaneView> {
        let writer = self.select_queue(source, self.gpu.resolve_memory(memory));
        let destination = self.gpu.allocate_plane(stride, source.size(), memory, Some(writer))?;
        self.copy(source, &destination)?;
        Ok(destination)
    }

    /// Whether unsubmitted copies have been recorded for the upload queue.
    pub fn has_uploads(&self) -> bool {
        self.recorders[QueueKind::Upload as usize].is_recording()
    }

    pub fn submit(&mut self) -> Result<()> {
        self.recorders.iter_mut().try_for_each(Commands::submit)
    }
}
