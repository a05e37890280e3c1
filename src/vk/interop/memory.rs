//! Frames stored in the application's own memory and Vulkan buffers.

use std::sync::Arc;

use ash::ext::external_memory_host;
use ash::vk::{self, Handle};

use crate::backend::{ImportedMemory, Lease, PlaneView};
use crate::vk::buffer::{Backing, Buffer};
use crate::vk::device::missing_feature_error;
use crate::vk::{Memory, VulkanBackend};
use crate::{Context, Error, ErrorKind, Frame, Owner, Picture, Residence, Result};

/// Application memory, imported as a buffer.
pub(in crate::vk) struct ImportedPages {
    /// The registered range, extended to page boundaries.
    pages: Arc<Buffer>,
    /// The address after the registered range.
    end: usize,
    backend: Arc<VulkanBackend>,
}

/// A plane in one of the application's `VkBuffer`s.
#[derive(Clone, Copy, Debug)]
pub struct BufferPlane {
    /// The `VkBuffer`, with `STORAGE_BUFFER`, `TRANSFER_SRC` and `TRANSFER_DST` usage.
    pub buffer: u64,
    /// The size of the buffer in bytes.
    pub size: usize,
    /// The byte offset of the first row.
    pub offset: usize,
    /// The distance between rows in bytes.
    pub stride: usize,
}

impl ImportedPages {
    /// # Safety
    ///
    /// As for [`Context::register`].
    pub unsafe fn new(backend: Arc<VulkanBackend>, bytes: *mut [u8]) -> Result<Self> {
        let device = &backend.gpu.device;
        let handles = &device.handles;
        let action = "register memory";
        if !handles.imports_host_memory {
            return Err(missing_feature_error(&device.info, "the enabled extension VK_EXT_external_memory_host"));
        }
        let mut limits = vk::PhysicalDeviceExternalMemoryHostPropertiesEXT::default();
        let mut properties = vk::PhysicalDeviceProperties2::default().push_next(&mut limits);
        // SAFETY: the device supports `VK_EXT_external_memory_host`.
        unsafe { handles.instance.raw.get_physical_device_properties2(handles.physical, &mut properties) };
        let page_size = (limits.min_imported_host_pointer_alignment as usize).max(1);
        let start = bytes.cast::<u8>();
        let end = start.addr() + bytes.len();
        let first_page = start.wrapping_sub(start.addr() % page_size);
        let size = (end - first_page.addr()).next_multiple_of(page_size);

        let handle_type = vk::ExternalMemoryHandleTypeFlags::HOST_ALLOCATION_EXT;
        let mut external_info = vk::ExternalMemoryBufferCreateInfo::default().handle_types(handle_type);
        let raw = Buffer::create_handle(device, size, vk::BufferCreateInfo::default().push_next(&mut external_info))?;
        let mut pages = Buffer::from_raw(device, raw, size, Memory::Host, Backing::Imported(vk::DeviceMemory::null()));
        pages.mapped = first_page;
        let extension = external_memory_host::Device::new(&handles.instance.raw, &handles.raw);
        let mut pointer_properties = vk::MemoryHostPointerPropertiesEXT::default();
        // SAFETY: `first_page` has the required alignment, and the caller guarantees that its pages are mapped.
        let query_result = unsafe {
            let get_properties = extension.fp().get_memory_host_pointer_properties_ext;
            get_properties(extension.device(), handle_type, first_page.cast(), &mut pointer_properties)
        };
        // SAFETY: `raw` was created from this device.
        let requirements = unsafe { handles.raw.get_buffer_memory_requirements(raw) };
        // SAFETY: the physical device belongs to this instance.
        let memory_properties = unsafe { handles.instance.raw.get_physical_device_memory_properties(handles.physical) };
        let unsupported_error =
            || Error::new(ErrorKind::Unsupported, format!("{} cannot import this memory", device.info.name));
        let is_compatible = |&index: &u32| {
            let flags = memory_properties.memory_types[index as usize].property_flags;
            (pointer_properties.memory_type_bits & requirements.memory_type_bits) >> index & 1 == 1
                && flags.contains(vk::MemoryPropertyFlags::HOST_COHERENT)
        };
        let type_index = (0..memory_properties.memory_type_count).find(is_compatible);
        let type_index = type_index
            .filter(|_| query_result == vk::Result::SUCCESS && requirements.size <= size as u64)
            .ok_or_else(unsupported_error)?;
        let mut import_info =
            vk::ImportMemoryHostPointerInfoEXT::default().handle_type(handle_type).host_pointer(first_page.cast());
        let info = vk::MemoryAllocateInfo::default().allocation_size(size as u64).memory_type_index(type_index);
        let memory = device.call_allocating(action, |raw| {
            // SAFETY: the caller keeps the pages alive, and the memory type is compatible with them.
            match unsafe { raw.allocate_memory(&info.push_next(&mut import_info), None) } {
                Err(vk::Result::ERROR_INVALID_EXTERNAL_HANDLE) => Ok(None),
                result => result.map(Some),
            }
        });
        let memory = memory?.ok_or_else(unsupported_error)?;
        pages.backing = Backing::Imported(memory);
        // SAFETY: the memory meets the buffer's requirements.
        device.call_allocating(action, |device| unsafe { device.bind_buffer_memory(raw, memory, 0) })?;
        Ok(Self { pages: Arc::new(pages), end, backend })
    }
}

impl ImportedMemory for ImportedPages {
    fn create_lease(&self, owner: Option<Owner>) -> Lease {
        let Self { pages, end, backend } = self;
        let backing = Backing::Borrowed(Arc::new((pages.clone(), owner)));
        let mut alias =
            Buffer::from_raw(&backend.gpu.device, pages.raw, end - pages.mapped.addr(), Memory::Host, backing);
        alias.mapped = pages.mapped;
        Lease::new(Arc::new(alias))
    }
}

impl Drop for ImportedPages {
    fn drop(&mut self) {
        // This fails only on a lost device, which no longer accesses the memory.
        let _ = self.backend.gpu.wait_idle();
    }
}

impl Frame {
    /// Creates a device frame in the application's buffers, on a borrowed device. Send it to a graph, or
    /// [provide](crate::Graph::provide) it for an output, and order that work against the application's with
    /// [`Context::synchronize`]. Rows are accessed as for [`Registration::frame`](crate::Registration::frame).
    ///
    /// # Safety
    ///
    /// The buffers must be as described and usable by the borrowed queue's family, and must live until
    /// `owner` is dropped.
    pub unsafe fn from_buffers(
        context: &Context,
        picture: Picture,
        planes: &[BufferPlane],
        owner: Option<Owner>,
    ) -> Result<Self> {
        context.borrowed_queue_commands()?;
        Self::from_planes(context, picture, Residence::Device, planes.len(), |plane, size| {
            let BufferPlane { buffer, size: buffer_size, offset, stride } = planes[plane];
            if buffer == 0 {
                return Err(Error::new(ErrorKind::Usage, "a plane's buffer is null"));
            }
            let raw = vk::Buffer::from_raw(buffer);
            let backing = Backing::Borrowed(Arc::new(owner.clone()));
            let buffer = Buffer::from_raw(&context.gpu()?.device, raw, buffer_size, Memory::Device, backing);
            PlaneView::new(Lease::new(Arc::new(buffer)), offset, stride, size)
        })
    }
}
