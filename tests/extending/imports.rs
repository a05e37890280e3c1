//! Formulas that import modules and files of definitions.

use std::fs;
use std::sync::{Arc, Mutex};

use pixjit::{Emit, Library, Script};

use crate::common::{Clip, parse_picture, run_on};
use crate::{assert_error, context_with_imports, run_tool};

const MATHS: &str = "
    const STEPS = array(0.0, 10.0, 20.0);
    fn _half(x: f32) -> f32 { return x / 2; }
    fn order(pair: vec2<f32>, flip: bool) -> vec2<f32> { return select(pair, pair.yx, flip); }
    fn stair(index: i32) -> f32 { return _half(STEPS[index]); }
    fn seven() -> f32 { return 7; }
    fn never_called(x: f32) -> f32 { return x * 12345; }
    fn bits(x: u32) -> u32 { return x; }";

fn check_graph(library: &Library, text: &str) -> pixjit::Result<()> {
    Script::parse_with(text, library)?.check()
}

#[test]
fn imported_functions_match_the_equivalent_formula() {
    let curves = "\u{feff}# Curves.\r\nimport maths.wgsl;\r\nimport \"base\";\r\nlet ease(x) = x*x*top; # Quadratic.\r\n\
                  let rung(i) = stair(i) + 1; let needs_another_filter = val";
    let context = context_with_imports(&[("maths.wgsl", MATHS), ("curves", curves), ("base", "let top = 200;")]);
    let clip = Clip::waves(parse_picture("gray", "19x5"), 1, 0);
    for (imported, inlined) in [
        ("import curves; import base; ease(p(X,Y)/255)", "p(X,Y)/255*(p(X,Y)/255)*200"),
        ("import curves; rung(X) + seven()", "5*min(X,2) + 8"),
        ("import maths.wgsl; let v = order(vec2(X,Y), X>9); 10*v.x + v.y", "if(X>9, 10*Y+X, 10*X+Y)"),
        ("import maths.wgsl; if(X>3, order(vec2(X,1),0).x) + if(X>3, order(vec2(X,1),0).y, 9)", "if(X>3, X+1, 9)"),
        (
            "import maths.wgsl; st(0,0); st(1,0); while(ld(0)<Y, st(1,ld(1)+stair(st(0,ld(0)+1)))); ld(1)",
            "max(10*Y-5,0)",
        ),
    ] {
        let [actual, expected] =
            [imported, inlined].map(|formula| run_on(&context, &format!("geq='{formula}'"), &[&clip]).unwrap());
        assert_eq!(actual.bytes, expected.bytes, "{imported}");
    }
    for graph in ["lut=y='import maths.wgsl; seven()'", "pixel='import maths.wgsl; seven()/255',format=gray"] {
        assert_eq!(run_on(&context, graph, &[&clip]).unwrap().bytes, [7; 95], "{graph}");
    }
}

#[test]
fn a_file_imports_from_the_search_path_and_then_from_its_own_directory() {
    let directory = tempfile::tempdir().unwrap();
    fs::create_dir_all(directory.path().join("lib/sub")).unwrap();
    for (name, text) in [
        ("lib/a.txt", "let a = 1;"),
        ("lib/b.txt", "import a.txt; import sub/c.txt; import both.txt; let b = a + c + both;"),
        ("lib/sub/c.txt", "import maths.wgsl; let c = seven();"),
        ("lib/sub/maths.wgsl", MATHS),
        ("both.txt", "let both = 20;"),
        ("lib/both.txt", "let both = 40;"),
        ("lib/cycle.txt", "import cycle.txt;"),
        ("lib/broken.txt", "import missing.txt;"),
    ] {
        fs::write(directory.path().join(name), text).unwrap();
    }
    let context = context_with_imports(&[]);
    context.library().add_folder(directory.path());
    for (formula, expected) in [("import lib/b.txt; b", 28), ("import lib/a.txt; import lib/b.txt; a + b", 29)] {
        let graph = format!("nullsrc=s=1x1:d=0.04,format=gray,geq='{formula}'");
        assert_eq!(run_on(&context, &graph, &[]).unwrap().bytes, [expected], "{formula}");
    }
    for (name, expected) in [
        ("lib/cycle.txt", "lib/cycle.txt imports lib/cycle.txt"),
        ("lib/broken.txt", "cannot find `missing.txt` or `lib/missing.txt`"),
        ("a.txt", "cannot find `a.txt`"),
    ] {
        let text = format!("geq='import {name}; 1'");
        assert_eq!(assert_error(check_graph(context.library(), &text), &text, &[expected]), name);
    }
}

#[test]
fn pixel_counts_the_inputs_that_imports_reference() {
    let library = Library::default();
    library.add("mix", b"let average = (c0 + c1) / 2; let unused = c5;").unwrap();
    library.add("names.wgsl", b"fn a3(x: f32) -> f32 { return x; }").unwrap();
    for (graph, expected) in [("pixel='import mix; average'", 2), ("pixel='import names.wgsl; a3(r)'", 1)] {
        assert_eq!(Script::parse_with(graph, &library).unwrap().inputs(), expected, "{graph}");
    }
}

