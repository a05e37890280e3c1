//! The description of a device.

/// The type of a physical device, in order of preference.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum DeviceKind {
    /// A GPU with its own memory.
    Discrete,
    /// A GPU that shares the host's memory.
    Integrated,
    /// A virtual GPU, or a device of unspecified type.
    Other,
    /// pixjit's own CPU back end, or a software Vulkan driver such as lavapipe.
    Cpu,
}

/// A Vulkan device, or `cpu`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct DeviceInfo {
    /// The index in the loader's list of physical devices, or `usize::MAX` for `cpu`.
    pub index: usize,
    /// The name that the driver reports.
    pub name: String,
    /// The device type.
    pub kind: DeviceKind,
    /// The driver's name and version.
    pub driver: String,
    /// The major and minor version of Vulkan that it supports, or (0, 0) for `cpu`.
    pub vulkan: (u32, u32),
    /// The size of the largest device-local heap, or for `cpu` the memory that the process may use.
    pub memory_bytes: u64,
    /// Whether it has `shaderFloat64`, which FFmpeg's formulas need unless they can be narrowed.
    pub float64: bool,
    /// The missing requirement, if pixjit cannot use the device.
    pub lacks: Option<&'static str>,
}
