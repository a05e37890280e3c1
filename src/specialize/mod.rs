//! Specializes a plan for Vulkan: from passes to kernels, and from kernels to SPIR-V.
//!
//! - Input: a [`Plan`](crate::Plan), and the `DeviceProfile` to lower it for.
//! - Output: a [`KernelPlan`], in which each pass is a dispatch of a template with its holes filled; then SPIR-V for each
//!   [`Kernel`], or bytecode for the first tier's interpreter.
//! - Invariants: this module alone decides workgroup sizes, word packing, strides and specialization constants, and none
//!   of them changes a sample. A kernel depends only on a pass's structure; its sizes and literals are uniforms. No
//!   shader text is generated. Without the `compiler` feature only the data types remain, for bundles.

#[cfg(all(feature = "compiler", feature = "runtime"))]
pub(crate) mod bytecode;
#[cfg(feature = "compiler")]
pub(crate) mod ir;
mod kernel;
#[cfg(feature = "compiler")]
mod lower;
mod program;
pub(crate) mod spirv;
#[cfg(feature = "compiler")]
pub mod stages;

#[cfg(feature = "compiler")]
pub(crate) use kernel::FilledTemplate;
pub(crate) use kernel::{Access, Binding, Kernel, KernelSource};
#[cfg(feature = "compiler")]
pub(crate) use lower::{DeviceProfile, lower_plan};
pub(crate) use program::{BufferRole, Bytecode, Dispatch, KernelInput, KernelPlan, KernelProgram, WordBuffer};
