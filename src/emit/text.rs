//! Writes kernels in the shading languages, through Naga, with their specialization constants as literals.

use naga::back::{glsl, hlsl, msl, wgsl};
use naga::valid::ModuleInfo;
use naga::{Module, ResourceBinding, ShaderStage};

use super::pipelines::{Pipeline, entry_point_name, has_user_code};
use crate::specialize::ir::{Constants, ModuleBuilder};
use crate::specialize::spirv::{bounds_check_policies, validate_module};
use crate::{Error, ErrorKind, Result};

/// Metal's last buffer slot, where Naga expects the lengths of the others. Kernels do not read them.
const LENGTHS_SLOT: u8 = 30;

fn unsupported_error(language: &str, cause: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Unsupported, format!("{language} cannot express a kernel of this graph: {cause}"))
}

/// Builds one module with these kernels, numbered from `first_index`.
fn build_module(
    pipelines: &[Pipeline],
    first_index: usize,
    uses_bitcast_functions: bool,
) -> Result<(Module, ModuleInfo)> {
    let mut module = Module::default();
    for (index, Pipeline { kernel, constants }) in pipelines.iter().enumerate() {
        let builder = ModuleBuilder::new(module, kernel);
        let builder = if uses_bitcast_functions { builder.with_bitcast_functions() } else { builder };
        module = builder.add_entry_point(kernel, Constants::Known(constants), entry_point_name(first_index + index));
    }
    let info = validate_module(&module)?;
    Ok((module, info))
}

/// Each binding of the pipelines, with its number.
fn list_bindings(module: &Module) -> impl Iterator<Item = (ResourceBinding, u32)> {
    module
        .global_variables
        .iter()
        .filter_map(|(_, variable)| variable.binding)
        .map(|binding| (binding, binding.binding))
}

pub(super) fn write_wgsl(pipelines: &[Pipeline]) -> Result<String> {
    let (module, info) = build_module(pipelines, 0, false)?;
    wgsl::write_string(&module, &info, wgsl::WriterFlags::empty()).map_err(|error| unsupported_error("WGSL", error))
}

/// GLSL has one entry point, so the preprocessor selects the kernel.
pub(super) fn write_glsl(pipelines: &[Pipeline]) -> Result<String> {
    const VERSION: &str = "#version 450 core\n";
    let mut output = format!("{VERSION}#ifndef PIXJIT_KERNEL\n#define PIXJIT_KERNEL 0\n#endif\n");
    for (index, pipeline) in pipelines.iter().enumerate() {
        let (module, info) = build_module(std::slice::from_ref(pipeline), index, pipeline.kernel.uses_f64())?;
        let binding_map = list_bindings(&module).map(|(binding, number)| (binding, number as u8)).collect();
        let options = glsl::Options {
            version: glsl::Version::Desktop(450),
            writer_flags: glsl::WriterFlags::empty(),
            binding_map,
            ..glsl::Options::default()
        };
        let stage = ShaderStage::Compute;
        let entry =
            glsl::PipelineOptions { shader_stage: stage, entry_point: entry_point_name(index), multiview: None };
        let checks = bounds_check_policies(has_user_code([pipeline]));
        let mut text = String::new();
        let written = glsl::Writer::new(&mut text, &module, &info, &options, &entry, checks)
            .and_then(|mut writer| writer.write());
        written.map_err(|error| unsupported_error("GLSL", error))?;
        // Naga cannot write GLSL's casts between a `double` and its words, so they replace its placeholders.
        for (function, body) in ModuleBuilder::BITCAST_FUNCTIONS.into_iter().zip(GLSL_BITCAST_FUNCTIONS) {
            if let Some(start) = text.find(&format!(" {function}(")) {
                let length = text[start..].find('}').expect("the definition comes before the calls");
                text.replace_range(start..start + length, &format!(" {function}{body}"));
            }
        }
        output += &format!("\n#if PIXJIT_KERNEL == {index}\n{}#endif\n", text.trim_start_matches(VERSION));
    }
    Ok(output)
}

const GLSL_BITCAST_FUNCTIONS: [&str; 2] = [
    "(double number) {\n    return ivec2(unpackDouble2x32(number));\n",
    "(ivec2 pair) {\n    return packDouble2x32(uvec2(pair));\n",
];

pub(super) fn write_hlsl(pipelines: &[Pipeline]) -> Result<String> {
    let (module, info) = build_module(pipelines, 0, false)?;
    let to_target = |(binding, register)| (binding, hlsl::BindTarget { register, ..hlsl::BindTarget::default() });
    let binding_map = list_bindings(&module).map(to_target).collect();
    let options = hlsl::Options { binding_map, force_loop_bounding: false, ..hlsl::Options::default() };
    let mut text = String::new();
    let written = hlsl::Writer::new(&mut text, &options, &hlsl::PipelineOptions::default()).write(&module, &info, None);
    let entries = written.map_err(|error| unsupported_error("HLSL", error))?.entry_point_names;
    let text = text.lines().map(|line| expand_zero_array(line).unwrap_or_else(|| line.into()) + "\n").collect();
    entries.into_iter().find_map(Result::err).map_or(Ok(text), |error| Err(unsupported_error("HLSL", error)))
}

/// Turns `a = (float4[2])0;`, which glslang rejects, into `a = { (float4)0, (float4)0 };`.
fn expand_zero_array(declaration: &str) -> Option<String> {
    let (variable, array) = declaration.strip_suffix("])0;")?.split_once("] = (")?;
    let (element, length) = array.split_once('[')?;
    let zeros = vec![format!("({element})0"); length.parse().ok()?];
    let is_declared = variable.trim_start().contains(&format!("{element} "));
    is_declared.then(|| format!("{variable}] = {{ {} }};", zeros.join(", ")))
}

pub(super) fn write_msl(pipelines: &[Pipeline]) -> Result<String> {
    let (module, info) = build_module(pipelines, 0, false)?;
    if list_bindings(&module).any(|(_, number)| number >= LENGTHS_SLOT.into()) {
        return Err(unsupported_error("Metal", format!("it takes more than {LENGTHS_SLOT} buffers")));
    }
    let to_target =
        |(binding, number)| (binding, msl::BindTarget { buffer: Some(number as u8), mutable: true, ..<_>::default() });
    let resources = list_bindings(&module).map(to_target).collect();
    let resources = msl::EntryPointResources { resources, sizes_buffer: Some(LENGTHS_SLOT), ..<_>::default() };
    let options = msl::Options {
        lang_version: (2, 1),
        per_entry_point_map: (0..pipelines.len()).map(|index| (entry_point_name(index), resources.clone())).collect(),
        bounds_check_policies: bounds_check_policies(has_user_code(pipelines)),
        force_loop_bounding: false,
        ..msl::Options::default()
    };
    let written = msl::write_string(&module, &info, &options, &msl::PipelineOptions::default());
    let (text, entries) = written.map_err(|error| unsupported_error("Metal", error))?;
    entries
        .entry_point_names
        .into_iter()
        .find_map(Result::err)
        .map_or(Ok(text), |error| Err(unsupported_error("Metal", error)))
}
