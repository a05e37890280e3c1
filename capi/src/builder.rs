//! Builds formulas node by node, without text.

use std::ffi::c_char;

use pixjit::{Expr, FormulaBuilder, Library, Result};

use crate::context::pixjit_context;
use crate::error::{guard_call, pixjit_error, pixjit_status};
use crate::ffi::{export_new, free_object, read_slice, read_str, require_non_null};

/// Builds formulas node by node, checking each node's types. They compile exactly as their text would.
pub struct pixjit_builder {
    builder: FormulaBuilder,
    library: Library,
}

/// A scalar or vector expression, valid in the builder that created it. It may be used many times.
pub type pixjit_node = u32;

/// Adds the node that `create` returns to `builder`, and writes its index to `node`.
fn add_node(
    builder: Option<&mut pixjit_builder>,
    node: Option<&mut pixjit_node>,
    error: Option<&mut *mut pixjit_error>,
    create: impl FnOnce(&mut FormulaBuilder) -> Result<Expr>,
) -> pixjit_status {
    guard_call(error, || {
        let node = require_non_null(node, "node")?;
        *node = create(&mut require_non_null(builder, "builder")?.builder)?.index();
        Ok(())
    })
}

/// # Safety
/// As for [`read_slice`].
unsafe fn read_operands(first: *const pixjit_node, count: usize) -> Result<Vec<Expr>> {
    // SAFETY: the caller meets the same requirements.
    Ok(unsafe { read_slice(first, count, "operands") }?.iter().copied().map(Expr::from_index).collect())
}

/// Creates a builder for a context. Its formulas can use the functions of the named imports, if any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pixjit_builder_new(
    context: Option<&pixjit_context>,
    imports: *const *const c_char,
    import_count: usize,
    builder: Option<&mut *mut pixjit_builder>,
    error: Option<&mut *mut pixjit_error>,
) -> pixjit_status {
    guard_call(error, || {
        let library = require_non_null(context, "context")?.context.library().clone();
        // SAFETY: the caller guarantees that many strings.
        let names: Result<Vec<_>> = unsafe {
            read_slice(imports, import_count, "imports")?.iter().map(|&name| read_str(name, "imports")).collect()
        };
        let formula_builder = FormulaBuilder::with_imports(&library, &names?)?;
        export_new(builder, "builder", || Ok(pixjit_builder { builder: formula_builder, library }))
    })
}

/// Frees a builder. The formulas that it has defined remain valid.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pixjit_builder_free(builder: Option<&mut *mut pixjit_builder>) {
    // SAFETY: the header's rule for ownership holds.
    unsafe { free_object(builder) }
}

/// Adds a number. It is passed to the kernel as data, so a different `value` needs no new compilation.
#[unsafe(no_mangle)]
pub extern "C" fn pixjit_builder_number(
    builder: Option<&mut pixjit_builder>,
    value: f64,
    node: Option<&mut pixjit_node>,
    error: Option<&mut *mut pixjit_error>,
) -> pixjit_status {
    add_node(builder, node, error, |builder| builder.number(value))
}

/// Adds a reference to the graph's parameter `$name`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pixjit_builder_parameter(
    builder: Option<&mut pixjit_builder>,
    name: *const c_char,
    node: Option<&mut pixjit_node>,
    error: Option<&mut *mut pixjit_error>,
) -> pixjit_status {
    // SAFETY: the header's rule for strings holds.
    add_node(builder, node, error, |builder| builder.parameter(unsafe { read_str(name, "name") }?))
}

/// Adds a variable of the filter, such as "X", or a constant such as "PI". `components` is 1 to 4.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pixjit_builder_variable(
    builder: Option<&mut pixjit_builder>,
    name: *const c_char,
    components: usize,
    node: Option<&mut pixjit_node>,
    error: Option<&mut *mut pixjit_error>,
) -> pixjit_status {
    // SAFETY: the header's rule for strings holds.
    add_node(builder, node, error, |builder| builder.variable(unsafe { read_str(name, "name") }?, components))
}

/// Adds a call of a function that the filter provides, such as geq's "p". Its result has `components` components.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pixjit_builder_sample(
    builder: Option<&mut pixjit_builder>,
    name: *const c_char,
    operands: *const pixjit_node,
    operand_count: usize,
    components: usize,
    node: Option<&mut pixjit_node>,
    error: Option<&mut *mut pixjit_error>,
) -> pixjit_status {
    // SAFETY: the header's rule for strings holds, and the caller guarantees that many nodes.
    add_node(builder, node, error, |builder| unsafe {
        builder.sample(read_str(name, "name")?, &read_operands(operands, operand_count)?, components)
    })
}

/// Adds an operator, a built-in function or an imported function, named as in formula text: "+", "&&", "sin", "if",
/// "vec3". "-" also negates, ";" evaluates its operands in order, and ".xy" selects components.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pixjit_builder_apply(
    builder: Option<&mut pixjit_builder>,
    name: *const c_char,
    operands: *const pixjit_node,
    operand_count: usize,
    node: Option<&mut pixjit_node>,
    error: Option<&mut *mut pixjit_error>,
) -> pixjit_status {
    // SAFETY: the header's rule for strings holds, and the caller guarantees that many nodes.
    add_node(builder, node, error, |builder| unsafe {
        builder.apply(read_str(name, "name")?, &read_operands(operands, operand_count)?)
    })
}

/// Defines the option value `@name` as the formula whose root is `result`, for the context's graphs that are
/// configured or changed from now on.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pixjit_builder_define(
    builder: Option<&pixjit_builder>,
    name: *const c_char,
    result: pixjit_node,
    error: Option<&mut *mut pixjit_error>,
) -> pixjit_status {
    guard_call(error, || {
        let pixjit_builder { builder, library } = require_non_null(builder, "builder")?;
        // SAFETY: the header's rule for strings holds.
        library.define(unsafe { read_str(name, "name") }?, builder.finish(Expr::from_index(result))?);
        Ok(())
    })
}
