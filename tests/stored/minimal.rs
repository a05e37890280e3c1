//! The two uncompressed samples, whose frames are simple enough to derive from their graphs.

/// `geq='p(W-1-X,Y)+N+(st(0,0);while(ld(0)<$lift,st(0,ld(0)+1));ld(0))'` for gray 3x1.
pub const BUNDLE: &[u8] = include_bytes!("samples/version-1/minimal.bundle");
/// `examples/modules/bilateral.wgsl`, as of the first release.
#[cfg(feature = "compiler")]
pub const MODULE: &[u8] = include_bytes!("samples/version-1/bilateral.module");

#[cfg(feature = "runtime")]
#[test]
fn the_bundle_runs_with_parameters() {
    use pixjit::{ErrorKind, Graph, Plan};

    use crate::common::{Clip, context_with, find_vulkan_device, parse_picture, run_to_end};

    let context = context_with(|options| options.device = Some(find_vulkan_device()));
    let clip = Clip::new(parse_picture("gray", "3x1"), vec![1, 2, 3, 10, 20, 30]);
    let run_with_lift = |lift| {
        let mut graph = Graph::from_plan(&context, Plan::from_bundle(BUNDLE).unwrap().into()).unwrap();
        graph.set_parameter("lift", lift).unwrap();
        run_to_end(&context, &mut graph, &[&clip])
    };
    assert_eq!(run_with_lift(99.5).unwrap()[0].bytes, [103, 102, 101, 131, 121, 111]);
    assert_eq!(run_with_lift(f64::INFINITY).unwrap_err().kind(), ErrorKind::Formula);
}

#[cfg(all(feature = "compiler", feature = "runtime"))]
#[test]
fn the_module_runs_from_text_and_from_a_bundle() {
    use crate::common::{Clip, context_with, parse_picture, run_on, run_to_end};

    let context = context_with(|options| options.library.add("mean", MODULE).unwrap());
    let clip = Clip::new(parse_picture("gray", "4x1"), vec![0, 30, 90, 0]);
    let text = "template=mean:RADIUS=1:weight=1";
    assert_eq!(run_on(&context, text, &[&clip]).unwrap().bytes, [10, 40, 40, 30]);
    let script = pixjit::Script::parse_with(text, context.library()).unwrap();
    let plan = pixjit::Plan::from_bundle(&script.emit(&[clip.stream], pixjit::Emit::Bundle).unwrap()).unwrap();
    let mut graph = pixjit::Graph::from_plan(&context, plan.into()).unwrap();
    assert_eq!(run_to_end(&context, &mut graph, &[&clip]).unwrap()[0].bytes, [10, 40, 40, 30]);
}
