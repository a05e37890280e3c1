//! Logical device creation, capabilities, and wrappers for fallible Vulkan calls.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::sync::{Arc, Mutex};

use ash::prelude::VkResult;
use ash::{ext, vk};
use gpu_allocator::AllocationSizes;
use gpu_allocator::vulkan::{Allocator, AllocatorCreateDesc};

use super::{Instance, QueueLock, tuning, vulkan_error};
use crate::specialize::spirv::words::FloatControls;
use crate::{DeviceInfo, DeviceKind, Error, ErrorKind, Faults, LogLevel, Result};

/// A `VkQueue` and its queue family index.
#[derive(Clone, Copy)]
pub(super) struct QueueHandle {
    pub family: u32,
    pub raw: vk::Queue,
}

/// The Vulkan handles of a device, created by pixjit or borrowed from the application.
pub(super) struct Handles {
    pub raw: ash::Device,
    pub is_owned: bool,
    /// The compute queue, then any transfer queues.
    pub queues: Vec<QueueHandle>,
    /// The application's lock on the compute queue.
    pub queue_lock: Option<QueueLock>,
    /// Whether `VK_EXT_external_memory_host` is enabled.
    pub imports_host_memory: bool,
    pub physical: vk::PhysicalDevice,
    pub instance: Instance,
}

impl Drop for Handles {
    fn drop(&mut self) {
        if self.is_owned {
            // SAFETY: every child object holds an `Arc<Device>`, so all have been destroyed.
            unsafe { self.raw.destroy_device(None) };
        }
    }
}

/// Usage statistics of a device.
#[derive(Default)]
pub(crate) struct Counters {
    pub dispatches: AtomicU64,
    pub interpreted_dispatches: AtomicU64,
    pub submissions: AtomicU64,
    pub allocations: AtomicU64,
    pub buffer_bytes: AtomicUsize,
}

/// A logical device. Every object created from it holds a reference to it.
pub(crate) struct Device {
    pub info: DeviceInfo,
    pub properties: vk::PhysicalDeviceProperties,
    pub float_controls: FloatControls,
    /// Whether kernels access host memory as fast as device-local memory.
    pub has_unified_memory: bool,
    /// Whether kernels read through texel buffers, because lavapipe 22 loads from storage buffers one SIMD lane at a
    /// time. False on a borrowed device, where the application's buffers may lack texel buffer usage.
    pub uses_texel_buffers: bool,
    pub counters: Counters,
    /// The distinct family indices of the queues.
    pub(super) queue_families: Vec<u32>,
    /// Held during `vkQueueSubmit`, because two queue kinds may share a `VkQueue`.
    pub(super) submit_lock: Mutex<()>,
    faults: Option<Arc<Faults>>,
    /// Declared before `handles`, so that it is dropped first.
    pub(super) allocator: Mutex<Allocator>,
    pub(super) handles: Handles,
}

impl Device {
    /// The word with which tests fill newly bound buffers. It is a NaN as a float.
    pub fn poison_pattern(&self) -> Option<u32> {
        self.faults.as_ref().is_some_and(|faults| faults.poison.load(Relaxed)).then_some(0x7FD5_A55A)
    }

    /// Creates a logical device on the best physical device that matches `selector`, an index or part of a name.
    pub fn open(instance: Instance, selector: Option<&str>, faults: Option<Arc<Faults>>) -> Result<Arc<Self>> {
        let (physical, info) = instance.select_device(selector)?;
        if let Some(feature) = info.lacks {
            return Err(missing_feature_error(&info, feature));
        }
        let families = instance.queue_families(physical);
        let ignored_flags = vk::QueueFlags::SPARSE_BINDING | vk::QueueFlags::PROTECTED;
        let compute_family = families.iter().position(|family| family.queue_flags.contains(vk::QueueFlags::COMPUTE));
        let transfer_family =
            families.iter().position(|family| family.queue_flags & !ignored_flags == vk::QueueFlags::TRANSFER);
        let mut queue_counts = vec![(compute_family.unwrap_or(0), 1)];
        if let Some(family) = transfer_family.filter(|_| !is_unified(&info)) {
            queue_counts.push((family, families[family].queue_count.min(2)));
        }
        let queue_infos = queue_counts.iter().map(|&(family, count)| {
            let priorities = &[0.5; 2][..count as usize];
            vk::DeviceQueueCreateInfo::default().queue_family_index(family as u32).queue_priorities(priorities)
        });
        let queue_infos: Vec<_> = queue_infos.collect();

        // SAFETY: `physical` belongs to this instance.
        let supported_extensions = unsafe { instance.raw.enumerate_device_extension_properties(physical) };
        let supported_extensions =
            supported_extensions.map_err(|result| vulkan_error("enumerate device extensions", result))?;
        let import_extension = ext::external_memory_host::NAME;
        let imports_host_memory =
            supported_extensions.iter().any(|extension| extension.extension_name_as_c_str() == Ok(import_extension));
        let extensions = Vec::from_iter(imports_host_memory.then_some(import_extension.as_ptr()));
        let features = vk::PhysicalDeviceFeatures::default().shader_float64(info.float64);
        let mut features_1_2 = vk::PhysicalDeviceVulkan12Features::default().timeline_semaphore(true);
        let create_info = vk::DeviceCreateInfo::default()
            .queue_create_infos(&queue_infos)
            .enabled_extension_names(&extensions)
            .enabled_features(&features)
            .push_next(&mut features_1_2);
        // SAFETY: only supported features and extensions are enabled; Vulkan 1.2 guarantees timeline semaphores.
        let raw = unsafe { instance.raw.create_device(physical, &create_info, None) };
        let raw = raw.map_err(|result| vulkan_error(&format!("open {}", info.name), result))?;
        let queue_indices =
            queue_counts.iter().flat_map(|&(family, count)| (0..count).map(move |index| (family as u32, index)));
        let queues = queue_indices
            // SAFETY: the device was created with this queue.
            .map(|(family, index)| QueueHandle { family, raw: unsafe { raw.get_device_queue(family, index) } })
            .collect();
        let handles =
            Handles { raw, is_owned: true, queues, queue_lock: None, imports_host_memory, physical, instance };
        Self::new(handles, info, faults)
    }

