//! What ffprobe reports about an input file.

use std::io::{self, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use pixjit::Rational;
use serde_json::Value;

use super::{Process, input_arguments, is_still};
use crate::files::hdr::HdrSideData;
use crate::files::parse_ratio;

/// How many packets are inspected for a variable frame rate.
const PROBED_PACKETS: usize = 100;

pub struct Container {
    pub path: PathBuf,
    /// The entry of `report` for the stream that is filtered.
    pub video: Value,
    /// From the video's stream, or else its first frame.
    pub hdr_side_data: HdrSideData,
    report: Value,
}

impl Container {
    pub fn probe(path: &Path) -> io::Result<Self> {
        let sections = "-show_streams -show_format -show_pixel_formats -show_entries packet=stream_index,pts";
        let packet_count = if is_still(path) { 2 } else { PROBED_PACKETS };
        let report = run_ffprobe(path, &format!("{sections} -read_intervals %+#{packet_count}"))?;
        let is_video = |stream: &&Value| stream["codec_type"] == "video" && stream["disposition"]["attached_pic"] != 1;
        let video = as_slice(&report["streams"]).iter().find(is_video);
        let video = video.ok_or_else(|| io::Error::other("the file has no video stream"))?.clone();
        let mut side_data = as_slice(&video["side_data_list"]).to_vec();
        let mut container = Self { path: path.into(), video, hdr_side_data: HdrSideData::default(), report };
        // Some codecs have HDR metadata and the alpha mode only in their frames.
        let is_hdr = ["smpte2084", "arib-std-b67"].contains(&container.get_text("color_transfer"));
        if is_hdr || container.describe_pixel_format(container.get_text("pix_fmt"))["flags"]["alpha"] == 1 {
            let frame = &run_ffprobe(path, "-select_streams V:0 -show_frames -read_intervals %+#1")?["frames"][0];
            side_data.extend_from_slice(as_slice(&frame["side_data_list"]));
            container.video["alpha_mode"] = frame["alpha_mode"].clone();
        }
        container.hdr_side_data = HdrSideData::from_ffprobe(&side_data);
        Ok(container)
    }

    /// A property of the video stream, or an empty string.
    pub fn get_text(&self, key: &str) -> &str {
        self.video[key].as_str().unwrap_or("")
    }

    pub fn get_ratio(&self, key: &str) -> Option<Rational> {
        parse_ratio(self.get_text(key)).filter(|ratio| ratio.num > 0)
    }

    /// A colour tag of the video by FFmpeg's name, unless it is unspecified.
    pub fn get_tag(&self, key: &str) -> Option<&str> {
        Some(self.get_text(key)).filter(|name| !["", "unknown", "unspecified", "reserved"].contains(name))
    }

    /// ffprobe's descriptor of a pixel format.
    pub fn describe_pixel_format(&self, name: &str) -> &Value {
        as_slice(&self.report["pixel_formats"]).iter().find(|format| format["name"] == name).unwrap_or(&Value::Null)
    }

    pub fn stream_side_data(&self) -> &[Value] {
        as_slice(&self.video["side_data_list"])
    }

    pub fn count_streams(&self, codec_type: &str) -> usize {
        count_streams(&self.report, codec_type)
    }

    /// The video's duration in seconds.
    pub fn duration(&self) -> Option<f64> {
        parse_seconds(&self.video["duration"]).or(parse_seconds(&self.report["format"]["duration"]))
    }

    /// The time in seconds from the start of the file to the start of the video.
    pub fn video_delay(&self) -> f64 {
        let starts = parse_seconds(&self.video["start_time"]).zip(parse_seconds(&self.report["format"]["start_time"]));
        starts.map_or(0.0, |(video, file)| video - file)
    }

    /// Whether the file is an MPEG transport or program stream, whose timestamps may jump.
    pub fn is_mpeg_stream(&self) -> bool {
        ["mpegts", "mpeg"].iter().any(|name| self.report["format"]["format_name"] == *name)
    }

    /// Whether the file is a transport stream that ends within a packet.
    pub fn has_partial_packet(&self) -> bool {
        let size = self.report["format"]["size"].as_str().and_then(|size| size.parse::<u64>().ok()).unwrap_or(0);
        self.report["format"]["format_name"] == "mpegts"
            && [188, 192, 204].iter().all(|&bytes| !size.is_multiple_of(bytes))
    }

    /// Whether the video is one tile of a HEIF or AVIF picture.
    pub fn is_tile(&self) -> bool {
        self.video["disposition"]["dependent"] == 1
    }

    pub fn is_picture(&self) -> bool {
        as_slice(&self.report["packets"]).len() == 1 || self.is_tile()
    }

    /// The nominal frame rate if it is within 1% of the average rate, and otherwise the average.
    pub fn frame_rate(&self) -> Rational {
        let average = self.get_ratio("avg_frame_rate");
        let is_accurate =
            |rate: &Rational| average.is_none_or(|mean| (mean.to_f64() / rate.to_f64() - 1.0).abs() < 0.01);
        self.get_ratio("r_frame_rate").filter(is_accurate).or(average).unwrap_or(Rational::new(25, 1))
    }

    pub fn time_base(&self) -> Rational {
        self.get_ratio("time_base").unwrap_or(self.frame_rate().inverse())
    }

    /// Whether the intervals between the first frames differ, or the header's average and nominal rates do.
    pub fn has_variable_rate(&self) -> bool {
        const MAX_REORDERED_FRAMES: usize = 16;
        let packets = as_slice(&self.report["packets"]);
        let is_video = |packet: &&Value| packet["stream_index"] == self.video["index"];
        let mut timestamps: Vec<_> =
            packets.iter().filter(is_video).filter_map(|packet| packet["pts"].as_i64()).collect();
        timestamps.sort_unstable();
        if packets.len() == PROBED_PACKETS {
            // B-frames among the last ones may not have been read yet.
            timestamps.truncate(timestamps.len().saturating_sub(MAX_REORDERED_FRAMES));
        }
        let interval = 1.0 / (self.frame_rate().to_f64() * self.time_base().to_f64());
        let is_irregular = timestamps.array_windows().any(|[a, b]| ((b - a) as f64 - interval).abs() >= 1.0);
        let rates = self.get_ratio("r_frame_rate").zip(self.get_ratio("avg_frame_rate"));
        // The nominal rate of interlaced video may count fields.
        let is_uneven = rates.is_some_and(|(nominal, average)| (nominal.to_f64() / average.to_f64()).fract() > 1e-3);
        !self.is_mpeg_stream() && (is_irregular || is_uneven)
    }
}

/// ffprobe's report on a file. `options` are separated by spaces.
pub fn run_ffprobe(path: &Path, options: &str) -> io::Result<Value> {
    let mut command = Command::new("ffprobe");
    command.args(["-v", "error", "-of", "json"]).args(options.split(' ')).args(input_arguments(path));
    let mut process = Process::spawn(command.stdin(Stdio::null()).stdout(Stdio::piped()))?;
    let report = serde_json::from_reader(BufReader::new(process.child.stdout.take().expect("stdout is piped")));
    process.wait()?;
    Ok(report?)
}

pub fn count_streams(report: &Value, codec_type: &str) -> usize {
    as_slice(&report["streams"]).iter().filter(|stream| stream["codec_type"] == codec_type).count()
}

fn as_slice(array: &Value) -> &[Value] {
    array.as_array().map_or(&[], Vec::as_slice)
}

fn parse_seconds(value: &Value) -> Option<f64> {
    value.as_str()?.parse().ok()
}
