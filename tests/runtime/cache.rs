//! The caches, the two tiers, and the pipeline cache's file.

use std::fs;
use std::path::Path;
use std::sync::{Arc, Mutex};

use pixjit::{FirstTier, Graph, LogLevel};

use crate::common::{Clip, Validated, parse_picture, run_on, vulkan_context_with};
use crate::support::*;

/// A formula whose structure is different for each `index`, and its result for an input of 100.
pub fn make_distinct_formula(index: usize) -> (String, u8) {
    let (mut text, mut value) = ("p(X,Y)".to_owned(), 100);
    for bit in 0..=(index + 1).ilog2() {
        (text, value) = match (index + 1) >> bit & 1 {
            0 => (format!("max({text},X*Y)+1"), value + 1),
            _ => (format!("abs({text}-lt(X+Y,0)-2)"), value - 2),
        };
    }
    (format!("geq='{text}'"), value)
}

pub fn make_flat_clip() -> Clip {
    Clip::new(parse_picture("gray", "16x4"), vec![100; 64])
}

#[test]
fn the_same_text_is_planned_once_and_the_same_structure_compiled_once() {
    let (context, clip) = (vulkan_context_without_first_tier(), make_flat_clip());
    run_on(&context, "geq='p(X,Y)*0.5+X*Y*0.001'", &[&clip]).unwrap();
    let initial = context.statistics();
    assert_eq!((initial.plans.misses, initial.plans.hits), (1, 0));
    assert!(initial.pipelines.misses > 0 && !initial.pipelines.time.is_zero() && !initial.modules.time.is_zero());
    run_on(&context, "geq='p(X,Y)*0.5+X*Y*0.001'", &[&clip]).unwrap();
    let larger = Clip::new(parse_picture("gray", "20x6"), vec![100; 120]);
    assert_eq!(run_on(&context, "geq=lum = p(X\\,Y) * 0.25 + X*Y*0.002", &[&larger]).unwrap().bytes, [25; 120]);
    let last = context.statistics();
    assert_eq!((last.plans.misses, last.plans.hits), (2, 1));
    assert_eq!((last.modules.misses, last.pipelines.misses), (initial.modules.misses, initial.pipelines.misses));
    assert!(last.pipelines.hits > initial.pipelines.hits);
}

#[test]
fn coincidentally_equal_dimensions_do_not_recompile() {
    for text in ["geq='p(X,Y)+X*Y*W/H'", "transpose=clock", "transpose=cclock"] {
        let context = vulkan_context_without_first_tier();
        let compile_count = ["20x6", "6x6", "1x6", "1x1"].map(|size| {
            Graph::new(&context, text, &[Clip::new(parse_picture("gray", size), Vec::new()).stream]).unwrap();
            context.statistics().pipelines.misses
        });
        assert_eq!(compile_count, [1; 4], "{text}");
    }
}

#[test]
fn a_thousand_changes_of_a_gain_compile_once() {
    let (context, clip) = (vulkan_context_without_first_tier(), make_flat_clip());
    let (mut graph, frame) =
        (Graph::new(&context, "geq='p(X,Y)*0.7'", &[clip.stream]).unwrap(), upload_first_frame(&context, &clip));
    let compile_count = context.statistics().pipelines.misses;
    for step in 0..1000 {
        let gain = f64::from(step) / 400.0;
        graph.replace(&format!("geq='p(X,Y)*{gain}'")).unwrap();
        assert_eq!(read_flat_value(&graph.filter(&[&frame]).unwrap()), (100.0 * gain) as u8, "{gain}");
    }
    assert_eq!(context.statistics().pipelines.misses, compile_count);
}

#[test]
fn eviction_destroys_nothing_in_flight() {
    let context = vulkan_context_with(|options| (options.first_tier, options.cache_entries) = (FirstTier::Off, 2));
    let (mut graph, frame) =
        (INVERT.create_graph(&context, &make_flat_clip()).unwrap(), upload_first_frame(&context, &make_flat_clip()));
    for index in 0..8 {
        graph.replace(&make_distinct_formula(index).0).unwrap();
        graph.send(0, &frame).unwrap();
    }
    (0..8).for_each(|index| assert_eq!(read_flat_value(&receive_frame(&mut graph)), make_distinct_formula(index).1));
    let statistics = context.statistics();
    for cache in [statistics.plans, statistics.modules, statistics.pipelines] {
        assert!(cache.entries == 2 && cache.evictions >= 7, "{cache:?}");
    }
}

