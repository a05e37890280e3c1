//! A user's compiled shader: a template with holes, or functions for formulas to call.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use super::file::{MODULE_FILE, read_file, write_file};
use super::source::parse_shader;
use super::validation::{is_template, validate_holes, validate_module};
use crate::expr::{Callee, ExternalFunction, Function, ModuleRef};
use crate::specialize::spirv::{compile_kernel, words};
use crate::specialize::{FilledTemplate, Kernel, KernelSource};
use crate::templates::{BuiltIn, Template, TemplateId, exported_name, read_signature};
use crate::{Error, ErrorKind, Result, limits};

/// Naga's front ends and its validator recurse, so they run on a stack of this size.
const STACK_BYTES: usize = 64 << 20;

/// Compiled shader code: a template for the `template` filter, or functions that formulas import.
///
/// ```
/// let module = pixjit::Module::compile(b"fn twice(x: f32) -> f32 { return 2 * x; }")?;
/// pixjit::Library::default().add("twice", module.file())?;
/// # Ok::<(), pixjit::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Module(ModuleRef);

impl Module {
    /// Compiles WGSL, or SPIR-V from another compiler. An error's span is in the WGSL.
    pub fn compile(source: &[u8]) -> Result<Self> {
        run_guarded(source, || {
            let ir = parse_shader(source)?;
            validate_module(&ir)?;
            let file = write_file(source, &ir);
            check_size(&file)?;
            Self::new(&file, ir)
        })
    }

    /// Reads a module file of this release or an earlier one.
    pub fn load(file: &[u8]) -> Result<Self> {
        run_guarded(file, || {
            let ir = read_file(file)?;
            let module = validate_module(&ir).and_then(|()| Self::new(file, ir));
            module.map_err(|error| MODULE_FILE.corruption_error(error.message()))
        })
    }

    /// The module file, which a [`Library`](crate::Library) accepts now or later.
    pub fn file(&self) -> &[u8] {
        &self.0.file
    }

    fn new(file: &[u8], mut ir: naga::Module) -> Result<Self> {
        let is_template = is_template(&ir);
        ir.entry_points.truncate(is_template.into());
        let template = Template::new(ir)?;
        if is_template {
            validate_holes(&template)?;
        }
        let mut module = Self(ModuleRef { file: file.into(), uses_f64: false, decoded: Some(Arc::new(template)) });
        module.0.uses_f64 = words::float_widths(&module.link_trial_kernel()?).any(|width| width == 64);
        Ok(module)
    }

    /// Compiles a kernel with all of the module's code, to report now what would otherwise fail when a graph runs.
    fn link_trial_kernel(&self) -> Result<Vec<u32>> {
        let id = self.template().map_or(TemplateId::BuiltIn(BuiltIn::Map), |_| TemplateId::User(self.0.clone()));
        let callable = self.exports().into_iter().filter(|function| function.signature.is_ok());
        let source = KernelSource::Template(FilledTemplate {
            hole_bodies: vec![Function::default(); id.template().holes.len()],
            store_extent: None,
            callees: callable.map(|function| function.callee.clone()).collect(),
            id,
        });
        compile_kernel(&Kernel { source, uniforms: Vec::new(), bindings: Vec::new() }).map_err(|error| {
            Error::new(ErrorKind::Unsupported, format!("the module cannot be linked ({})", error.message()))
        })
    }

    pub(crate) fn reference(&self) -> &ModuleRef {
        &self.0
    }

    /// The module as a template, if it is one.
    pub(crate) fn template(&self) -> Option<&Template> {
        Some(Template::of_module(&self.0)).filter(|template| !template.module.entry_points.is_empty())
    }

    /// The functions that formulas can import. A template has none.
    pub(super) fn exports(&self) -> Vec<Arc<ExternalFunction>> {
        let ir = &Template::of_module(&self.0).module;
        let to_export = |(_, function)| {
            let callee = Callee { module: self.0.clone(), name: exported_name(function)?.into() };
            Some(Arc::new(ExternalFunction { callee, signature: read_signature(ir, function, true) }))
        };
        ir.functions.iter().filter(|_| self.template().is_none()).filter_map(to_export).collect()
    }
}

fn check_size(bytes: &[u8]) -> Result<()> {
    let to_error = || Error::new(ErrorKind::Limit, format!("the module is larger than {} bytes", limits::MODULE_BYTES));
    (bytes.len() <= limits::MODULE_BYTES).ok_or_else(to_error)
}

/// Runs `create`, which passes `input` to Naga, on a large stack and with panics turned into errors.
fn run_guarded(input: &[u8], create: impl FnOnce() -> Result<Module>) -> Result<Module> {
    check_size(input)?;
    let result = catch_unwind(AssertUnwindSafe(|| stacker::grow(STACK_BYTES, create)));
    result
        .unwrap_or_else(|_| Err(Error::new(ErrorKind::Unsupported, "Naga, the shader compiler, failed on the module")))
}
