//! A process that exits while a kernel compiles.

use std::process::{self, Command};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;
use std::{env, thread};

use pixjit::{FirstTier, Graph};

use crate::cache::{make_distinct_formula, make_flat_clip};
use crate::common::vulkan_context_with;

const CHILD: &str = "PIXJIT_EXITING_CHILD";
static IS_ARMED: AtomicBool = AtomicBool::new(false);
static IS_COMPILING: AtomicBool = AtomicBool::new(false);

// SAFETY: this is the C library's declaration.
unsafe extern "C" {
    safe fn atexit(handler: extern "C" fn()) -> i32;
}

/// Simulates the destructor of a global that a driver created during its first compile.
extern "C" fn destroy_global() {
    if IS_COMPILING.load(SeqCst) {
        process::abort();
    }
}

/// The log callback runs inside a compile, so it can stall one.
fn exit_while_compiling() -> ! {
    let log = |_, message: &str| match (message.starts_with("compiled"), IS_ARMED.load(SeqCst)) {
        (true, false) => assert_eq!(atexit(destroy_global), 0),
        (true, true) => {
            IS_COMPILING.store(true, SeqCst);
            thread::sleep(Duration::from_millis(300));
            IS_COMPILING.store(false, SeqCst);
        }
        (false, _) => {}
    };
    let context = vulkan_context_with(|options| {
        options.first_tier = FirstTier::Off;
        options.log = Some(Arc::new(log));
    });
    Graph::new(&context, &make_distinct_formula(0).0, &[make_flat_clip().stream]).unwrap();
    IS_ARMED.store(true, SeqCst);
    let shared = context.clone();
    thread::spawn(move || {
        Graph::new(&shared, &make_distinct_formula(1).0, &[make_flat_clip().stream]).map(std::mem::forget)
    });
    while !IS_COMPILING.load(SeqCst) {
        thread::yield_now();
    }
    process::exit(42)
}

#[test]
fn a_compile_finishes_before_driver_globals_are_destroyed() {
    if env::var_os(CHILD).is_some() {
        exit_while_compiling();
    }
    let child = Command::new(env::current_exe().unwrap()).arg("exit::").env(CHILD, "1").output().unwrap();
    assert_eq!(child.status.code(), Some(42), "{child:?}");
}
