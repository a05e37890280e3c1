//! Each subcommand, its options and its messages.

use crate::Shell;

#[test]
fn a_formula_runs_between_pipes() {
    let shell = Shell::with_clip();
    shell.run_ok("ff -i in.y4m -f yuv4mpegpipe - | pixjit run -i - -o - -g \"geq='255-p(X,Y)'\" > out.y4m");
    let negative: Vec<u8> = shell.decode_frames("in.y4m", "yuv420p").iter().map(|sample| 255 - sample).collect();
    assert_eq!(shell.decode_frames("out.y4m", "yuv420p"), negative);
}

#[test]
fn raw_frames_pass_through_files_and_pipes() {
    let shell = Shell::new();
    shell.write("in.raw", [1, 2, 3, 4, 5, 6]);
    shell.run_ok("pixjit run -i in.raw --raw gray:3x1@2 -g \"geq='p(X,Y)+T*100'\" -o out.yuv");
    assert_eq!(shell.read("out.yuv"), [1, 2, 3, 54, 55, 56]);
    assert_eq!(shell.run_ok("printf abcdef | pixjit run -i - --raw gray:3x1 -g hflip -o -"), "cbafed");
    shell.run_failing(2, "--raw", "pixjit run -i in.raw -g null -o out.yuv");
    shell.run_failing(1, "not a multiple of the frame size", "pixjit run -i in.raw --raw gray:4x1 -g null -o out.yuv");
}

#[test]
fn raw_formats_pair_with_the_inputs_in_order() {
    let shell = Shell::new();
    shell.write("a.raw", [1]);
    shell.write("b.raw", [2, 3]);
    let inputs = "--raw gray:1x1@2 --raw gray:2x1@3 -i a.raw -i b.raw -i b.raw";
    let log = shell.run_ok(&format!("pixjit run {inputs} -g hstack=3 -o out.raw --print-frames 2>&1"));
    assert_eq!(shell.read("out.raw"), [1, 2, 3, 2, 3]);
    assert_eq!(log, "note: frame 0 1/6 gray 5x1 1/1");
}

#[test]
fn files_pair_with_the_graphs_inputs_and_outputs_in_order() {
    let shell = Shell::new();
    shell.write("a.raw", [9, 8]);
    shell.write("b.raw", [1, 2]);
    shell.run_ok("pixjit run --raw gray:2x1 -i a.raw -i b.raw -g 'blend=all_expr=A-B,split[x][y];[x]null[p];[y]hflip[q]' -o p.raw -o q.raw");
    assert_eq!([shell.read("p.raw"), shell.read("q.raw")], [[8, 6], [6, 8]]);
    shell.run_failing(2, "has 2 inputs, but -i names 1 file", "pixjit run --raw gray:2x1 -i a.raw -g blend -o p.raw");
    shell.run_failing(2, "has 2 outputs, but -o names 1 file", "pixjit run --raw gray:2x1 -i a.raw -g split -o p.raw");
}

#[test]
fn frames_option_stops_an_infinite_source_or_pipe() {
    let shell = Shell::new();
    shell.run_ok("pixjit run -g 'nullsrc=s=1x1,format=gray,geq=N' --frames 3 -o out.raw");
    assert_eq!(shell.read("out.raw"), [0, 1, 2]);
    shell.run_failing(2, "--frames", "pixjit run -g nullsrc -o out.raw");
    assert_eq!(shell.run_ok("pixjit run -i <(yes ab) --raw gray:3x1 -g null --frames 2 -o -"), "ab\nab");
}

#[test]
fn set_assigns_parameters() {
    let shell = Shell::new();
    let run = "pixjit run -g 'nullsrc=s=2x1,format=gray,geq=X*$gain' --frames 1 -o out.raw";
    shell.run_ok(&format!("{run} --set gain=7.5"));
    assert_eq!(shell.read("out.raw"), [0, 7]);
    shell.run_failing(1, "--set gain=", run);
    shell.run_failing(1, "no parameter `$gian`", &format!("{run} --set gian=1"));
    shell.run_failing(2, "not a number", &format!("{run} --set gain=1,5"));
}

