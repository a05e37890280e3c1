//! Error messages and their spans.

use std::fmt::Write;

use pixjit::{ErrorKind, Script, limits};

use crate::plan_graph;

/// Asserts that `operation` fails with `message`, and with the span between `«` and `»` in the graph `marked`.
fn assert_error_at_marks(marked: &str, message: &str, operation: impl Fn(&str) -> pixjit::Result<()>) {
    let graph = marked.replace(['«', '»'], "");
    let error = operation(&graph).expect_err(marked);
    let span = error.span().unwrap_or_else(|| panic!("{marked}: no span in: {error}"));
    assert_eq!(format!("{}«{}»{}", &graph[..span.start], &graph[span.clone()], &graph[span.end..]), marked, "{error}");
    assert!(error.to_string().contains(message), "{marked}: {error}");
}

#[test]
fn errors_in_the_text_are_reported_without_inputs() {
    for (graph, message) in [
        ("«»", "expected a filter"),
        ("hflip,«»,vflip", "expected a filter"),
        ("[«v:1»]hflip", "no filter has the output"),
        ("[«u»]hflip", "no filter has the output"),
        ("hflip[v];[v]vflip;[«v»]negate", "already connected"),
        ("hflip,«gqe»=X", "did you mean `geq`"),
        ("crop=8:8,«vflpi»", "did you mean `vflip`"),
        ("geq=«lume»=X", "did you mean `lum`"),
        ("hflip=«x»=1", "has no options"),
        ("geq=lum=X:«128»", "follows a named option"),
        ("split=2:«3»", "accepts 1 positional option, got 2"),
        ("geq=max(X«,»Y)", "single quotes"),
        ("geq=lum=if(gt(X«,»3),1,0):cb=128", "single quotes"),
        ("geq=let d=X«;»d*d", r"`\;`"),
        ("geq='sin«(»X+1',hflip", ")"),
        ("geq='X+«t»'", "did you mean `T`"),
        ("geq=lum=X:cb='«iw»/2'", "did you mean `W`"),
        (r"lutyuv=y=max(val\,«vall»)", "did you mean `val`"),
        ("\u{feff}hflip,\r\n\r\n  lut=a=«X»\r\n", "unknown name"),
        ("[é]null;null[é];geq=«é»", "é"),
        ("hflip=enable=«T»", "did you mean `t`"),
        ("crop=9999:9999:«X»", "unknown name"),
        ("tblend=all_expr=B+«val»", "did you mean `A`"),
        ("tlut2=x+«B»", "did you mean `y`"),
        ("overlay=x=«iw»", "did you mean `W`"),
        ("xfade=«enable»=1", "does not support `enable`"),
        ("xfade=«wipelft»", "did you mean `wipeleft`"),
        ("xfade=«custom»", "needs a formula"),
        ("xfade=duration=«61»", "60 seconds"),
        ("xfade=offset=«1/2»", "a time such as"),
        ("blend=all_mode=«sceen»", "did you mean `screen`"),
        ("blend=all_opacity=«3/2»", "from 0 to 1, not 1.5"),
        ("blend=shortest=«maybe»", "0 or 1"),
        ("geq=X:precision=«quick»", "exact, fast"),
        ("geq=lum=X:r=«Y»", "cannot be mixed"),
        ("«geq»=cb=1", "needs a formula"),
        ("lut2=d=«11»", "not 11"),
        ("color=«gren»", "did you mean `green`"),
        ("color=s=«12»", "a size such as"),
        ("color=s=«0x5»", "outside the limits"),
        ("color=r=«0»", "a rate such as"),
        ("format=«yuv420»", "did you mean `yuv420p`"),
        ("format=alpha_modes=«premultiplied»", "straight"),
        ("crop=«$w»", "cannot be used here"),
        ("«[»0null", "no closing"),
        ("«[]»null", "empty"),
        ("null[a]«n»ull", "between filters"),
        ("[0][«1»]hflip", "has 1 input"),
        ("hflip[a][«b»]", "has 1 output"),
        ("hflip[left];[«lfet»]vflip", "did you mean `[left]`"),
        ("hflip[a];[a]vflip;[«a»]negate", "`split`"),
        ("[«0:a»]null", "video streams"),
        ("[b]«hflip»[a];[a]vflip[b]", "its own output"),
        ("color=s=8x8,«crop»=10:8", "cannot crop 10x8"),
    ] {
        assert_error_at_marks(graph, message, |graph| Script::parse(graph)?.check());
    }
}

