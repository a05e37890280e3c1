//! Lists, selects and opens devices.
//!
//! - Input: [`Options`], and optionally the plan and length of a job.
//! - Output: a [`Context`] on the selected device.
//! - Invariants: this is the only module that chooses a back end, so the runtime depends on none. Selecting `cpu` does
//!   not load Vulkan.

use crate::cpu::CpuBackend;
#[cfg(feature = "vulkan")]
use crate::vk::VulkanBackend;
use crate::{Context, DeviceInfo, Options, Plan, Result};

// Estimates. Opening a GPU and its transfers were timed on an H200.
const GPU_OPENING_SECONDS: f64 = 0.8;
/// Submitting a frame and waiting for it.
const GPU_SECONDS_PER_FRAME: f64 = 50e-6;
/// Uploads plus downloads, from and to the application's own memory.
const GPU_BYTES_PER_SECOND: f64 = 20e9;
/// For one thread, counting each lane.
const CPU_INSTRUCTIONS_PER_SECOND: f64 = 10e9;

impl Context {
    /// Opens the device that [`Options::device`] selects.
    pub fn new(options: &Options) -> Result<Self> {
        let open_cpu = |instruction_set| Ok(Self::with_backend(CpuBackend::open(options, instruction_set)?, options));
        let selector = options.get_selector();
        let lowercase = selector.to_lowercase();
        match lowercase.split_once(':') {
            Some((CpuBackend::NAME, instruction_set)) => open_cpu(Some(instruction_set)),
            _ if lowercase == CpuBackend::NAME || selector.parse() == Ok(CpuBackend::INDEX) => open_cpu(None),
            _ if selector.is_empty() => {
                #[cfg(feature = "vulkan")]
                if let Some(backend) = VulkanBackend::open_gpu(options)? {
                    return Ok(Self::with_backend(backend, options));
                }
                open_cpu(None)
            }
            #[cfg(feature = "vulkan")]
            _ => Ok(Self::with_backend(VulkanBackend::open(options, selector)?, options)),
            #[cfg(not(feature = "vulkan"))]
            _ => Err(crate::Error::new(crate::ErrorKind::Device, format!("no device matches `{selector}`"))
                .with_help("the only device is `cpu`, as pixjit was built without the feature `vulkan`")),
        }
    }

    /// Every Vulkan device of this machine, then `cpu`.
    pub fn devices() -> Result<Vec<DeviceInfo>> {
        let devices = [CpuBackend::describe(None)?];
        #[cfg(feature = "vulkan")]
        let devices = VulkanBackend::list_devices().into_iter().chain(devices);
        Ok(Vec::from_iter(devices))
    }
}

impl Options {
    /// Adapts the default device to a job whose frames start and end in host memory. It selects `cpu` if that is
    /// estimated to finish `frame_count` frames of `plan` before a GPU has been opened and has transferred them.
    /// `None` means a long job of unknown length. A version 1 bundle, which only Vulkan runs, gets the best Vulkan device,
    /// even a software one. If [`Self::device`] is set, nothing changes.
    #[must_use]
    pub fn for_host_frames(mut self, plan: &Plan, frame_count: Option<u64>) -> Self {
        if !self.get_selector().is_empty() {
            return self;
        }
        self.device = match CpuBackend::estimate_frame_work(plan) {
            Ok(work) => is_cpu_faster(plan, work / self.resolve_thread_count() as f64, frame_count)
                .then(|| CpuBackend::NAME.into()),
            Err(_) => {
                let usable = Context::devices().unwrap_or_default().into_iter().filter(|device| device.lacks.is_none());
                usable.min_by_key(|device| device.kind).map(|device| device.index.to_string())
            }
        };
        self
    }

    fn get_selector(&self) -> &str {
        self.device.as_deref().unwrap_or_default().trim()
    }
}

/// The GPU's arithmetic is not counted, as it is much faster than the transfers wherever the choice is close.
fn is_cpu_faster(plan: &Plan, work_per_thread: f64, frame_count: Option<u64>) -> bool {
    let links = (0..plan.input_count).chain(plan.outputs.iter().copied());
    let transferred_bytes: f64 = links.map(|link| plan.links[link].picture.packed_bytes() as f64).sum();
    let opening_share = frame_count.map_or(0.0, |count| GPU_OPENING_SECONDS / count as f64);
    let gpu_seconds = opening_share + GPU_SECONDS_PER_FRAME + transferred_bytes / GPU_BYTES_PER_SECOND;
    work_per_thread / CPU_INSTRUCTIONS_PER_SECOND <= gpu_seconds
}
