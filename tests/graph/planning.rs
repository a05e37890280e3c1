//! Topology, formats and passes.

use pixjit::{Rational, Script};

use crate::{describe_outputs, make_streams, plan_graph};

fn explain_graph(graph: &str, formats: &str) -> String {
    Script::parse(graph).and_then(|script| script.explain(&make_streams(formats))).expect(graph)
}

#[test]
fn inputs_and_outputs_are_counted() {
    for (graph, counts) in [
        ("hflip", (1, 1)),
        ("[in]hflip[out];", (1, 1)),
        ("color", (0, 1)),
        ("blend", (2, 1)),
        ("[2:v:0]null", (3, 1)),
        ("[0][0:v]hstack", (1, 1)),
        ("[v:0][v][V][:v]hstack=4", (1, 1)),
        ("[v:0][1v][2:v:u][3:v?][4:]hstack=5", (5, 1)),
        ("pixel='let f(a1)=a1*2; f(c)'", (1, 1)),
        ("pixel='let  c1 = c; let a2(v) = v; a2(c1)'", (1, 1)),
        ("pixel='let c1 = c1*2; c1'", (2, 1)),
        ("pixel='let c10 = 1; c1*c10'", (2, 1)),
        ("pixel='(let c2 = 1; c2) + c2'", (3, 1)),
        ("pixel='let c1 = 1; c1(X, Y)*c1'", (2, 1)),
        ("[1]null[a];[a]blend", (2, 1)),
        ("split,hstack", (1, 1)),
        ("split=3,hflip", (1, 3)),
        ("[later]hflip;[0]vflip[later]", (1, 1)),
        ("sws_flags=bilinear;\nhflip;vflip,", (2, 2)),
    ] {
        let script = Script::parse(graph).expect(graph);
        assert_eq!((script.inputs(), script.outputs()), counts, "{graph}");
    }
}

#[test]
fn language_extensions_need_no_key() {
    for formula in ["X==3", "X == 3", "X<=3", "X>=3", "X!=3", "let d=X; d*d", "lum=X==3"] {
        plan_graph(&format!("geq='{formula}'"), "gray").expect(formula);
    }
}

/// The formats are those that FFmpeg 9 selects.
#[test]
fn formats_are_negotiated_as_in_ffmpeg() {
    for (graph, inputs, expected) in [
        ("geq=X", "nv12", "yuv420p"),
        ("geq=X", "p010le", "yuv420p10le"),
        ("geq=X", "yuvj420p", "yuv420p"),
        ("geq=X", "rgba", "yuva444p"),
        ("geq=r=X", "bgra", "gbrap"),
        ("geq=r=X", "yuv420p10le", "gbrp10le"),
        ("lutrgb", "yuv420p", "rgb24"),
        ("lutrgb", "yuva420p", "argb"),
        ("lutyuv", "gray", "yuvj444p"),
        ("lutyuv", "yuva420p10le", "yuva420p16le"),
        ("hflip", "yuyv422", "yuv422p"),
        ("transpose", "yuv422p", "yuv444p"),
        ("xfade", "yuv420p yuv420p", "yuv444p"),
        ("xfade", "yuv420p gbrp", "gbrp"),
        ("xfade,format=yuv444p10", "yuv420p yuv420p", "yuv444p10le"),
        ("blend", "yuvj420p yuv420p", "yuvj420p"),
        ("overlay", "yuv420p rgba", "yuv420p"),
        ("overlay", "rgb24 rgba", "yuva420p"),
        ("overlay=format=auto", "nv12 rgba", "rgba"),
        ("alphamerge", "rgb24 yuv420p", "argb"),
        ("alphaextract", "yuva444p10le", "gray10le"),
        ("lut2=d=16", "gbrp gbrp", "gbrp16le"),
        ("format=gray8|yuv444p", "rgb24", "yuv444p"),
        ("color", "", "yuv420p"),
        ("color,geq=r=X", "", "gbrp"),
        ("color,lutrgb", "", "rgb24"),
        ("color[a];color,[a]overlay", "", "yuva420p"),
        ("color[a];color,[a]xfade", "", "yuv444p"),
        ("color[a];[0][a]blend", "gbrp10le", "gbrp10le"),
    ] {
        let graph = graph.replace("color", "color=s=64x36");
        assert_eq!(describe_outputs(&graph, inputs).split(' ').next(), Some(expected), "{graph} on {inputs}");
    }
}

