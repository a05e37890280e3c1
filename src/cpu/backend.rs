//! Implements the back-end interface for the host's cores.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use super::jit::InstructionSet;
use super::kernel::Kernel;
use super::memory::Pool;
use super::program::CpuProgram;
use super::runner::CpuRunner;
use crate::backend::{
    Backend, Executable, HostAccess, HostMemory, ImportedMemory, PlaneSize, PlaneView, Planes, Runner, Strided,
    Threads, query_memory_limit,
};
use crate::plan::{Role, Target};
use crate::{
    CompileTimes, DeviceInfo, DeviceKind, Faults, FirstTier, LogLevel, Options, Picture, Plan, Residence, Result,
    Statistics, cost,
};

pub(crate) struct CpuBackend {
    info: DeviceInfo,
    instruction_set: InstructionSet,
    first_tier: FirstTier,
    faults: Option<Arc<Faults>>,
    pool: Arc<Pool>,
    pub(super) threads: Threads,
    pass_count: AtomicU64,
    interpreted_pass_count: AtomicU64,
}

struct CpuExecutable {
    programs: Vec<Arc<CpuProgram>>,
    backend: Arc<CpuBackend>,
}

impl CpuBackend {
    pub const NAME: &str = "cpu";
    /// It is fixed, since finding the index after the last Vulkan device would load Vulkan.
    pub const INDEX: usize = usize::MAX;

    /// `instruction_set` names one that the processor has. The default is the widest.
    pub fn describe(instruction_set: Option<&str>) -> Result<DeviceInfo> {
        Ok(DeviceInfo {
            index: Self::INDEX,
            name: Self::NAME.into(),
            kind: DeviceKind::Cpu,
            driver: format!("pixjit, {}", InstructionSet::select(instruction_set)?.name()),
            vulkan: (0, 0),
            memory_bytes: query_memory_limit(),
            float64: true,
            lacks: None,
        })
    }

    /// An estimate of the instructions for one frame of each stage, counting each lane. Tables are not included.
    pub fn estimate_frame_work(plan: &Plan) -> Result<f64> {
        let mut work = 0.0;
        for stage in &plan.stages {
            let program = CpuProgram::new(&stage.program)?;
            let is_transient = |&id: &usize| program.layouts[id].role != Role::Persistent;
            let passes = program.passes.iter().filter(|pass| pass.written_buffers.iter().any(is_transient));
            work += passes.map(|pass| program.estimate_work(pass) as f64).sum::<f64>();
        }
        Ok(work)
    }

    /// `instruction_set` is as for [`Self::describe`].
    pub fn open(options: &Options, instruction_set: Option<&str>) -> Result<Self> {
        let info = Self::describe(instruction_set)?;
        let instruction_set = InstructionSet::select(instruction_set)?;
        let threads = Threads::new(options);
        if let Some(log) = &options.log {
            log(LogLevel::Info, &format!("using cpu ({}) with a thread count of {}", info.driver, threads.count()));
        }
        // The unused planes share the host's memory with the graphs, whose default budget is half of it.
        let pool_bytes = (options.pool_bytes as u64).min(info.memory_bytes / 4) as usize;
        Ok(Self {
            info,
            instruction_set,
            first_tier: options.first_tier,
            faults: options.faults.clone(),
            pool: Pool::new(pool_bytes),
            threads,
            pass_count: 0.into(),
            interpreted_pass_count: 0.into(),
        })
    }

    pub(super) fn compile_if_hot(&self, kernel: &Kernel, sample_count: usize) {
        kernel.compile_if_hot(sample_count, self.first_tier, self.instruction_set);
    }

    pub(super) fn count_pass(&self, is_interpreted: bool) {
        self.pass_count.fetch_add(1, Relaxed);
        self.interpreted_pass_count.fetch_add(is_interpreted.into(), Relaxed);
    }

    /// A pooled plane, filled with a pattern if [`Faults::poison`] is set.
    pub(super) fn allocate_poisoned(&self, stride: usize, size: PlaneSize) -> Result<PlaneView> {
        let mut plane = self.pool.allocate_plane(stride, size)?;
        if self.faults.as_ref().is_some_and(|faults| faults.poison.load(Relaxed)) {
            plane.write(self)?.fill(0xA5);
        }
        Ok(plane)
    }

