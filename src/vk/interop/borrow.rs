//! Creates a context on the application's Vulkan device.

use std::ffi::{CStr, c_void};
use std::sync::Arc;

use ash::vk::{self, Handle};

use crate::vk::commands::BarrierScope;
use crate::vk::device::{Handles, QueueHandle, missing_feature_error};
use crate::vk::queue::SemaphoreValue;
use crate::vk::{Commands, Device, Instance, QueueKind, VulkanBackend};
use crate::{Context, Error, ErrorKind, Options, Result};

/// Locks the application's queue when called with `true`, and unlocks it with `false`.
pub type QueueLock = Arc<dyn Fn(bool) + Send + Sync>;

/// A Vulkan device that the application created, with one of its queues.
#[derive(Clone)]
pub struct BorrowedDevice<'a> {
    /// The application's `PFN_vkGetInstanceProcAddr`.
    pub get_instance_proc_addr: *const c_void,
    /// The `VkInstance`, created for Vulkan 1.2 or later.
    pub instance: *mut c_void,
    /// The `VkPhysicalDevice`.
    pub physical_device: *mut c_void,
    /// The `VkDevice`.
    pub device: *mut c_void,
    /// The `VkPhysicalDeviceFeatures2`, with its `pNext` chain, that the device was created with. pixjit needs
    /// `timelineSemaphore`, and `shaderFloat64` for most of FFmpeg's formulas.
    pub features: *const c_void,
    /// The device's enabled extensions.
    pub extensions: &'a [&'a CStr],
    /// The index of a queue family that supports compute.
    pub queue_family: u32,
    /// The queue's index in its family.
    pub queue_index: u32,
    /// The `VkDeviceQueueCreateFlags` that the queue was created with.
    pub queue_flags: u32,
    /// Called around each submission, if anything else may submit to the queue.
    pub queue_lock: Option<QueueLock>,
}

/// A value of one of the application's timeline semaphores.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Timeline {
    /// The `VkSemaphore`, or 0 for none.
    pub semaphore: u64,
    /// The value to wait for or signal.
    pub value: u64,
}

impl Timeline {
    pub(super) fn semaphore_value(self) -> Option<SemaphoreValue> {
        (self.semaphore != 0).then(|| (vk::Semaphore::from_raw(self.semaphore), self.value))
    }
}

impl Context {
    /// Creates a context on the application's device. It never destroys the application's handles, and waits only
    /// for its own work. [`Options::device`] and [`Options::validation`] do not apply.
    ///
    /// # Safety
    ///
    /// `host` must accurately describe a valid device, which must outlive the context and all its graphs and frames.
    pub unsafe fn borrow(host: &BorrowedDevice, options: &Options) -> Result<Self> {
        let usage_error = |message: &str| Error::new(ErrorKind::Usage, format!("the borrowed device {message}"));
        let handles = [host.instance, host.physical_device, host.device].map(<*mut _>::cast_const);
        if handles.iter().chain([&host.get_instance_proc_addr, &host.features]).any(|pointer| pointer.is_null()) {
            return Err(usage_error("has a null handle, `get_instance_proc_addr` or `features`"));
        }
        // SAFETY: the caller guarantees that the function pointer and the instance are valid.
        let instance = unsafe {
            let get_instance_proc_addr =
                std::mem::transmute::<*const c_void, vk::PFN_vkGetInstanceProcAddr>(host.get_instance_proc_addr);
            ash::Instance::load(&ash::StaticFn { get_instance_proc_addr }, Handle::from_raw(host.instance as u64))
        };
        let instance = Instance::borrowed(instance, options.log.clone());
        let found = instance
            .enumerate_devices()?
            .into_iter()
            .find(|(physical, _)| physical.as_raw() == host.physical_device as u64);
        let (physical, mut info) =
            found.ok_or_else(|| usage_error("has a `physical_device` that does not belong to its `instance`"))?;
        // SAFETY: the caller guarantees that `features` is a valid structure chain.
        let features = unsafe { read_enabled_features(host.features.cast()) };
        info.float64 = features.shader_float64;
        if let Some(feature) =
            info.lacks.or((!features.timeline_semaphore).then_some("the enabled feature timelineSemaphore"))
        {
            return Err(missing_feature_error(&info, feature));
        }
        let family = instance.queue_families(physical).get(host.queue_family as usize).copied().unwrap_or_default();
        if !family.queue_flags.contains(vk::QueueFlags::COMPUTE) || host.queue_index >= family.queue_count {
            return Err(usage_error(&format!(
                "has no compute queue {} in family {}",
                host.queue_index, host.queue_family
            )));
        }
        let queue_info = vk::DeviceQueueInfo2::default()
            .flags(vk::DeviceQueueCreateFlags::from_raw(host.queue_flags))
            .queue_family_index(host.queue_family)
            .queue_index(host.queue_index);
        // SAFETY: the caller guarantees that the device is valid.
        let raw = unsafe { ash::Device::load(instance.raw.fp_v1_0(), Handle::from_raw(host.device as u64)) };
        // SAFETY: the caller guarantees that the device was created with this queue.
        let queue = unsafe { raw.get_device_queue2(&queue_info) };
        if queue.is_null() {
            return Err(usage_error(&format!("has no queue with `queue_flags` {:#x}", host.queue_flags)));
        }
        let handles = Handles {
            raw,
            is_owned: false,
            queues: vec![QueueHandle { family: host.queue_family, raw: queue }],
            queue_lock: host.queue_lock.clone(),
            imports_host_memory: host.extensions.contains(&ash::ext::external_memory_host::NAME),
            physical,
            instance,
        };
        let device = Device::new(handles, info, options.faults.clone())?;
        Ok(Self::with_backend(VulkanBackend::new(device, options)?, options))
    }

