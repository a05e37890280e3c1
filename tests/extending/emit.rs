//! Kernels for other hosts, validated by external tools.

use std::fs;

use pixjit::{Emit, Library, Rational, Result, Script, Stream};
use serde_json::Value;

use crate::common::parse_picture;
use crate::{assert_error, run_tool};

/// Graphs that need no f64.
const FAST: [&str; 9] = [
    "geq=lum='p(X+$a*sin(Y/20+T),Y)*lt(X,$a*W)+N+random(0)':cb='128*SW':precision=fast",
    "geq='st(0,0);while(ld(0)<X,st(0,ld(0)+$a))':precision=fast",
    "[0][1]blend=all_expr='A*(1-T)+B*N':precision=fast",
    "scale=32:18:flags=lanczos,format=rgb24",
    "pixel='c*vec3(1,$a,T)'",
    "gblur=2,hflip,negate",
    "median",
    "template=bilateral.wgsl:weight='exp(-difference^2*$a)'",
    "geq='import noise.wgsl; 255*clouds(vec2(X,Y)/9+T,3)':precision=fast",
];
const EXACT: &str = "geq=lum='p(X+10*sin(Y/20+T),Y)*pow(X/W,$a)':cb='psum(X,Y)/N'";

fn emit_graph(graph: &str, kind: Emit) -> Result<Vec<u8>> {
    let library = Library::default();
    library.add_folder("examples/modules");
    let script = Script::parse_with(graph, &library)?;
    script.emit(&vec![Stream::new(parse_picture("yuv420p", "64x36"), Rational::new(25, 1)); script.inputs()], kind)
}

/// The reflection JSON of each dispatch.
fn emit_dispatches(graph: &str) -> Vec<Value> {
    let json: Value = serde_json::from_slice(&emit_graph(graph, Emit::Json).unwrap()).unwrap();
    json["stages"]
        .as_array()
        .unwrap()
        .iter()
        .flat_map(|stage| stage["dispatches"].as_array().unwrap().clone())
        .collect()
}

#[test]
fn external_tools_accept_every_kernel() {
    let directory = tempfile::tempdir().unwrap();
    for graph in FAST.into_iter().chain([EXACT]) {
        println!("{graph}");
        let write =
            |name: &str, kind| fs::write(directory.path().join(name), emit_graph(graph, kind).unwrap()).unwrap();
        write("k.spv", Emit::Spirv);
        run_tool(&directory, "spirv-val --target-env vulkan1.2 k.spv");
        write("k.comp", Emit::Glsl);
        let reflections = emit_dispatches(graph);
        let kernels = reflections.iter().map(|d| (d["kernel"].to_string(), d["entry_point"].as_str().unwrap()));
        let kernels = std::collections::BTreeMap::from_iter(kernels);
        kernels
            .keys()
            .for_each(|kernel| run_tool(&directory, &format!("glslangValidator -V -DPIXJIT_KERNEL={kernel} k.comp")));
        if graph == EXACT {
            continue;
        }
        write("k.hlsl", Emit::Hlsl);
        let [wgsl, msl] =
            [Emit::Wgsl, Emit::Msl].map(|kind| String::from_utf8(emit_graph(graph, kind).unwrap()).unwrap());
        let wgsl = naga::front::wgsl::parse_str(&wgsl).unwrap();
        for entry in kernels.into_values() {
            run_tool(&directory, &format!("glslangValidator -V -D -S comp -e {entry} k.hlsl"));
            assert!(wgsl.entry_points.iter().any(|entry_point| entry_point.name == entry));
            assert!(msl.contains(&format!("kernel void {entry}(")));
        }
    }
}

#[test]
fn a_target_without_f64_suggests_fast_precision() {
    for kind in [Emit::Msl, Emit::Hlsl, Emit::Wgsl] {
        assert_error(emit_graph(EXACT, kind), EXACT, &["64-bit floats", "precision=fast"]);
    }
}

#[test]
fn emitted_kernels_have_uniforms_only_for_per_frame_values() {
    let [dispatch] = &emit_dispatches("format=gray,geq='p(X,Y)*$gain*cos(T/W)+N':precision=fast")[..] else { panic!() };
    let uniforms = dispatch["uniforms"].as_array().unwrap().iter();
    let mut sources = Vec::from_iter(uniforms.map(|u| (u["source"].as_str().unwrap(), u["type"].as_str().unwrap())));
    sources.retain(|source| source.0 != "zero");
    sources.sort_unstable();
    assert_eq!(
        sources,
        [("index", "i32"), ("parameter", "f32"), ("stride", "i32"), ("stride", "i32"), ("time", "f32")]
    );
    assert_error(emit_graph("null", Emit::Spirv), "", &["no kernel"]);
}

#[test]
fn the_source_in_a_header_stays_a_comment() {
    let graph = "hflip[*/ \\\n#error a\n??/\n#error b\r#error c /* \u{202e} \" \0 \\\\\n];color=s=8x8[\\\\]\n";
    let directory = tempfile::tempdir().unwrap();
    fs::write(directory.path().join("a.h"), emit_graph(graph, Emit::Header("a")).unwrap()).unwrap();
    fs::write(directory.path().join("b.h"), emit_graph(graph, Emit::BundleHeader("b")).unwrap()).unwrap();
    fs::write(directory.path().join("c.h"), emit_graph(EXACT, Emit::Header("c")).unwrap()).unwrap();
    let program = "#include \"a.h\"\n#include \"a.h\"\n#include \"b.h\"\n#include \"c.h\"\n\
                   int main(void) { return !(a.stage_count == 2 && b[1] == 'P' && c.parameters[0][0] == 'a'); }";
    fs::write(directory.path().join("main.c"), program).unwrap();
    run_tool(&directory, "grep -q '#error b' a.h && cc -std=c99 -Wall -Wextra -pedantic -Werror main.c && ./a.out");
    run_tool(&directory, "c++ -x c++ -Wall -Werror main.c && ./a.out");
    assert_error(emit_graph("hflip", Emit::Header("a; b")), "", &["not a name in C"]);
}
