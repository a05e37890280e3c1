//! Kernel templates: compute shaders with holes.
//!
//! - Input: the `.wgsl` files in this directory, which the build script compiles to Naga IR, or a user's module.
//! - Output: a [`Template`], and for each built-in one a generated module with its typed bindings: `Bindings` has a field
//!   for each `override` and hole, each hole has a structure with its arguments, such as `fold::Accumulate`, and each
//!   `const` of type `i32` is repeated.
//! - Invariants: a function named `hole_*` is a hole, whose body is replaced. An `override` of type `i32` becomes a
//!   specialization constant. A template binds no resources, and accesses frames and parameters only through its holes.

mod template;

use std::any::Any;
use std::sync::OnceLock;

pub(crate) use template::{Hole, Template, exported_name, naga_scalar, naga_type, read_signature};

use crate::expr::{Dag, ModuleRef, Type, Value};

include!(concat!(env!("OUT_DIR"), "/templates.rs"));

/// Identifies a template.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum TemplateId {
    BuiltIn(BuiltIn),
    User(ModuleRef),
}

/// A template, with everything that fills it.
pub(crate) struct Instantiation<'d> {
    pub template: TemplateId,
    /// The value of each `override`.
    pub constants: Vec<i32>,
    /// For each hole, the components of its result, or its stores if it has no result. A hole with a result and no
    /// components keeps its own body.
    pub hole_bodies: Vec<Vec<Value<'d>>>,
}

impl TemplateId {
    pub fn name(&self) -> &'static str {
        match self {
            Self::BuiltIn(template) => BUILT_IN[*template as usize].0,
            Self::User(_) => "custom",
        }
    }

    pub fn template(&self) -> &Template {
        match self {
            Self::BuiltIn(template) => template.template(),
            Self::User(module) => Template::of_module(module),
        }
    }
}

impl BuiltIn {
    /// The template, which is decoded on first use.
    pub fn template(self) -> &'static Template {
        static DECODED: [OnceLock<Template>; BUILT_IN.len()] = [const { OnceLock::new() }; BUILT_IN.len()];
        DECODED[self as usize].get_or_init(|| {
            let (name, ir) = BUILT_IN[self as usize];
            let module = postcard::from_bytes(ir).expect("the build script wrote valid IR");
            Template::new(module).unwrap_or_else(|error| panic!("template `{name}`: {error}"))
        })
    }
}

impl Template {
    /// The contents of a user's module that has been loaded.
    pub fn of_module(module: &ModuleRef) -> &Self {
        module.decoded.as_deref().and_then(<dyn Any + Send + Sync>::downcast_ref).expect("the module has been loaded")
    }
}
