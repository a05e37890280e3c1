//! Bundles: stored plans that run without the compiler.
//!
//! - Input: a [`Plan`], or a bundle file of any version.
//! - Output: a file of the latest version, or a validated plan with its precompiled kernels.
//! - Invariants: a file's contents are the JSON of its version's frozen types, so renaming an in-memory type cannot
//!   change them. Each version migrates to the next, and only the latest converts to and from a plan.

mod frozen;
#[cfg(all(test, feature = "compiler"))]
mod tests;
mod v1;
mod v2;
mod validation;

use crate::container::FileKind;
use crate::{Plan, Result};

const BUNDLE: FileKind = FileKind { name: "bundle", signature: *b"\x89PJBNDL\n", latest_version: 2 };

impl Plan {
    /// Reads what `pixjit compile --emit bundle` wrote, in this release or an earlier one.
    ///
    /// A damaged bundle is an error. Its kernels go to the Vulkan driver as they are, so trust a
    /// bundle as you would a program.
    pub fn from_bundle(bundle: &[u8]) -> Result<Self> {
        let contents = match BUNDLE.decode(bundle)? {
            (1, json) => serde_json::from_slice::<v1::Bundle>(json).map(v2::Bundle::from),
            (_, json) => serde_json::from_slice(json),
        };
        let contents = contents.map_err(|error| BUNDLE.corruption_error(error))?;
        let (plan, kernels) = contents.to_plan().map_err(|cause| BUNDLE.corruption_error(cause))?;
        validation::validate_plan(&plan, &kernels).map_err(|cause| BUNDLE.corruption_error(cause))?;
        Ok(Self { precompiled: Some(std::sync::Arc::new(kernels)), ..plan })
    }
}

/// Compiles a plan's kernels to SPIR-V, and returns the bundle file.
#[cfg(feature = "compiler")]
pub(crate) fn write_bundle(plan: &Plan, mut kernels: crate::specialize::KernelPlan) -> Result<Vec<u8>> {
    use crate::specialize::{KernelSource, spirv::compile_kernel};

    for dispatch in kernels.programs.iter_mut().flat_map(|program| &mut program.dispatches) {
        let source =
            KernelSource::Precompiled { name: dispatch.kernel.name().into(), spirv: compile_kernel(&dispatch.kernel)? };
        std::sync::Arc::make_mut(&mut dispatch.kernel).source = source;
    }
    let json = serde_json::to_vec(&v2::Bundle::from_plan(plan, &kernels));
    Ok(BUNDLE.encode(&json.expect("the frozen types have no fallible serialization")))
}
