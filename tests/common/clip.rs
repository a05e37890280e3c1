//! Test clips that are the same bytes on every machine.

use half::f16;
use pixjit::{Family, Picture, PixelFormat, Rational, Stream};

/// Frames packed as in FFmpeg's rawvideo, with their timestamps.
#[derive(Clone, Debug, PartialEq)]
pub struct Clip {
    pub stream: Stream,
    pub bytes: Vec<u8>,
    pub timestamps: Vec<i64>,
}

/// Parses a format and a size, as in `parse_picture("yuv420p", "96x54")`.
pub fn parse_picture(format: &str, size: &str) -> Picture {
    let (width, height) = size.split_once('x').expect("a size is WxH");
    Picture::new(format.parse().unwrap(), width.parse().unwrap(), height.parse().unwrap())
}

impl Clip {
    /// A clip of these frames, at 25 frames per second.
    pub fn new(picture: Picture, bytes: Vec<u8>) -> Self {
        assert_eq!(
            bytes.len() % picture.packed_bytes(),
            0,
            "the byte count is not a multiple of the size of {picture}"
        );
        let timestamps = (0..(bytes.len() / picture.packed_bytes()) as i64).collect();
        Self { stream: Stream::new(picture, Rational::new(25, 1)), bytes, timestamps }
    }

    /// Frames whose samples are `value(frame, plane, sample in the row, row)`, in code values.
    pub fn from_fn(picture: Picture, frames: usize, value: impl Fn(usize, usize, usize, usize) -> f64) -> Self {
        let format = picture.format;
        let mut bytes = Vec::with_capacity(frames * picture.packed_bytes());
        for frame in 0..frames {
            for plane in 0..format.planes() {
                let (row_bytes, rows) = picture.plane_size(plane);
                for y in 0..rows {
                    for index in 0..row_bytes / format.sample_bytes() as usize {
                        write_word(format, index, |x| value(frame, plane, x, y), &mut bytes);
                    }
                }
            }
        }
        Self::new(picture, bytes)
    }

    /// Moving sine waves plus noise, covering the full range of code values. The seed selects the waves.
    pub fn waves(picture: Picture, frames: usize, seed: usize) -> Self {
        let planes = 0..picture.format.planes();
        let shapes: Vec<_> =
            planes.map(|plane| (count_channels(picture, plane), picture.plane_size(plane).1)).collect();
        Self::from_fn(picture, frames, |frame, plane, sample, row| {
            let (channel_count, rows) = shapes[plane];
            let coordinates =
                [sample / channel_count + frame * 3 % 64, (row + frame) % rows, plane + sample % channel_count, seed];
            let [x, y, channel, seed] = coordinates.map(|n| n as f64);
            let horizontal = approximate_sine(x * (0.11 + 0.04 * channel + 0.05 * seed) + channel + 2.0 * seed);
            let vertical = approximate_sine(y * (0.13 + 0.03 * channel) + 2.0 * channel + seed + 1.5);
            let level = 0.5 + 0.33 * horizontal + 0.22 * vertical + 0.07 * hash_to_noise(coordinates);
            level.clamp(0.0, 1.0) * f64::from(picture.format.peak())
        })
    }

    /// The same frames at another rate.
    pub fn at_rate(self, rate: Rational) -> Self {
        Self { stream: Stream::new(self.stream.picture, rate), ..self }
    }

    /// Each frame's bytes.
    pub fn frames(&self) -> impl ExactSizeIterator<Item = &[u8]> {
        self.bytes.chunks(self.stream.picture.packed_bytes())
    }

    /// One plane's code values over all frames, without `margin` pixels at each edge.
    pub fn samples(&self, plane: usize, margin: usize) -> Vec<f64> {
        let picture = self.stream.picture;
        let size = picture.format.sample_bytes() as usize;
        let start: usize = (0..plane).map(|plane| picture.plane_size(plane)).map(|(bytes, rows)| bytes * rows).sum();
        let (row_bytes, rows) = picture.plane_size(plane);
        let margin_bytes = margin * count_channels(picture, plane) * size;
        self.frames()
            .flat_map(|frame| frame[start..].chunks(row_bytes).take(rows - margin).skip(margin))
            .flat_map(|row| row[margin_bytes..row_bytes - margin_bytes].chunks(size))
            .flat_map(|word| read_word(picture.format, word))
            .collect()
    }
}

/// Appends the word with this `index` in its row: one sample, or one pixel of bit fields. Padding has all bits set.
fn write_word(format: PixelFormat, index: usize, value: impl Fn(usize) -> f64, bytes: &mut Vec<u8>) {
    let components = format.components();
    let size = format.sample_bytes() as usize;
    let offset = (index * size) as u32 % components[0].step;
    let word = match (format.is_float(), size) {
        (true, 2) => f16::from_f64(value(index)).to_bits().into(),
        (true, _) => (value(index) as f32).to_bits(),
        _ if format.has_bit_fields() => components.iter().enumerate().fold(u32::MAX, |word, (component, layout)| {
            let depth = format.component_depth(component);
            let code = value(3 * index + component).round() as u32 >> (format.depth() - depth);
            word & !(((1 << depth) - 1) << layout.shift) | code << layout.shift
        }),
        _ if format.family() == Family::Rgb && components.iter().all(|layout| layout.offset != offset) => u32::MAX,
        (_, 1) => (value(index).round() as u8).into(),
        _ => ((value(index).round() as u16) << components[0].shift).into(),
    };
    match format.is_big_endian() {
        true => bytes.extend(&word.to_be_bytes()[4 - size..]),
        false => bytes.extend(&word.to_le_bytes()[..size]),
    }
}

/// The code values in the `bytes` of a word.
fn read_word(format: PixelFormat, bytes: &[u8]) -> impl Iterator<Item = f64> + use<> {
    let append = |word: u32, &byte: &u8| word << 8 | u32::from(byte);
    let word = if format.is_big_endian() { bytes.iter().fold(0, append) } else { bytes.iter().rfold(0, append) };
    let layouts = &format.components()[..if format.has_bit_fields() { 3 } else { 1 }];
    layouts.iter().enumerate().map(move |(component, layout)| match (format.is_float(), format.depth()) {
        (true, 16) => f16::from_bits(word as u16).to_f64(),
        (true, _) => f32::from_bits(word).into(),
        _ if format.has_bit_fields() => (word >> layout.shift & ((1 << format.component_depth(component)) - 1)).into(),
        _ => f64::from(word) / f64::from(1 << layout.shift),
    })
}

/// The number of interleaved samples per pixel in a plane.
fn count_channels(picture: Picture, plane: usize) -> usize {
    let first = picture.format.components().iter().find(|component| component.plane == plane).unwrap();
    (first.step / picture.format.sample_bytes()) as usize
}

/// Bhaskara's sine approximation. The C library's may differ in the last bit between machines.
fn approximate_sine(angle: f64) -> f64 {
    let half_periods = angle / std::f64::consts::PI;
    let parabola = half_periods.fract() * (1.0 - half_periods.fract());
    let height = 16.0 * parabola / (5.0 - 4.0 * parabola);
    if half_periods % 2.0 < 1.0 { height } else { -height }
}

/// Hashes coordinates to a value from -1 to 1.
fn hash_to_noise(coordinates: [usize; 4]) -> f64 {
    let mix =
        |hash: u64, n: usize| (hash ^ (hash >> 29)).wrapping_add(n as u64 + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    (mix(coordinates.into_iter().fold(0, mix), 0) >> 40) as f64 / f64::from(1 << 23) - 1.0
}
