//! A frei0r filter that runs a pixjit graph. This file implements frei0r's interface, version 1.2.
//!
//! Input: RGBA frames in host memory with their timestamps, and the parameters in `PARAMETERS`.
//!
//! Output: one RGBA frame of the same size for each input frame.
//!
//! Invariants:
//! - Every `f0r_update` writes its output. frei0r cannot return an error, so after one the input is copied.
//! - Calls on one instance run one at a time. frei0r.h requires that of the host, but MLT calls `f0r_update` for a
//!   frame's slices from several threads, so each instance has a lock.
//! - No panic crosses into the host.
//! - The Vulkan device opens at the first frame, and all instances share it.

#![allow(clippy::missing_safety_doc, reason = "frei0r.h states what each function may be given")]

mod filter;

use std::ffi::{CStr, CString, c_char, c_int, c_uint, c_void};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Mutex, MutexGuard, PoisonError};

use filter::Filter;

const TYPE_FILTER: c_int = 0;
const COLOUR_RGBA8888: c_int = 1;
const PARAM_DOUBLE: c_int = 1;
const PARAM_STRING: c_int = 4;

/// The graph, the numbers in the order of [`filter::SLIDER_NAMES`], and the time unit.
const PARAMETERS: [(&CStr, c_int, &CStr); 6] = [
    (c"graph", PARAM_STRING, c"A filter graph in FFmpeg's syntax, or @FILE to read one from a file"),
    (c"a", PARAM_DOUBLE, c"The graph's $a"),
    (c"b", PARAM_DOUBLE, c"The graph's $b"),
    (c"c", PARAM_DOUBLE, c"The graph's $c"),
    (c"d", PARAM_DOUBLE, c"The graph's $d"),
    (
        c"time unit",
        PARAM_STRING,
        c"The unit of the host's time, s or ms; if empty, it is inferred from the host's program name",
    ),
];

/// `f0r_plugin_info_t`.
#[repr(C)]
pub struct PluginInfo {
    name: *const c_char,
    author: *const c_char,
    plugin_type: c_int,
    colour_model: c_int,
    frei0r_version: c_int,
    major_version: c_int,
    minor_version: c_int,
    parameter_count: c_int,
    explanation: *const c_char,
}

/// `f0r_param_info_t`.
#[repr(C)]
pub struct ParameterInfo {
    name: *const c_char,
    kind: c_int,
    explanation: *const c_char,
}

/// What an `f0r_instance_t` points at.
pub struct Instance(Mutex<Filter>);

impl Instance {
    fn lock(&self) -> MutexGuard<'_, Filter> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Does nothing: the device opens at the first frame, since hosts also load plugins just to list them.
#[unsafe(no_mangle)]
pub extern "C" fn f0r_init() -> c_int {
    1
}

/// Does nothing: the device closes with the last filter.
#[unsafe(no_mangle)]
pub extern "C" fn f0r_deinit() {}

/// Describes the plugin.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn f0r_get_plugin_info(info: *mut PluginInfo) {
    let plugin = PluginInfo {
        name: c"pixjit".as_ptr(),
        author: c"The pixjit authors".as_ptr(),
        plugin_type: TYPE_FILTER,
        colour_model: COLOUR_RGBA8888,
        frei0r_version: 1,
        major_version: env!("CARGO_PKG_VERSION_MAJOR").parse().unwrap_or(0),
        minor_version: env!("CARGO_PKG_VERSION_MINOR").parse().unwrap_or(0),
        parameter_count: PARAMETERS.len() as c_int,
        explanation: c"Runs FFmpeg's formulas and filter graphs on the GPU".as_ptr(),
    };
    // SAFETY: the host passes a struct to fill.
    unsafe { info.write(plugin) }
}

/// Describes a parameter.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn f0r_get_param_info(info: *mut ParameterInfo, index: c_int) {
    if let Some(&(name, kind, explanation)) = PARAMETERS.get(index as usize) {
        // SAFETY: the host passes a struct to fill.
        unsafe { info.write(ParameterInfo { name: name.as_ptr(), kind, explanation: explanation.as_ptr() }) }
    }
}

/// Creates a filter for frames of this size.
#[unsafe(no_mangle)]
pub extern "C" fn f0r_construct(width: c_uint, height: c_uint) -> Box<Instance> {
    Box::new(Instance(Mutex::new(Filter::new(width, height))))
}

/// Frees a filter.
#[unsafe(no_mangle)]
pub extern "C" fn f0r_destruct(instance: Option<Box<Instance>>) {
    let _ = catch_unwind(AssertUnwindSafe(|| drop(instance)));
}

/// Sets a parameter. Some hosts do so for every frame, so this only stores the value.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn f0r_set_param_value(instance: &Instance, value: *const c_void, index: c_int) {
    let mut filter = instance.lock();
    // SAFETY: the host passes a `char **` for a string and a `double *` for a number.
    unsafe {
        let store_string = |text: &mut CString| {
            let new = value.cast::<*const c_char>().read();
            let new = if new.is_null() { c"" } else { CStr::from_ptr(new) };
            // An unchanged string keeps its address, which `f0r_get_param_value` may have returned to another thread.
            if new != text.as_c_str() {
                *text = new.into();
            }
        };
        match index {
            0 => store_string(&mut filter.graph_text),
            1..=4 => filter.slider_values[index as usize - 1] = value.cast::<f64>().read(),
            5 => store_string(&mut filter.time_unit),
            _ => (),
        }
    }
}

/// Reads a parameter.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn f0r_get_param_value(instance: &Instance, value: *mut c_void, index: c_int) {
    let filter = instance.lock();
    // SAFETY: the host passes a `char **` for a string and a `double *` for a number.
    unsafe {
        match index {
            0 => value.cast::<*const c_char>().write(filter.graph_text.as_ptr()),
            1..=4 => value.cast::<f64>().write(filter.slider_values[index as usize - 1]),
            5 => value.cast::<*const c_char>().write(filter.time_unit.as_ptr()),
            _ => (),
        }
    }
}

/// Filters a frame. frei0r has no way to fail, so after an error, which is printed, the frame passes unchanged.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn f0r_update(instance: &Instance, time: f64, input: *const u8, output: *mut u8) {
    let mut filter = instance.lock();
    let frame_bytes = filter.frame_bytes();
    // SAFETY: both frames have the filter's size, and they may be the same memory.
    unsafe {
        if !catch_unwind(AssertUnwindSafe(|| filter.update(time, input, output))).unwrap_or(false) {
            input.copy_to(output, frame_bytes);
        }
    }
}
