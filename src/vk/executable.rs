//! A plan lowered to kernels for one Vulkan device.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Instant;

use super::VulkanBackend;
use super::compiler::{PipelineKey, generate_spirv};
use super::runner::VulkanRunner;
use crate::backend::{Executable, Runner};
use crate::specialize::KernelPlan;
use crate::{CompileTimes, Plan, Result};

pub(super) struct VulkanExecutable {
    kernels: Arc<KernelPlan>,
    backend: Arc<VulkanBackend>,
}

impl VulkanExecutable {
    /// Uses the plan's precompiled kernels, or else lowers its passes.
    pub fn new(backend: Arc<VulkanBackend>, plan: &Plan) -> Result<Self> {
        let kernels = match plan.precompiled.clone().map(Arc::downcast) {
            Some(Ok(kernels)) => kernels,
            #[cfg(feature = "compiler")]
            _ => Arc::new(crate::specialize::lower_plan(plan, backend.profile())?),
            #[cfg(not(feature = "compiler"))]
            _ => unreachable!("without the compiler, every plan comes from a bundle"),
        };
        Ok(Self { kernels, backend })
    }
}

#[cfg(feature = "compiler")]
impl VulkanBackend {
    fn profile(&self) -> crate::specialize::DeviceProfile {
        crate::specialize::DeviceProfile {
            target: crate::backend::Backend::target(self),
            is_software: self.gpu.device.info.kind == crate::DeviceKind::Cpu,
            max_binding_bytes: self.gpu.device.properties.limits.max_storage_buffer_range,
        }
    }
}

impl Executable for VulkanExecutable {
    fn instruction_count(&self) -> usize {
        let host_functions = self.kernels.programs.iter().map(|program| program.host_function.instructions.len());
        host_functions.chain(self.kernels.dispatches().map(|dispatch| dispatch.kernel.instruction_count())).sum()
    }

    fn create_runners(&self) -> Result<Vec<Box<dyn Runner>>> {
        // Every compile is started before any is waited for, so that they run in parallel.
        let create = |stage| VulkanRunner::new(self.backend.clone(), self.kernels.clone(), stage);
        let runners: Vec<_> = (0..self.kernels.programs.len()).map(create).collect();
        runners.into_iter().map(|mut runner| runner.wait_until_runnable().map(|()| Box::new(runner) as _)).collect()
    }

    fn time_compile(&self, includes_driver: bool) -> Result<CompileTimes> {
        let device = &self.backend.gpu.device;
        let start = Instant::now();
        let mut modules = HashMap::<_, _, ahash::RandomState>::default();
        for dispatch in self.kernels.dispatches() {
            if let Entry::Vacant(entry) = modules.entry(&dispatch.kernel) {
                entry.insert(generate_spirv(&dispatch.kernel, device)?);
            }
        }
        let front_end = start.elapsed();
        let keys: HashSet<_> = self.kernels.dispatches().filter(|_| includes_driver).map(PipelineKey::new).collect();
        let start = Instant::now();
        let create = |key: &PipelineKey| key.create_pipeline(device, &modules[&key.kernel], None);
        let _pipelines = keys.iter().map(create).collect::<Result<Vec<_>>>()?;
        Ok(CompileTimes { front_end, driver: start.elapsed() })
    }
}
