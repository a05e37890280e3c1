//! Filters raw 1280x720 yuv420p video from standard input to standard output, with frames in flight.
//!
//! ```sh
//! ffmpeg -i clip.mp4 -s 1280x720 -pix_fmt yuv420p -f rawvideo - | cargo run --example stream hflip > out.yuv
//! ```

use std::collections::VecDeque;
use std::error::Error;
use std::io::{self, BufRead, Read, Write};

use pixjit::{Context, Frame, Graph, Options, Picture, PixelFormat, Rational, Received, Stream};

/// Frames that the device may work on while an earlier one is written.
const MAX_IN_FLIGHT: usize = 3;

fn main() -> Result<(), Box<dyn Error>> {
    let text = std::env::args().nth(1).ok_or("expected one argument: a graph with one input and one output")?;
    let context = Context::new(&Options::default())?;
    let picture = Picture::new(PixelFormat::Yuv420p, 1280, 720);
    let mut graph = Graph::new(&context, &text, &[Stream::new(picture, Rational::new(25, 1))])?;

    let mut input = io::stdin().lock();
    let mut output = io::stdout().lock();
    let mut bytes = vec![0; picture.packed_bytes()];
    let mut in_flight = VecDeque::new();
    loop {
        match graph.receive(0)? {
            Received::Frame(frame) => in_flight.push_back(frame),
            Received::Wants(index) if input.fill_buf()?.is_empty() => graph.finish(index)?,
            Received::Wants(index) => {
                input.read_exact(&mut bytes)?;
                graph.send(index, &Frame::from_packed(&context, picture, &bytes)?)?;
            }
            Received::Ended => break,
        }
        for frame in in_flight.drain(..in_flight.len().saturating_sub(MAX_IN_FLIGHT)) {
            output.write_all(&frame.to_packed()?)?;
        }
    }
    for frame in in_flight {
        output.write_all(&frame.to_packed()?)?;
    }
    Ok(output.flush()?)
}
