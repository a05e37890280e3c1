//! `pixjit compile` and `pixjit module`.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use pixjit::{Emit, limits};

use crate::args::{CompileArgs, EmitKind, ModuleArgs};
use crate::error::{Error, ErrorContext, Result};
use crate::files::write_atomically;
use crate::graph_source::GraphSource;
use crate::inspect::describe_inputs;

pub fn compile_graph(args: &CompileArgs) -> Result<()> {
    let source = GraphSource::read(&args.graph_args)?;
    let script = source.parse()?;
    let name = args.name.clone().unwrap_or_else(|| derive_c_name(&args.output));
    let kind = match args.emit {
        EmitKind::Spirv => Emit::Spirv,
        EmitKind::Json => Emit::Json,
        EmitKind::C => Emit::Header(&name),
        EmitKind::Bundle => Emit::Bundle,
        EmitKind::CBundle => Emit::BundleHeader(&name),
        EmitKind::Wgsl => Emit::Wgsl,
        EmitKind::Glsl => Emit::Glsl,
        EmitKind::Hlsl => Emit::Hlsl,
        EmitKind::Msl => Emit::Msl,
    };
    let bytes = script
        .emit(&describe_inputs(&args.graph_args, &script)?, kind)
        .map_err(|error| source.annotate_error(error))?;
    write_atomically(&args.output, &bytes, &[source.list_files(), args.graph_args.inputs.clone()].concat())
}

/// A C identifier from the file's stem. The suffix avoids collisions with C's keywords and library functions.
fn derive_c_name(path: &Path) -> String {
    let stem = path.file_stem().unwrap_or_default().to_string_lossy();
    let identifier = stem.replace(|character: char| !character.is_ascii_alphanumeric(), "_");
    let prefix = if identifier.starts_with(char::is_alphabetic) { "" } else { "a" };
    format!("{prefix}{identifier}_graph")
}

pub fn compile_module(ModuleArgs { source: path, output }: &ModuleArgs) -> Result<()> {
    let name = path.display().to_string();
    let mut source = Vec::new();
    File::open(path)
        .and_then(|file| file.take(limits::MODULE_BYTES as u64 + 1).read_to_end(&mut source))
        .context(&name)?;
    let module = pixjit::Module::compile(&source).map_err(|error| match error.span() {
        Some(_) => GraphSource::from_file(&name, String::from_utf8_lossy(&source).into()).annotate_error(error),
        None => Error::new(format!("{name}: {error}")),
    })?;
    write_atomically(output, module.file(), std::slice::from_ref(path))
}
