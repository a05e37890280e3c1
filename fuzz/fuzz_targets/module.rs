//! Any bytes as a module file, and as a module's source.

#![no_main]

use pixjit::Module;

libfuzzer_sys::fuzz_target!(
    // pixjit converts Naga's panics to errors, so only an uncaught panic is a finding.
    init: std::panic::set_hook(Box::new(|_| {})),
    |bytes: &[u8]| {
        let _ = Module::load(&pixjit_fuzz::fix_checksum(bytes));
        if let Ok(module) = Module::compile(bytes) {
            Module::load(module.file()).expect("a compiled module's file loads");
        }
    }
);
