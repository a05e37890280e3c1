//! Vulkan buffers and their memory.

use std::any::Any;
use std::sync::atomic::Ordering::{Acquire, Relaxed};
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::sync::{Arc, Weak};

use ash::vk;
use gpu_allocator::vulkan::{Allocation, AllocationCreateDesc, AllocationScheme};
use gpu_allocator::{AllocationError, MemoryLocation};

use super::pool::Pool;
use super::{Device, QueueKind, vulkan_error};
use crate::backend::{self, Lease, PlaneView};
use crate::lock::lock;
use crate::{Error, ErrorKind, Owner, Residence, Result};

/// The location of a buffer's memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Memory {
    /// Host-visible, host-cached system memory.
    Host,
    /// Device-local memory, which is not mapped.
    Device,
    /// Host-visible memory for uniform buffers, device-local if possible.
    Uniform,
}

impl From<Residence> for Memory {
    fn from(residence: Residence) -> Self {
        match residence {
            Residence::Host => Self::Host,
            Residence::Device => Self::Device,
        }
    }
}

/// The origin of a buffer's memory, which determines what dropping the buffer frees.
pub(super) enum Backing {
    /// Suballocated by the allocator. The buffer returns to this pool when its last lease is dropped.
    Allocated(Allocation, Weak<Pool>),
    /// Application memory imported with `VK_EXT_external_memory_host`.
    Imported(vk::DeviceMemory),
    /// An alias of another `VkBuffer`, which the owner keeps alive. Nothing is freed.
    Borrowed(#[expect(dead_code, reason = "held for its destructor")] Owner),
}

/// One timeline value per queue, indexed by [`QueueKind`].
pub(super) type TimelineValues = [AtomicU64; QueueKind::COUNT];

pub(super) struct Buffer {
    pub raw: vk::Buffer,
    pub size: usize,
    pub memory: Memory,
    /// The host address of the first byte, or null if the buffer is not mapped.
    pub mapped: *mut u8,
    pub backing: Backing,
    lease_count: AtomicUsize,
    /// The last submission on each queue that read or wrote the buffer.
    pub last_access: TimelineValues,
    /// The last submission on each queue that wrote the buffer.
    pub last_write: TimelineValues,
    device: Arc<Device>,
}

// SAFETY: the mapping is valid on any thread, and `PlaneView` exposes it only under Rust's borrowing rules.
unsafe impl Send for Buffer {}
// SAFETY: as for `Send`.
unsafe impl Sync for Buffer {}

impl Buffer {
    pub fn from_raw(device: &Arc<Device>, raw: vk::Buffer, size: usize, memory: Memory, backing: Backing) -> Self {
        Self {
            raw,
            size,
            memory,
            mapped: std::ptr::null_mut(),
            backing,
            lease_count: AtomicUsize::new(0),
            last_access: TimelineValues::default(),
            last_write: TimelineValues::default(),
            device: device.clone(),
        }
    }

    /// The timeline value on `queue_kind` that a new access must wait for. A read waits only for writes.
    pub fn dependency_value(&self, queue_kind: QueueKind, is_write: bool) -> u64 {
        (if is_write { &self.last_access } else { &self.last_write })[queue_kind as usize].load(Acquire)
    }

    /// Creates a `VkBuffer` of `size` bytes that all queues can use, with no memory bound.
    pub fn create_handle(device: &Device, size: usize, info: vk::BufferCreateInfo) -> Result<vk::Buffer> {
        use vk::BufferUsageFlags as Usage;
        let texel_usage = if device.uses_texel_buffers { Usage::UNIFORM_TEXEL_BUFFER } else { Usage::empty() };
        let usage = info.usage | texel_usage | Usage::STORAGE_BUFFER | Usage::TRANSFER_SRC | Usage::TRANSFER_DST;
        let mut info = info.size(size as u64).usage(usage);
        if device.queue_families.len() > 1 {
            info = info.sharing_mode(vk::SharingMode::CONCURRENT).queue_family_indices(&device.queue_families);
        }
        // SAFETY: `info` is fully initialized, and `size` is not zero.
        device.create_resource("create a buffer", |raw| unsafe { raw.create_buffer(&info, None) })
    }

