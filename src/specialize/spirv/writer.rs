//! Validates Naga modules and writes them as SPIR-V.

use std::cell::RefCell;

use naga::back::spv::{self, ZeroInitializeWorkgroupMemoryMode as Zeroing};
use naga::proc::{BoundsCheckPolicies, BoundsCheckPolicy};
use naga::valid::{Capabilities, ModuleInfo, ValidationFlags, Validator};

use super::patch::patch_module;
use crate::{Error, ErrorKind, Result};

// These keep their allocations from one kernel to the next.
thread_local! {
    static VALIDATOR: RefCell<Validator> = Validator::new(ValidationFlags::all(), Capabilities::FLOAT64).into();
    /// Indexed by whether the kernel has a user's code.
    static WRITERS: RefCell<[spv::Writer; 2]> = [false, true].map(create_writer).into();
}

/// Array indices are clamped in a kernel that has a user's code.
pub(crate) fn bounds_check_policies(has_user_code: bool) -> BoundsCheckPolicies {
    let index = if has_user_code { BoundsCheckPolicy::Restrict } else { BoundsCheckPolicy::Unchecked };
    BoundsCheckPolicies { index, ..BoundsCheckPolicies::default() }
}

pub(crate) fn validate_module(module: &naga::Module) -> Result<ModuleInfo> {
    let result = VALIDATOR.with_borrow_mut(|validator| validator.validate(module));
    result.map_err(|error| invalid_kernel_error(error.as_inner()))
}

pub(crate) fn write_module(module: &naga::Module, info: &ModuleInfo, has_user_code: bool) -> Result<Vec<u32>> {
    let mut words = Vec::with_capacity(2048);
    let result = WRITERS
        .with_borrow_mut(|writers| writers[usize::from(has_user_code)].write(module, info, None, &None, &mut words));
    result.map(|()| patch_module(words)).map_err(|error| invalid_kernel_error(&error))
}

fn create_writer(has_user_code: bool) -> spv::Writer {
    let options = spv::Options {
        lang_version: (1, 5),
        flags: spv::WriterFlags::empty(),
        // Naga then expands packed dot products and byte packing, instead of requiring optional device features.
        capabilities: Some([spv::Capability::Float64].into_iter().collect()),
        // A formula's loops count their own iterations.
        force_loop_bounding: false,
        // Built-in templates write their shared memory before reading it.
        zero_initialize_workgroup_memory: if has_user_code { Zeroing::Polyfill } else { Zeroing::None },
        emit_int_div_checks: has_user_code,
        bounds_check_policies: bounds_check_policies(has_user_code),
        ..spv::Options::default()
    };
    spv::Writer::new(&options).expect("Naga supports SPIR-V 1.5")
}

fn invalid_kernel_error(error: &dyn std::fmt::Debug) -> Error {
    Error::new(ErrorKind::Internal, format!("pixjit generated an invalid kernel: {error:?}"))
}
