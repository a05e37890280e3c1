//! A host's Vulkan device, images and buffers. Handles are plain pointers and numbers, so the header needs no Vulkan.

use std::ffi::{CStr, c_char, c_void};
use std::ptr;
use std::sync::Arc;

use pixjit::{BorrowedDevice, BufferPlane, Context, Frame, QueueLock, Result, Timeline, VulkanImage};

use crate::context::{pixjit_context, pixjit_options, read_options};
use crate::error::{guard_call, pixjit_error, pixjit_status};
use crate::ffi::{self, SizedStruct, export_new, require_non_null};
use crate::frame::pixjit_frame;
use crate::memory::{make_owner, pixjit_release};
use crate::stream::pixjit_stream;

/// A Vulkan device that the host created, with one of its queues.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct pixjit_vulkan_device {
    /// `sizeof(pixjit_vulkan_device)`.
    pub size: usize,
    /// The host's PFN_vkGetInstanceProcAddr, cast.
    pub get_instance_proc_addr: Option<unsafe extern "C" fn()>,
    /// The VkInstance, created for Vulkan 1.2 or later.
    pub instance: *mut c_void,
    /// The VkPhysicalDevice.
    pub physical_device: *mut c_void,
    /// The VkDevice.
    pub device: *mut c_void,
    /// The VkPhysicalDeviceFeatures2, with its chain, that the device was created with. pixjit needs
    /// timelineSemaphore, and shaderFloat64 for most of FFmpeg's formulas; an error names what is missing.
    pub features: *const c_void,
    /// The names of the device's enabled extensions.
    pub extensions: *const *const c_char,
    /// The number of entries in `extensions`.
    pub extension_count: usize,
    /// A queue family with VK_QUEUE_COMPUTE_BIT.
    pub queue_family: u32,
    /// The queue's index in its family.
    pub queue_index: u32,
    /// The VkDeviceQueueCreateFlags that the queue was created with.
    pub queue_flags: u32,
    /// If others submit to the queue: called with true before each submission and false after it, on any
    /// thread, until the context and all objects created from it are freed.
    pub lock_queue: Option<unsafe extern "C" fn(user: *mut c_void, lock: bool)>,
    /// Passed to `lock_queue`.
    pub lock_user: *mut c_void,
}

// SAFETY: it is repr(C), starts with its size, and is valid when zeroed.
unsafe impl SizedStruct for pixjit_vulkan_device {}

/// A value of a timeline semaphore.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct pixjit_vulkan_timeline {
    /// The VkSemaphore, or 0 for none.
    pub semaphore: u64,
    /// The value.
    pub value: u64,
}

/// A host's image and its state. A call that succeeds updates `layout`, `queue_family` and `ready.value`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct pixjit_vulkan_image {
    /// `sizeof(pixjit_vulkan_image)`.
    pub size: usize,
    /// The VkImage: two-dimensional, at least as large as its planes, with texels laid out as the pixel format's
    /// are, and with TRANSFER_SRC usage to be read or TRANSFER_DST usage to be written.
    pub image: u64,
    /// Its VkImageLayout.
    pub layout: i32,
    /// The queue family that owns it, or VK_QUEUE_FAMILY_IGNORED if it is concurrent.
    ///
    /// If that is not pixjit's family, pixjit records only the acquire half of the ownership transfer. The host must
    /// submit the release barrier before it signals `ready`: from this family to pixjit's, and from `layout` to
    /// TRANSFER_SRC_OPTIMAL for an image that is read or TRANSFER_DST_OPTIMAL for one that is written. pixjit's
    /// family then owns the image, and pixjit records no release.
    pub queue_family: u32,
    /// pixjit waits for this value and signals the next. Keep the image alive until then.
    pub ready: pixjit_vulkan_timeline,
}

// SAFETY: it is repr(C), starts with its size, and is valid when zeroed.
unsafe impl SizedStruct for pixjit_vulkan_image {}

/// A plane in a host's buffer.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct pixjit_vulkan_buffer {
    /// `sizeof(pixjit_vulkan_buffer)`.
    pub size: usize,
    /// The VkBuffer, with STORAGE_BUFFER, TRANSFER_SRC and TRANSFER_DST usage.
    pub buffer: u64,
    /// The size of the buffer in bytes.
    pub length: usize,
    /// The byte offset of the first row.
    pub offset: usize,
    /// Bytes from row to row.
    pub stride: usize,
}

// SAFETY: it is repr(C), starts with its size, and is valid when zeroed.
unsafe impl SizedStruct for pixjit_vulkan_buffer {}

impl From<pixjit_vulkan_timeline> for Timeline {
    fn from(pixjit_vulkan_timeline { semaphore, value }: pixjit_vulkan_timeline) -> Self {
        Self { semaphore, value }
    }
}

/// Creates a context on the host's device, which must outlive the context and all objects created from it. pixjit
/// never destroys the host's handles, and waits only for its own work. `options` may be NULL; its `device` and
/// `validation` are ignored.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pixjit_context_borrow(
    device: *const pixjit_vulkan_device,
    options: *const pixjit_options,
    context: Option<&mut *mut pixjit_context>,
    error: Option<&mut *mut pixjit_error>,
) -> pixjit_status {
    // SAFETY: the header's rules for arrays, structs and strings hold, and the caller describes its device correctly.
    guard_call(error, || unsafe {
        let host = ffi::read_struct(device, "device")?;
        let names = ffi::read_slice(host.extensions, host.extension_count, "extensions")?;
        let extensions: Vec<_> =
            names.iter().filter(|name| !name.is_null()).map(|&name| CStr::from_ptr(name)).collect();
        let user = host.lock_user.expose_provenance();
        let wrap_lock = |lock_queue: unsafe extern "C" fn(_, _)| -> QueueLock {
            Arc::new(move |lock| lock_queue(ptr::with_exposed_provenance_mut(user), lock))
        };
        let host = BorrowedDevice {
            get_instance_proc_addr: host
                .get_instance_proc_addr
                .map_or(ptr::null(), |function| function as *const c_void),
            instance: host.instance,
            physical_device: host.physical_device,
            device: host.device,
            features: host.features,
            extensions: &extensions,
            queue_family: host.queue_family,
            queue_index: host.queue_index,
            queue_flags: host.queue_flags,
            queue_lock: host.lock_queue.map(wrap_lock),
        };
        export_new(context, "context", || Ok(Context::borrow(&host, &read_options(options)?)?.into()))
    })
}

