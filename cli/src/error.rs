//! Error reporting. Any thread can remove the staged outputs, print one message and exit with status 1 or 2.

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};
use std::{fs, panic, thread};

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

use crate::files;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A message ready to print, and an exit status.
pub struct Error {
    pub report: String,
    pub status: i32,
}

static INTERRUPTED: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);

impl Error {
    pub fn new(message: impl Display) -> Self {
        Self { report: format!("error: {message}"), status: 1 }
    }

    /// An error in the command's arguments.
    pub fn usage(message: impl Display) -> Self {
        Self { status: 2, ..Self::new(message) }
    }

    pub fn exit(self) -> ! {
        let _staging_lock = files::discard_staged_outputs();
        // Ctrl-C also stops the ffmpeg children, whose errors are then not the cause.
        let Self { report, status } = check_not_interrupted().err().unwrap_or(self);
        let erase_progress = if io::stderr().is_terminal() { "\r\x1b[K" } else { "" };
        let _ = writeln!(io::stderr(), "{erase_progress}{}", report.trim_end());
        exit_process(status)
    }
}

/// Ends the process at once. Other threads may be blocked on a pipe or busy in the driver, so neither they nor the
/// driver's exit handlers are waited for.
pub fn exit_process(status: i32) -> ! {
    signal_hook::low_level::exit(status)
}

impl From<pixjit::Error> for Error {
    fn from(error: pixjit::Error) -> Self {
        let help = error.help().map(|help| format!("\nhelp: {help}")).unwrap_or_default();
        Self::new(format!("{}{help}", error.message()))
    }
}

/// Prefixes an I/O error with the name of the file that caused it.
pub trait ErrorContext<T> {
    fn context(self, name: impl Display) -> Result<T>;
}

impl<T> ErrorContext<T> for io::Result<T> {
    fn context(self, name: impl Display) -> Result<T> {
        self.map_err(|error| Error::new(format!("{name}: {error}")))
    }
}

pub fn install_handlers() -> Result<()> {
    panic::set_hook(Box::new(|panic| Error::new(format!("internal error: {panic}")).exit()));
    let hangup = (is_hangup_ignored() == Some(false)).then_some(SIGHUP);
    let signals: Vec<_> = [SIGINT, SIGTERM].into_iter().chain(hangup).collect();
    for &signal in &signals {
        signal_hook::flag::register(signal, INTERRUPTED.clone()).context("signals")?;
    }
    let mut signals = Signals::new(signals).context("signals")?;
    thread::spawn(move || signals.forever().next().map(|_| Error::new("interrupted").exit()));
    Ok(())
}

/// Whether SIGHUP was ignored when the process started, as under `nohup`. A handler would override that.
fn is_hangup_ignored() -> Option<bool> {
    let status = fs::read_to_string("/proc/self/status").ok()?;
    let mask = status.lines().find_map(|line| line.strip_prefix("SigIgn:"))?;
    Some(u64::from_str_radix(mask.trim(), 16).ok()? & 1 << (SIGHUP - 1) != 0)
}

/// Fails after Ctrl-C, which may also have ended a piped input early.
pub fn check_not_interrupted() -> Result<()> {
    if INTERRUPTED.load(Ordering::SeqCst) { Err(Error::new("interrupted")) } else { Ok(()) }
}

/// Prints a non-fatal diagnostic on standard error.
pub fn print_note(message: impl Display) {
    let _ = writeln!(io::stderr(), "note: {message}");
}

/// Prints a result on standard output.
pub fn print_line(text: impl Display) -> Result<()> {
    writeln!(io::stdout(), "{text}").context("standard output")
}
