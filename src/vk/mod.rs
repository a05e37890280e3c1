//! The Vulkan 1.2 back end: device selection, pooled buffers, compute pipelines and queue submission.
//!
//! Input: plans and planes, through the traits of [`crate::backend`]. A plan is lowered to kernels, whose pipelines are
//! compiled in the background, and whose dispatches and copies are recorded with [`Commands`] and [`Copies`].
//! Output: the contents of planes. `interop` adds the public API for the application's own Vulkan objects.
//!
//! Invariants, which free the rest of the crate from synchronization between submissions:
//! - On one queue, a barrier orders each command after conflicting accesses in earlier submissions. Within a command
//!   buffer, the caller separates dependent commands with [`Commands::barrier`].
//! - Each queue has a timeline semaphore. A buffer stores, per queue, the timeline values of its last access and its
//!   last write. Other queues and the host wait for those values.
//! - A submission keeps its buffers and pipelines alive until it completes, so they may be dropped at any time.
//!
//! "Host" means the CPU, as in the Vulkan specification. The program that embeds pixjit is "the application".

mod backend;
mod bands;
mod bindings;
mod buffer;
mod commands;
mod compiler;
mod copies;
mod device;
mod executable;
mod exit;
mod faults;
mod gpu;
mod instance;
mod interop;
mod pipeline;
mod pipeline_cache;
mod pool;
mod queue;
mod runner;
mod submission;
mod tier;
mod tuning;

use ash::vk;

pub(crate) use backend::VulkanBackend;
use buffer::Memory;
use commands::{BufferBinding, Commands};
use copies::Copies;
use device::Device;
use exit::ExitDelay;
use gpu::{Gpu, QueueKind};
use instance::Instance;
pub use interop::{BorrowedDevice, BufferPlane, QueueLock, Timeline, VulkanImage};
use pipeline::{Descriptor, Pipeline};
use pipeline_cache::PipelineCache;

use crate::{Error, ErrorKind};

/// Converts a failed `result` to an error that reads "cannot `action`: cause".
fn vulkan_error(action: &str, result: vk::Result) -> Error {
    let error = |kind, cause: &str| Error::new(kind, format!("cannot {action}: {cause}"));
    match result {
        vk::Result::ERROR_OUT_OF_HOST_MEMORY => error(ErrorKind::Memory, "out of host memory"),
        vk::Result::ERROR_OUT_OF_DEVICE_MEMORY => error(ErrorKind::Memory, "out of device memory"),
        vk::Result::ERROR_DEVICE_LOST => {
            error(ErrorKind::Device, "the device was lost").with_help("drop the context and create a new one")
        }
        _ => error(ErrorKind::Device, &format!("Vulkan returned {result:?}")),
    }
}
