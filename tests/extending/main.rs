//! Templates, imports, built formulas and emitted kernels.

#[cfg(all(feature = "compiler", feature = "runtime"))]
mod builder;
#[path = "../common/mod.rs"]
mod common;
#[cfg(all(feature = "compiler", feature = "runtime"))]
mod cpu;
#[cfg(feature = "compiler")]
mod emit;
#[cfg(all(feature = "compiler", feature = "runtime"))]
mod imports;
#[cfg(all(feature = "compiler", feature = "runtime"))]
mod templates;

#[cfg(feature = "compiler")]
use support::*;

#[cfg(feature = "compiler")]
mod support {
    use std::path::Path;
    use std::process::Command;

    /// Runs a shell command in `directory`, and panics with its output if it fails.
    #[track_caller]
    pub fn run_tool(directory: impl AsRef<Path>, command: &str) {
        let output = Command::new("sh").args(["-c", command]).current_dir(directory).output().unwrap();
        let [stdout, stderr] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
        assert!(output.status.success(), "{command}\n{stdout}{stderr}");
    }

    /// Asserts that `result` is an error containing all `substrings`. Returns the slice of `text` at its span.
    #[track_caller]
    pub fn assert_error<'a, T>(result: pixjit::Result<T>, text: &'a str, substrings: &[&str]) -> &'a str {
        let Err(error) = result else { panic!("accepted: {text}") };
        assert!(substrings.iter().all(|substring| error.to_string().contains(substring)), "{text}\n{error}");
        error.span().map_or("", |span| &text[span])
    }

    /// A context whose library has `examples/modules` and these pairs of name and source.
    #[cfg(feature = "runtime")]
    pub fn context_with_imports(contents: &[(&str, &str)]) -> crate::common::Validated {
        let context = crate::common::context_with(|options| options.library.add_folder("examples/modules"));
        contents.iter().for_each(|(name, text)| context.library().add(name, text.as_bytes()).unwrap());
        context
    }
}
