//! Every failure reports an error, terminates, and leaves existing files unchanged.

use crate::Shell;

const INFINITE_SOURCE: &str = "-g color=s=256x256";

#[test]
fn an_output_never_replaces_an_input() {
    let shell = Shell::with_clip();
    shell.run_ok("ln in.y4m hard.y4m; ln -s in.y4m soft.y4m; echo negate > graph.y4m");
    let before = shell.read("in.y4m");
    for files in [
        "-i in.y4m -o ./in.y4m",
        "-i in.y4m -o hard.y4m",
        "-i in.y4m -o soft.y4m",
        "-i - -o in.y4m < in.y4m",
        "-i in.y4m -o - >> in.y4m",
        "-i in.y4m -o graph.y4m",
    ] {
        shell.run_failing(1, "overwrite an input", &format!("pixjit run -g @graph.y4m {files}"));
    }
    shell.run_failing(1, "two outputs", "pixjit run -i in.y4m -g split -o a.y4m -o ./a.y4m");
    assert_eq!(shell.read("in.y4m"), before);
    assert_eq!(shell.list_files(), ["graph.y4m", "hard.y4m", "in.y4m", "soft.y4m"]);
}

#[test]
fn ffmpegs_graph_options_point_to_the_graph_option() {
    for option in ["-vf", "-filter_complex"] {
        Shell::with_clip().run_failing(2, "with `-g`", &format!("pixjit run -i in.y4m {option} hflip -o out.y4m"));
    }
}

#[test]
fn a_replaced_file_keeps_its_links_and_permissions() {
    let shell = Shell::with_clip();
    shell.run_ok("echo old > real.y4m; chmod 640 real.y4m; ln -s real.y4m link.y4m; umask 022");
    shell.run_ok(
        "umask 022; pixjit run -i in.y4m -g split -o link.y4m -o new.y4m; test -L link.y4m; cmp real.y4m new.y4m",
    );
    assert_eq!(shell.run_ok("stat -c %a real.y4m new.y4m"), "640\n644");
}

#[test]
fn devices_and_fifos_are_written_in_place() {
    let shell = Shell::with_clip();
    shell.run_ok(
        "mkfifo fifo; cat fifo > copy.y4m & pixjit run -i in.y4m -g split=3 -o fifo -o /dev/null -o out.y4m; wait",
    );
    shell.run_ok("test -p fifo; test -c /dev/null; cmp copy.y4m out.y4m");
}

#[test]
fn one_program_may_write_and_read_several_fifos() {
    let shell = Shell::with_clip();
    shell.run_ok(
        "mkfifo a.y4m b.y4m c.y4m d.y4m
        ff -i in.y4m a.y4m b.y4m & ff -i c.y4m -i d.y4m -filter_complex hstack out.y4m &
        pixjit run -i a.y4m -i b.y4m -g '[0]null;[1]null' -o c.y4m -o d.y4m; wait",
    );
    assert_eq!(shell.decode_frames("out.y4m", "yuv420p").len(), 2 * shell.decode_frames("in.y4m", "yuv420p").len());
}

#[test]
fn a_full_disk_preserves_the_existing_file() {
    let shell = Shell::new();
    shell.run_failing(1, "No space left", &format!("pixjit run {INFINITE_SOURCE} -o /dev/full"));
    for output in ["out.y4m", "out.nut -- -c:v rawvideo"] {
        let name = output.split(' ').next().unwrap();
        shell.write(name, "old");
        shell.run_failing(
            1,
            name,
            &format!("trap '' XFSZ; ulimit -f 20000; pixjit run {INFINITE_SOURCE} --frames 400 -o {output}"),
        );
        assert_eq!(shell.read(name), b"old");
    }
    assert_eq!(shell.list_files(), ["out.nut", "out.y4m"]);
}

#[test]
fn a_queue_exceeds_the_budget_before_the_address_space_runs_out() {
    let job = "-i - --raw yuv444p:3840x2160 -g 'split[a][b];[a][b]xfade=fade:1:60' -o /dev/null < /dev/zero";
    // Each of lavapipe's threads reserves address space, so their number is fixed.
    let command = format!("ulimit -v 2097152; LP_NUM_THREADS=2 pixjit run --device llvmpipe {job}");
    Shell::new().run_failing(1, "`xfade`: frames that are queued for it", &command);
}

