//! A kernel: everything that determines its SPIR-V.

use super::spirv::words;
#[cfg(feature = "compiler")]
use crate::expr::{Callee, Instruction};
use crate::expr::{Function, Type};
#[cfg(feature = "compiler")]
use crate::templates::{BuiltIn, TemplateId};

/// A compute shader and its interface. It holds no size, time, parameter or user's literal, so it is the key under which
/// SPIR-V is cached.
///
/// Binding 0 of set 0 is the uniform block, with slot `n` at byte `8 * n`. The storage buffers follow from binding 1.
/// The entry point is `main`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Kernel {
    pub source: KernelSource,
    /// The type of each slot of the uniform block.
    pub uniforms: Vec<Type>,
    pub bindings: Vec<Binding>,
}

/// The code of a kernel.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum KernelSource {
    #[cfg(feature = "compiler")]
    Template(FilledTemplate),
    /// The first tier's bytecode interpreter.
    #[cfg(feature = "compiler")]
    Interpreter,
    /// SPIR-V from a bundle, with the name of the template that it was compiled from.
    Precompiled { name: String, spirv: Vec<u32> },
}

/// A template with its holes filled.
#[cfg(feature = "compiler")]
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct FilledTemplate {
    pub id: TemplateId,
    /// The body of each hole. A hole with a result keeps its own body if its function here has no results.
    pub hole_bodies: Vec<Function>,
    /// The number of pixel groups and rows outside which `hole_store` does nothing, if the template has no such test.
    pub store_extent: Option<[Instruction; 2]>,
    /// What each `Op::Call` calls.
    pub callees: Vec<Callee>,
}

#[cfg(feature = "compiler")]
impl FilledTemplate {
    /// The number of rows that an invocation computes, if the template is one of the two for map passes.
    pub fn map_row_count(&self) -> Option<u32> {
        match self.id {
            TemplateId::BuiltIn(BuiltIn::Map) => Some(1),
            TemplateId::BuiltIn(BuiltIn::MapPairs) => Some(2),
            _ => None,
        }
    }

    /// Whether it contains code from a user's module.
    pub fn has_user_code(&self) -> bool {
        matches!(self.id, TemplateId::User(_)) || !self.callees.is_empty()
    }

    fn uses_f64(&self) -> bool {
        let mut instructions = self.hole_bodies.iter().flat_map(|body| &body.instructions);
        matches!(&self.id, TemplateId::User(module) if module.uses_f64)
            || self.callees.iter().any(|callee| callee.module.uses_f64)
            || instructions.any(|instruction| instruction.ty == Type::F64)
    }
}

impl Kernel {
    /// The maximum number of slots in a uniform block: the 16 KiB that every Vulkan device can bind.
    pub const MAX_UNIFORM_SLOTS: usize = 2048;

    /// The name of its template.
    pub fn name(&self) -> &str {
        match &self.source {
            #[cfg(feature = "compiler")]
            KernelSource::Template(template) => template.id.name(),
            #[cfg(feature = "compiler")]
            KernelSource::Interpreter => "interpreter",
            KernelSource::Precompiled { name, .. } => name,
        }
    }

    #[cfg(feature = "compiler")]
    pub fn filled_template(&self) -> Option<&FilledTemplate> {
        if let KernelSource::Template(template) = &self.source { Some(template) } else { None }
    }

    pub fn precompiled_spirv(&self) -> Option<&[u32]> {
        match &self.source {
            KernelSource::Precompiled { spirv, .. } => Some(spirv),
            #[cfg(feature = "compiler")]
            _ => None,
        }
    }

    /// The functions in its holes, if it is a filled template.
    pub fn hole_bodies(&self) -> &[Function] {
        match &self.source {
            #[cfg(feature = "compiler")]
            KernelSource::Template(template) => &template.hole_bodies,
            _ => &[],
        }
    }

    /// The total length of its holes' functions.
    pub fn instruction_count(&self) -> usize {
        self.hole_bodies().iter().map(|body| body.instructions.len()).sum()
    }

    /// How the kernel accesses each storage descriptor, from binding 1.
    pub fn descriptors(&self) -> impl Iterator<Item = Access> {
        self.bindings.iter().flat_map(|binding| std::iter::repeat_n(binding.access, binding.window_count as usize))
    }

    /// Whether the kernel needs the device's `shaderFloat64`.
    pub fn uses_f64(&self) -> bool {
        match &self.source {
            #[cfg(feature = "compiler")]
            KernelSource::Template(template) => template.uses_f64(),
            #[cfg(feature = "compiler")]
            KernelSource::Interpreter => true,
            KernelSource::Precompiled { spirv, .. } => words::float_widths(spirv).any(|width| width == 64),
        }
    }
}

/// A storage buffer of a kernel: an array of 32-bit words.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Binding {
    pub access: Access,
    /// The number of descriptors that it occupies. If there are several, each covers the next [`Self::WINDOW_BYTES`].
    pub window_count: u32,
}

impl Binding {
    /// The range of a storage buffer that every Vulkan device can bind.
    pub const WINDOW_BYTES: usize = 1 << 27;
}

/// How a kernel accesses a buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Access {
    Read,
    Write,
    /// Reads it and sets bits in it, atomically.
    Report,
}
