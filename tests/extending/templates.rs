//! Users' templates as filters.

use pixjit::{Graph, Module, Script};

use crate::common::{Clip, context_with, find_vulkan_device, parse_picture, run_on, run_to_end};
use crate::{assert_error, context_with_imports};

const HOLES: &str = "
    fn hole_extent() -> vec2<i32> { return vec2<i32>(); }
    fn hole_load(x: i32, y: i32) -> f32 { return 0; }
    fn hole_store(run: i32, y: i32, samples: vec4<f32>) {}
    fn load_four(x: i32, y: i32) -> vec4<f32> {
        return vec4(hole_load(x, y), hole_load(x + 1, y), hole_load(x + 2, y), hole_load(x + 3, y));
    }";

/// The source of a template whose entry point defines `run` and `y`, then executes `body`.
fn make_template(declarations: &str, body: &str) -> String {
    format!(
        "{declarations}
        @compute @workgroup_size(8, 8) fn main(@builtin(global_invocation_id) id: vec3<u32>) {{
            let run = i32(id.x); let y = i32(id.y); {body}
        }}"
    )
}

#[test]
fn the_example_gives_the_weighted_mean_between_built_in_filters() {
    let (width, height) = (37, 11);
    let clip = Clip::waves(parse_picture("gray", "37x11"), 1, 0);
    let graph = "hflip,template=bilateral.wgsl:RADIUS=3:weight='exp(-dot(offset,offset)/8-difference^2*50)',negate";
    let actual = run_on(&context_with_imports(&[]), graph, &[&clip]).unwrap().bytes;
    let sample_at = |x: i32, y: i32| {
        f64::from(clip.bytes[(y.clamp(0, height - 1) * width + width - 1 - x.clamp(0, width - 1)) as usize])
    };
    for (index, &actual) in actual.iter().enumerate() {
        let (x, y, mut sum, mut total) = (index as i32 % width, index as i32 / width, 0.0, 0.0);
        for (dx, dy) in (-3..=3).flat_map(|dx| (-3..=3).map(move |dy| (dx, dy))) {
            let difference = (sample_at(x + dx, y + dy) - sample_at(x, y)) / 255.0;
            let weight = (-f64::from(dx * dx + dy * dy) / 8.0 - difference * difference * 50.0).exp();
            (sum, total) = (sum + weight * sample_at(x + dx, y + dy), total + weight);
        }
        assert!((f64::from(actual) - (255.0 - sum / total)).abs() < 0.51, "{actual} at {x}, {y}");
    }
}

#[test]
fn a_following_filter_is_fused_and_new_literals_do_not_recompile() {
    // The counters are those of SPIR-V modules and of Vulkan dispatches.
    let context = context_with(|options| options.device = Some(find_vulkan_device()));
    context.library().add_folder("examples/modules");
    let clip = Clip::waves(parse_picture("gray", "16x8"), 1, 0);
    let run = |threshold| {
        run_on(&context, &format!("template=bilateral.wgsl:weight='abs(difference)<{threshold}',negate"), &[&clip])
    };
    let initial_misses = context.statistics().modules.misses;
    let default_output = run_on(&context, "template=bilateral.wgsl,negate", &[&clip]).unwrap();
    assert_eq!(run(0.1).unwrap(), default_output);
    assert_ne!(run(0.5).unwrap(), default_output);
    assert_eq!((context.statistics().modules.misses - initial_misses, context.statistics().dispatches), (2, 3));
}

#[test]
fn any_format_passes_through_and_out_of_bounds_accesses_are_harmless() {
    let body = "
        for (var shift = 0; shift < 31; shift++) {
            let step = 1 << u32(shift);
            let garbage = load_four(-step, step) + load_four(step, -step);
            hole_store(-step, y, garbage); hole_store(run, -step, garbage);
            hole_store((hole_extent().x + 3) / 4 - 1 + step, y, garbage); hole_store(run, hole_extent().y - 1 + step, garbage);
        }
        var list = array(1, 1); list[run + 5] = 1 / (y - y);
        hole_store(run, y, load_four(4 * run, y));";
    let context = context_with_imports(&[("copy.wgsl", &make_template(HOLES, body))]);
    for format in ["yuv420p", "nv12", "p010le", "rgb24", "yuyv422", "gbrpf32le"] {
        let clip = Clip::waves(parse_picture(format, "66x10"), 1, 0);
        assert!(run_on(&context, "template=copy.wgsl", &[&clip]).unwrap().bytes == clip.bytes, "{format}");
    }
}

