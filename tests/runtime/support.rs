//! Test contexts, and filters whose expected output is easy to compute.

use std::fmt::Debug;
use std::sync::{Arc, LazyLock};

use pixjit::{Context, ErrorKind, Faults, FirstTier, Frame, Graph, Options, Picture, Received, Result};

use crate::common::{Clip, Validated, context_with, select_vulkan, shared_context, vulkan_context_with};

/// Selects Vulkan, makes the device use staging copies as a discrete GPU does, and disables the first tier.
pub fn emulate_discrete_gpu(options: &mut Options) {
    select_vulkan(options);
    options.faults = Some(Arc::new(Faults { discrete: true.into(), ..Faults::poisoning() }));
    options.first_tier = FirstTier::Off;
}

/// The shared context, a Vulkan one, and one that emulates a discrete GPU.
pub fn list_shared_contexts() -> [Validated; 3] {
    static VULKAN: LazyLock<Validated> = LazyLock::new(|| vulkan_context_with(|_| ()));
    static DISCRETE: LazyLock<Validated> = LazyLock::new(|| context_with(emulate_discrete_gpu));
    [shared_context(), VULKAN.clone(), DISCRETE.clone()]
}

/// A private Vulkan context with the first tier disabled.
pub fn vulkan_context_without_first_tier() -> Validated {
    vulkan_context_with(|options| options.first_tier = FirstTier::Off)
}

/// A private context with the first tier disabled.
pub fn context_without_first_tier() -> Validated {
    context_with(|options| options.first_tier = FirstTier::Off)
}

/// A graph for 8-bit planar frames, and its reference implementation for one row of the plane with a given index.
pub struct TestFilter {
    pub text: &'static str,
    transform_row: fn(usize, &mut [u8]),
}

/// Reads each sample once, in order.
pub const INVERT: TestFilter =
    TestFilter { text: "geq='255-p(X,Y)'", transform_row: |_, row| row.iter_mut().for_each(|v| *v = 255 - *v) };
/// Reads samples in an order that pixjit cannot predict.
pub const MIRROR: TestFilter =
    TestFilter { text: "geq='p(W-1-X,Y+0*X)':interpolation=nearest", transform_row: |_, row| row.reverse() };
/// Passes the chroma planes through.
pub const HALVE_LUMA: TestFilter = TestFilter {
    text: "geq=lum='p(X,Y)/2':cb='p(X,Y)':cr='p(X,Y)'",
    transform_row: |plane, row| row.iter_mut().for_each(|v| *v >>= u8::from(plane == 0)),
};
/// Runs a loop for each sample.
pub const COUNT: TestFilter = TestFilter {
    text: "geq='st(0,p(X,Y));st(1,0);while(gt(ld(0),15),st(0,ld(0)-16);st(1,ld(1)+1));ld(1)'",
    transform_row: |_, row| row.iter_mut().for_each(|v| *v /= 16),
};
pub const TEST_FILTERS: [TestFilter; 4] = [INVERT, MIRROR, HALVE_LUMA, COUNT];

impl TestFilter {
    pub fn create_graph(&self, context: &Context, clip: &Clip) -> Result<Graph> {
        Graph::new(context, self.text, &[clip.stream])
    }

    /// The expected output for a packed frame.
    pub fn compute_expected(&self, picture: Picture, frame: &[u8]) -> Vec<u8> {
        let mut bytes = frame.to_vec();
        let mut rest = bytes.as_mut_slice();
        for plane in 0..picture.format.planes() {
            let (width, height) = picture.plane_size(plane);
            let rows = rest.split_off_mut(..width * height).unwrap();
            rows.chunks_mut(width).for_each(|row| (self.transform_row)(plane, row));
        }
        bytes
    }
}

/// Frames of noise.
pub fn make_noise(picture: Picture, frames: usize) -> Clip {
    let mut bytes = vec![0; frames * picture.packed_bytes()];
    fastrand::Rng::with_seed(bytes.len() as u64).fill(&mut bytes);
    Clip::new(picture, bytes)
}

/// Copies a clip's first frame into host memory.
pub fn upload_first_frame(context: &Context, clip: &Clip) -> Frame {
    Frame::from_packed(context, clip.stream.picture, clip.frames().next().unwrap()).unwrap()
}

/// Receives a frame from output 0, and panics if none is ready.
#[track_caller]
pub fn receive_frame(graph: &mut Graph) -> Frame {
    match graph.receive(0).unwrap() {
        Received::Frame(frame) => frame,
        other => panic!("expected a frame, got {other:?}"),
    }
}

/// Asserts that all bytes of the frame are equal, and returns their value.
#[track_caller]
pub fn read_flat_value(frame: &Frame) -> u8 {
    let bytes = frame.to_packed().unwrap();
    assert!(bytes.iter().all(|&byte| byte == bytes[0]), "the frame is not flat");
    bytes[0]
}

#[track_caller]
pub fn assert_error<T: Debug>(result: Result<T>, kind: ErrorKind, substring: &str) {
    let error = result.unwrap_err();
    assert!(error.kind() == kind && error.to_string().contains(substring), "{:?}: {error}", error.kind());
}
