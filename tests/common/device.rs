//! Test contexts. Vulkan ones run under the validation layers, and fail with no device or no layers.
//!
//! Their buffers are poisoned, so a read of unwritten memory shows in the pixels.

use std::ops::Deref;
use std::sync::{Arc, LazyLock, Mutex};
use std::{env, mem, thread};

use pixjit::{Context, Faults, FirstTier, Frame, Graph, LogLevel, Options, Received, Result};

use super::Clip;

/// A context that fails the test, when it is dropped, if the validation layers reported anything.
#[derive(Clone)]
pub struct Validated {
    context: Context,
    /// Dropped after the context, so that the layers' leak reports are included.
    messages: Messages,
}

#[derive(Clone, Default)]
struct Messages(Arc<Mutex<Vec<String>>>);

impl Drop for Messages {
    fn drop(&mut self) {
        let messages = mem::take(&mut *self.0.lock().unwrap());
        assert!(messages.is_empty() || thread::panicking(), "the validation layers reported:\n{}", messages.join("\n"));
    }
}

impl Deref for Validated {
    type Target = Context;

    fn deref(&self) -> &Context {
        &self.context
    }
}

/// The context that all tests of a program share.
pub fn shared_context() -> Validated {
    static SHARED: LazyLock<Validated> = LazyLock::new(|| context_with(|_| ()));
    SHARED.clone()
}

/// A private context, for non-default options or for statistics that no other test changes.
pub fn context_with(configure: impl FnOnce(&mut Options)) -> Validated {
    let messages = Messages::default();
    let sink = messages.0.clone();
    let log = move |level, message: &str| {
        if level == LogLevel::Error {
            sink.lock().unwrap().push(message.into());
        }
    };
    let first_tier = match env::var("PIXJIT_FIRST_TIER").as_deref() {
        Err(_) | Ok("auto") => FirstTier::Auto,
        Ok("on") => FirstTier::On,
        Ok("off") => FirstTier::Off,
        Ok(other) => panic!("PIXJIT_FIRST_TIER is `{other}`, not auto, on or off"),
    };
    let device = Some(env::var("PIXJIT_DEVICE").unwrap_or("cpu".into()));
    let faults = Some(Arc::new(Faults::poisoning()));
    let mut options =
        Options { device, validation: true, log: Some(Arc::new(log)), first_tier, faults, ..Options::default() };
    configure(&mut options);
    Validated { context: Context::new(&options).unwrap_or_else(|error| panic!("{error}")), messages }
}

/// The name of the Vulkan device for a test that needs one: `PIXJIT_DEVICE` unless that is the CPU, or else lavapipe.
pub fn find_vulkan_device() -> String {
    env::var("PIXJIT_DEVICE").ok().filter(|name| !name.starts_with("cpu")).unwrap_or("llvmpipe".into())
}

pub fn select_vulkan(options: &mut Options) {
    options.device = Some(find_vulkan_device());
}

/// A private context for a test of Vulkan's own behaviour.
pub fn vulkan_context_with(configure: impl FnOnce(&mut Options)) -> Validated {
    context_with(|options| {
        select_vulkan(options);
        configure(options);
    })
}

/// The context of `PIXJIT_DEVICE` if that is set. Otherwise the CPU's interpreter, then a context for each instruction
/// set that this machine has, which compiles every kernel.
pub fn open_each_instruction_set() -> Vec<Validated> {
    if env::var_os("PIXJIT_DEVICE").is_some() {
        return vec![shared_context()];
    }
    let is_available =
        |name: &&str| Context::new(&Options { device: Some(name.to_string()), ..Options::default() }).is_ok();
    let open = |name: &str| {
        context_with(|options| {
            options.device = Some(name.into());
            options.first_tier = FirstTier::Off;
        })
    };
    ["cpu:interpreter", "cpu:avx2", "cpu:avx512", "cpu:neon"].into_iter().filter(is_available).map(open).collect()
}

/// Runs a graph to its end on the shared context, and returns its first output.
#[cfg(feature = "compiler")]
pub fn run_graph(graph: &str, inputs: &[&Clip]) -> Result<Clip> {
    run_on(&shared_context(), graph, inputs)
}

/// Runs a graph to its end, and returns its first output.
#[cfg(feature = "compiler")]
pub fn run_on(context: &Context, graph: &str, inputs: &[&Clip]) -> Result<Clip> {
    let streams: Vec<_> = inputs.iter().map(|clip| clip.stream).collect();
    Ok(run_to_end(context, &mut Graph::new(context, graph, &streams)?, inputs)?.remove(0))
}

/// Sends each input frame when the graph requests it, and collects every output.
pub fn run_to_end(context: &Context, graph: &mut Graph, inputs: &[&Clip]) -> Result<Vec<Clip>> {
    let mut sources: Vec<_> = inputs.iter().map(|clip| clip.frames().zip(&clip.timestamps)).collect();
    let mut outputs = Vec::new();
    for (output, stream) in graph.outputs().to_vec().into_iter().enumerate() {
        let mut clip = Clip { stream, bytes: Vec::new(), timestamps: Vec::new() };
        loop {
            match graph.receive(output)? {
                Received::Frame(frame) => {
                    clip.bytes.extend(frame.to_packed()?);
                    clip.timestamps.extend(frame.pts);
                    assert!(clip.timestamps.len() < 200_000, "output {output} does not end");
                }
                Received::Wants(input) => match sources[input].next() {
                    Some((bytes, &pts)) => {
                        let mut frame = Frame::from_packed(context, inputs[input].stream.picture, bytes)?;
                        frame.pts = Some(pts);
                        graph.send(input, &frame)?;
                    }
                    None => graph.finish(input)?,
                },
                Received::Ended => break,
            }
        }
        outputs.push(clip);
    }
    Ok(outputs)
}
