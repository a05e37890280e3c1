//! Graphs that were compiled ahead of time.

use pixjit::{Graph, Plan};

use crate::context::pixjit_context;
use crate::error::{guard_call, pixjit_error, pixjit_status};
use crate::ffi::{self, export_new, require_non_null, usage_error};
use crate::graph::pixjit_graph;
use crate::stream::pixjit_stream;

/// Creates a configured graph from the output of `pixjit compile --emit bundle` or `--emit c-bundle`. A library
/// built without the compiler has no other way to create a graph. A corrupt bundle is an error, but its kernels go
/// to the driver unvalidated, so trust it as you would an executable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pixjit_graph_load(
    context: Option<&pixjit_context>,
    bundle: *const u8,
    byte_count: usize,
    graph: Option<&mut *mut pixjit_graph>,
    error: Option<&mut *mut pixjit_error>,
) -> pixjit_status {
    guard_call(error, || {
        // SAFETY: the caller guarantees that many bytes.
        let plan = Plan::from_bundle(unsafe { ffi::read_slice(bundle, byte_count, "bundle") }?)?;
        let configured = Graph::from_plan(&require_non_null(context, "context")?.context, plan.into())?;
        let loaded = pixjit_graph {
            input_count: configured.inputs().len(),
            output_count: configured.outputs().len(),
            #[cfg(feature = "compiler")]
            parsed: None,
            configured: Some(configured),
        };
        export_new(graph, "graph", || Ok(loaded))
    })
}

/// Fills `stream` with the description of a configured graph's input.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pixjit_graph_input(
    graph: Option<&pixjit_graph>,
    input: usize,
    stream: *mut pixjit_stream,
    error: Option<&mut *mut pixjit_error>,
) -> pixjit_status {
    guard_call(error, || {
        let configured = require_non_null(graph, "graph")?.configured.as_ref();
        let description = configured
            .and_then(|graph| graph.inputs().get(input))
            .ok_or_else(|| usage_error(format!("the graph has no configured input {input}")))?;
        // SAFETY: the header's rule for structs holds.
        unsafe { ffi::write_struct(stream, "stream", (*description).into()) }
    })
}
