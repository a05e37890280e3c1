//! Compiles kernels to pipelines on worker threads, with a cache of SPIR-V and a cache of pipelines.

use std::collections::VecDeque;
use std::hash::{Hash, Hasher};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Condvar, Mutex, OnceLock, PoisonError, Weak};
use std::thread::{self, JoinHandle};
use std::time::Instant;

use smallvec::SmallVec;

use super::{Descriptor, Device, ExitDelay, Pipeline, PipelineCache, tuning};
use crate::cache::{Cache, weigh_code};
use crate::expr::Function;
use crate::lock::lock;
use crate::specialize::{Access, Dispatch, Kernel, spirv};
use crate::{Error, ErrorKind, LogLevel, Options, Result, Statistics};

/// Drivers' compilers recurse, and an application's threads may have small stacks.
const STACK_BYTES: usize = 64 << 20;

/// Everything that determines a pipeline.
#[derive(Clone, PartialEq, Eq)]
pub(super) struct PipelineKey {
    pub kernel: Arc<Kernel>,
    pub constants: SmallVec<i32, 8>,
}

/// Hashes a sample of the instructions, so that the time does not grow with the formula.
impl Hash for PipelineKey {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.constants.hash(state);
        for Function { instructions, .. } in self.kernel.hole_bodies() {
            instructions.len().hash(state);
            instructions.iter().step_by(instructions.len() / 16 + 1).for_each(|instruction| instruction.hash(state));
        }
    }
}

impl PipelineKey {
    pub fn new(dispatch: &Dispatch) -> Self {
        Self { kernel: dispatch.kernel.clone(), constants: dispatch.constants.as_slice().into() }
    }

    /// Compiles the kernel's SPIR-V with the driver.
    pub fn create_pipeline(
        &self,
        device: &Arc<Device>,
        spirv: &[u32],
        cache: Option<&PipelineCache>,
    ) -> Result<Pipeline> {
        if self.kernel.uses_f64() && !device.info.float64 {
            let error = Error::new(ErrorKind::Unsupported, format!("{} lacks shaderFloat64", device.info.name));
            return Err(error.with_help("add `precision=fast` to the filter's options"));
        }
        let uses_texels = uses_texel_buffers(&self.kernel, device);
        let buffers = self.kernel.descriptors().map(|access| match access {
            Access::Read if uses_texels => Descriptor::UniformTexel,
            _ => Descriptor::Storage,
        });
        Pipeline::new(device, spirv, &self.constants, self.kernel.uniforms.len(), buffers.collect(), cache)
    }
}

/// A requested pipeline. Dropping the job cancels the request, unless it has started.
pub(super) struct Job {
    key: PipelineKey,
    result: OnceLock<Result<Arc<Pipeline>>>,
}

impl Job {
    /// The pipeline, if it has been compiled.
    pub fn pipeline(&self) -> Option<&Arc<Pipeline>> {
        self.result.get()?.as_ref().ok()
    }

    pub fn wait(&self) -> Result<Arc<Pipeline>> {
        self.result.wait().clone()
    }
}

pub(super) struct Compiler {
    state: Arc<CompilerState>,
    threads: Vec<JoinHandle<()>>,
}

/// What the threads share.
struct CompilerState {
    modules: Cache<Arc<Kernel>, Vec<u32>>,
    pipelines: Cache<PipelineKey, Pipeline>,
    driver_cache: Option<PipelineCache>,
    /// The references are weak, so that dropping a job cancels it. `None` once the threads must stop.
    queue: Mutex<Option<VecDeque<Weak<Job>>>>,
    changed: Condvar,
    device: Arc<Device>,
}

impl Compiler {
    pub fn new(device: &Arc<Device>, options: &Options) -> Result<Self> {
        let state = CompilerState {
            modules: Cache::new(options.cache_entries, |kernel: &Arc<Kernel>, _| {
                weigh_code(kernel.instruction_count())
            }),
            pipelines: Cache::new(options.cache_entries, |key: &PipelineKey, _| {
                weigh_code(key.kernel.instruction_count())
            }),
            driver_cache: options
                .cache_folder
                .as_ref()
                .map(|directory| PipelineCache::load(device, directory))
                .transpose()?,
            queue: Mutex::new(Some(VecDeque::new())),
            changed: Condvar::new(),
            device: device.clone(),
        };
        let mut compiler = Self { state: Arc::new(state), threads: Vec::new() };
        let (min_count, max_count) = tuning::COMPILE_THREADS.into_inner();
        for _ in 0..thread::available_parallelism().map_or(min_count, |count| count.get().clamp(min_count, max_count)) {
            let state = compiler.state.clone();
            let builder = thread::Builder::new().stack_size(STACK_BYTES).name("pixjit-compile".into());
            let thread = builder.spawn(move || state.run_worker());
            let to_error = |cause| Error::new(ErrorKind::Memory, format!("cannot start a thread: {cause}"));
            compiler.threads.push(thread.map_err(to_error)?);
        }
        Ok(compiler)
    }

