//! What runs a dispatch: its own pipeline, or the interpreter until that has been compiled.

use std::sync::Arc;

use super::compiler::{Job, PipelineKey};
use super::{Pipeline, VulkanBackend};
use crate::Result;
use crate::specialize::{Bytecode, Dispatch, Kernel};

/// The first tier's pipeline.
#[derive(Clone)]
pub(super) struct Interpreter {
    pub kernel: Arc<Kernel>,
    pipeline: Arc<Pipeline>,
    /// Whether it runs every frame, so that a kernel's own pipeline is never compiled.
    is_final_tier: bool,
}

#[cfg(feature = "compiler")]
impl Interpreter {
    /// Compiles the interpreter, if the device can run it and `first_tier` calls for it.
    pub fn compile(
        device: &crate::DeviceInfo,
        compiler: &super::compiler::Compiler,
        first_tier: crate::FirstTier,
    ) -> Result<Option<Self>> {
        let is_final_tier = first_tier == crate::FirstTier::On;
        let is_worthwhile = first_tier == crate::FirstTier::Auto && device.kind != crate::DeviceKind::Cpu;
        if !(device.float64 && (is_final_tier || is_worthwhile)) {
            return Ok(None);
        }
        let kernel = crate::specialize::bytecode::create_interpreter_kernel();
        let pipeline =
            compiler.request(PipelineKey { kernel: kernel.clone(), constants: Default::default() }).wait()?;
        Ok(Some(Self { kernel, pipeline, is_final_tier }))
    }
}

/// A kernel as the interpreter runs it.
pub(super) struct InterpretedKernel {
    pub interpreter: Interpreter,
    pub bytecode: Bytecode,
}

pub(super) enum Tier {
    Compiled(Arc<Pipeline>),
    /// With the job that compiles its replacement, if there is one.
    Interpreted(InterpretedKernel, Option<Arc<Job>>),
    /// The interpreter cannot run the kernel, so frames wait for the job.
    Compiling(Arc<Job>),
}

impl Tier {
    /// Finds or requests a dispatch's pipeline, without waiting.
    pub fn new(backend: &VulkanBackend, dispatch: &Dispatch) -> Self {
        #[cfg(feature = "compiler")]
        let interpret = || {
            let interpreter = backend.interpreter.clone()?;
            Some(InterpretedKernel {
                interpreter,
                bytecode: crate::specialize::bytecode::encode_kernel(&dispatch.kernel)?,
            })
        };
        #[cfg(not(feature = "compiler"))]
        let interpret = || None;
        if backend.interpreter.as_ref().is_some_and(|interpreter| interpreter.is_final_tier)
            && let Some(kernel) = interpret()
        {
            return Self::Interpreted(kernel, None);
        }
        let key = PipelineKey::new(dispatch);
        if let Some(pipeline) = backend.compiler.find_cached(&key) {
            return Self::Compiled(pipeline);
        }
        let job = backend.compiler.request(key);
        match interpret() {
            Some(kernel) => Self::Interpreted(kernel, Some(job)),
            None => Self::Compiling(job),
        }
    }

    /// Returns the pipeline to run now, and the bytecode if that is the interpreter's. Waits if there is neither.
    pub fn select_pipeline(&mut self) -> Result<(&Arc<Pipeline>, Option<&InterpretedKernel>)> {
        if let Self::Interpreted(_, Some(job)) = self
            && let Some(pipeline) = job.pipeline()
        {
            *self = Self::Compiled(pipeline.clone());
        }
        match self {
            Self::Compiled(pipeline) => Ok((pipeline, None)),
            Self::Interpreted(kernel, _) => Ok((&kernel.interpreter.pipeline, Some(kernel))),
            Self::Compiling(_) => self.wait_compiled().and_then(|()| self.select_pipeline()),
        }
    }

    /// Waits for the dispatch's own pipeline, if that has been requested.
    pub fn wait_compiled(&mut self) -> Result<()> {
        if let Self::Interpreted(_, Some(job)) | Self::Compiling(job) = self {
            *self = Self::Compiled(job.wait()?);
        }
        Ok(())
    }
}
