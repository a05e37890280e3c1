//! A host program with a validated Vulkan device of its own.

use std::cell::RefCell;
use std::ffi::c_void;
use std::sync::Mutex;

use ash::vk::{self, Handle};
use pixjit::{BorrowedDevice, Context, FirstTier, Options, Result, Timeline, VulkanImage};

pub struct Host {
    entry: ash::Entry,
    instance: ash::Instance,
    messenger: vk::DebugUtilsMessengerEXT,
    messages: Box<Mutex<Vec<String>>>,
    physical: vk::PhysicalDevice,
    device: ash::Device,
    /// Run in reverse order of creation.
    destructors: RefCell<Vec<Destructor>>,
}

type Destructor = Box<dyn FnOnce(&ash::Device)>;

unsafe extern "system" fn collect_message(
    _: vk::DebugUtilsMessageSeverityFlagsEXT,
    _: vk::DebugUtilsMessageTypeFlagsEXT,
    data: *const vk::DebugUtilsMessengerCallbackDataEXT,
    messages: *mut c_void,
) -> vk::Bool32 {
    // SAFETY: Vulkan passes valid data, and the pointer that the messenger was created with.
    let (message, messages) = unsafe { ((*data).message_as_c_str(), &*messages.cast::<Mutex<Vec<String>>>()) };
    messages.lock().unwrap().push(format!("{message:?}"));
    vk::FALSE
}

impl Host {
    pub fn new() -> Self {
        use vk::{DebugUtilsMessageSeverityFlagsEXT as Severity, DebugUtilsMessageTypeFlagsEXT as Type};
        let (index, messages) = (crate::common::vulkan_context_with(|_| ()).device().index, Box::<Mutex<_>>::default());
        let application = vk::ApplicationInfo::default().api_version(vk::API_VERSION_1_2);
        let layers = [c"VK_LAYER_KHRONOS_validation".as_ptr()];
        let extensions = [ash::ext::debug_utils::NAME.as_ptr(), ash::ext::validation_features::NAME.as_ptr()];
        let checks = [vk::ValidationFeatureEnableEXT::SYNCHRONIZATION_VALIDATION];
        let mut checks = vk::ValidationFeaturesEXT::default().enabled_validation_features(&checks);
        let instance = vk::InstanceCreateInfo::default().application_info(&application).push_next(&mut checks);
        let instance = instance.enabled_layer_names(&layers).enabled_extension_names(&extensions);
        let messenger = vk::DebugUtilsMessengerCreateInfoEXT::default()
            .message_severity(Severity::WARNING | Severity::ERROR)
            .message_type(Type::VALIDATION | Type::PERFORMANCE)
            .pfn_user_callback(Some(collect_message))
            .user_data((&raw const *messages).cast_mut().cast());
        let queues = [vk::DeviceQueueCreateInfo::default().queue_priorities(&[1.0])];
        let features = vk::PhysicalDeviceFeatures::default().shader_float64(true);
        let mut timelines = vk::PhysicalDeviceTimelineSemaphoreFeatures::default().timeline_semaphore(true);
        let device = vk::DeviceCreateInfo::default().queue_create_infos(&queues).enabled_features(&features);
        // SAFETY: plain creation, which the validation layers check.
        unsafe {
            let entry = ash::Entry::load().unwrap();
            let instance = entry.create_instance(&instance, None).unwrap();
            let utils = ash::ext::debug_utils::Instance::new(&entry, &instance);
            let messenger = utils.create_debug_utils_messenger(&messenger, None).unwrap();
            let physical = instance.enumerate_physical_devices().unwrap()[index];
            let device = instance.create_device(physical, &device.push_next(&mut timelines), None).unwrap();
            Self { entry, instance, messenger, messages, physical, device, destructors: RefCell::default() }
        }
    }

    /// Creates a context on this device, declaring `timelineSemaphore` and `shaderFloat64` as enabled or not.
    pub fn borrow_context(
        &self,
        [timelines, float64]: [bool; 2],
        configure: impl FnOnce(&mut BorrowedDevice),
    ) -> Result<Context> {
        let mut vulkan12_features = vk::PhysicalDeviceVulkan12Features::default().timeline_semaphore(timelines);
        let features = vk::PhysicalDeviceFeatures::default().shader_float64(float64);
        let features = vk::PhysicalDeviceFeatures2::default().features(features).push_next(&mut vulkan12_features);
        let mut borrowed = BorrowedDevice {
            get_instance_proc_addr: self.entry.static_fn().get_instance_proc_addr as *const c_void,
            instance: self.instance.handle().as_raw() as _,
            physical_device: self.physical.as_raw() as _,
            device: self.device.handle().as_raw() as _,
            features: (&raw const features).cast(),
            extensions: &[],
            queue_family: 0,
            queue_index: 0,
            queue_flags: 0,
            queue_lock: None,
        };
        configure(&mut borrowed);
        // SAFETY: the tests drop their contexts before their hosts.
        unsafe { Context::borrow(&borrowed, &Options { first_tier: FirstTier::Off, ..Options::default() }) }
    }

    fn defer_destruction(&self, destructor: impl FnOnce(&ash::Device) + 'static) {
        self.destructors.borrow_mut().push(Box::new(destructor));
    }