    /// The pipeline, if it has been compiled.
    pub fn find_cached(&self, key: &PipelineKey) -> Option<Arc<Pipeline>> {
        self.state.pipelines.get(key)
    }

    /// Queues a job for a pipeline, or returns the queued one.
    pub fn request(&self, key: PipelineKey) -> Arc<Job> {
        let mut queue = lock(&self.state.queue);
        let queue = queue.get_or_insert_default();
        queue.retain(|job| job.strong_count() > 0);
        queue.iter().filter_map(Weak::upgrade).find(|job| job.key == key).unwrap_or_else(|| {
            let job = Arc::new(Job { key, result: OnceLock::new() });
            queue.push_back(Arc::downgrade(&job));
            self.state.changed.notify_one();
            job
        })
    }

    pub fn save_cache(&self) {
        self.state.driver_cache.iter().for_each(PipelineCache::save);
    }

    pub fn statistics(&self) -> Statistics {
        let CompilerState { modules, pipelines, queue, .. } = &*self.state;
        let queued_compiles = lock(queue).as_ref().map_or(0, VecDeque::len);
        Statistics {
            modules: modules.statistics(),
            pipelines: pipelines.statistics(),
            queued_compiles,
            ..<_>::default()
        }
    }
}

impl Drop for Compiler {
    fn drop(&mut self) {
        *lock(&self.state.queue) = None;
        self.state.changed.notify_all();
        self.threads.drain(..).for_each(|thread| drop(thread.join()));
    }
}

impl CompilerState {
    fn run_worker(&self) {
        while let Some(job) = self.wait_for_job() {
            let delay = ExitDelay::new();
            // A panic would otherwise leave a graph waiting for ever.
            let result = delay.as_ref().map_err(Error::clone).and_then(|_| {
                let result = catch_unwind(AssertUnwindSafe(|| self.compile_pipeline(&job.key)));
                result.unwrap_or_else(|_| Err(Error::new(ErrorKind::Internal, "a compile panicked")))
            });
            let _ = job.result.set(result);
            // The job may hold the last reference to its pipeline.
            drop((job, delay));
        }
    }

    fn wait_for_job(&self) -> Option<Arc<Job>> {
        let mut queue = lock(&self.queue);
        loop {
            match queue.as_mut()?.pop_front().map(|job| job.upgrade()) {
                Some(Some(job)) => return Some(job),
                Some(None) => {}
                None => queue = self.changed.wait(queue).unwrap_or_else(PoisonError::into_inner),
            }
        }
    }

    fn compile_pipeline(&self, key: &PipelineKey) -> Result<Arc<Pipeline>> {
        let kernel = &key.kernel;
        let device = &self.device;
        self.pipelines.get_or_try_insert_with(key, || {
            let start = Instant::now();
            let module = self.modules.get_or_try_insert_with(kernel, || generate_spirv(kernel, device));
            let pipeline = module.and_then(|module| key.create_pipeline(device, &module, self.driver_cache.as_ref()));
            let name = kernel.name();
            let time = start.elapsed();
            match &pipeline {
                Ok(_) => device.log(LogLevel::Info, format_args!("compiled a {name} kernel in {time:.1?}")),
                Err(error) => device.log(LogLevel::Warning, format_args!("cannot compile a {name} kernel: {error}")),
            }
            pipeline
        })
    }
}

/// Precompiled kernels keep the storage buffers that they were compiled with.
fn uses_texel_buffers(kernel: &Kernel, device: &Device) -> bool {
    device.uses_texel_buffers && kernel.precompiled_spirv().is_none()
}

/// Returns a kernel's SPIR-V, adapted to a device.
pub(super) fn generate_spirv(kernel: &Kernel, device: &Device) -> Result<Vec<u32>> {
    let words = spirv::compile_kernel(kernel)?;
    #[cfg(feature = "compiler")]
    let words = if uses_texel_buffers(kernel, device) { spirv::convert_to_texel_buffers(&words) } else { words };
    Ok(device.float_controls.apply(words))
}