#[test]
fn the_forced_first_tier_compiles_nothing_and_produces_the_same_bytes() {
    let context = vulkan_context_with(|options| options.first_tier = FirstTier::On);
    let (clip, compile_count) =
        (make_noise(parse_picture("yuv420p", "37x21"), 1), context.statistics().pipelines.misses);
    for filter in [INVERT, MIRROR, HALVE_LUMA] {
        let output = run_on(&context, filter.text, &[&clip]).unwrap();
        assert_eq!(output.bytes, filter.compute_expected(clip.stream.picture, &clip.bytes), "{}", filter.text);
    }
    let statistics = context.statistics();
    assert_eq!((statistics.pipelines.misses, statistics.interpreted), (compile_count, statistics.dispatches));
}

#[test]
fn the_first_tier_runs_frames_until_a_blocked_compile_finishes() {
    // The compiler logs each pipeline before it delivers it, so a blocking log callback stalls it.
    let log_lock = Arc::new(Mutex::new(()));
    let context = vulkan_context_with(|options| {
        emulate_discrete_gpu(options);
        let (log_lock, log) = (log_lock.clone(), options.log.take().unwrap());
        options.first_tier = FirstTier::Auto;
        options.log = Some(Arc::new(move |read_flat_value, message| match read_flat_value {
            LogLevel::Info => drop(log_lock.lock()),
            _ => log(read_flat_value, message),
        }));
    });
    let (guard, frame) = (log_lock.lock().unwrap(), upload_first_frame(&context, &make_flat_clip()));
    let mut graph = INVERT.create_graph(&context, &make_flat_clip()).unwrap();
    for index in 0..40 {
        graph.replace(&make_distinct_formula(index).0).unwrap();
        assert_eq!(read_flat_value(&graph.filter(&[&frame]).unwrap()), make_distinct_formula(index).1);
        assert!(context.statistics().queued_compiles <= 4, "stale work is queued");
    }
    let before = context.statistics();
    assert_eq!(before.interpreted, before.dispatches);
    drop(guard);
    graph.wait_compiled().unwrap();
    assert_eq!(read_flat_value(&graph.filter(&[&frame]).unwrap()), make_distinct_formula(39).1);
    assert_eq!(context.statistics().interpreted, before.interpreted);
}

/// Opens a context with a cache directory and runs one filter. Returns the context and its log.
fn open_cached_context(directory: &Path) -> (Validated, Arc<Mutex<String>>) {
    let lines = Arc::new(Mutex::new(String::new()));
    let context = vulkan_context_with(|options| {
        let (lines, log) = (lines.clone(), options.log.take().unwrap());
        (options.cache_folder, options.first_tier) = (Some(directory.into()), FirstTier::Off);
        options.log = Some(Arc::new(move |read_flat_value, message| {
            lines.lock().unwrap().push_str(message);
            log(read_flat_value, message);
        }));
    });
    assert_eq!(run_on(&context, INVERT.text, &[&make_flat_clip()]).unwrap().bytes, [155; 64]);
    (context, lines)
}

/// Returns the complete log of such a context, after dropping it.
fn run_with_cache(directory: &Path) -> String {
    let (context, lines) = open_cached_context(directory);
    drop(context);
    lines.lock().unwrap().clone()
}

#[test]
fn the_cache_file_is_reused_and_replaced_when_damaged() {
    let root = tempfile::tempdir().unwrap();
    let directory = root.path().join("new/directory");
    let concurrent_contexts = [(); 2].map(|()| open_cached_context(&directory).0);
    std::thread::scope(|scope| {
        concurrent_contexts.iter().for_each(|context| drop(scope.spawn(|| context.save_cache())))
    });
    drop(concurrent_contexts);
    let files: Vec<_> = fs::read_dir(&directory).unwrap().map(|entry| entry.unwrap().path()).collect();
    let [file] = &files[..] else { panic!("{files:?}") };
    let mut corrupt = fs::read(file).unwrap();
    corrupt[20] ^= 1;
    for damaged in [&corrupt[..], &fs::read(file).unwrap()[..30], b"?"] {
        assert!(!run_with_cache(&directory).contains("ignoring"));
        fs::write(file, damaged).unwrap();
        assert!(run_with_cache(&directory).contains("ignoring"));
    }
    assert!(run_with_cache(&file.join("not a directory")).contains("cannot save"));
}

#[test]
fn timing_a_compile_does_not_modify_the_caches() {
    let context = vulkan_context_without_first_tier();
    let times = context.time_compile(INVERT.text, &[make_flat_clip().stream]).unwrap();
    assert!(!context.time_front_end(INVERT.text, &[make_flat_clip().stream]).unwrap().is_zero());
    let statistics = context.statistics();
    assert!(!times.front_end.is_zero() && !times.driver.is_zero());
    assert_eq!([statistics.plans, statistics.modules, statistics.pipelines], [Default::default(); 3]);
}
