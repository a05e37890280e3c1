//! Runs plans: the public [`Context`], [`Graph`] and [`Frame`].
//!
//! - Input: a graph's text or a [`Plan`](crate::Plan), and frames.
//! - Output: frames, or the error of the formula that failed while computing one.
//! - Invariants: a device is reached only through the [`Backend`](crate::backend::Backend) trait. A frame's samples
//!   never change while another frame or a graph shares them. In the steady state, a frame allocates nothing.

mod budget;
mod checks;
mod configuration;
mod context;
mod frame;
#[cfg(feature = "compiler")]
mod front_end;
mod graph;
#[allow(unsafe_code)]
mod in_place;
mod pull;
#[cfg(feature = "compiler")]
mod reconcile;
mod reconfigure;
#[allow(unsafe_code)]
mod registration;
#[cfg(all(test, feature = "compiler"))]
mod tests;

pub use context::Context;
pub use frame::Frame;
pub use graph::{Graph, Received};
pub use in_place::RawPlane;
pub use registration::Registration;
