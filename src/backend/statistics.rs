//! Counters and timings.

use std::time::Duration;

use crate::CacheStatistics;

/// A context's counters, since it was created.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Statistics {
    /// From a graph's text and inputs to its plan.
    pub plans: CacheStatistics,
    /// From a kernel's structure to its SPIR-V.
    pub modules: CacheStatistics,
    /// From SPIR-V and specialization constants to the driver's pipeline.
    pub pipelines: CacheStatistics,
    /// Pipelines waiting to be compiled in the background now.
    pub queued_compiles: usize,
    /// Runs of a kernel on the device.
    pub dispatches: u64,
    /// Those of the dispatches that the first tier interpreted.
    pub interpreted: u64,
    /// Submissions to the device's queues.
    pub submissions: u64,
    /// Buffers, command buffers and descriptor pools created. It stops growing in the steady state.
    pub allocations: u64,
    /// Bytes in the buffers that exist now, used or pooled.
    pub buffer_bytes: usize,
}

/// How long a graph takes to compile without pixjit's caches.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct CompileTimes {
    /// From text to validated SPIR-V.
    pub front_end: Duration,
    /// From SPIR-V to pipelines, one after another.
    pub driver: Duration,
}
