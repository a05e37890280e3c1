//! The `pixjit` command.
//!
//! Input: a filter graph in FFmpeg's syntax, and video files, pictures or pipes. Output: the filtered files (`run`),
//! compiled kernels (`compile`, `module`) or a report on standard output (`check`, `explain`, `bench`, `devices`).
//!
//! Invariants:
//! - Only the public API of the `pixjit` library is used.
//! - An output file is replaced only after every output is complete, and an input is never overwritten.
//! - An error, panic or signal on any thread removes the temporary files, prints one message and ends the process.
//!   The exit status is then 2 for invalid arguments and otherwise 1.
//! - Notes, progress and errors go to standard error, because standard output may carry video.

#![forbid(unsafe_code)]

mod args;
mod bench;
mod compile;
mod conversion;
mod error;
mod files;
mod frame_loop;
mod graph_settings;
mod graph_source;
mod inspect;
mod run;
mod timeline;

use args::Command;

fn main() {
    let command = Command::from_environment();
    let result = error::install_handlers().and_then(|()| match command {
        Command::Run(args) => run::run_graph(args),
        Command::Check(args) => inspect::check_graph(&args),
        Command::Explain(args) => inspect::explain_graph(&args),
        Command::Compile(args) => compile::compile_graph(&args),
        Command::Module(args) => compile::compile_module(&args),
        Command::Bench(args) => bench::run_benchmark(&args),
        Command::Devices => inspect::list_devices(),
    });
    match result {
        Ok(()) => error::exit_process(0),
        Err(error) => error.exit(),
    }
}
