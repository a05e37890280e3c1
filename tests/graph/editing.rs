//! Changes to a script's text.

use pixjit::Script;

use crate::describe_outputs;

fn edit_option(graph: &str, filter: &str, option: &str, value: &str) -> String {
    Script::parse(graph).unwrap().with_option(filter, option, value).map_or_else(|e| e.to_string(), |s| s.text().into())
}

#[test]
fn an_option_is_replaced_under_any_alias() {
    assert_eq!(
        edit_option("[0]geq=X:128[a];[a]hflip", "geq", "lum_expr", "max(X,Y)"),
        "[0]geq=cb='128':lum='max(X,Y)'[a];[a]hflip"
    );
    assert_eq!(edit_option("geq='lum=1:cb=2'", "0", "cb", "3"), "geq=lum='1':cb='3'");
    assert_eq!(edit_option("lut,lut@b,lut@c", "lut@b", "y", "1"), "lut,lut@b=c0='1',lut@c");
    assert_eq!(edit_option("lut,lut@b", "@b", "y", "1"), edit_option("lut,lut@b", "1", "y", "1"));
    assert_eq!(edit_option("geq@only=X", "geq", "lum", "Y"), "geq@only=lum='Y'");
}

#[test]
fn special_characters_in_a_value_are_escaped() {
    for value in ["1:d=9", "1',hflip,crop='2", r"1\", "1[x];[x]null", " 1 x ", "=1"] {
        assert_eq!(
            edit_option("color", "color", "s", value),
            format!("`size` must be a size such as 1280x720 or hd720, not `{value}`")
        );
    }
    let edited_twice =
        Script::parse(&edit_option("color", "color", "d", "00:02")).unwrap().with_option("color", "s", "2x2").unwrap();
    assert!(edited_twice.explain(&[]).unwrap().contains("a source of 50 frames"));
}

#[test]
fn an_unknown_or_ambiguous_filter_or_option_is_reported() {
    assert!(edit_option("lut,lut", "lut", "y", "1").contains("2 filters named `lut`"));
    assert!(edit_option("geq=X", "gqe", "lum", "1").contains("did you mean `geq`"));
    assert!(edit_option("geq=X", "geq", "lun", "1").contains("did you mean `lum`"));
}

#[test]
fn filters_are_appended_to_one_output_and_output_order_is_preserved() {
    for (graph, output, expected) in [
        ("hflip;\n", 0, "gray 2x2"),
        ("geq='X", 0, "gray 2x2"),
        ("hflip[out]", 0, "gray 2x2"),
        ("split=3['a]'],crop=8:8", 0, "gray 2x2, gray 64x36, gray 8x8"),
        ("split=3[a],crop=8:8", 1, "gray 64x36, gray 2x2, gray 8x8"),
        ("split=3", 1, "gray 64x36, gray 2x2, gray 64x36"),
        ("[0]crop=4:4;[0]crop=6:6[b]", 1, "gray 4x4, gray 2x2"),
    ] {
        let script = Script::parse(graph).unwrap().with_output_filters(output, "crop=2:2").expect(graph);
        assert_eq!(describe_outputs(script.text(), "gray"), expected, "{}", script.text());
    }
}