    pub(super) fn new(mut handles: Handles, mut info: DeviceInfo, faults: Option<Arc<Faults>>) -> Result<Arc<Self>> {
        let allocator = Allocator::new(&AllocatorCreateDesc {
            instance: handles.instance.raw.clone(),
            device: handles.raw.clone(),
            physical_device: handles.physical,
            debug_settings: Default::default(),
            buffer_device_address: false,
            allocation_sizes: AllocationSizes::new(tuning::DEVICE_BLOCK_BYTES, tuning::HOST_BLOCK_BYTES),
        });
        let allocator = allocator.map_err(|cause| Error::new(ErrorKind::Device, cause.to_string()))?;
        if faults.as_ref().is_some_and(|faults| faults.discrete.load(Relaxed)) {
            info.kind = DeviceKind::Discrete;
            handles.queues.resize(3, handles.queues[0]);
        }
        let mut families: Vec<_> = handles.queues.iter().map(|queue| queue.family).collect();
        families.sort_unstable();
        families.dedup();
        let (properties, properties_1_2) = handles.instance.properties(handles.physical);
        // Preserving subnormals for f64 alone requires independent control of each bit width.
        let has_independent_widths =
            properties_1_2.denorm_behavior_independence != vk::ShaderFloatControlsIndependence::NONE;
        let preserves_subnormals =
            if has_independent_widths { properties_1_2.shader_denorm_preserve_float64 } else { vk::FALSE };
        let float_controls = FloatControls {
            preserve_f32: properties_1_2.shader_signed_zero_inf_nan_preserve_float32 == vk::TRUE,
            preserve_f64: properties_1_2.shader_signed_zero_inf_nan_preserve_float64 == vk::TRUE,
            subnormal_f64: preserves_subnormals == vk::TRUE,
        };
        let is_lavapipe = info.kind == DeviceKind::Cpu && properties_1_2.driver_id == vk::DriverId::MESA_LLVMPIPE;
        handles.instance.log(LogLevel::Info, format_args!("using {} ({})", info.name, info.driver));
        Ok(Arc::new(Self {
            has_unified_memory: is_unified(&info),
            uses_texel_buffers: handles.is_owned
                && is_lavapipe
                && vk::api_version_major(properties.driver_version) < 23,
            info,
            properties,
            float_controls,
            counters: Counters::default(),
            queue_families: families,
            submit_lock: Mutex::new(()),
            faults,
            allocator: Mutex::new(allocator),
            handles,
        }))
    }

    pub(super) fn raw(&self) -> &ash::Device {
        &self.handles.raw
    }

    pub fn log(&self, level: LogLevel, message: std::fmt::Arguments) {
        self.handles.instance.log(level, message);
    }

    /// Runs a Vulkan `call` that may run out of memory. `action` describes it in the error.
    pub(super) fn call_allocating<T>(&self, action: &str, call: impl FnOnce(&ash::Device) -> VkResult<T>) -> Result<T> {
        let injected = self.faults.as_ref().map_or(Ok(()), |faults| faults.inject_out_of_memory());
        injected.and_then(|()| call(self.raw())).map_err(|result| vulkan_error(action, result))
    }

    /// Like [`Self::call_allocating`], and counts the resource in [`Counters::allocations`].
    pub(super) fn create_resource<T>(&self, action: &str, call: impl FnOnce(&ash::Device) -> VkResult<T>) -> Result<T> {
        self.counters.allocations.fetch_add(1, Relaxed);
        self.call_allocating(action, call)
    }

    /// Runs a Vulkan `call` that may return `VK_ERROR_DEVICE_LOST`. `action` describes it in the error.
    pub(super) fn call_executing<T>(&self, action: &str, call: impl FnOnce(&ash::Device) -> VkResult<T>) -> Result<T> {
        let injected = self.faults.as_ref().map_or(Ok(()), |faults| faults.inject_device_lost());
        injected.and_then(|()| call(self.raw())).map_err(|result| vulkan_error(action, result))
    }

    /// Fails if `required` exceeds `max`, the value of the device limit `limit_name`.
    pub fn check_limit(&self, limit_name: &str, max: u32, required: usize) -> Result<()> {
        if required <= max as usize {
            return Ok(());
        }
        let message =
            format!("the graph requires a {limit_name} of {required}, but the limit on {} is {max}", self.info.name);
        Err(Error::new(ErrorKind::Unsupported, message))
    }
}

fn is_unified(info: &DeviceInfo) -> bool {
    matches!(info.kind, DeviceKind::Integrated | DeviceKind::Cpu)
}

/// The error for a device that does not support the required `feature`.
pub(super) fn missing_feature_error(info: &DeviceInfo, feature: &str) -> Error {
    Error::new(ErrorKind::Unsupported, format!("{} lacks {feature}", info.name))
}
