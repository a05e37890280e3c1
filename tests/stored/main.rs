//! Bundles and module files. Every release must open those of earlier releases, and produce the same frames.
//!
//! The files in `samples/version-N/` were written by the first release of format version N and are
//! never rewritten. A new format version adds a directory and a manifest; see [`manifest`].

#[path = "../common/mod.rs"]
mod common;
mod compatibility;
mod damage;
mod manifest;
mod minimal;
