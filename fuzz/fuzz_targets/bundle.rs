//! Any bytes as a bundle.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let _ = pixjit::Plan::from_bundle(&pixjit_fuzz::fix_checksum(bytes));
});