    /// A pooled copy of a plane.
    pub(super) fn duplicate_plane(&self, source: &PlaneView, stride: usize) -> Result<PlaneView> {
        let copy = self.pool.allocate_plane(stride, source.size())?;
        self.copy_plane(source, &copy).map(|()| copy)
    }

    /// Copies the rows that both planes have.
    fn copy_plane(&self, source: &PlaneView, destination: &PlaneView) -> Result<()> {
        let size = (source.size().0.min(destination.size().0), source.size().1.min(destination.size().1));
        let from = Strided { bytes: source.host_slice()?.cast_const(), stride: source.stride() };
        let to = Strided { bytes: destination.host_slice()?, stride: destination.stride() };
        // SAFETY: the views keep their memory alive, and the runtime passes only a destination that nothing else accesses.
        unsafe { self.threads.copy_raw(from, to, size, false) };
        Ok(())
    }
}

impl Backend for CpuBackend {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn target(&self) -> Target {
        Target { costs: &cost::CPU, has_exact_sqrt: true, has_f64: true, has_host: true }
    }

    fn threads(&self) -> &Threads {
        &self.threads
    }

    fn accepts_host_memory(&self) -> bool {
        true
    }

    unsafe fn import_memory(self: Arc<Self>, bytes: *mut [u8]) -> Result<Box<dyn ImportedMemory>> {
        // SAFETY: the caller guarantees the memory.
        Ok(Box::new(unsafe { HostMemory::new(bytes, None) }))
    }

    fn prepare(self: Arc<Self>, plan: &Plan) -> Result<Box<dyn Executable>> {
        let programs = plan.stages.iter().map(|stage| CpuProgram::new(&stage.program).map(Arc::new));
        Ok(Box::new(CpuExecutable { programs: programs.collect::<Result<_>>()?, backend: self }))
    }

    fn allocate_plane(&self, stride: usize, size: PlaneSize, _: Residence) -> Result<PlaneView> {
        self.pool.allocate_plane(stride, size)
    }

    fn transfer_planes(&self, planes: &[PlaneView], picture: &Picture, _: Residence) -> Result<Planes> {
        let transfer = |(index, plane): (usize, &PlaneView)| match plane.is_external() {
            true => self.duplicate_plane(plane, picture.pooled_stride(index)),
            false => Ok(plane.clone()),
        };
        planes.iter().enumerate().map(transfer).collect()
    }

    fn copy_planes(&self, sources: &[PlaneView], destinations: &[PlaneView]) -> Result<()> {
        let mut pairs =
            sources.iter().zip(destinations).filter(|(source, destination)| !source.has_same_start(destination));
        pairs.try_for_each(|(source, destination)| self.copy_plane(source, destination))
    }

    fn is_ready(&self, _: &PlaneView) -> Result<bool> {
        Ok(true)
    }

    fn wait_for(&self, _: &PlaneView, _: HostAccess) -> Result<()> {
        Ok(())
    }

    fn statistics(&self) -> Statistics {
        Statistics {
            dispatches: self.pass_count.load(Relaxed),
            interpreted: self.interpreted_pass_count.load(Relaxed),
            allocations: self.pool.allocation_count.load(Relaxed),
            buffer_bytes: self.pool.total_bytes.load(Relaxed),
            ..Statistics::default()
        }
    }

    /// Generating machine code is faster than reading it from a file.
    fn save_cache(&self) {}
}

impl CpuExecutable {
    fn kernels(&self) -> impl Iterator<Item = &Kernel> {
        self.programs.iter().flat_map(|program| &program.functions).map(|function| &function.kernel)
    }
}

impl Executable for CpuExecutable {
    fn instruction_count(&self) -> usize {
        let host_functions = self.programs.iter().map(|program| program.host_function.instructions.len());
        host_functions.chain(self.kernels().map(Kernel::instruction_count)).sum()
    }

    fn create_runners(&self) -> Result<Vec<Box<dyn Runner>>> {
        let create = |program: &Arc<CpuProgram>| Box::new(CpuRunner::new(self.backend.clone(), program.clone())) as _;
        Ok(self.programs.iter().map(create).collect())
    }

    fn time_compile(&self, includes_driver: bool) -> Result<CompileTimes> {
        let start = Instant::now();
        self.kernels()
            .filter(|_| includes_driver)
            .for_each(|kernel| drop(kernel.compile(self.backend.instruction_set)));
        Ok(CompileTimes { front_end: Duration::ZERO, driver: start.elapsed() })
    }
}
