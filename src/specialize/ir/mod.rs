//! Naga IR: fills a template's holes with functions, and links them with users' modules.

mod constants;
mod function;
mod interpreter;
mod link;
mod lower;
mod measure;
mod module;
mod primitive;

pub(crate) use constants::Constants;
#[cfg(feature = "runtime")]
pub(crate) use interpreter::primitive_opcodes;
use link::Linker;
use lower::Body;
pub(crate) use measure::{InlinedSize, measure_block};
pub(crate) use module::ModuleBuilder;

use super::{Kernel, KernelSource};
use crate::templates::{BuiltIn, interpreter::HOLES};

/// Returns a module with the kernel as its entry point `main`.
pub(crate) fn build_module(kernel: &Kernel) -> naga::Module {
    ModuleBuilder::new(naga::Module::default(), kernel).add_entry_point(kernel, Constants::Placeholders, "main".into())
}

impl ModuleBuilder {
    /// Returns the module, with the kernel added as an entry point of this name.
    pub fn add_entry_point(mut self, kernel: &Kernel, constants: Constants, name: String) -> naga::Module {
        let template = match &kernel.source {
            KernelSource::Template(filled) => filled.id.template(),
            KernelSource::Interpreter => BuiltIn::Interpreter.template(),
            KernelSource::Precompiled { .. } => unreachable!("a precompiled kernel has no IR"),
        };
        let mut linker = Linker::new(&template.module, constants);
        for (index, hole) in template.holes.iter().enumerate() {
            let Some(filled) = kernel.filled_template() else {
                linker.replace_function(hole.function, self.define_interpreter_hole(HOLES[index], hole, kernel));
                continue;
            };
            let function = &filled.hole_bodies[index];
            // Only `hole_store` has no result.
            let extent = filled.store_extent.filter(|_| hole.signature.result.is_none());
            let body = Body { signature: &hole.signature, function, extent };
            // A map's only hole is inlined, since Naga processes one function faster than two.
            if filled.map_row_count().is_some() {
                linker.copy_entry_point_inlining(&mut self, name, body);
                return self.module;
            }
            if hole.signature.result.is_none() || !function.results.is_empty() {
                linker.replace_function(hole.function, self.define_function(&hole.name, body));
            }
        }
        linker.copy_entry_point(&mut self.module, name);
        self.module
    }
}
