//! Instance creation, validation layers and physical device selection.

use std::ffi::{CStr, c_void};
use std::sync::{Arc, OnceLock};

use ash::{ext, vk};

use super::vulkan_error;
use crate::{DeviceInfo, DeviceKind, Error, ErrorKind, Log, LogLevel, Result};

/// A Vulkan instance, created by pixjit or borrowed from the application.
pub(crate) struct Instance {
    pub(super) raw: ash::Instance,
    is_owned: bool,
    messenger: Option<(ext::debug_utils::Instance, vk::DebugUtilsMessengerEXT)>,
    /// The messenger's user data points to this.
    log: Option<Arc<Log>>,
}

impl Instance {
    pub fn new(validation: bool, log: Option<Log>) -> Result<Self> {
        let entry = load_entry()?;
        let application = vk::ApplicationInfo::default().engine_name(c"pixjit").api_version(vk::API_VERSION_1_2);
        let layers = [c"VK_LAYER_KHRONOS_validation".as_ptr()];
        let extensions = [ext::debug_utils::NAME.as_ptr(), ext::validation_features::NAME.as_ptr()];
        let enabled_checks = [vk::ValidationFeatureEnableEXT::SYNCHRONIZATION_VALIDATION];
        let mut validation_features = vk::ValidationFeaturesEXT::default().enabled_validation_features(&enabled_checks);
        let mut info = vk::InstanceCreateInfo::default().application_info(&application);
        if validation {
            info = info
                .enabled_layer_names(&layers)
                .enabled_extension_names(&extensions)
                .push_next(&mut validation_features);
        }
        // SAFETY: `info` and everything that it points to outlive the call.
        let raw = unsafe { entry.create_instance(&info, None) }.map_err(|result| match result {
            vk::Result::ERROR_LAYER_NOT_PRESENT => Error::new(ErrorKind::Device, "no Vulkan validation layers found")
                .with_help("install them: vulkan-validationlayers on Debian and Ubuntu"),
            vk::Result::ERROR_INCOMPATIBLE_DRIVER => no_driver_error(),
            _ => vulkan_error("create a Vulkan instance", result),
        })?;
        let mut instance = Self { raw, is_owned: true, messenger: None, log: log.map(Arc::new) };
        if let Some(log) = instance.log.as_ref().filter(|_| validation) {
            use vk::{DebugUtilsMessageSeverityFlagsEXT as Severity, DebugUtilsMessageTypeFlagsEXT as Type};
            let info = vk::DebugUtilsMessengerCreateInfoEXT::default()
                .message_severity(Severity::WARNING | Severity::ERROR)
                .message_type(Type::VALIDATION | Type::PERFORMANCE)
                .pfn_user_callback(Some(log_validation_message))
                .user_data(Arc::as_ptr(log).cast_mut().cast());
            let utils = ext::debug_utils::Instance::new(entry, &instance.raw);
            // SAFETY: the extension is enabled, and the log is dropped after the messenger.
            let messenger = unsafe { utils.create_debug_utils_messenger(&info, None) };
            instance.messenger =
                Some((utils, messenger.map_err(|result| vulkan_error("create a debug messenger", result))?));
        }
        Ok(instance)
    }

    /// Wraps the application's instance, which is never destroyed.
    pub(super) fn borrowed(raw: ash::Instance, log: Option<Log>) -> Self {
        Self { raw, is_owned: false, messenger: None, log: log.map(Arc::new) }
    }

    pub fn log(&self, level: LogLevel, message: std::fmt::Arguments) {
        if let Some(log) = &self.log {
            log(level, &message.to_string());
        }
    }

    /// Returns all physical devices. Fails if there are none.
    pub fn enumerate_devices(&self) -> Result<Vec<(vk::PhysicalDevice, DeviceInfo)>> {
        // SAFETY: the instance is alive.
        match unsafe { self.raw.enumerate_physical_devices() } {
            Ok(devices) if devices.is_empty() => Err(no_driver_error()),
            Ok(devices) => {
                Ok(devices.into_iter().enumerate().map(|(index, raw)| (raw, self.device_info(raw, index))).collect())
            }
            Err(vk::Result::ERROR_INITIALIZATION_FAILED) => Err(no_driver_error()),
            Err(result) => Err(vulkan_error("enumerate Vulkan devices", result)),
        }
    }

    /// Returns the best device that matches `selector`: an index, or a case-insensitive part of the name.
    pub(super) fn select_device(&self, selector: Option<&str>) -> Result<(vk::PhysicalDevice, DeviceInfo)> {
        let devices = self.enumerate_devices()?;
        let selector = selector.unwrap_or_default().trim();
        let index = selector.parse().ok().filter(|&index: &usize| index < devices.len() || selector.len() < 3);
        let matches = |info: &DeviceInfo| match index {
            Some(index) => info.index == index,
            None => info.name.to_lowercase().contains(&selector.to_lowercase()),
        };
        let candidates = devices.iter().filter(|(_, info)| matches(info));
        candidates.min_by_key(|(_, info)| (info.lacks.is_some(), info.kind)).cloned().ok_or_else(|| {
            let names: Vec<_> = devices.iter().map(|(_, info)| format!("{}: {}", info.index, info.name)).collect();
            Error::new(ErrorKind::Device, format!("no Vulkan device matches `{selector}`"))
                .with_help(format!("the devices are {}; cpu", names.join("; ")))
        })
    }

