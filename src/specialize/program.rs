//! A program as Vulkan runs it: a function on the host, then dispatches of kernels.

use std::sync::Arc;

use super::{Access, Kernel};
use crate::expr::{Function, ScalarInterpreter};
use crate::plan::{BufferId, HostInput};

/// The lowered program of each stage of a plan.
#[derive(Debug)]
pub(crate) struct KernelPlan {
    pub programs: Vec<KernelProgram>,
}

impl KernelPlan {
    /// The dispatches of every stage.
    pub fn dispatches(&self) -> impl Iterator<Item = &Dispatch> {
        self.programs.iter().flat_map(|program| &program.dispatches)
    }
}

/// One stage's program, lowered.
#[derive(Clone, Debug)]
pub(crate) struct KernelProgram {
    /// What `host_function` reads.
    pub inputs: Vec<KernelInput>,
    /// Computes every value that is constant for a frame. Its results fill the uniform blocks.
    pub host_function: Function,
    pub buffers: Vec<WordBuffer>,
    /// Sorted by level.
    pub dispatches: Vec<Dispatch>,
    /// The buffer of each plane of each output.
    pub outputs: Vec<Vec<BufferId>>,
    /// The number of words in the status buffer.
    pub status_word_count: usize,
}

/// A number that the host function reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum KernelInput {
    Host(HostInput),
    /// The stride in bytes with which a buffer is bound for this frame.
    Stride(BufferId),
}

/// Rows of 32-bit words on the device. A stride must be a multiple of 16.
#[derive(Clone, Copy, Debug)]
pub(crate) struct WordBuffer {
    pub role: BufferRole,
    /// The bytes of a row that hold samples.
    pub row_bytes: usize,
    /// The bytes of a row that kernels may access, since they read and write whole pixel groups.
    pub padded_row_bytes: usize,
    /// The stride of a pooled buffer. An input or output may be bound with another.
    pub stride: usize,
    pub row_count: usize,
    /// Whether kernels access each word once, in order, so that host memory can be bound without a copy.
    pub is_streamed: bool,
}

/// The origin and lifetime of a buffer: the plan's [`Role`](crate::plan::Role)s, and the status words.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum BufferRole {
    Input {
        input: usize,
        plane: usize,
    },
    Transient,
    Persistent,
    /// Zeroed for each frame.
    Status,
}

/// One execution of a kernel.
#[derive(Clone, Debug)]
pub(crate) struct Dispatch {
    pub label: String,
    pub kernel: Arc<Kernel>,
    /// The specialization constants, by id.
    pub constants: Vec<i32>,
    /// For each slot of the uniform block, the index of a result of the host function.
    pub uniforms: Vec<u32>,
    /// The buffer of each of the kernel's bindings.
    pub buffers: Vec<BufferId>,
    /// The number of workgroups along x and y.
    pub workgroup_counts: [u32; 2],
    /// The level of its pass.
    pub level: u32,
    /// Whether it may run long enough for a driver's watchdog, so that it must be split into timed bands.
    pub needs_bands: bool,
    /// The number of workgroups that the size of its code shows to be quick on any device, or 0.
    pub safe_workgroup_count: u32,
}

impl Dispatch {
    /// The buffers that it accesses in a way that `filter` accepts.
    pub fn buffers_with(&self, filter: fn(Access) -> bool) -> impl Iterator<Item = BufferId> + Clone {
        let bound = self.kernel.bindings.iter().zip(&self.buffers);
        bound.filter(move |(binding, _)| filter(binding.access)).map(|(_, &buffer)| buffer)
    }
}

impl KernelProgram {
    /// Whether a dispatch fills tables, and so does not run for every frame.
    pub fn writes_persistent_buffer(&self, dispatch: &Dispatch) -> bool {
        let mut outputs = dispatch.buffers_with(|access| access == Access::Write);
        outputs.any(|buffer| self.buffers[buffer].role == BufferRole::Persistent)
    }

    /// A dispatch's uniform block, once `interpreter` has run the host function.
    pub fn uniform_block<'a>(
        &'a self,
        interpreter: &'a ScalarInterpreter,
        dispatch: &'a Dispatch,
    ) -> impl Iterator<Item = u64> {
        dispatch.uniforms.iter().map(|&result| interpreter.result_bits(&self.host_function, result as usize))
    }
}

/// A kernel as the interpreter runs it, with the same workgroups.
pub(crate) struct Bytecode {
    /// The start of the uniform block. The kernel's own slots follow.
    pub slots: Vec<u64>,
    /// For each of the interpreter's bindings, the index of the kernel's binding, or `None` if it is unused.
    pub bindings: Vec<Option<usize>>,
}
