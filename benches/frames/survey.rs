//! Times many graphs at many sizes, and ranks them by their time relative to the memory bandwidth limit.

use std::path::Path;

use pixjit::{Context, Picture, PixelFormat, Rational, Script, Stream, stages};

use crate::measure::{FrameMemory, Job};
use crate::{Args, Result, ffmpeg};

/// Lines of an input format and a graph. FFmpeg lacks the graphs after a `!`.
const GRAPHS: &str = include_str!("survey.txt");

struct Entry {
    name: String,
    /// The pixel format of the inputs.
    format: String,
    graph: String,
    ffmpeg_supports: bool,
}

fn load_entries(cases: Option<&Path>) -> Result<Vec<Entry>> {
    let parse_line = |line: &str| {
        let (format, graph) = line.split_once(' ')?;
        let name = format!("{format} {}", graph.trim_start_matches('!'));
        let ffmpeg_supports = !graph.starts_with('!');
        Some(Entry { name, format: format.into(), graph: graph.trim_start_matches('!').into(), ffmpeg_supports })
    };
    let parse_case = |line: &str| {
        let case: serde_json::Value = serde_json::from_str(line).ok()?;
        let [name, format, graph] =
            ["id", "pix_fmt", "graph"].map(|key| case[key].as_str().unwrap_or_default().to_owned());
        // A transition must last for the whole run.
        let graph = graph.replace("offset=0.04", "offset=0").replace("offset=0.08", "offset=0");
        (case["inputs"] != 0 && case["check"] != "samples-or-refusal").then_some(Entry {
            name,
            format,
            graph,
            ffmpeg_supports: false,
        })
    };
    Ok(match cases {
        Some(path) => std::fs::read_to_string(path)?.lines().filter_map(parse_case).collect(),
        None => GRAPHS.lines().filter_map(parse_line).collect(),
    })
}

pub fn run_suite(context: &Context, args: &Args, cases: Option<&Path>) -> Result<()> {
    let large = Picture::new(PixelFormat::Rgba, 7680, 4320);
    let bytes_per_microsecond = 2.0 * large.packed_bytes() as f64
        / Job { graph: "negate", picture: large }.time_frames(context, FrameMemory::Device)?;
    println!(
        "The floor is each input read and the output written at {:.0} GB/s, as `negate` does at 8K.\n",
        bytes_per_microsecond / 1e3
    );
    let mut rows = Vec::new();
    for Entry { name, format, graph, ffmpeg_supports } in
        load_entries(cases)?.into_iter().filter(|entry| args.is_selected(&entry.name))
    {
        let mut row = format!("| `{name}` |");
        let mut floor_ratio = 0.0;
        for size_index in 0..args.size.len() {
            let job = Job { graph: &graph, picture: args.make_picture(&format, size_index)? };
            let timed = job
                .create_graph(context)
                .and_then(|compiled| Ok((job.time_frames(context, FrameMemory::Device)?, compiled)));
            let Ok((time, compiled)) = timed.inspect_err(|error| row += &format!(" {error} |")) else { continue };
            row += &format!(" {time:.0} |");
            if size_index > 0 {
                continue;
            }
            let bytes: usize =
                compiled.inputs().iter().chain(compiled.outputs()).map(|stream| stream.picture.packed_bytes()).sum();
            floor_ratio = time * bytes_per_microsecond / bytes as f64;
            let host_time = job.time_frames(context, FrameMemory::Pooled)?;
            row += &format!(" {floor_ratio:.1} | {host_time:.0} |");
            row += &match args.ffmpeg.as_ref().filter(|_| ffmpeg_supports) {
                Some(program) => {
                    let ffmpeg_time = ffmpeg::time_graph(program, job.picture, compiled.inputs().len(), "", &graph)?;
                    format!(" {ffmpeg_time:.0} | {:.1} |", ffmpeg_time / time)
                }
                None => " | |".into(),
            };
        }
        rows.push((floor_ratio, row));
    }
    let other_size_columns: String = args.size[1..].iter().map(|size| format!(" {size}, µs |")).collect();
    println!(
        "| Graph | {}, µs | Over the floor | Host to host_time, µs | FFmpeg, µs | Ratio |{other_size_columns}",
        args.size[0]
    );
    println!("|---|{}", "--:|".repeat(4 + args.size.len()));
    rows.sort_by(|a, b| b.0.total_cmp(&a.0));
    rows.iter().for_each(|row| println!("{}", row.1));
    Ok(())
}

pub fn count_binary64(args: &Args, cases: &Path) -> Result<()> {
    let mut counts = Vec::new();
    for Entry { name, format, graph, .. } in load_entries(Some(cases))? {
        let stream = Stream::new(args.make_picture(&format, 0)?, Rational::new(25, 1));
        let plan = Script::parse(&graph).and_then(|script| script.plan(&vec![stream; script.inputs()]));
        counts.extend(plan.map(|plan| (stages::lower(&plan).count_binary64_operations(), name)));
    }
    counts.sort();
    println!("| Binary64 operations for a sample | Cases | Which |\n|---|--:|---|");
    for range in [0..=0, 1..=9, 10..=49, 50..=199, 200..=usize::MAX] {
        let cases = counts.iter().filter(|case| range.contains(&case.0));
        let names = Vec::from_iter(cases.map(|(count, name)| format!("{name} {count}")));
        println!("| from {} | {} | {} |", range.start(), names.len(), names.join(", "));
    }
    Ok(())
}