    pub(super) fn queue_families(&self, device: vk::PhysicalDevice) -> Vec<vk::QueueFamilyProperties> {
        // SAFETY: `device` belongs to this instance.
        unsafe { self.raw.get_physical_device_queue_family_properties(device) }
    }

    /// Returns the core properties and the Vulkan 1.2 properties, which are zeroed on an older device.
    pub(super) fn properties(
        &self,
        device: vk::PhysicalDevice,
    ) -> (vk::PhysicalDeviceProperties, vk::PhysicalDeviceVulkan12Properties<'static>) {
        let mut properties_1_2 = vk::PhysicalDeviceVulkan12Properties::default();
        // SAFETY: `device` belongs to this instance, and the 1.2 properties are queried only if it supports 1.2.
        unsafe {
            let core = self.raw.get_physical_device_properties(device);
            if core.api_version >= vk::API_VERSION_1_2 {
                let mut properties = vk::PhysicalDeviceProperties2::default().push_next(&mut properties_1_2);
                self.raw.get_physical_device_properties2(device, &mut properties);
            }
            (core, properties_1_2)
        }
    }

    fn device_info(&self, device: vk::PhysicalDevice, index: usize) -> DeviceInfo {
        let (core, properties_1_2) = self.properties(device);
        // SAFETY: `device` belongs to this instance.
        let features = unsafe { self.raw.get_physical_device_features(device) };
        // SAFETY: as above.
        let memory = unsafe { self.raw.get_physical_device_memory_properties(device) };
        let to_string = |name: Result<&CStr, _>| name.unwrap_or_default().to_string_lossy().into_owned();
        let heaps = memory.memory_heaps_as_slice().iter();
        let local_heaps = heaps.filter(|heap| heap.flags.contains(vk::MemoryHeapFlags::DEVICE_LOCAL));
        let has_compute_queue =
            self.queue_families(device).iter().any(|family| family.queue_flags.contains(vk::QueueFlags::COMPUTE));
        let requirements =
            [(core.api_version >= vk::API_VERSION_1_2, "Vulkan 1.2"), (has_compute_queue, "a compute queue")];
        DeviceInfo {
            index,
            name: to_string(core.device_name_as_c_str()),
            kind: match core.device_type {
                vk::PhysicalDeviceType::DISCRETE_GPU => DeviceKind::Discrete,
                vk::PhysicalDeviceType::INTEGRATED_GPU => DeviceKind::Integrated,
                vk::PhysicalDeviceType::CPU => DeviceKind::Cpu,
                _ => DeviceKind::Other,
            },
            driver: format!(
                "{} {}",
                to_string(properties_1_2.driver_name_as_c_str()),
                to_string(properties_1_2.driver_info_as_c_str())
            ),
            vulkan: (vk::api_version_major(core.api_version), vk::api_version_minor(core.api_version)),
            memory_bytes: local_heaps.map(|heap| heap.size).max().unwrap_or(0),
            float64: features.shader_float64 == vk::TRUE,
            lacks: requirements.into_iter().find(|(is_met, _)| !is_met).map(|(_, name)| name),
        }
    }
}

impl Drop for Instance {
    fn drop(&mut self) {
        // SAFETY: a device owns its instance, so no child object of the instance remains.
        unsafe {
            if let Some((utils, messenger)) = &self.messenger {
                utils.destroy_debug_utils_messenger(*messenger, None);
            }
            if self.is_owned {
                self.raw.destroy_instance(None);
            }
        }
    }
}

/// Loads the system's Vulkan loader once. It is never unloaded.
fn load_entry() -> Result<&'static ash::Entry> {
    static LOADER: OnceLock<Result<ash::Entry, ash::LoadingError>> = OnceLock::new();
    // SAFETY: the loader's initializers are sound on any thread, and it is never unloaded.
    LOADER.get_or_init(|| unsafe { ash::Entry::load() }).as_ref().map_err(|cause| {
        Error::new(ErrorKind::Device, format!("no Vulkan loader found: {cause}"))
            .with_help("use the device `cpu`, or install libvulkan1 and mesa-vulkan-drivers on Debian and Ubuntu")
    })
}

fn no_driver_error() -> Error {
    Error::new(ErrorKind::Device, "no Vulkan driver found")
        .with_help("use the device `cpu`, or install a driver, such as mesa-vulkan-drivers on Debian and Ubuntu")
}

/// The debug messenger's callback: forwards a validation message to the log.
unsafe extern "system" fn log_validation_message(
    _: vk::DebugUtilsMessageSeverityFlagsEXT,
    _: vk::DebugUtilsMessageTypeFlagsEXT,
    data: *const vk::DebugUtilsMessengerCallbackDataEXT,
    user_data: *mut c_void,
) -> vk::Bool32 {
    // SAFETY: Vulkan passes valid callback data.
    let message = unsafe { (*data).message_as_c_str() };
    // SAFETY: `user_data` points to the instance's log, which outlives the messenger.
    let log = unsafe { &*user_data.cast::<Log>() };
    log(LogLevel::Error, &message.unwrap_or_default().to_string_lossy());
    vk::FALSE
}
