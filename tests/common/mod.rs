//! What the integration tests share: a validated device, test clips, and a way to run a graph on them.
//!
//! `PIXJIT_DEVICE` selects the device, and `PIXJIT_FIRST_TIER` (`auto`, `on` or `off`) the first tier. By default tests
//! run on `cpu`, and those of Vulkan's own behaviour on lavapipe.

#![allow(dead_code, unused_imports, reason = "each test program uses its own part")]

mod clip;
#[cfg(feature = "runtime")]
mod device;

pub use clip::{Clip, parse_picture};
#[cfg(feature = "runtime")]
pub use device::*;
