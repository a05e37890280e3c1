//! The public API for the application's own device, memory, buffers and images.
//!
//! Handles are passed as raw pointers and integers, so that any Vulkan binding can supply them.

mod borrow;
mod images;
mod memory;

pub use borrow::{BorrowedDevice, QueueLock, Timeline};
pub use images::VulkanImage;
pub use memory::BufferPlane;
pub(super) use memory::ImportedPages;
