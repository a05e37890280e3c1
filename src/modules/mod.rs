//! What a graph can use beyond its own text: users' shader modules, files of formula functions, and built formulas.
//!
//! - Input: WGSL, SPIR-V, module files and formula text, which the host adds to a [`Library`] or lets it resolve.
//! - Output: a [`Module`] for each shader, and the imports that formulas and the `template` filter name.
//! - Invariants: a module has been validated and linked once, so a graph that uses it cannot fail to compile because of
//!   it. It binds no resources. A library reads only what its host allows.

mod file;
mod library;
mod module;
mod source;
mod validation;

pub(crate) use library::Entry;
pub use library::Library;
pub use module::Module;
