//! Sets the shared library's soname, and keeps it loaded after `dlclose`, since its worker threads outlive
//! contexts.

fn main() {
    if std::env::var("CARGO_CFG_TARGET_OS").is_ok_and(|os| os == "linux") {
        println!(
            "cargo::rustc-cdylib-link-arg=-Wl,-soname,libpixjit.so.{},-z,nodelete",
            env!("CARGO_PKG_VERSION_MAJOR")
        );
    }
}
