//! One instance of the filter.

use std::collections::BTreeMap;
use std::env;
use std::ffi::CString;
use std::fs::File;
use std::io::{self, Read, Write};
use std::sync::{Arc, LazyLock, Mutex, PoisonError, Weak};

use pixjit::{
    Context, Error, ErrorKind, Frame, Graph, Options, Picture, PixelFormat, Rational, RawPlane, Received, Result,
    Script, Stream, limits,
};

/// The graph parameters that the host's sliders set.
pub const SLIDER_NAMES: [&str; 4] = ["a", "b", "c", "d"];
const TICKS_PER_SECOND: u32 = 1_000_000;

/// frei0r specifies seconds, but libavfilter passes milliseconds.
static HOST_USES_MILLISECONDS: LazyLock<bool> = LazyLock::new(|| {
    let program = env::current_exe().unwrap_or_default();
    let name = program.file_name().unwrap_or_default().to_string_lossy();
    ["ffmpeg", "ffplay", "ffprobe", "mpv"].iter().any(|host| name.starts_with(host))
});

/// The state of one instance: its parameters and its compiled graph.
pub struct Filter {
    pub(crate) graph_text: CString,
    pub(crate) slider_values: [f64; SLIDER_NAMES.len()],
    pub(crate) time_unit: CString,
    stream: Stream,
    /// The text that was last compiled, successfully or not.
    compiled_text: CString,
    active_graph: Option<(Arc<Context>, Graph)>,
    /// The last error, which is not printed again.
    last_error: Option<Error>,
}

impl Filter {
    pub(crate) fn new(width: u32, height: u32) -> Self {
        let stream = Stream::new(Picture::new(PixelFormat::Rgba, width, height), Rational::new(25, 1));
        Self {
            graph_text: CString::default(),
            slider_values: [0.5; SLIDER_NAMES.len()],
            time_unit: CString::default(),
            stream: Stream { time_base: Rational::new(1, TICKS_PER_SECOND), ..stream },
            compiled_text: CString::default(),
            active_graph: None,
            last_error: None,
        }
    }

    pub(crate) fn frame_bytes(&self) -> usize {
        self.stream.picture.packed_bytes()
    }

    /// Returns whether there is a graph, and it wrote a frame to `output`.
    ///
    /// # Safety
    /// Both frames have the filter's size, and nothing else accesses them. They may be the same memory.
    pub(crate) unsafe fn update(&mut self, time: f64, input: *const u8, output: *mut u8) -> bool {
        if self.graph_text != self.compiled_text {
            self.compiled_text.clone_from(&self.graph_text);
            // A graph that is being typed is usually invalid, so the last valid one stays active.
            let compiled = self.compile_graph();
            self.report_error(compiled);
        }
        // SAFETY: the caller guarantees the frames.
        let is_written = unsafe { self.run_graph(time, input, output) };
        self.report_error(is_written).unwrap_or(false)
    }

    fn compile_graph(&mut self) -> Result<()> {
        let parameter = self.graph_text.to_string_lossy();
        // MLT needs double quotes around a string that contains `=`, and removes them only from such a string.
        let unquoted = parameter.strip_circumfix('"', '"').unwrap_or(&parameter);
        let mut text = unquoted.to_owned();
        if let Some(path) = unquoted.strip_prefix('@') {
            text = File::open(path)
                .and_then(|file| io::read_to_string(file.take(limits::TEXT_BYTES as u64 + 1)))
                .map_err(|error| Error::new(ErrorKind::File, format!("{path}: {error}")))?;
        }
        if text.trim().is_empty() {
            self.active_graph = None;
            return Ok(());
        }
        let script = Script::parse(&text).map_err(|error| explain_truncation(error, &text, &parameter))?;
        if script.inputs() > 1 || script.outputs() != 1 {
            return Err(Error::new(
                ErrorKind::Usage,
                format!(
                    "a frei0r graph needs 0 or 1 inputs and 1 output, got {} and {}",
                    script.inputs(),
                    script.outputs()
                ),
            ));
        }
        let Picture { width, height, .. } = self.stream.picture;
        let script = script.with_output_filters(0, &format!("scale={width}:{height},format=rgba"))?;
        let inputs = &[self.stream][..script.inputs()];
        let options = Options { device: env::var("PIXJIT_DEVICE").ok(), ..Options::default() };
        let context = get_shared_context(&options.for_host_frames(&script.plan(inputs)?, None))?;
        let graph = Graph::from_script(&context, &script, inputs)?;
        if let Some(name) = graph.parameters().iter().find(|name| !SLIDER_NAMES.contains(&name.as_str())) {
            return Err(Error::new(
                ErrorKind::Usage,
                format!("`${name}` has no value; the plugin sets $a, $b, $c and $d"),
            ));
        }
        self.active_graph = Some((context, graph));
        Ok(())
    }