    pub fn allocate(device: &Arc<Device>, size: usize, memory: Memory, pool: Weak<Pool>) -> Result<Self> {
        let (location, usage) = match memory {
            Memory::Host => (MemoryLocation::GpuToCpu, vk::BufferUsageFlags::empty()),
            Memory::Device => (MemoryLocation::GpuOnly, vk::BufferUsageFlags::empty()),
            Memory::Uniform => (MemoryLocation::CpuToGpu, vk::BufferUsageFlags::UNIFORM_BUFFER),
        };
        let raw = Self::create_handle(device, size, vk::BufferCreateInfo::default().usage(usage))?;
        let mut buffer =
            Self::from_raw(device, raw, size, memory, Backing::Allocated(Allocation::default(), Weak::new()));
        device.counters.buffer_bytes.fetch_add(size, Relaxed);
        // SAFETY: `raw` was created from this device.
        let requirements = unsafe { device.raw().get_buffer_memory_requirements(raw) };
        // Bus transfers are fastest when aligned to cache lines.
        let requirements = requirements.alignment(requirements.alignment.max(256));
        let allocation_scheme = AllocationScheme::GpuAllocatorManaged;
        let description = AllocationCreateDesc { name: "", requirements, location, linear: true, allocation_scheme };
        let action = format!("allocate {size} bytes");
        let allocation = device.call_allocating(&action, |_| Ok(lock(&device.allocator).allocate(&description)))?;
        let allocation = allocation.map_err(|cause| match cause {
            AllocationError::OutOfMemory => vulkan_error(&action, vk::Result::ERROR_OUT_OF_DEVICE_MEMORY),
            _ => Error::new(ErrorKind::Memory, format!("cannot {action}: {cause}")),
        })?;
        // SAFETY: the memory block is only bound here, never freed or mapped.
        let block = unsafe { allocation.memory() };
        let offset = allocation.offset();
        if let Some(mapped) = allocation.mapped_ptr().filter(|_| memory != Memory::Device) {
            buffer.mapped = mapped.as_ptr().cast();
        }
        buffer.backing = Backing::Allocated(allocation, pool);
        // SAFETY: the allocation meets the buffer's requirements.
        device.call_allocating(&action, |device| unsafe { device.bind_buffer_memory(raw, block, offset) })?;
        Ok(buffer)
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        let device = self.device.raw();
        match &mut self.backing {
            Backing::Allocated(allocation, _) => {
                // SAFETY: submissions keep their buffers alive, so none in flight uses this one.
                unsafe { device.destroy_buffer(self.raw, None) };
                // `free` fails only for an allocation from another allocator.
                let _ = lock(&self.device.allocator).free(std::mem::take(allocation));
                self.device.counters.buffer_bytes.fetch_sub(self.size, Relaxed);
            }
            // SAFETY: as above, and the memory is bound to this buffer alone.
            Backing::Imported(memory) => unsafe {
                device.destroy_buffer(self.raw, None);
                device.free_memory(*memory, None);
            },
            Backing::Borrowed(_) => {}
        }
    }
}

// SAFETY: `mapped` is null or maps `size` bytes until the buffer is dropped, and `VulkanBackend::wait_for` waits for
// the submissions that `last_access` and `last_write` record.
unsafe impl backend::Allocation for Buffer {
    fn size(&self) -> usize {
        self.size
    }

    fn host_address(&self) -> *mut u8 {
        self.mapped
    }

    fn is_external(&self) -> bool {
        !matches!(self.backing, Backing::Allocated(..))
    }

    fn lease_count(&self) -> &AtomicUsize {
        &self.lease_count
    }

    fn recycle(self: Arc<Self>) {
        if let Backing::Allocated(_, pool) = &self.backing
            && let Some(pool) = pool.upgrade()
        {
            pool.put(self);
        }
    }
}

impl Lease {
    pub(super) fn buffer(&self) -> &Buffer {
        let allocation: &dyn Any = &**self.allocation();
        allocation.downcast_ref().expect("a plane is used only with its own context")
    }
}

impl PlaneView {
    pub(super) fn buffer(&self) -> &Buffer {
        self.lease().buffer()
    }

    pub(super) fn memory(&self) -> Memory {
        self.buffer().memory
    }

    /// Whether the plane's offset is aligned for a storage buffer descriptor.
    pub(super) fn is_aligned(&self) -> bool {
        let alignment = self.buffer().device.properties.limits.min_storage_buffer_offset_alignment;
        self.offset().is_multiple_of((alignment as usize).max(16))
    }
}