/// Creates a device frame from the samples in `images`: one image for each plane, or a single multi-plane image.
/// Nothing is copied to host memory. The work is submitted before the call returns, and is not waited for.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pixjit_frame_from_images(
    context: Option<&pixjit_context>,
    stream: *const pixjit_stream,
    images: *mut pixjit_vulkan_image,
    image_count: usize,
    frame: Option<&mut *mut pixjit_frame>,
    error: Option<&mut *mut pixjit_error>,
) -> pixjit_status {
    // SAFETY: the header's rules for arrays, structs and strings hold, and the caller describes its images correctly.
    guard_call(error, || unsafe {
        let context = &require_non_null(context, "context")?.context;
        let picture = pixjit_stream::read_picture(stream)?;
        let import = |images: &mut [_]| Frame::from_images(context, picture, images).map(pixjit_frame);
        export_new(frame, "frame", || with_images(images, image_count, import))
    })
}

/// Copies a frame to `images`, which are as for `pixjit_frame_from_images`. To avoid a copy through host memory,
/// call `pixjit_graph_keep_on_device` on the graph that produces the frame.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pixjit_frame_to_images(
    frame: Option<&pixjit_frame>,
    images: *mut pixjit_vulkan_image,
    image_count: usize,
    error: Option<&mut *mut pixjit_error>,
) -> pixjit_status {
    // SAFETY: the header's rules for arrays and structs hold, and the caller describes its images correctly.
    guard_call(error, || unsafe {
        with_images(images, image_count, |images| require_non_null(frame, "frame")?.0.to_images(images))
    })
}

/// Creates a device frame from the host's buffers, one entry for each plane, with no copy. Send it, or provide it for
/// an output, and order that work against your own with `pixjit_context_synchronize`. The buffers must live until
/// `release` is called.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pixjit_frame_from_buffers(
    context: Option<&pixjit_context>,
    stream: *const pixjit_stream,
    buffers: *const pixjit_vulkan_buffer,
    buffer_count: usize,
    release: pixjit_release,
    user: *mut c_void,
    frame: Option<&mut *mut pixjit_frame>,
    error: Option<&mut *mut pixjit_error>,
) -> pixjit_status {
    let owner = make_owner(release, user);
    // SAFETY: the header's rules for arrays, structs and strings hold, and the caller describes its buffers correctly.
    guard_call(error, || unsafe {
        let context = &require_non_null(context, "context")?.context;
        let picture = pixjit_stream::read_picture(stream)?;
        let to_plane = |pixjit_vulkan_buffer { buffer, length, offset, stride, .. }| BufferPlane {
            buffer,
            size: length,
            offset,
            stride,
        };
        let planes: Vec<_> =
            ffi::read_struct_array(buffers, buffer_count, "buffers")?.into_iter().map(to_plane).collect();
        export_new(frame, "frame", || Frame::from_buffers(context, picture, &planes, owner).map(pixjit_frame))
    })
}

/// Orders a borrowed device's work against the host's, without waiting for either: work that pixjit submits from now on waits
/// for `wait`, and `signal` is signalled after all the work that it has submitted. The semaphores must outlive that
/// work.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pixjit_context_synchronize(
    context: Option<&pixjit_context>,
    wait: pixjit_vulkan_timeline,
    signal: pixjit_vulkan_timeline,
    error: Option<&mut *mut pixjit_error>,
) -> pixjit_status {
    // SAFETY: the caller guarantees its semaphores.
    guard_call(error, || unsafe {
        require_non_null(context, "context")?.context.synchronize(wait.into(), signal.into())
    })
}

/// Runs `operation` on the caller's images, and stores their new states if it succeeds.
///
/// # Safety
/// `first` points at `count` writable structs.
unsafe fn with_images<T>(
    first: *mut pixjit_vulkan_image,
    count: usize,
    operation: impl FnOnce(&mut [VulkanImage]) -> Result<T>,
) -> Result<T> {
    // SAFETY: the caller guarantees the array.
    let originals = unsafe { ffi::read_struct_array(first, count, "images") }?;
    let to_state = |&pixjit_vulkan_image { image, layout, queue_family, ready, .. }| VulkanImage {
        image,
        layout,
        queue_family,
        ready: ready.into(),
    };
    let mut states: Vec<_> = originals.iter().map(to_state).collect();
    let result = operation(&mut states)?;
    for (index, (image, VulkanImage { layout, queue_family, ready, .. })) in originals.iter().zip(states).enumerate() {
        let ready = pixjit_vulkan_timeline { semaphore: ready.semaphore, value: ready.value };
        // SAFETY: this is the struct that was read above.
        unsafe {
            ffi::write_struct(
                first.byte_add(index * originals[0].size),
                "images",
                pixjit_vulkan_image { layout, queue_family, ready, ..*image },
            )
        }?;
    }
    Ok(result)
}