    /// # Safety
    /// As for [`Self::update`].
    unsafe fn run_graph(&mut self, time: f64, input: *const u8, output: *mut u8) -> Result<bool> {
        let [input, output] = [input.cast_mut(), output].map(|start| {
            let rows = std::ptr::slice_from_raw_parts_mut(start, self.frame_bytes());
            [RawPlane { rows, stride: self.stream.picture.plane_size(0).0 as isize }]
        });
        let Some((_, graph)) = &mut self.active_graph else { return Ok(false) };
        for (name, value) in SLIDER_NAMES.into_iter().zip(self.slider_values) {
            if graph.parameters().iter().any(|used| used == name) {
                graph.set_parameter(name, value)?;
            }
        }
        let unit = self.time_unit.as_bytes();
        let seconds = if unit == b"ms" || (unit != b"s" && *HOST_USES_MILLISECONDS) { time / 1000.0 } else { time };
        let run = |graph: &mut Graph, frames: &mut [Frame]| {
            let is_source = frames.is_empty();
            if let [frame] = frames {
                frame.pts = Some((seconds * f64::from(TICKS_PER_SECOND)).round() as i64);
                graph.send(0, frame)?;
            }
            let mut latest = None;
            while let Received::Frame(frame) = graph.receive(0)? {
                latest = Some(frame);
                if is_source {
                    break;
                }
            }
            Ok(latest)
        };
        let inputs = &[input][..graph.inputs().len()];
        // SAFETY: the caller guarantees the frames, and they go only to the graph.
        unsafe { graph.run_in_place(inputs, &output, run) }
    }

    fn report_error<T>(&mut self, result: Result<T>) -> Option<T> {
        let error = match result {
            Ok(value) => return Some(value),
            Err(error) => error,
        };
        if self.last_error.as_ref() != Some(&error) {
            let position = error.span().map(|span| format!(", at byte {} of the graph", span.start + 1));
            let _ = writeln!(io::stderr(), "pixjit: {error}{}", position.unwrap_or_default());
            self.last_error = Some(error);
        }
        None
    }
}

/// Adds advice to a parse error at the start of `text`, if `text` is the `parameter` exactly as the host passed it.
/// That is how a graph fails after MLT has taken its start for a keyframe's time and removed it.
fn explain_truncation(error: Error, text: &str, parameter: &str) -> Error {
    if text != parameter || error.span().is_none_or(|span| span.start > 0) {
        return error;
    }
    let parser_help = error.help().map(|help| format!("; {help}")).unwrap_or_default();
    error.with_help(format!(
        "the host passed `{text}`; Kdenlive, Shotcut and melt remove everything up to the first `=` unless the graph \
         is in double quotes{parser_help}"
    ))
}

/// The context of all the filters in the process that select the same device. It closes with the last of them.
fn get_shared_context(options: &Options) -> Result<Arc<Context>> {
    static SHARED: Mutex<BTreeMap<Option<String>, Weak<Context>>> = Mutex::new(BTreeMap::new());
    let mut shared = SHARED.lock().unwrap_or_else(PoisonError::into_inner);
    let entry = shared.entry(options.device.clone()).or_default();
    if let Some(context) = entry.upgrade() {
        return Ok(context);
    }
    let context = Arc::new(Context::new(options)?);
    *entry = Arc::downgrade(&context);
    Ok(context)
}
