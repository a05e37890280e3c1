//! Behaviour that FFmpeg's reference frames cannot test: fusion, and intentional differences.

use std::sync::Arc;

use pixjit::{ErrorKind, Graph, Script};

use crate::common::{Clip, parse_picture, run_graph, run_to_end, shared_context};

fn make_waves(format: &str, seed: usize) -> Clip {
    Clip::waves(parse_picture(format, "22x14"), 3, seed)
}

#[test]
fn fusing_changes_no_pixel() {
    let context = shared_context();
    for (graph, format) in [
        (
            "geq='p(X*0.9,Y)*1.7':'p(Y,X)+N',lutyuv=y=gammaval(0.7),hflip,crop=15:9:n:1,pad=20:12:2:2:red,negate",
            "yuv420p",
        ),
        ("scale=15:9,format=gbrp,geq=r='255*(p(X,Y)/255)^0.9':g='99*sin(p(X,Y)+N)',lutrgb=b=gammaval(2)", "yuv420p"),
        ("split[a][b];[b]hflip[c];[a][c]blend=all_expr='A*0.3+B*0.9',geq='p(X,Y)^1.1'", "gray10le"),
        ("geq='p(X,Y)*3-500',lut=val/2,geq='psum(X,Y)/99',transpose", "gray10le"),
        ("split[a][b];[b]crop=9:7,geq=r='g(X,Y)':a=X*30[c];[a][c]overlay=n:2:format=rgb,lutrgb=g=negval", "rgb24"),
        ("geq='p(X,Y)*1.5',geq=r='r(X,Y)+g(X+1,Y)',format=nv12,negate", "yuv420p"),
        ("geq=r='r(X,Y)/3',tblend=all_mode=divide,split,vstack", "gbrpf32le"),
    ] {
        let input = make_waves(format, 0);
        let unfused = Script::parse(graph).unwrap().plan_unfused(&[input.stream]).expect(graph);
        let unfused =
            run_to_end(&context, &mut Graph::from_plan(&context, Arc::new(unfused)).unwrap(), &[&input]).unwrap();
        assert!(run_graph(graph, &[&input]).unwrap().bytes == unfused[0].bytes, "{graph}");
    }
}

#[test]
fn a_byte_order_mark_and_white_space_are_ignored() {
    let input = make_waves("gray", 0);
    let untidy = "\u{feff}\r\n[0] split [a] [b] ;\r\n\r\n[a] geq = 'p(Y,\r\n X)'\r\n[c];\r\n\t[b][c] blend = all_mode = xor\r\n\r\n";
    let clean = "split[a][b];[a]geq='p(Y,X)'[c];[b][c]blend=all_mode=xor";
    assert_eq!(run_graph(untidy, &[&input]).unwrap().bytes, run_graph(clean, &[&input]).unwrap().bytes);
}

#[test]
fn a_table_with_nan_is_rejected_even_if_no_sample_reads_it() {
    let bright = Clip::new(parse_picture("gray", "2x1"), vec![200, 201]);
    for (graph, inputs, formula) in [("lut=sqrt(val-9)", 1, "sqrt(val-9)"), ("lut2=x/y", 2, "x/y")] {
        let error = run_graph(graph, &vec![&bright; inputs]).expect_err(graph);
        assert_eq!((error.kind(), &graph[error.span().unwrap()]), (ErrorKind::Formula, formula));
    }
    assert_eq!(run_graph("lut=sqrt(255-val)", &[&bright]).unwrap().bytes, [7, 7]);
}

#[test]
fn fast_precision_is_within_one_code_value_of_exact() {
    let inputs = [make_waves("gbrp", 0), make_waves("gbrp", 1)];
    for graph in [
        "[0][1]hstack,geq=r='p(X+sin(Y),Y)*0.9'",
        "[0][1]hstack,lutrgb=r=gammaval(0.8)",
        "lut2=hypot(x\\,y)/1.5",
        "blend=all_expr=A*0.3+B*0.6",
        "blend=all_mode=multiply",
        "xfade=custom:0.08:0:A*P^2+B*(1-P)",
        "xfade=radial:0.08",
    ] {
        let [exact, fast] = ["exact", "fast"].map(|precision| format!("{graph}:precision={precision}"));
        let script = Script::parse(&fast).unwrap();
        assert!(!script.explain(&inputs.each_ref().map(|input| input.stream)).unwrap().contains("f64"), "{graph}");
        let [exact, fast] = [exact, fast].map(|graph| run_graph(&graph, &inputs.each_ref()).unwrap().bytes);
        assert!(exact.iter().zip(&fast).all(|(a, b)| a.abs_diff(*b) <= 1), "{graph}");
    }
}

