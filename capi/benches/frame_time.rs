//! For each line "FORMAT GRAPH" of its input, prints the median microseconds per frame through the Rust API.
//! `frame_time.c` is the same loop in C.

use std::time::{Duration, Instant};

use pixjit::{Context, Frame, Graph, Options, Picture, Rational, Received, Residence, Script, Stream};

const IN_FLIGHT: usize = 4;
const BATCH_SIZE: usize = 8;
const MAX_BATCHES: usize = 127;
const MAX_DURATION: Duration = Duration::from_millis(60);

fn time_graph(context: &Context, text: &str, picture: Picture) -> pixjit::Result<f64> {
    let streams = vec![Stream::new(picture, Rational::new(25, 1)); Script::parse(text)?.inputs()];
    let mut graph = Graph::new(context, text, &streams)?;
    graph.wait_compiled()?;
    let input = Frame::new(context, picture, Residence::Host)?;

    let mut outputs: [Option<Frame>; IN_FLIGHT] = Default::default();
    let mut times = Vec::with_capacity(MAX_BATCHES);
    let run_start = Instant::now();
    while times.len() < 3 || (times.len() < MAX_BATCHES && run_start.elapsed() < MAX_DURATION) {
        let batch_start = Instant::now();
        for n in 0..BATCH_SIZE {
            if let Some(output) = outputs[n % IN_FLIGHT].take() {
                (0..output.picture().format.planes()).try_for_each(|plane| output.plane(plane).map(drop))?;
            }
            outputs[n % IN_FLIGHT] = loop {
                match graph.receive(0)? {
                    Received::Wants(needed_input) => graph.send(needed_input, &input)?,
                    Received::Frame(output) => break Some(output),
                    Received::Ended => panic!("no frame"),
                }
            };
        }
        times.push(batch_start.elapsed().as_secs_f64() * 1e6 / BATCH_SIZE as f64);
    }
    times.sort_by(f64::total_cmp);
    Ok(times[times.len() / 2])
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let parse_dimension =
        |argument, default| std::env::args().nth(argument).and_then(|text| text.parse().ok()).unwrap_or(default);
    let context = Context::new(&Options::default())?;
    for line in std::io::stdin().lines() {
        let line = line?;
        let (format, text) = line.split_once(' ').ok_or("expected a line of the form FORMAT GRAPH")?;
        println!(
            "{:.2}",
            time_graph(
                &context,
                text,
                Picture::new(format.parse()?, parse_dimension(1, 1920), parse_dimension(2, 1080))
            )?
        );
    }
    Ok(())
}
