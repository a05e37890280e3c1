//! Crops a frame on the device.

use pixjit::{Error, ErrorKind, Frame, Result};

use crate::error::{guard_call, pixjit_error, pixjit_status};
use crate::ffi::{export_new, require_non_null, usage_error};
use crate::frame::pixjit_frame;

/// Creates a frame from the `width` by `height` pixels of `frame` whose top left corner is at `x`, `y`. In subsampled
/// chroma planes the corner is rounded down. The copy runs on the device, and is not waited for. A library built
/// without the compiler returns `PIXJIT_ERROR_UNSUPPORTED`.
#[unsafe(no_mangle)]
pub extern "C" fn pixjit_frame_crop(
    frame: Option<&pixjit_frame>,
    x: u32,
    y: u32,
    width: u32,
    height: u32,
    cropped: Option<&mut *mut pixjit_frame>,
    error: Option<&mut *mut pixjit_error>,
) -> pixjit_status {
    guard_call(error, || {
        let frame = &require_non_null(frame, "frame")?.0;
        let picture = frame.picture();
        let fits = |start, length, limit: u32| (1..=limit.saturating_sub(start)).contains(&length);
        if !fits(x, width, picture.width) || !fits(y, height, picture.height) {
            return Err(usage_error(format!("cannot crop {width}x{height} at ({x}, {y}) from {picture}")));
        }
        let text = format!("crop={width}:{height}:{x}:{y}:exact=1,format={}", picture.format);
        export_new(cropped, "cropped", || filter_frame(frame, &text).map(pixjit_frame))
    })
}

/// Submits the graph `text` on `frame`, and returns its output in the same memory. The context caches the plan.
#[cfg(feature = "compiler")]
fn filter_frame(frame: &Frame, text: &str) -> Result<Frame> {
    use pixjit::{Graph, Rational, Received, Stream};

    let mut graph = Graph::new(frame.context(), text, &[Stream::new(frame.picture(), Rational::new(25, 1))])?;
    graph.set_residence(0, frame.residence())?;
    graph.send(0, frame)?;
    let Received::Frame(mut output) = graph.receive(0)? else {
        return Err(Error::new(ErrorKind::Internal, format!("`{text}` produced no frame")));
    };
    output.pts = frame.pts;
    output.index = frame.index;
    Ok(output)
}

#[cfg(not(feature = "compiler"))]
fn filter_frame(_frame: &Frame, text: &str) -> Result<Frame> {
    Err(Error::new(ErrorKind::Unsupported, format!("`{text}` needs a libpixjit that is built with the compiler")))
}
