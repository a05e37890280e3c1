//! The runtime through its public API: frames, graphs, caches, threads, hosts and fault injection.

#![cfg(all(feature = "compiler", feature = "vulkan"))]

mod budgets;
mod cache;
mod changing_streams;
#[path = "../common/mod.rs"]
mod common;
mod devices;
mod executable_memory;
mod exit;
mod faults;
mod frames;
mod graphs;
mod heap;
mod in_place;
mod loops;
mod registered;
mod seeking;
mod support;
mod threads;
mod vulkan;