    fn allocate_memory(
        &self,
        requirements: vk::MemoryRequirements,
        flags: vk::MemoryPropertyFlags,
    ) -> vk::DeviceMemory {
        // SAFETY: the memory is freed after what is bound to it is last used.
        unsafe {
            let types = self.instance.get_physical_device_memory_properties(self.physical).memory_types;
            let is_suitable = |&index: &u32| {
                requirements.memory_type_bits >> index & 1 == 1 && types[index as usize].property_flags.contains(flags)
            };
            let info = vk::MemoryAllocateInfo::default().memory_type_index((0..32).find(is_suitable).unwrap());
            let memory = self.device.allocate_memory(&info.allocation_size(requirements.size), None).unwrap();
            self.defer_destruction(move |device| device.free_memory(memory, None));
            memory
        }
    }

    pub fn create_timeline(&self) -> Timeline {
        let mut kind = vk::SemaphoreTypeCreateInfo::default().semaphore_type(vk::SemaphoreType::TIMELINE);
        let info = vk::SemaphoreCreateInfo::default().push_next(&mut kind);
        // SAFETY: it is destroyed once the device is idle.
        unsafe {
            let semaphore = self.device.create_semaphore(&info, None).unwrap();
            self.defer_destruction(move |device| device.destroy_semaphore(semaphore, None));
            Timeline { semaphore: semaphore.as_raw(), value: 0 }
        }
    }

    pub fn signal(&self, Timeline { semaphore, value }: Timeline) {
        let info = vk::SemaphoreSignalInfo::default().semaphore(Handle::from_raw(semaphore)).value(value);
        // SAFETY: the semaphore is one of this host's.
        unsafe { self.device.signal_semaphore(&info) }.unwrap();
    }

    pub fn wait_for(&self, Timeline { semaphore, value }: Timeline) {
        let (semaphores, values) = ([Handle::from_raw(semaphore)], [value]);
        let info = vk::SemaphoreWaitInfo::default().semaphores(&semaphores).values(&values);
        // SAFETY: the semaphore is one of this host's.
        unsafe { self.device.wait_semaphores(&info, 60_000_000_000) }.unwrap();
    }

    pub fn supports_format(&self, format: vk::Format) -> bool {
        // SAFETY: the device is the instance's.
        let features = unsafe { self.instance.get_physical_device_format_properties(self.physical, format) };
        features.optimal_tiling_features.contains(vk::FormatFeatureFlags::TRANSFER_DST)
    }

    pub fn create_image(&self, format: vk::Format, width: u32, height: u32) -> VulkanImage {
        let info = vk::ImageCreateInfo::default()
            .image_type(vk::ImageType::TYPE_2D)
            .format(format)
            .extent(vk::Extent3D { width, height, depth: 1 })
            .mip_levels(1)
            .array_layers(1)
            .samples(vk::SampleCountFlags::TYPE_1)
            .usage(vk::ImageUsageFlags::TRANSFER_SRC | vk::ImageUsageFlags::TRANSFER_DST);
        // SAFETY: it is destroyed once the device is idle.
        unsafe {
            let image = self.device.create_image(&info, None).unwrap();
            let memory = self.allocate_memory(self.device.get_image_memory_requirements(image), Default::default());
            self.device.bind_image_memory(image, memory, 0).unwrap();
            self.defer_destruction(move |device| device.destroy_image(image, None));
            VulkanImage { image: image.as_raw(), layout: 0, queue_family: 0, ready: self.create_timeline() }
        }
    }

    /// Returns the buffer's handle and its mapping.
    pub fn create_buffer(&self, size: usize) -> (u64, *mut [u8]) {
        use vk::{BufferUsageFlags as Usage, MemoryPropertyFlags as Flags};
        let usage = Usage::STORAGE_BUFFER | Usage::TRANSFER_SRC | Usage::TRANSFER_DST;
        let info = vk::BufferCreateInfo::default().size(size as u64).usage(usage);
        // SAFETY: it is destroyed once the device is idle.
        unsafe {
            let buffer = self.device.create_buffer(&info, None).unwrap();
            let memory = self.allocate_memory(self.device.get_buffer_memory_requirements(buffer), Flags::HOST_COHERENT);
            self.device.bind_buffer_memory(buffer, memory, 0).unwrap();
            self.defer_destruction(move |device| device.destroy_buffer(buffer, None));
            let mapped = self.device.map_memory(memory, 0, vk::WHOLE_SIZE, Default::default()).unwrap();
            (buffer.as_raw(), std::ptr::slice_from_raw_parts_mut(mapped.cast(), size))
        }
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        // SAFETY: the contexts are gone, so nothing else uses the device.
        unsafe {
            self.device.device_wait_idle().unwrap();
            self.destructors.take().into_iter().rev().for_each(|destructor| destructor(&self.device));
            self.device.destroy_device(None);
            let utils = ash::ext::debug_utils::Instance::new(&self.entry, &self.instance);
            utils.destroy_debug_utils_messenger(self.messenger, None);
            self.instance.destroy_instance(None);
        }
        let messages = self.messages.lock().unwrap();
        assert!(
            messages.is_empty() || std::thread::panicking(),
            "the validation layers reported:\n{}",
            messages.join("\n")
        );
    }
}
