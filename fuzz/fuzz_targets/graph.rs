//! Any text as a graph, planned for a format that its length selects.

#![no_main]

use pixjit::{PixelFormat, Script};
use pixjit_fuzz::{check_result, make_streams};

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Some(script) = check_result(text, Script::parse(text)) {
        let format = PixelFormat::ALL[text.len() % PixelFormat::ALL.len()];
        check_result(text, script.check());
        check_result(text, script.explain(&make_streams(format, script.inputs())));
    }
});
