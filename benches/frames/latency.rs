//! Times the latency from the text of a new formula to its finished 1080p frame.

use std::thread;
use std::time::{Duration, Instant};

use pixjit::{Context, Frame, Graph, Picture, PixelFormat, Rational, Residence, Stream};

use crate::measure::{make_noise, median};
use crate::{Args, Result, headline};

const FRAME_COUNT: usize = 1000;
/// Long enough for a GPU to lower its clocks.
const IDLE_TIME: Duration = Duration::from_secs(20);

/// Returns a graph with six terms of `operands`. Each `number` below 4^6 gives a different expression structure.
fn make_formula(number: usize, operands: [&str; 2]) -> String {
    let term = |index: usize| {
        let choice = number >> (2 * index);
        format!(
            "{}{}({}*0.0{}1)",
            ["+", "-"][choice & 1],
            ["sin", "cos"][choice >> 1 & 1],
            operands[index % 2],
            index + 1
        )
    };
    format!("geq='p(X,Y){}'", (0..6).map(term).collect::<String>())
}

pub fn run_suite(context: &Context, args: &Args) -> Result<()> {
    let picture = Picture::new(PixelFormat::Yuv420p, 1920, 1080);
    let streams = [Stream::new(picture, Rational::new(25, 1))];
    let input = Frame::from_packed(context, picture, &make_noise(picture))?.to(Residence::Device)?;
    let create_graph = |text: &str| {
        let mut graph = Graph::new(context, text, &streams)?;
        graph.set_residence(0, Residence::Device).map(|()| graph)
    };
    println!("| Six terms of | Job | Median, µs | 99th percentile, µs |\n|---|---|--:|--:|");
    for (name, operands) in [("the sample", ["p(X,Y)"; 2]), ("the sample and position", ["(p(X,Y)+X)", "(X*Y)"])] {
        let print_row = |job: &str, mut times: Vec<f64>| {
            times.sort_by(f64::total_cmp);
            println!("| {name} | {job} | {:.0} | {:.0} |", median(times.clone()), times[times.len() * 99 / 100]);
        };
        let time_new_graph = |number| {
            let text = make_formula(number, operands);
            let start = Instant::now();
            let mut graph = create_graph(&text)?;
            graph.filter(&[&input])?;
            let time = start.elapsed().as_secs_f64() * 1e6;
            graph.wait_compiled().map(|()| time)
        };
        time_new_graph(0)?;
        print_row("a new graph", (1..21).map(time_new_graph).collect::<pixjit::Result<_>>()?);
        thread::sleep(IDLE_TIME);
        print_row("a new graph, after idling", (21..41).map(time_new_graph).collect::<pixjit::Result<_>>()?);

        let mut graph = create_graph(&make_formula(0, operands))?;
        let mut times = Vec::new();
        let mut max_queue_length = 0;
        for number in 41..41 + FRAME_COUNT {
            let text = make_formula(number, operands);
            let start = Instant::now();
            graph.replace(&text)?;
            graph.filter(&[&input])?;
            times.push(start.elapsed().as_secs_f64() * 1e6);
            max_queue_length = context.statistics().queued_compiles.max(max_queue_length);
        }
        let megabytes = context.statistics().buffer_bytes >> 20;
        print_row(
            &format!("a new formula on each of {FRAME_COUNT} frames (queue {max_queue_length}, {megabytes} MiB)"),
            times,
        );
    }
    for (name, time) in headline::time_vapoursynth(args, "1920x1080", &["Vulkan Expr new formula"])? {
        println!("| the sample | VapourSynth {name} | {time:.0} | |");
    }
    Ok(())
}
