use super::{DeviceProfile, lower_plan};
use crate::specialize::BufferRole;
use crate::{Picture, PixelFormat, Rational, Script, Stream};

/// A streamed buffer is bound in host memory, which saves a copy across the bus.
#[test]
fn planes_that_one_kernel_accesses_in_order_are_streamed() {
    let input = Stream::new(Picture::new(PixelFormat::Gray, 640, 360), Rational::new(25, 1));
    for (graph, is_input_streamed) in [
        ("negate", true),
        ("hflip", true),
        ("transpose", false),
        ("scale=320:180", false),
        ("gblur=2", false),
        ("erosion", false),
        ("boxblur=20", false),
        ("median=5", false),
    ] {
        let kernels = lower_plan(&Script::parse(graph).unwrap().plan(&[input]).unwrap(), DeviceProfile::GPU).unwrap();
        let program = &kernels.programs[0];
        let input = program.buffers.iter().find(|buffer| matches!(buffer.role, BufferRole::Input { .. })).unwrap();
        assert_eq!(input.is_streamed, is_input_streamed, "{graph}");
        assert!(program.buffers[program.outputs[0][0]].is_streamed, "{graph}");
    }
}