#[test]
fn a_graph_file_may_have_a_bom_and_crlf() {
    let shell = Shell::with_clip();
    shell.write("graph.txt", "\u{feff}hflip,\r\n\r\n  geq='p(X,Y)\r\n /2'\r\n\r\n");
    shell.run_ok(
        "pixjit run -i in.y4m -g @graph.txt -o a.y4m; pixjit run -i in.y4m -g \"hflip,geq='p(X,Y)/2'\" -o b.y4m",
    );
    assert_eq!(shell.read("a.y4m"), shell.read("b.y4m"));
    shell.run_failing(1, "missing.txt", "pixjit check -g @missing.txt");
    shell.run_failing(1, "error", "pixjit check -g @/dev/zero");
}

#[test]
fn errors_point_at_the_text() {
    let shell = Shell::new();
    let message = shell.run_failing(1, "graph:1:16", "pixjit check -g \"geq='p(X,Y)*2+ t'\"");
    assert!(message.contains("geq='p(X,Y)*2+ t'") && message.contains("`T`") && !message.contains('\x1b'), "{message}");
    shell.write("graph.txt", "hflip,\r\nvflpi");
    shell.run_failing(1, "graph.txt:2:1", "pixjit check -g @graph.txt");
    for graph in ["", "geq=(X", "geq=X+", "é", "geq=X+é,null", "hflip,,"] {
        shell.run_failing(1, "error", &format!("pixjit check -g '{graph}'"));
    }
}

#[test]
fn an_error_in_a_long_line_shows_an_excerpt() {
    let shell = Shell::new();
    let padding = format!("X+{}", " ".repeat(98)).repeat(5_000);
    shell.write("long.txt", format!("geq={padding}oops+{padding}1"));
    let message = shell.run_failing(1, "long.txt:1:500005", "pixjit check -g @long.txt");
    assert!(message.contains("oops+X") && message.len() < 2_000, "{message}");
}

#[test]
fn check_and_explain_need_no_device() {
    let shell = Shell::with_clip();
    let no_driver = "export VK_ICD_FILENAMES=/dev/null VK_DRIVER_FILES=/dev/null;";
    assert_eq!(shell.run_ok(&format!("{no_driver} pixjit check -g blend")), "ok: 2 inputs, 1 output");
    let plan = shell.run_ok(&format!("{no_driver} pixjit explain -i in.y4m -g lutrgb=r=negval"));
    assert!(plan.contains("yuv420p 32x18"), "{plan}");
    shell.run_failing(
        1,
        "mesa-vulkan-drivers",
        &format!("{no_driver} pixjit run -i in.y4m -g null -o out.y4m --device 0"),
    );
    assert_eq!(shell.list_files(), ["in.y4m"]);
}

#[test]
fn the_cpu_is_the_default_with_no_vulkan_driver() {
    let shell = Shell::with_clip();
    let no_driver = "unset PIXJIT_DEVICE; export VK_ICD_FILENAMES=/dev/null VK_DRIVER_FILES=/dev/null;";
    let devices = shell.run_ok(&format!("{no_driver} pixjit devices"));
    assert!(devices.starts_with("cpu: ") && devices.lines().count() == 1, "{devices}");
    let statistics = shell.run_ok(&format!("{no_driver} pixjit run -i in.y4m -g negate -o /dev/null --stats 2>&1"));
    assert!(statistics.starts_with("device      cpu\n"), "{statistics}");
}

#[test]
fn a_short_job_does_not_load_vulkan() {
    let shell = Shell::with_clip();
    let loads_vulkan = |arguments: &str| {
        let script = format!("unset PIXJIT_DEVICE; LD_DEBUG=files pixjit run -g negate -o out.png {arguments} 2>&1");
        shell.run_ok(&script).contains("libvulkan")
    };
    shell.run_ok("clip 640x480 1 photo.png");
    assert!(!loads_vulkan("-i photo.png") && !loads_vulkan("-i in.y4m"));
    assert!(loads_vulkan("-i photo.png --device llvmpipe"));
}