#[test]
fn an_opaque_alpha_changes_nothing_under_a_10_bit_overlay() {
    let (main, overlay) = (make_waves("yuv444p10le", 0), make_waves("yuva444p10le", 1));
    let without_alpha = run_graph("overlay=format=yuv444p10", &[&main, &overlay]).unwrap();
    let opaque =
        run_graph("[0]format=yuva444p10[m];[m][1]overlay=format=yuv444p10,format=yuv444p10", &[&main, &overlay])
            .unwrap();
    assert_eq!(without_alpha.bytes, opaque.bytes);
}

#[test]
fn a_premultiplied_overlay_matches_the_straight_alpha_overlay() {
    for (main, overlay, format, premultiply) in [
        ("gbrp", "gbrap", "gbrp", "r='by(0)':g='by(0)':b='by(0)'"),
        ("yuv444p", "yuva444p", "yuv444", "'by(16)':'by(128)':'by(128)'"),
    ] {
        let inputs = [make_waves(main, 0), make_waves(overlay, 1)];
        let premultiply = premultiply.replace("by(", "let by(z)=round(z+(p(X,Y)-z)*alpha(X,Y)/255); by(");
        let graph = format!("[1]geq={premultiply}:a='p(X,Y)'[o];[0][o]overlay=format={format}:alpha=premultiplied");
        let [expected, actual] =
            [format!("overlay=format={format}"), graph].map(|graph| run_graph(&graph, &inputs.each_ref()).unwrap());
        assert!(expected.bytes.iter().zip(&actual.bytes).all(|(a, b)| a.abs_diff(*b) <= 1), "{main}");
    }
}

#[test]
fn a_generated_mask_keeps_its_values_when_paired_with_full_range_video() {
    let mut input = make_waves("yuv444p", 0);
    input.stream.picture.colour.range = Some(pixjit::Range::Full);
    let output = run_graph("nullsrc=22x14,geq=7[m];[m][0]blend=shortest=1", &[&input]).unwrap();
    assert!(output.bytes.iter().all(|&sample| sample == 7));
    assert_eq!(output.stream.picture.colour.range, Some(pixjit::Range::Full));
}

#[test]
fn a_slide_starts_on_the_first_input() {
    let inputs = [make_waves("gray", 0), make_waves("gray", 1)];
    for transition in ["slideleft", "slideup", "revealleft", "revealup"] {
        let output = run_graph(&format!("xfade={transition}"), &inputs.each_ref()).unwrap();
        assert_eq!(output.frames().next(), inputs[0].frames().next(), "{transition}");
    }
}

#[test]
fn tags_and_flags_control_inserted_conversions() {
    let (video, jpeg) = (make_waves("yuv420p", 0), make_waves("yuvj420p", 1));
    for (inserted, explicit) in [
        ("sws_flags=neighbor;[0][1]hstack,format=yuv444p", "[0][1]hstack,scale=flags=neighbor,format=yuv444p"),
        ("[0][1]hstack,format=yuv420p:bt709:pc", "[0][1]hstack,scale=out_color_matrix=bt709:out_range=pc"),
        ("[0][1]hstack", "[1]scale=out_range=tv,format=yuv420p[b];[0][b]hstack"),
    ] {
        let [inserted_output, explicit] =
            [inserted, explicit].map(|graph| run_graph(graph, &[&video, &jpeg]).expect(graph));
        assert_eq!(inserted_output.stream, explicit.stream, "{inserted}");
        assert!(inserted_output.bytes == explicit.bytes, "{inserted}");
    }
}

#[test]
fn a_stack_takes_more_inputs_than_a_kernel_can_bind() {
    let inputs: Vec<_> = (0..70).map(|value| Clip::new(parse_picture("gray", "1x1"), vec![value])).collect();
    assert_eq!(run_graph("hstack=70", &Vec::from_iter(&inputs)).unwrap().bytes, Vec::from_iter(0..70));
}

#[test]
fn passes_that_load_elements_of_different_sizes_do_not_affect_each_other() {
    let [planar, packed] = ["gbrap", "rgba"].map(|format| Clip::waves(parse_picture(format, "9x7"), 1, 1));
    let expected = run_graph("alphaextract", &[&packed]).unwrap();
    for formulas in ["c0=x+1:c3=y", "c0=y:c1=x+1:c3=y"] {
        let output = run_graph(&format!("lut2={formulas}"), &[&planar, &packed]).unwrap();
        assert_eq!(output.bytes[3 * 9 * 7..], expected.bytes, "{formulas}");
    }
}