#[test]
fn glslang_can_supply_functions() {
    let (directory, context) = (tempfile::tempdir().unwrap(), context_with_imports(&[]));
    let glsl = "#version 450\nvec2 spread(float x, const vec2 by) { x += 1.0; return x * by; }\nvoid main() {}";
    fs::write(directory.path().join("spread.comp"), glsl).unwrap();
    run_tool(&directory, "glslangValidator -V --keep-uncalled spread.comp -o spread.spv");
    context.library().add_folder(directory.path());
    let graph =
        "nullsrc=s=4x1:d=0.04,format=gray,geq='import spread.spv; spread(X,vec2(1,10)).y + spread(X,vec2(1,0)).x'";
    assert_eq!(run_on(&context, graph, &[]).unwrap().bytes, [11, 22, 33, 44]);
}

#[test]
fn only_called_functions_are_emitted() {
    let library = Library::default();
    library.add("maths.wgsl", MATHS.as_bytes()).unwrap();
    let script = Script::parse_with("nullsrc,geq='import maths.wgsl; stair(X)':precision=fast", &library).unwrap();
    let wgsl = String::from_utf8(script.emit(&[], Emit::Wgsl).unwrap()).unwrap();
    assert!(wgsl.contains("fn stair") && wgsl.contains("fn _half") && !wgsl.contains("never_called"), "{wgsl}");
}

#[test]
fn import_errors_name_both_locations() {
    let library = Library::default();
    for (name, text) in [
        ("maths.wgsl", MATHS),
        ("a", "import b;"),
        ("b", "\nimport a;"),
        ("one", "let f(x) = x;\nlet g(x) = x + oops;"),
        ("two", "\n\nlet f(x) = x; let seven = 7;"),
    ] {
        library.add(name, text.as_bytes()).unwrap();
    }
    library.add_resolver(|name| Ok((name == "bad").then(|| b"let x = 1;\nlet y = (2;".into())));
    for (formula, substrings, span_text) in [
        ("import a; 1", &["a imports b imports a", "b:2:8"][..], "a"),
        ("import one; import two; 1", &["`f`", "one:1:5", "two:3:5"], "two"),
        ("import maths.wgsl; import two; 1", &["`seven`", "maths.wgsl", "two:3:19"], "two"),
        ("import maths.wgsl; stairs(1)", &["`stairs`", "not in maths.wgsl", "did you mean `stair`?"], "stairs"),
        ("import maths.wgsl; _half(1)", &["unknown function"], "_half"),
        (
            "import maths.wgsl; order(1,0).x",
            &["maths.wgsl has `order(vec2<f32>, bool)", "(a number, a number)"],
            "order",
        ),
        ("import maths.wgsl; bits(1)", &["`bits`", "type that formulas do not have"], "bits"),
        ("import one; f(1,2)", &["expects 1 argument, got 2", "one:1:5"], "f"),
        ("import one; g(1)", &["one:2:16: unknown name `oops`"], "one"),
        ("import bad; 1", &["bad:2:9", "never closed"], "bad"),
        ("import one f(1)", &["no `;`"], "one"),
    ] {
        let text = format!("geq='{formula}'");
        assert_eq!(assert_error(check_graph(&library, &text), &text, substrings), span_text);
    }
    let text = "crop='import maths.wgsl; seven()'";
    assert_error(check_graph(&library, text), text, &["runs on the device"]);
    assert_error(library.add("formula", b"1+2"), "", &["formula:1:1", "only definitions"]);
}

#[test]
fn each_name_is_fetched_once_and_only_where_the_host_allows() {
    let directory = tempfile::tempdir().unwrap();
    fs::create_dir_all(directory.path().join("open/sub")).unwrap();
    for name in ["closed", "open/sub/my file"] {
        fs::write(directory.path().join(name), "let one = 1;").unwrap();
    }
    let (library, requested_names) = (Library::default(), Arc::new(Mutex::new(Vec::new())));
    let import = |name: &str| check_graph(&library, &format!("geq='import {name}; one'"));
    assert!(import("Cargo.toml").unwrap_err().to_string().contains("allowed no directory"));

    let log = requested_names.clone();
    library.add_resolver(move |name| {
        log.lock().unwrap().push(name.to_string());
        Ok(None)
    });
    library.add_folder(directory.path().join("open"));
    (0..2).for_each(|_| import("sub/my file").unwrap());
    for name in ["../closed", "sub/../../closed", "./sub/my file", directory.path().join("closed").to_str().unwrap()] {
        assert!(import(name).unwrap_err().message().contains("not a name that can be imported"), "{name}");
    }
    assert_eq!(*requested_names.lock().unwrap(), ["sub/my file"]);
}

#[test]
fn a_script_runs_with_the_current_contents_of_the_contexts_library() {
    let context = context_with_imports(&[("level", "let level(x) = 1;")]);
    let text = "nullsrc=1x1,format=gray,geq='import level; level(0)'";
    let other_library = pixjit::Library::default();
    other_library.add("level", b"let level(x) = 9;").unwrap();
    let [own, foreign] = [context.library(), &other_library].map(|library| Script::parse_with(text, library).unwrap());
    let render = |script| pixjit::Graph::from_script(&context, script, &[])?.filter(&[])?.to_packed();
    assert_eq!(render(&foreign).unwrap(), [1]);
    context.library().add("level", b"let level(x) = 2;").unwrap();
    assert_eq!(render(&own).unwrap(), [2]);
}