#[test]
fn the_thread_count_does_not_change_the_output() {
    let shell = Shell::new();
    let run = "pixjit run -g nullsrc=s=1280x720,format=gray,geq=X*Y+N --frames 3";
    shell.run_ok(&format!("{run} --threads 1 -o one.raw; {run} --threads 5 -o five.raw; cmp one.raw five.raw"));
    shell.run_failing(2, "--threads", &format!("{run} --threads 0 -o zero.raw"));
}

#[test]
fn a_listed_device_can_be_chosen() {
    let shell = Shell::with_clip();
    let devices = shell.run_ok("pixjit devices");
    let (index, description) =
        devices.lines().find(|line| !line.contains("unusable")).unwrap().split_once(": ").unwrap();
    let statistics =
        shell.run_ok(&format!("pixjit run -i in.y4m -g negate -o /dev/null --device {index} --stats 2>&1"));
    assert!(statistics.contains(description.split(" (").next().unwrap()), "{statistics}");
    assert!(
        statistics.contains("frames      5 in") && statistics.contains("plans       0 hits, 1 misses"),
        "{statistics}"
    );
    shell.run_failing(1, "abacus", "pixjit run -i in.y4m -g null -o /dev/null --device abacus");
}

#[test]
fn the_first_tier_can_be_forced() {
    let shell = Shell::with_clip();
    let run = |tier| {
        shell.run_ok(&format!(
            "pixjit run -i in.y4m -g geq=X*Y -o {tier}.y4m --device llvmpipe --first-tier {tier} --stats 2>&1"
        ))
    };
    assert!(run("off").contains(", 0 interpreted") && !run("on").contains(", 0 interpreted"));
    assert_eq!(shell.read("on.y4m"), shell.read("off.y4m"));
}

#[test]
fn pipelines_are_saved_in_the_cache_directory() {
    let shell = Shell::with_clip();
    let run = "pixjit run -i in.y4m -g geq=X -o /dev/null --device llvmpipe --first-tier off";
    shell.run_ok(&format!("{run} --no-cache; test ! -e cache/pixjit"));
    shell.run_ok(&format!("{run}; ls cache/pixjit/*; {run} --cache elsewhere; ls elsewhere/*"));
    shell.run_ok(&format!("for file in cache/pixjit/*; do echo junk > $file; done; {run}"));
}

#[test]
fn a_run_prints_nothing_unless_on_a_terminal() {
    let shell = Shell::with_clip();
    assert_eq!(shell.run_ok("pixjit run -i in.y4m -g negate -o out.y4m 2>&1"), "");
    let terminal_output = shell
        .run_ok("TERM=xterm script -qec 'stty cols 80 rows 24; pixjit run -i in.y4m -g negate -o out.y4m' /dev/null");
    assert!(terminal_output.contains("/5 frames"), "{terminal_output}");
}

#[test]
fn bench_prints_six_medians() {
    let json = Shell::new().run_ok("pixjit bench -g geq=X+Y --raw gray:64x64 --device llvmpipe --json");
    let metrics: std::collections::BTreeMap<String, f64> = serde_json::from_str(&json).unwrap();
    let keys = ["cache_hit", "driver_compile", "first_frame", "front_end", "host_frame", "resident_frame"];
    assert!(metrics.keys().eq(&keys.map(|name| format!("{name}_us"))), "{json}");
    assert!(metrics.values().all(|&time| time > 0.0), "{json}");
}

#[test]
fn invalid_arguments_exit_with_status_2() {
    let shell = Shell::new();
    shell.run_failing(2, "Usage", "pixjit");
    shell.run_failing(2, "--output", "pixjit run -g null");
    shell.run_failing(2, "unknown pixel format", "pixjit check -g null --raw yuv42p:4x4");
    shell.run_failing(2, "limits", "pixjit check -g null --raw gray:99999x4");
    shell.run_failing(2, "rate", "pixjit check -g null --raw gray:4x4@0");
}
