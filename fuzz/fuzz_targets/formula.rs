//! Any text as a formula, and as a file of definitions.

#![no_main]

use pixjit::{Library, Script};
use pixjit_fuzz::check_result;

libfuzzer_sys::fuzz_target!(|formula: &str| {
    let text = format!("geq=lum='{}'", formula.replace(['\'', '\\', ':'], ""));
    check_result(&text, Script::parse(&text).and_then(|script| script.check()));
    let library = Library::default();
    let text = "geq='import user; f(X)'";
    if library.add("user", formula.as_bytes()).is_ok() {
        check_result(text, Script::parse_with(text, &library).and_then(|script| script.check()));
    }
});
