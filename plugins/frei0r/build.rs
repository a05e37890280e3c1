//! Hosts call `dlclose` after each use. The plugin stays loaded, since its worker threads outlive its filters.

fn main() {
    if std::env::var("CARGO_CFG_TARGET_OS").is_ok_and(|os| os == "linux") {
        println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");
    }
}