#[test]
fn a_template_can_take_whole_pixels_with_time_and_parameters() {
    let holes = "
        fn hole_extent() -> vec2<i32> { return vec2<i32>(); }
        fn hole_load(x: i32, y: i32) -> vec3<f32> { return vec3<f32>(); }
        fn hole_store(run: i32, y: i32, r: vec4<f32>, g: vec4<f32>, b: vec4<f32>) {}
        fn hole_grade(colour: vec3<f32>) -> vec3<f32> { return colour; }";
    let body = "
        var pixels: mat4x3<f32>;
        for (var lane = 0; lane < 4; lane++) { pixels[lane] = hole_grade(hole_load(4 * run + lane, y)); }
        let channels = transpose(pixels);
        hole_store(run, y, channels[0], channels[1], channels[2]);";
    let context = context_with_imports(&[("grade.wgsl", &make_template(holes, body))]);
    let clip = Clip::waves(parse_picture("rgba", "9x3"), 2, 0);
    let mut graph =
        Graph::new(&context, "template=grade.wgsl:grade='vec3(colour.bg,$blue*N)'", &[clip.stream]).unwrap();
    graph.set_parameter("blue", 0.2).unwrap();
    let expected = clip
        .bytes
        .chunks(4)
        .enumerate()
        .flat_map(|(index, pixel)| [pixel[2], pixel[1], 51 * (index / 27) as u8, pixel[3]]);
    assert_eq!(run_to_end(&context, &mut graph, &[&clip]).unwrap()[0].bytes, Vec::from_iter(expected));

    let text = "template=grade.wgsl:grade=colour.xy";
    let result = Script::parse_with(text, context.library()).unwrap().check();
    assert_eq!(assert_error(result, text, &["vec2", "hole_grade(vec3<f32>) -> vec3<f32>"]), "colour.xy");
}

#[test]
fn modules_of_one_name_do_not_share_a_kernel() {
    let (context, clip) = (context_with_imports(&[]), Clip::waves(parse_picture("gray", "4x1"), 1, 0));
    for level in [51, 102] {
        let source = make_template(HOLES, &format!("hole_store(run, y, vec4({level}.0 / 255));"));
        context.library().add("flat.wgsl", source.as_bytes()).unwrap();
        assert_eq!(run_on(&context, "template=flat.wgsl", &[&clip]).unwrap().bytes, [level; 4]);
    }
}

#[test]
fn an_invalid_module_is_rejected_with_its_source_span() {
    let doubling: String = (1..30).map(|n| format!("fn f{n}() {{ f{0}(); f{0}(); }}", n - 1)).collect();
    for (extra, message, span_text) in [
        ("@group(0) @binding(0) var<storage> data: array<f32>;", "`data` cannot be bound", "data"),
        ("override GAIN: f32 = 1;", "`GAIN` must be an `i32`", "GAIN"),
        ("override R: i32 = 1; var<private> p: i32 = R * 2;", "only inside a function", "R"),
        ("var<workgroup> tile: array<f32, 5000>;", "16384 bytes", "tile"),
        ("fn hole_odd(a: u32) -> f32 { return 0; }", "type that formulas do not have", "hole_odd"),
        ("fn hole_mute(a: f32) {}", "returns nothing", "hole_mute"),
        ("fn f() -> i32 { return 0x5EC0DE00; }", "reserves this number", "0x5EC0DE00"),
        ("fn f() -> f32 { return nothing; }", "nothing", "nothing"),
        (&format!("fn f0() {{}} {doubling}"), "inlined", "fn f"),
    ] {
        let source = make_template(&format!("{HOLES}{extra}"), "");
        assert!(assert_error(Module::compile(source.as_bytes()), &source, &[message]).contains(span_text), "{extra}");
    }
    let invalid = make_template(&HOLES.replace("samples: vec4<f32>", "sample: f32"), "");
    assert!(
        assert_error(Module::compile(invalid.as_bytes()), &invalid, &["hole_store(i32, i32, vec4<f32>)"])
            .contains("hole_store")
    );
    assert_error(Module::compile(HOLES.as_bytes()), HOLES, &["one entry point"]);
}

#[test]
fn invalid_options_are_reported_with_their_spans() {
    let context = context_with_imports(&[("unset.wgsl", &make_template(&format!("{HOLES} override TAPS: i32;"), ""))]);
    for (text, message, span_text) in [
        ("template=bilateral.wgsl:wieght=1", "did you mean `weight`?", "wieght"),
        ("template=bilateral.wgsl:load=1", "weight, RADIUS", "load"),
        ("template=bilateral.wgsl:weight=ofset.x", "did you mean `offset`?", "ofset"),
        ("template=unset.wgsl", "a value for `TAPS`", "template"),
        ("template=noise.wgsl", "not a template", "noise.wgsl"),
        ("template=absent.wgsl", "cannot find", "absent.wgsl"),
    ] {
        let result = Script::parse_with(text, context.library()).and_then(|script| script.check());
        assert_eq!(assert_error(result, text, &[message]), span_text);
    }
}
