//! Checks that `include/pixjit.h` matches the source.

use std::{env, fs};

#[test]
fn the_header_is_up_to_date() {
    let config = cbindgen::Config::from_file("cbindgen.toml").unwrap();
    let mut header = Vec::new();
    cbindgen::Builder::new().with_config(config).with_src("src/lib.rs").generate().unwrap().write(&mut header);
    if env::var_os("PIXJIT_RECORD").is_some() {
        fs::write("include/pixjit.h", &header).unwrap();
    }
    let is_current = fs::read("include/pixjit.h").unwrap() == header;
    assert!(is_current, "pixjit.h is stale; run PIXJIT_RECORD=1 cargo test -p pixjit-capi --test header");
}
