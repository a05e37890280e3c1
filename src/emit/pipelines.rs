//! Combines a graph's kernels into one module, with an entry point for each.

use std::sync::Arc;

use crate::Result;
use crate::specialize::ir::{Constants, ModuleBuilder};
use crate::specialize::spirv::{validate_module, write_module};
use crate::specialize::{FilledTemplate, Kernel};

/// A kernel with values for its specialization constants.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct Pipeline {
    pub kernel: Arc<Kernel>,
    pub constants: Vec<i32>,
}

/// The name of a kernel's entry point. Naga would rename one that ended in a digit.
pub(super) fn entry_point_name(index: usize) -> String {
    format!("kernel{index}_main")
}

pub(super) fn has_user_code<'a>(pipelines: impl IntoIterator<Item = &'a Pipeline>) -> bool {
    pipelines.into_iter().filter_map(|pipeline| pipeline.kernel.filled_template()).any(FilledTemplate::has_user_code)
}

/// Returns SPIR-V whose specialization constants the host must set.
pub(super) fn write_spirv(pipelines: &[Pipeline]) -> Result<Vec<u32>> {
    let mut module = naga::Module::default();
    for (index, Pipeline { kernel, .. }) in pipelines.iter().enumerate() {
        module = ModuleBuilder::new(module, kernel).add_entry_point(
            kernel,
            Constants::Placeholders,
            entry_point_name(index),
        );
    }
    write_module(&module, &validate_module(&module)?, has_user_code(pipelines))
}
