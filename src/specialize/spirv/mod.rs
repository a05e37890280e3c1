//! SPIR-V: writing it from Naga IR, and the passes over its words that add what Naga cannot write.

#[cfg(feature = "compiler")]
mod patch;
#[cfg(all(feature = "compiler", feature = "runtime"))]
mod texels;
pub(crate) mod words;
#[cfg(feature = "compiler")]
mod writer;

#[cfg(all(feature = "compiler", feature = "runtime"))]
pub(crate) use texels::convert_to_texel_buffers;
#[cfg(feature = "compiler")]
pub(crate) use writer::{bounds_check_policies, validate_module, write_module};

use super::{Kernel, KernelSource};
use crate::Result;

/// Returns the SPIR-V of a kernel, validated by Naga unless it is precompiled.
pub(crate) fn compile_kernel(kernel: &Kernel) -> Result<Vec<u32>> {
    #[cfg(feature = "compiler")]
    let write = |has_user_code| {
        let module = super::ir::build_module(kernel);
        write_module(&module, &validate_module(&module)?, has_user_code)
    };
    match &kernel.source {
        #[cfg(feature = "compiler")]
        KernelSource::Template(template) => write(template.has_user_code()),
        // The interpreter writes each register before reading it, and zeroing them would dominate a short formula.
        #[cfg(feature = "compiler")]
        KernelSource::Interpreter => Ok(patch::remove_private_initializers(&write(false)?)),
        KernelSource::Precompiled { spirv, .. } => Ok(spirv.clone()),
    }
}