#[test]
fn rates_and_aspects_are_exact() {
    let output = |graph| plan_graph(graph, "").expect(graph).outputs()[0];
    for (rate, num, den) in [("29.97", 2997, 100), ("ntsc", 30000, 1001), ("24000/1001", 24000, 1001), ("1/3", 1, 3)] {
        assert_eq!(
            plan_graph(&format!("color=r={rate}"), "").unwrap().outputs()[0].frame_rate,
            Rational::new(num, den)
        );
    }
    for (graph, num, den) in [
        ("color=sar=4/3,transpose", 3, 4),
        ("color=s=720x576,setdar=16/9", 64, 45),
        (r"color,setsar=10\\:11", 10, 11),
        ("color,setsar=PI", 22, 7),
        ("color,crop=iw/2:ih:keep_aspect=1", 2, 1),
    ] {
        assert_eq!(output(graph).picture.pixel_aspect, Rational::new(num, den), "{graph}");
    }
}

#[test]
fn endless_outputs_are_detected() {
    for (graph, endless) in [
        ("[0]null", false),
        ("color[c];[0][c]overlay", true),
        ("color[c];[0][c]overlay=shortest=1", false),
        ("color[c];[0][c]overlay=eof_action=pass", false),
        ("color[c];[c][0]overlay=eof_action=pass", true),
        ("color=d=1[c];[0][c]overlay", false),
        ("color=s=64x36[c];[c][0]xfade", false),
    ] {
        assert_eq!(plan_graph(graph, "yuv420p").expect(graph).is_endless(0), endless, "{graph}");
    }
}

#[test]
fn chains_fuse_into_one_pass() {
    for (graph, inputs) in [
        ("geq='p(X,Y)/2':128:128,format=nv12", "nv12"),
        ("geq=r='r(X,Y)/2':a=X,format=rgba", "rgba"),
        ("crop=32:32,hflip,lutyuv=y=val*1.1,negate,transpose,pad=40:40:4:4", "yuv420p"),
        ("split[a][b];[b]vflip,lutyuv=y=negval[c];[a][c]blend=all_mode=screen,negate", "yuv420p"),
        ("[0]negate[a];[1]hflip,format=gbrp[b];[a][b]xfade,lutrgb=r=val/2", "gbrp rgb24"),
    ] {
        let text = explain_graph(graph, inputs);
        assert!(text.ends_with("passes a frame: 1\n"), "{graph}:\n{text}");
    }
    assert!(explain_graph("split[a][b];[a]null,setsar=2", "yuv420p").ends_with("passes a frame: 0\n"));
}

#[test]
fn explain_shows_assumed_tags_conversions_and_precision() {
    let text = explain_graph("geq@tint='p(X,Y)*$gain':precision=fast,tblend=all_expr=A-B", "nv12");
    for line in [
        "input 0: nv12 64x36 at 25/1 fps, matrix bt470bg (assumed), range tv (assumed), chroma left (assumed)",
        "  inserted conversion: nv12 64x36 -> yuv420p 64x36",
        "  geq@tint: yuv420p 64x36, precision fast",
        "stage 1: each frame of stage 0, with the one before",
        "  tblend: yuv420p 64x36, precision exact",
        "parameters: $gain",
        "passes a frame: 2",
    ] {
        assert!(text.lines().any(|actual| actual == line), "no `{line}` in:\n{text}");
    }
}
