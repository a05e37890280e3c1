//! Measures the sustained time per frame.

use std::collections::VecDeque;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use pixjit::{Context, DeviceKind, Frame, Graph, Picture, Rational, Received, Residence, Script, Stream};

use crate::Result;

/// Inputs and outputs each rotate through this much memory, several times a GPU's cache.
const ROTATION_BYTES: usize = 256 << 20;
/// The frames in flight between host memory and host memory.
const HOST_FRAMES: usize = 4;
/// The duration of each of the three timed runs.
const RUN_DURATION: Duration = Duration::from_millis(40);

/// The memory that holds the input and output frames.
#[derive(Clone, Copy, PartialEq)]
pub enum FrameMemory {
    Device,
    /// The context's own host frames.
    Pooled,
    /// The caller's own memory, not registered with the device.
    Unregistered,
}

/// A graph, with the format and size of all its inputs.
pub struct Job<'a> {
    pub graph: &'a str,
    pub picture: Picture,
}

pub fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

/// Runs a peer's timing program, and returns the names and microseconds that it prints.
pub fn run_peer_timer(timer: &mut Command) -> Result<Vec<(String, f64)>> {
    let output = timer.stderr(Stdio::inherit()).output()?;
    let parse_line =
        |line: &str| line.split_once('\t').and_then(|(name, time)| Some((name.into(), time.parse().ok()?)));
    Ok(String::from_utf8(output.stdout)?.lines().filter_map(parse_line).collect())
}

/// A packed frame of noise within the format's range.
pub fn make_noise(picture: Picture) -> Vec<u8> {
    let mut random = fastrand::Rng::with_seed(1);
    let format = picture.format;
    let mut bytes = vec![0; picture.packed_bytes()];
    random.fill(&mut bytes);
    let mask = (format.peak() << format.components()[0].shift).to_le_bytes();
    match format.sample_bytes() {
        2 => bytes.iter_mut().enumerate().for_each(|(index, byte)| *byte &= mask[index % 2]),
        4 => bytes.chunks_mut(4).for_each(|sample| sample.copy_from_slice(&random.f32().to_le_bytes())),
        _ => {}
    }
    bytes
}

impl Job<'_> {
    pub fn create_graph(&self, context: &Context) -> Result<Graph> {
        // The frame rate is so high that no run reaches the end of a transition.
        let stream = Stream::new(self.picture, Rational::new(100_000, 1));
        Ok(Graph::new(context, self.graph, &vec![stream; Script::parse(self.graph)?.inputs()])?)
    }

    /// Returns microseconds per frame: the median of three runs, once the pipelines are compiled.
    pub fn time_frames(&self, context: &Context, memory: FrameMemory) -> Result<f64> {
        let mut graph = self.create_graph(context)?;
        let residence = if memory == FrameMemory::Device { Residence::Device } else { Residence::Host };
        graph.set_residence(0, residence)?;
        graph.wait_compiled()?;
        let input_bytes = make_noise(self.picture);
        let output = graph.outputs()[0].picture;
        let rotates = memory == FrameMemory::Device && context.device().kind != DeviceKind::Cpu;
        let buffer_count =
            if rotates { (ROTATION_BYTES / input_bytes.len()).clamp(HOST_FRAMES, 64) } else { HOST_FRAMES };
        let make_input = || Frame::from_packed(context, self.picture, &input_bytes)?.to(residence);
        let inputs = std::iter::repeat_with(make_input).take(buffer_count).collect::<pixjit::Result<_>>()?;
        let output_bytes = vec![0; output.packed_bytes()];
        let mut frame_loop =
            FrameLoop { graph, memory, inputs, sent_count: 0, outputs: VecDeque::new(), input_bytes, output_bytes };

        frame_loop.time_run(buffer_count + 2)?;
        let frame_count = (RUN_DURATION.as_secs_f64() * 1e6 / frame_loop.time_run(buffer_count)?) as usize;
        Ok(median(
            (0..3).map(|_| frame_loop.time_run(frame_count.clamp(2 * buffer_count, 4000))).collect::<Result<_>>()?,
        ))
    }
}

/// Microseconds to upload one frame while another is downloaded, with no kernel: the bus's two-way limit.
pub fn time_bus_transfer(context: &Context, picture: Picture) -> Result<f64> {
    let host = Frame::from_packed(context, picture, &make_noise(picture))?;
    let device = host.to(Residence::Device)?;
    let time_run = |_| {
        let start = Instant::now();
        let frame_count = 100;
        let mut in_flight = VecDeque::new();
        for _ in 0..frame_count {
            in_flight.extend([host.to(Residence::Device)?, device.to(Residence::Host)?]);
            in_flight.drain(..in_flight.len().saturating_sub(2 * HOST_FRAMES)).try_for_each(|frame| frame.wait())?;
        }
        in_flight.iter().try_for_each(Frame::wait)?;
        Ok(start.elapsed().as_secs_f64() * 1e6 / f64::from(frame_count))
    };
    Ok(median((0..5).map(time_run).collect::<Result<_>>()?))
}

struct FrameLoop {
    graph: Graph,
    memory: FrameMemory,
    inputs: Vec<Frame>,
    sent_count: usize,
    outputs: VecDeque<Frame>,
    /// The caller's own memory.
    input_bytes: Vec<u8>,
    output_bytes: Vec<u8>,
}

impl FrameLoop {
    /// Filters `frame_count` frames, starting and ending with an idle device, and returns microseconds per frame.
    fn time_run(&mut self, frame_count: usize) -> Result<f64> {
        let start = Instant::now();
        let mut output_count = 0;
        while output_count < frame_count {
            match self.graph.receive(0)? {
                Received::Wants(input) => self.send(input)?,
                Received::Ended => return Err("the graph ended".into()),
                Received::Frame(frame) => {
                    output_count += 1;
                    self.outputs.push_back(frame);
                    if self.outputs.len() >= self.inputs.len() {
                        self.complete_oldest_output()?;
                    }
                }
            }
        }
        while !self.outputs.is_empty() {
            self.complete_oldest_output()?;
        }
        Ok(start.elapsed().as_secs_f64() * 1e6 / frame_count as f64)
    }

    fn send(&mut self, input: usize) -> Result<()> {
        self.sent_count += 1;
        let frame = &self.inputs[self.sent_count % self.inputs.len()];
        if self.memory == FrameMemory::Unregistered {
            return Ok(self
                .graph
                .send(input, &Frame::from_packed(frame.context(), frame.picture(), &self.input_bytes)?)?);
        }
        Ok(self.graph.send(input, frame)?)
    }

    fn complete_oldest_output(&mut self) -> Result<()> {
        let Some(frame) = self.outputs.pop_front() else { return Ok(()) };
        frame.wait()?;
        let mut remaining = &mut self.output_bytes[..];
        for plane in (0..frame.picture().format.planes()).filter(|_| self.memory == FrameMemory::Unregistered) {
            let (row_bytes, row_count) = frame.picture().plane_size(plane);
            frame.read_plane(plane, remaining, row_bytes as isize)?;
            remaining = &mut remaining[row_bytes * row_count..];
        }
        Ok(())
    }
}
