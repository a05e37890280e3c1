use std::mem::discriminant;

use super::write_bundle;
use crate::plan::Target;
use crate::specialize::{DeviceProfile, lower_plan};
use crate::{FieldOrder, HdrMetadata, Library, Picture, PixelFormat, Plan, Rational, Script, Stream};

const TEMPLATE: &str = "
    fn hole_extent() -> vec2<i32> { return vec2<i32>(); }
    fn hole_load(x: i32, y: i32) -> f32 { return f32(); }
    fn hole_store(group: i32, y: i32, samples: vec4<f32>) {}
    fn hole_gain(level: f32) -> f32 { return level; }
    @compute @workgroup_size(64, 4) fn main(@builtin(global_invocation_id) id: vec3<u32>) {
        hole_store(i32(id.x), i32(id.y), vec4(hole_gain(hole_load(4 * i32(id.x), i32(id.y)))));
    }";

#[test]
fn a_bundle_preserves_every_kind_of_pass() {
    let library = Library::default();
    library.add("gain.wgsl", TEMPLATE.as_bytes()).unwrap();
    library.add("twice.wgsl", b"fn twice(x: f32) -> f32 { return 2 * x; }").unwrap();
    let text = "scale=48:40,gblur=1,erosion,boxblur=18,median=4,template=gain.wgsl:gain='level*$gain',\
                geq='import \"twice.wgsl\"; twice(lumsum(X,Y))+while(lt(ld(0),X),st(0,ld(0)+1))'";
    let picture = Picture {
        field_order: FieldOrder::BottomFirst,
        hdr_metadata: HdrMetadata { mastering_peak: 4000, max_cll: 1200 },
        ..Picture::new(PixelFormat::Yuv420p10, 64, 64)
    };
    let input = Stream::new(picture, Rational::new(25, 1));
    let plan = Script::parse_with(text, &library).unwrap().plan(&[input]).unwrap();
    let mut kinds: Vec<_> = Vec::new();
    for pass in &plan.stages[0].program.passes {
        kinds.extend(Some(discriminant(&pass.op)).filter(|kind| !kinds.contains(kind)));
    }
    assert_eq!(kinds.len(), 8);

    let kernels = lower_plan(&plan, DeviceProfile::portable(Target::GPU)).unwrap();
    let loaded = Plan::from_bundle(&write_bundle(&plan, kernels).unwrap()).unwrap();
    assert_eq!(loaded.stages, plan.stages);
    assert_eq!((loaded.links, loaded.outputs, loaded.parameters), (plan.links, plan.outputs, plan.parameters));
}
