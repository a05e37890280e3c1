//! Runs the examples in the README and the docs.
//!
//! A page's `sh` blocks run in order in a directory that has the files below. Each line of a `graph` block is checked.
//! `rust` blocks are doctests, `c` blocks are built by `scripts/test-install`, and `text` is not run.

use std::fs;
use std::path::Path;

use crate::Shell;

const REPOSITORY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");

const FIXTURES: &str = "
    ff -f lavfi -i testsrc2=s=160x90:d=0.4 -f lavfi -i sine=d=0.4 -pix_fmt yuv420p clip.mp4
    clip 160x90 10 -pix_fmt yuv420p other.mp4
    ff -i clip.mp4 in.y4m -frames:v 1 in.png -frames:v 1 photo.jpg
    ff -i other.mp4 other.y4m -frames:v 1 -s 32x18 -pix_fmt rgba logo.png
    ff -i in.y4m -pix_fmt yuv420p10 -colorspace bt2020nc -color_primaries bt2020 -color_trc smpte2084 -c:v ffv1 \
        -vf setparams=colorspace=bt2020nc:color_primaries=bt2020:color_trc=smpte2084 hdr.mkv
";

/// Each fenced block's language and text.
fn parse_code_blocks(page: &str) -> impl Iterator<Item = (&str, &str)> {
    page.split("```").skip(1).step_by(2).map(|block| block.split_once('\n').unwrap_or((block, "")))
}

/// Commands that build or test the repository are run by CI, so this test checks only that their scripts exist.
fn is_repository_command(line: &str) -> bool {
    let command = line.split(' ').find(|word| !word.contains('=')).unwrap_or("");
    let is_script = command.starts_with("scripts/") || command.starts_with(".ci/");
    assert!(!is_script || Path::new(REPOSITORY).join(command).exists(), "{command} does not exist");
    is_script || command == "cargo"
}

#[test]
fn every_example_runs() {
    let root = Path::new(REPOSITORY);
    let pages =
        fs::read_dir(root.join("docs")).unwrap().map(|entry| entry.unwrap().path()).chain([root.join("README.md")]);
    let fixtures = Shell::new();
    fixtures.run_ok(FIXTURES);
    let mut failures = Vec::new();
    for page in pages.filter(|path| path.extension().is_some_and(|extension| extension == "md")) {
        let shell = Shell::new();
        shell.run_ok(&format!("cp -r '{}'/* '{REPOSITORY}/examples' .", fixtures.path("").display()));
        for (language, block) in parse_code_blocks(&fs::read_to_string(&page).unwrap()) {
            let script = match language {
                "sh" => {
                    block.lines().filter(|line| !is_repository_command(line)).map(|line| format!("{line}\n")).collect()
                }
                "graph" => {
                    shell.write("graphs.txt", block);
                    r#"while read -r graph; do [[ -z $graph ]] || pixjit check -g "$graph"; done < graphs.txt"#
                        .to_string()
                }
                "sh installed" | "rust" | "c" | "text" | "toml" | "wgsl" | "json" => continue,
                _ => format!("echo 'a block has the unknown language \"{language}\"' >&2; false"),
            };
            let output = shell.run_script(&script);
            if !output.status.success() {
                failures.push(format!("{}:\n{block}{}", page.display(), String::from_utf8_lossy(&output.stderr)));
            }
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}