#[test]
fn a_closed_pipe_is_an_error() {
    Shell::new().run_failing(
        1,
        "standard output: Broken pipe",
        &format!("pixjit run {INFINITE_SOURCE} -o - | head -c 10"),
    );
}

#[test]
fn a_signal_preserves_the_existing_file_while_blocked_on_input() {
    let shell = Shell::with_clip();
    shell.run_ok("mkfifo stalled");
    for (signal, output) in [("INT", "out.y4m"), ("TERM", "out.mp4"), ("HUP", "out.mp4")] {
        shell.write(output, "old");
        let start = format!(
            "exec 3<> stalled; cat in.y4m >&3; env --default-signal=HUP pixjit run -i stalled -g negate -o {output} & pid=$!"
        );
        let stop = format!(
            "until compgen -G '.pixjit-*'; do kill -0 $pid; sleep 0.1; done; sleep 1; kill -{signal} $pid; wait $pid"
        );
        shell.run_failing(1, "interrupted", &format!("{start}; {stop}"));
        assert_eq!(shell.read(output), b"old");
    }
    assert_eq!(shell.list_files(), ["in.y4m", "out.mp4", "out.y4m", "stalled"]);
}

#[test]
fn a_runtime_error_leaves_no_output() {
    let shell = Shell::with_clip();
    shell.run_failing(
        1,
        "while(",
        "pixjit run -i in.y4m -g \"split[a][b];[a]null[c];[b]geq='while(gte(N+X,33),1)'[d]\" -o a.y4m -o b%d.png",
    );
    assert_eq!(shell.list_files(), ["in.y4m"]);
}

#[test]
fn errors_name_the_invalid_path() {
    let shell = Shell::with_clip();
    shell.run_failing(1, "none.mp4: No such file", "pixjit run -i none.mp4 -g null -o out.y4m");
    shell.run_failing(1, "none/out.y4m: No such file", "pixjit run -i in.y4m -g null -o none/out.y4m");
    shell.run_failing(
        1,
        "directory.y4m: Is a directory",
        "mkdir directory.y4m; pixjit run -i in.y4m -g null -o directory.y4m",
    );
    shell.run_failing(1, "needs an extension", "pixjit run -i in.y4m -g null -o out");
}

#[test]
fn a_hangup_does_not_stop_a_run_under_nohup() {
    Shell::with_clip().run_ok(
        "mkfifo fifo; exec 3<> fifo; cat in.y4m >&3; nohup pixjit run -i fifo -g negate -o out.y4m 3>&- & pid=$!
        until compgen -G '.pixjit-*'; do kill -0 $pid; sleep 0.1; done
        kill -HUP $pid; exec 3>&-; wait $pid; test -s out.y4m",
    );
}

#[test]
fn an_unwritable_cache_is_reported_once() {
    let run = "pixjit run -i in.y4m -g geq=X -o out.y4m --device llvmpipe --first-tier off --cache in.y4m/cache 2>&1";
    let messages = Shell::with_clip().run_ok(run);
    assert_eq!(messages.matches("in.y4m/cache").count(), 1, "{messages}");
}

#[test]
fn the_help_for_a_queue_over_the_memory_budget_applies_to_the_command() {
    let shell = Shell::new();
    shell.run_ok("clip 128x128 100 -pix_fmt yuv444p in.y4m");
    let run = "pixjit run --memory-budget 2 -o out.y4m -i in.y4m";
    let help = "replace `split` with one input for each branch";
    shell.run_failing(1, help, &format!("{run} -g 'split[a][b];[a][b]xfade=offset=3'"));
    shell.run_ok(&format!("{run} -i in.y4m -g xfade=offset=3"));
}

#[test]
fn the_help_for_the_loop_limit_names_no_driver() {
    let run = "pixjit run -g \"color=s=2x2,format=gray,geq='st(0,X);while(gte(ld(0),0),st(0,ld(0)+1))'\" --frames 1 -o out.raw";
    let message = Shell::new().run_failing(1, "check the condition of `while`", run);
    assert!(!message.contains("lavapipe"), "{message}");
}
