//! Parses the size, format and tags of each decoded frame from the log of ffmpeg's `showinfo` filter.
//!
//! Other threads of ffmpeg may insert text between two fields, or directly after one. Fields are therefore found by
//! their keys, not by their position in a line.

use std::io::{BufRead, BufReader, PipeReader};
use std::sync::mpsc::{Receiver, channel};
use std::thread;

use pixjit::{ChromaLocation, Colour, FieldOrder, Matrix, Primaries, Range, Rational, Transfer};

use crate::files::parse_ratio;

pub const LOGGING_FILTER: &str = "showinfo=checksum=0";

#[derive(Default)]
pub struct FrameProperties {
    /// FFmpeg's name for the pixel format.
    pub format: String,
    pub width: u32,
    pub height: u32,
    pub pixel_aspect: Option<Rational>,
    pub field_order: FieldOrder,
    pub colour: Colour,
    /// In cd/m², if the frame has this side data.
    pub mastering_peak: Option<u32>,
    pub max_cll: Option<u32>,
}

/// Starts a thread that reads `log` to its end, so that ffmpeg never blocks on it.
pub fn spawn_log_parser(log: PipeReader) -> Receiver<FrameProperties> {
    let (sender, receiver) = channel();
    thread::spawn(move || {
        let lines = BufReader::new(log).split(b'\n').map_while(Result::ok);
        let mut frame = FrameProperties::default();
        // The lines before the filter's first contain the file's name and metadata.
        for line in lines.skip_while(|line| !line.starts_with(b"[Parsed_showinfo_")) {
            let line = String::from_utf8_lossy(&line);
            frame.read_fields(&line);
            // The transfer is the last field that is used.
            if line.contains(" color_trc:") && sender.send(std::mem::take(&mut frame)).is_err() {
                break;
            }
        }
    });
    receiver
}

impl FrameProperties {
    fn read_fields(&mut self, line: &str) {
        let get_value = |key: &str| line.split_once(key)?.1.split([' ', ',']).next();
        if let Some(format) = get_value(" fmt:") {
            let size = get_value(" s:").and_then(|size| parse_ratio(&size.replace('x', ":")));
            self.format = format.into();
            (self.width, self.height) = size.map_or((0, 0), |size| (size.num, size.den));
            self.pixel_aspect = get_value(" sar:").and_then(parse_ratio);
            self.colour.chroma_location = get_value(" cl:").and_then(ChromaLocation::from_name);
            self.field_order = match get_value(" i:") {
                Some("T") => FieldOrder::TopFirst,
                Some("B") => FieldOrder::BottomFirst,
                _ => FieldOrder::Progressive,
            };
        }
        let parse_luminance = |key| Some(get_value(key)?.parse::<f64>().ok()?.round() as u32);
        self.mastering_peak = self.mastering_peak.or(parse_luminance(" max_luminance="));
        self.max_cll = self.max_cll.or(parse_luminance("MaxCLL="));
        let colour = &mut self.colour;
        colour.range = colour.range.or(find_tag(get_value("color_range:"), Range::NAMES, Range::name));
        colour.matrix = colour.matrix.or(find_tag(get_value(" color_space:"), Matrix::NAMES, Matrix::name));
        colour.primaries =
            colour.primaries.or(find_tag(get_value(" color_primaries:"), Primaries::NAMES, Primaries::name));
        colour.transfer = colour.transfer.or(find_tag(get_value(" color_trc:"), Transfer::NAMES, Transfer::name));
    }
}

/// The tag whose name `text` starts with. No name is a prefix of another, unlike the aliases.
fn find_tag<T: Copy>(text: Option<&str>, entries: &[(&str, T)], get_name: fn(T) -> &'static str) -> Option<T> {
    let text = text?;
    entries.iter().map(|&(_, tag)| tag).find(|&tag| text.starts_with(get_name(tag)))
}
