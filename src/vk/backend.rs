//! Implements the back-end interface for a Vulkan device.

use std::any::Any;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::buffer::Buffer;
use super::compiler::Compiler;
use super::executable::VulkanExecutable;
use super::interop::ImportedPages;
use super::tier::Interpreter;
use super::{Copies, Device, Gpu, Instance};
use crate::backend::{Backend, Executable, HostAccess, ImportedMemory, PlaneSize, PlaneView, Planes, Threads};
use crate::error::usage_error;
use crate::plan::Target;
use crate::{Context, DeviceInfo, DeviceKind, Options, Picture, Plan, Residence, Result, Statistics, cost};

pub(crate) struct VulkanBackend {
    /// The first tier, if the device uses one.
    pub(super) interpreter: Option<Interpreter>,
    pub(super) compiler: Compiler,
    pub(super) gpu: Gpu,
    threads: Threads,
}

impl VulkanBackend {
    /// The list is empty if there is no loader or no driver.
    pub fn list_devices() -> Vec<DeviceInfo> {
        let devices = Instance::new(false, None).and_then(|instance| instance.enumerate_devices());
        devices.into_iter().flatten().map(|(_, info)| info).collect()
    }

    /// Opens the best device that matches `selector`: an index, or part of a name.
    pub fn open(options: &Options, selector: &str) -> Result<Self> {
        let instance = Instance::new(options.validation, options.log.clone())?;
        Self::new(Device::open(instance, Some(selector), options.faults.clone())?, options)
    }

    /// Opens the best usable device that is not a software driver, if there is one.
    pub fn open_gpu(options: &Options) -> Result<Option<Self>> {
        let has_gpu = |instance: &Instance| {
            instance.select_device(None).is_ok_and(|(_, info)| info.kind != DeviceKind::Cpu && info.lacks.is_none())
        };
        match Instance::new(false, options.log.clone()).ok().filter(has_gpu) {
            None => Ok(None),
            Some(_) if options.validation => Self::open(options, "").map(Some),
            Some(instance) => Self::new(Device::open(instance, None, options.faults.clone())?, options).map(Some),
        }
    }

    pub(super) fn new(device: Arc<Device>, options: &Options) -> Result<Self> {
        let compiler = Compiler::new(&device, options)?;
        Ok(Self {
            #[cfg(feature = "compiler")]
            interpreter: Interpreter::compile(&device.info, &compiler, options.first_tier)?,
            #[cfg(not(feature = "compiler"))]
            interpreter: None,
            compiler,
            gpu: Gpu::new(device, options.pool_bytes)?,
            threads: Threads::new(options),
        })
    }
}

impl Context {
    pub(super) fn gpu(&self) -> Result<&Gpu> {
        let backend: &dyn Any = self.backend();
        backend.downcast_ref::<VulkanBackend>().map(|backend| &backend.gpu).ok_or_else(|| {
            usage_error("Vulkan objects need a context on the host's device, but the context's device is `cpu`")
                .with_help("create the context by borrowing your Vulkan device")
        })
    }
}

impl Backend for VulkanBackend {
    fn info(&self) -> &DeviceInfo {
        &self.gpu.device.info
    }

    fn target(&self) -> Target {
        let is_software = self.info().kind == DeviceKind::Cpu;
        Target {
            costs: if is_software { &cost::SOFTWARE } else { &cost::GPU },
            has_exact_sqrt: is_software,
            has_f64: self.info().float64,
            has_host: true,
        }
    }

    fn threads(&self) -> &Threads {
        &self.threads
    }

    fn accepts_host_memory(&self) -> bool {
        false
    }

    unsafe fn import_memory(self: Arc<Self>, bytes: *mut [u8]) -> Result<Box<dyn ImportedMemory>> {
        // SAFETY: the caller guarantees the memory.
        Ok(Box::new(unsafe { ImportedPages::new(self, bytes) }?))
    }

    fn prepare(self: Arc<Self>, plan: &Plan) -> Result<Box<dyn Executable>> {
        Ok(Box::new(VulkanExecutable::new(self, plan)?))
    }

    fn allocate_plane(&self, stride: usize, size: PlaneSize, residence: Residence) -> Result<PlaneView> {
        self.gpu.allocate_plane(stride, size, residence.into(), None)
    }

    fn transfer_planes(&self, planes: &[PlaneView], picture: &Picture, residence: Residence) -> Result<Planes> {
        let memory = self.gpu.resolve_memory(residence.into());
        let mut copies = Copies::new(&self.gpu);
        let transfer = |(index, plane): (usize, &PlaneView)| match plane.memory() == memory && !plane.is_external() {
            true => Ok(plane.clone()),
            false => copies.duplicate(plane, picture.pooled_stride(index), memory),
        };
        let planes = planes.iter().enumerate().map(transfer).collect::<Result<_>>()?;
        copies.submit()?;
        Ok(planes)
    }

    fn copy_planes(&self, sources: &[PlaneView], destinations: &[PlaneView]) -> Result<()> {
        let mut copies = Copies::new(&self.gpu);
        let mut pairs =
            sources.iter().zip(destinations).filter(|(source, destination)| !source.has_same_start(destination));
        pairs.try_for_each(|(source, destination)| copies.copy(source, destination))?;
        copies.submit()
    }

    fn is_ready(&self, plane: &PlaneView) -> Result<bool> {
        self.gpu.has_completed(&plane.buffer().last_write)
    }

    fn wait_for(&self, plane: &PlaneView, access: HostAccess) -> Result<()> {
        let Buffer { last_write, last_access, .. } = plane.buffer();
        self.gpu.wait(match access {
            HostAccess::Read => last_write,
            HostAccess::Write => last_access,
        })
    }

    fn statistics(&self) -> Statistics {
        let counters = &self.gpu.device.counters;
        Statistics {
            dispatches: counters.dispatches.load(Relaxed),
            interpreted: counters.interpreted_dispatches.load(Relaxed),
            submissions: counters.submissions.load(Relaxed),
            allocations: counters.allocations.load(Relaxed),
            buffer_bytes: counters.buffer_bytes.load(Relaxed),
            ..self.compiler.statistics()
        }
    }

    fn save_cache(&self) {
        self.compiler.save_cache();
    }
}
