//! Refuses kernels that a device cannot run, or that would take its driver minutes to compile.

use std::collections::HashSet;

use crate::plan::Target;
use crate::specialize::KernelPlan;
use crate::{Error, ErrorKind, Result, limits};

pub(super) fn check_kernels(kernels: &KernelPlan, target: Target) -> Result<()> {
    if !target.has_f64 && kernels.dispatches().any(|dispatch| dispatch.kernel.uses_f64()) {
        let message = "a formula needs 64-bit floats (shaderFloat64), which this target lacks";
        return Err(Error::new(ErrorKind::Unsupported, message)
            .with_help("give its filter the option `precision=fast`, or use the device `cpu`"));
    }
    // Kernels for another host are never split, and that host's driver compiles them.
    if target.has_host { check_operation_counts(kernels) } else { Ok(()) }
}

fn check_operation_counts(kernels: &KernelPlan) -> Result<()> {
    let total: usize = kernels.dispatches().map(|dispatch| dispatch.kernel.count_operations()).sum();
    if total <= limits::KERNEL_OPERATIONS {
        return Ok(());
    }
    let check = |subject: &str, count: usize, limit: usize, help: &str| {
        let message = format!("{subject} takes {count} operations to compile, and the limit is {limit}");
        if count > limit { Err(Error::new(ErrorKind::Limit, message).with_help(help)) } else { Ok(()) }
    };
    let pipelines: HashSet<_, ahash::RandomState> =
        kernels.dispatches().map(|dispatch| (&dispatch.kernel, &dispatch.constants)).collect();
    let counts: Vec<_> = pipelines.iter().map(|(kernel, _)| kernel.count_operations()).collect();
    let largest = counts.iter().copied().max().unwrap_or(0);
    let subject = "a formula that cannot be cut into passes";
    check(subject, largest, limits::KERNEL_OPERATIONS, "shorten its longest loop or weight")?;
    check("the graph", counts.iter().sum(), limits::GRAPH_OPERATIONS, "run it as several graphs")
}
