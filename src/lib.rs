//! An expression JIT for media filters: FFmpeg's formulas and filter graphs, compiled for CPUs and for Vulkan.
//!
//! Open a `Context`, make a `Graph` from text, and send it `Frame`s. A `Script` checks, explains and compiles
//! a graph with no device. The manual is in the `docs` directory, starting with `rust.md`.

#![deny(unsafe_code)]
// The compiler and the back ends share `expr`, `plan` and `specialize`, and each alone uses only part of them.
#![cfg_attr(not(all(feature = "compiler", feature = "vulkan")), allow(dead_code, unused_imports))]

#[cfg(feature = "runtime")]
mod backend;
mod bundle;
#[cfg(feature = "runtime")]
mod cache;
mod container;
mod cost;
#[cfg(feature = "runtime")]
#[allow(unsafe_code)]
mod cpu;
#[cfg(feature = "runtime")]
mod devices;
#[cfg(feature = "compiler")]
mod emit;
mod error;
mod expr;
#[cfg(feature = "compiler")]
mod filters;
mod format;
#[cfg(feature = "compiler")]
mod graph;
pub mod limits;
mod lock;
#[cfg(feature = "compiler")]
mod modules;
mod plan;
#[cfg(feature = "compiler")]
mod planner;
#[cfg(feature = "runtime")]
mod runtime;
mod specialize;
#[cfg(feature = "compiler")]
mod templates;
#[cfg(feature = "compiler")]
mod text;
#[cfg(feature = "vulkan")]
#[allow(unsafe_code)]
mod vk;

#[cfg(feature = "runtime")]
pub use backend::{
    CancelHandle, CompileTimes, DeviceInfo, DeviceKind, Faults, FirstTier, Log, LogLevel, Options, Owner, Residence,
    Statistics, ThreadPool,
};
#[cfg(feature = "runtime")]
pub use cache::CacheStatistics;
#[cfg(feature = "compiler")]
pub use emit::Emit;
pub use error::{Error, ErrorKind, Result};
#[cfg(feature = "compiler")]
pub use expr::lang::{BuiltFormula, Expr, FormulaBuilder};
pub use format::{
    ChromaLocation, Colour, Component, Family, FieldOrder, HdrMetadata, Matrix, Picture, PixelFormat, Primaries, Range,
    Rational, Stream, Transfer,
};
#[cfg(feature = "compiler")]
pub use graph::Script;
#[cfg(feature = "compiler")]
pub use modules::{Library, Module};
pub use plan::Plan;
pub use plan::timing::{GraphTimeline, TimeOrigin, Transition};
#[cfg(feature = "runtime")]
pub use runtime::{Context, Frame, Graph, RawPlane, Received, Registration};
#[cfg(feature = "compiler")]
#[doc(hidden)]
pub use specialize::stages;
#[cfg(feature = "vulkan")]
pub use vk::{BorrowedDevice, BufferPlane, QueueLock, Timeline, VulkanImage};

/// The manual's Rust samples, as tests.
#[cfg(all(doctest, feature = "compiler", feature = "runtime"))]
mod manual {
    #[doc = include_str!("../docs/rust.md")]
    struct Rust;
    #[doc = include_str!("../docs/extending.md")]
    struct Extending;
    #[doc = include_str!("../README.md")]
    struct Readme;
}
