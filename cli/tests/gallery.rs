//! The gallery in the docs matches the output of `scripts/gallery`.

#![cfg(unix)]

use std::fs;
use std::path::Path;
use std::process::Command;

#[test]
fn the_gallery_is_up_to_date() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    let docs = root.join("docs");
    let output_directory = tempfile::tempdir().unwrap();
    let mut script = Command::new(root.join("scripts/gallery"));
    script
        .arg(output_directory.path())
        .env("PIXJIT_POISON", "1")
        .env("PIXJIT", env!("CARGO_BIN_EXE_pixjit"))
        .env("XDG_CACHE_HOME", output_directory.path());
    assert!(script.status().unwrap().success());

    let directories = [output_directory.path(), &docs];
    let [expected_page, actual_page] =
        directories.map(|directory| fs::read_to_string(directory.join("gallery.md")).unwrap());
    assert_eq!(expected_page, actual_page, "run scripts/gallery");
    for entry in fs::read_dir(docs.join("gallery")).unwrap() {
        let name = entry.unwrap().file_name();
        let [new, old] =
            directories.map(|directory| image::open(directory.join("gallery").join(&name)).unwrap().into_rgb8());
        assert_eq!(new.dimensions(), old.dimensions(), "{name:?}");
        // Devices differ in the last bit of binary32, and JPEG spreads that.
        let difference: usize = new.iter().zip(old.iter()).map(|(new, old)| usize::from(new.abs_diff(*old))).sum();
        assert!(difference < new.len(), "{name:?} has changed: run scripts/gallery");
    }
}