#[test]
fn errors_that_depend_on_inputs_are_reported_by_planning() {
    for (graph, formats, message) in [
        ("«crop»=3000:2", "gray", "cannot crop 3000x2 from gray 64x36"),
        ("«crop»=1:1", "yuv420p", "cannot crop"),
        ("«pad»=32:32", "gray", "smaller"),
        ("crop=63:36:exact=1,«pad»=67:36:4", "yuv420p", "at 4,0 does not fit in 66x36"),
        ("«pad»=1e9:ih", "gray", "outside the limits"),
        ("[1]crop=8:8[b];[0][b]«blend»", "gray gray", "64x36 and 8x8"),
        ("[1]crop=8:8[b];[0][b]«hstack»", "gray gray", "the same height"),
        ("color=s=64x36:r=30[b];[0][b]«xfade»", "gray", "the same frame rate"),
        ("«lut2»=d=10", "gray yuv420p", "only in depth"),
        ("«lut2»=d=10:enable=n", "gray gray", "cannot be bypassed"),
        ("«negate»=r", "gray", "no component `r`"),
    ] {
        assert_error_at_marks(graph, message, |graph| {
            Script::parse(graph).and_then(|script| script.check()).expect(graph);
            plan_graph(graph, formats).map(drop)
        });
    }
    let error = plan_graph("blend", "gray").unwrap_err();
    assert_eq!((error.kind(), error.message()), (ErrorKind::Usage, "the graph has 2 inputs, got 1"));
}

#[test]
fn graphs_exceeding_the_limits_are_rejected() {
    let chain = |filter: &str, count| vec![filter; count].join(",");
    plan_graph(&chain("negate", limits::FILTERS), "gray").unwrap();
    for graph in [chain("null", limits::FILTERS + 1), " ".repeat(limits::TEXT_BYTES + 1), chain("split=999", 999)] {
        assert_eq!(Script::parse(&graph).err().map(|error| error.kind()), Some(ErrorKind::Limit));
    }
}

#[test]
fn branches_that_double_at_every_step_are_planned() {
    plan_graph(&vec!["split[a][b];[a]hflip[c];[b][c]blend=average"; 100].join(","), "gray").unwrap();
}

#[test]
fn no_text_panics() {
    let tokens: Vec<_> = r"geq crop pad blend xfade split color overlay hstack tblend lut2 negate setsar = = = , , ; : : [a] [0] [ ] ' \ @ é X -1 0 1e99 nan 2 ( ) enable= d= s= r= x="
        .split(' ')
        .chain([" ", "\n"])
        .collect();
    let (mut random, mut planned_count) = (fastrand::Rng::with_seed(3), 0);
    for _ in 0..30_000 {
        let mut graph = format!("{}=", tokens[random.usize(..13)]);
        (0..random.usize(..7)).for_each(|_| write!(graph, "{}", tokens[random.usize(..tokens.len())]).unwrap());
        let checked = Script::parse(&graph).and_then(|script| script.check().map(|()| script.inputs()));
        match checked.and_then(|inputs| plan_graph(&graph, &"gray ".repeat(inputs))) {
            Ok(_) => planned_count += 1,
            Err(error) => assert!(error.span().is_none_or(|span| graph.get(span).is_some()), "{graph}: {error:?}"),
        }
    }
    assert!(planned_count > 1000, "only {planned_count} graphs were planned");
}