    /// Orders the work of a context on a borrowed device against the application's, without blocking. Later pixjit
    /// submissions wait for `wait`, and `signal` is signalled after all earlier ones have completed.
    ///
    /// # Safety
    ///
    /// The semaphores must be timeline semaphores of the context's device that outlive the work. `wait` must
    /// eventually be signalled, and `signal` must exceed the current and all pending values of its semaphore.
    pub unsafe fn synchronize(&self, wait: Timeline, signal: Timeline) -> Result<()> {
        let mut commands = self.borrowed_queue_commands()?;
        commands.prepare_command_buffer([])?;
        let stages = vk::PipelineStageFlags::ALL_COMMANDS;
        let access = vk::AccessFlags::MEMORY_READ | vk::AccessFlags::MEMORY_WRITE;
        commands.memory_barrier(
            BarrierScope { stages, access: vk::AccessFlags::MEMORY_WRITE },
            BarrierScope { stages, access },
        );
        commands
            .submit_with_semaphores(wait.semaphore_value().as_slice(), signal.semaphore_value().as_slice())
            .map(drop)
    }

    /// Returns a command recorder for the application's queue. Fails unless the device is borrowed.
    pub(super) fn borrowed_queue_commands(&self) -> Result<Commands<'_>> {
        if self.gpu()?.device.handles.is_owned {
            return Err(Error::new(ErrorKind::Usage, "a host's Vulkan objects need a context on the host's device"));
        }
        Ok(Commands::new(self.gpu()?, QueueKind::Compute))
    }
}

struct EnabledFeatures {
    timeline_semaphore: bool,
    shader_float64: bool,
}

/// Reads the features that pixjit uses from a `VkPhysicalDeviceFeatures2` chain.
///
/// # Safety
///
/// `next` must be null or point to a valid structure chain.
unsafe fn read_enabled_features(mut next: *const vk::BaseInStructure) -> EnabledFeatures {
    let mut timeline_semaphore = vk::FALSE;
    let mut shader_float64 = vk::FALSE;
    while !next.is_null() {
        // SAFETY: each structure in a valid chain has the type that its `s_type` names.
        unsafe {
            match (*next).s_type {
                vk::StructureType::PHYSICAL_DEVICE_FEATURES_2 => {
                    shader_float64 |= (*next.cast::<vk::PhysicalDeviceFeatures2>()).features.shader_float64;
                }
                vk::StructureType::PHYSICAL_DEVICE_VULKAN_1_2_FEATURES => {
                    timeline_semaphore |= (*next.cast::<vk::PhysicalDeviceVulkan12Features>()).timeline_semaphore;
                }
                vk::StructureType::PHYSICAL_DEVICE_TIMELINE_SEMAPHORE_FEATURES => {
                    timeline_semaphore |=
                        (*next.cast::<vk::PhysicalDeviceTimelineSemaphoreFeatures>()).timeline_semaphore;
                }
                _ => {}
            }
            next = (*next).p_next;
        }
    }
    EnabledFeatures { timeline_semaphore: timeline_semaphore != vk::FALSE, shader_float64: shader_float64 != vk::FALSE }
}
