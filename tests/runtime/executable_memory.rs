//! The CPU back end's machine code, and systems that forbid it.

#![cfg(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")))]

use std::ffi::{c_int, c_ulong};
use std::process::Command;
use std::{env, fs, io};

use pixjit::{FirstTier, Statistics};

use crate::common::{context_with, parse_picture, run_to_end};
use crate::support::{TEST_FILTERS, make_noise};

const CHILD: &str = "PIXJIT_EXECUTABLE_MEMORY_CHILD";
const PR_SET_MDWE: c_int = 65;
const PR_MDWE_REFUSE_EXEC_GAIN: c_ulong = 1;

// SAFETY: this is the C library's declaration.
unsafe extern "C" {
    fn prctl(option: c_int, ...) -> c_int;
}

/// Runs `test` in a process of its own, in which no other test has loaded a Vulkan driver.
fn run_in_child_process(test: impl FnOnce()) {
    if env::var_os(CHILD).is_some() {
        return test();
    }
    let thread = std::thread::current();
    let arguments = [thread.name().unwrap(), "--exact"];
    let child = Command::new(env::current_exe().unwrap()).args(arguments).env(CHILD, "1").output().unwrap();
    let output = String::from_utf8_lossy(&child.stdout);
    assert!(child.status.success() && output.contains(" 1 passed"), "{}: {output}", child.status);
}

/// Asserts each filter's pixels with machine code requested, and calls `inspect` while the filter's graph exists.
fn run_filters(inspect: impl Fn()) -> Statistics {
    let context = context_with(|options| {
        options.device = Some("cpu".into());
        options.first_tier = FirstTier::Off;
    });
    let clip = make_noise(parse_picture("yuv420p", "198x70"), 1);
    for filter in TEST_FILTERS {
        let mut graph = filter.create_graph(&context, &clip).unwrap();
        let output = run_to_end(&context, &mut graph, &[&clip]).unwrap().remove(0);
        assert!(output.bytes == filter.compute_expected(clip.stream.picture, &clip.bytes), "{}", filter.text);
        inspect();
    }
    context.statistics()
}

#[test]
fn the_interpreter_runs_where_executable_memory_is_forbidden() {
    run_in_child_process(|| {
        let unused: c_ulong = 0;
        // SAFETY: the option takes only integers.
        let status = unsafe { prctl(PR_SET_MDWE, PR_MDWE_REFUSE_EXEC_GAIN, unused, unused, unused) };
        assert_eq!(status, 0, "PR_SET_MDWE needs Linux 6.3: {}", io::Error::last_os_error());
        let statistics = run_filters(|| ());
        assert!(statistics.dispatches > 0 && statistics.interpreted == statistics.dispatches, "{statistics:?}");
    });
}

#[test]
fn machine_code_is_never_writable() {
    run_in_child_process(|| {
        let statistics = run_filters(|| {
            let maps = fs::read_to_string("/proc/self/maps").unwrap();
            // The fields are the addresses, permissions, offset, device, inode and path. Anonymous memory has no path.
            let mappings = maps.lines().map(|line| Vec::from_iter(line.split_whitespace()));
            let executable: Vec<_> = mappings.filter(|fields| fields[1].contains('x')).collect();
            assert!(executable.iter().any(|fields| fields.len() == 5), "no mapping holds machine code:\n{maps}");
            assert!(executable.iter().all(|fields| !fields[1].contains('w')), "code is writable:\n{maps}");
        });
        assert!(statistics.dispatches > 0 && statistics.interpreted == 0, "{statistics:?}");
    });
}
