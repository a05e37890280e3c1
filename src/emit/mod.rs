//! Compiles graphs ahead of time: kernels for another host to run, or a bundle for pixjit's runtime.
//!
//! - Input: a [`Script`], its input streams, and an [`Emit`] kind.
//! - Output: the bytes of one file.
//! - Invariants: no device is used, and the output runs on any device with the features that it names. Except in a
//!   bundle, kernels need no host function: each uniform is a plain input such as the time or a stride.

mod header;
mod pipelines;
mod reflection;
mod text;

use crate::bundle::write_bundle;
use crate::plan::Target;
use crate::specialize::{DeviceProfile, lower_plan};
use crate::{Result, Script, Stream};
use reflection::Reflection;

/// What [`Script::emit`] produces. Kernels form one module, with an entry point for each.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Emit<'a> {
    /// The kernels as SPIR-V 1.5, for Vulkan 1.2.
    Spirv,
    /// How to run the kernels: buffers, passes, bindings, uniforms, constants and dispatch sizes.
    Json,
    /// A C header with the SPIR-V and the reflection as tables. Its symbols start with this name.
    Header(&'a str),
    /// The whole graph, for [`Plan::from_bundle`](crate::Plan::from_bundle).
    Bundle,
    /// A C header with the bundle as an array of this name.
    BundleHeader(&'a str),
    /// The kernels as WGSL.
    Wgsl,
    /// The kernels as GLSL 4.50. The macro `PIXJIT_KERNEL` selects one.
    Glsl,
    /// The kernels as HLSL, for shader model 5.1.
    Hlsl,
    /// The kernels in Metal's language.
    Msl,
}

impl Script {
    /// Compiles the graph for these inputs and for any device. It needs no device.
    pub fn emit(&self, inputs: &[Stream], kind: Emit) -> Result<Vec<u8>> {
        let target = Target {
            // HLSL rounds a `double` and takes its square root as a `float`, and WGSL cannot access its bits.
            has_f64: !matches!(kind, Emit::Wgsl | Emit::Hlsl | Emit::Msl),
            has_host: matches!(kind, Emit::Bundle | Emit::BundleHeader(_)),
            ..Target::GPU
        };
        let plan = self.plan_for(inputs, target)?;
        let kernels = lower_plan(&plan, DeviceProfile::portable(target))?;
        let reflect = || Reflection::new(&plan, &kernels);
        Ok(match kind {
            Emit::Spirv => {
                pipelines::write_spirv(&reflect()?.pipelines)?.into_iter().flat_map(u32::to_le_bytes).collect()
            }
            Emit::Json => {
                (serde_json::to_string_pretty(&reflect()?).expect("the reflection is plain data") + "\n").into()
            }
            Emit::Header(name) => {
                let reflection = reflect()?;
                let spirv = pipelines::write_spirv(&reflection.pipelines)?;
                header::write_kernel_header(name, self.text(), &reflection, &spirv)?.into()
            }
            Emit::Bundle => write_bundle(&plan, kernels)?,
            Emit::BundleHeader(name) => {
                header::write_bundle_header(name, self.text(), &write_bundle(&plan, kernels)?)?.into()
            }
            Emit::Wgsl => text::write_wgsl(&reflect()?.pipelines)?.into(),
            Emit::Glsl => text::write_glsl(&reflect()?.pipelines)?.into(),
            Emit::Hlsl => text::write_hlsl(&reflect()?.pipelines)?.into(),
            Emit::Msl => text::write_msl(&reflect()?.pipelines)?.into(),
        })
    }
}
