//! Reads a container's video, whose size, pixel format and tags may change from frame to frame.
//!
//! An ffmpeg sends one pixel format only, so one is started for each format that occurs. Each decodes from the start
//! of the file, and its frames of other formats are skipped.

use std::io;
use std::path::Path;
use std::process::Stdio;
use std::sync::Arc;

use pixjit::{ChromaLocation, Family, FieldOrder, Frame, Picture, PixelFormat, Rational, Stream, Transfer};

use super::frame_log::FrameProperties;
use super::frame_pipe::{FramePipe, create_decode_command};
use super::{AudioHandling, Container, Process, formats};
use crate::error::print_note;
use crate::files::{Source, SourceInfo, is_pipe};

pub fn open(path: &Path, audio: AudioHandling) -> io::Result<(SourceInfo, Box<dyn Source>)> {
    if is_pipe(path) {
        return Err(io::Error::other("a pipe must carry y4m or raw frames"));
    }
    let container = Arc::new(Container::probe(path)?);
    let format = formats::choose_decoded_format(container.describe_pixel_format(container.get_text("pix_fmt")));
    let mut decoder = Decoder {
        pipe: FramePipe::spawn(&container, format, audio)?,
        idle_pipes: Vec::new(),
        container: container.clone(),
        audio,
        picture: None,
        is_header_pending: true,
        pts: None,
    };
    // The size comes from the decoder, which applies rotation and joins tiles.
    let Some(picture) = decoder.advance()? else {
        return Err(io::Error::other(format!("FFmpeg decoded no frames{}", decoder.pipe.process.wait()?)));
    };
    let stream = Stream { picture, time_base: container.time_base(), frame_rate: container.frame_rate() };
    let frame_count = container.duration().map(|duration| (duration * stream.frame_rate.to_f64()).round() as u64);
    let info = SourceInfo {
        hdr_side_data: container.hdr_side_data,
        container: Some(container.clone()),
        ..SourceInfo::new(stream, frame_count.or(container.is_picture().then_some(1)))
    };
    Ok((info, Box::new(decoder)))
}

/// The first frame as a PNG of one pixel, which carries the file's ICC profile. ffprobe does not report the profile.
pub fn read_as_png(container: &Container) -> io::Result<Vec<u8>> {
    let mut command = create_decode_command(container, "scale=1:1");
    command.args("-frames:v 1 -c:v png -f image2pipe pipe:1".split(' '));
    let mut process = Process::spawn(command.stdout(Stdio::piped()))?;
    let mut png = Vec::new();
    io::copy(&mut process.child.stdout.take().expect("stdout is piped"), &mut png)?;
    process.wait().map(|_| png)
}

struct Decoder {
    /// The pipe for the current frame's pixel format.
    pipe: FramePipe,
    idle_pipes: Vec<FramePipe>,
    container: Arc<Container>,
    audio: AudioHandling,
    /// The current frame's picture.
    picture: Option<Picture>,
    /// Whether `read_header` has yet to return the current frame.
    is_header_pending: bool,
    /// The current frame's timestamp.
    pts: Option<i64>,
}

impl Decoder {
    /// Moves to the next frame, in the pipe for its pixel format.
    fn advance(&mut self) -> io::Result<Option<Picture>> {
        let Some(header) = self.pipe.read_header()? else { return Ok(None) };
        let format = formats::choose_decoded_format(self.container.describe_pixel_format(&header.properties.format));
        if format != self.pipe.format {
            self.switch_pipe(format)?;
        }
        self.pts = header.pts.max(self.pts.map(|previous| previous + 1));
        self.picture = Some(self.describe_frame(format, &header.properties));
        Ok(self.picture)
    }

    /// Makes the pipe for `format` the current one, and skips to the current frame in it.
    fn switch_pipe(&mut self, format: PixelFormat) -> io::Result<()> {
        let mut pipe = match self.idle_pipes.iter().position(|pipe| pipe.format == format) {
            Some(index) => self.idle_pipes.swap_remove(index),
            None => FramePipe::spawn(&self.container, format, self.audio)?,
        };
        while pipe.frame_count < self.pipe.frame_count {
            if pipe.read_header()?.is_none() {
                return Err(io::Error::other(format!("FFmpeg stopped decoding to {format}{}", pipe.process.wait()?)));
            }
        }
        self.idle_pipes.push(std::mem::replace(&mut self.pipe, pipe));
        Ok(())
    }

    /// Completes a frame's properties with those of the container and of the previous frame.
    fn describe_frame(&self, format: PixelFormat, frame: &FrameProperties) -> Picture {
        let container = &self.container;
        let mut picture = Picture::new(format, frame.width, frame.height);
        picture.pixel_aspect = frame.pixel_aspect.unwrap_or(Rational::new(0, 1));
        picture.colour = frame.colour;
        if format.family() == Family::Rgb {
            picture.colour.matrix = None;
            picture.colour.range = None;
        }
        // OpenEXR is linear by definition, but ffmpeg 5 does not tag it.
        if container.get_text("codec_name") == "exr" {
            picture.colour.transfer = Some(Transfer::Linear);
        }
        // ffmpeg 5 does not log the chroma location.
        picture.colour.chroma_location =
            frame.colour.chroma_location.or(ChromaLocation::from_name(container.get_text("chroma_location")));
        picture.is_premultiplied = container.get_text("alpha_mode") == "premultiplied";
        // Some decoders flag no frames. An MPEG stream has no header that applies to all of its frames.
        picture.field_order = match container.get_text("field_order") {
            _ if frame.field_order.is_interlaced() || container.is_mpeg_stream() => frame.field_order,
            "tt" | "tb" => FieldOrder::TopFirst,
            "bb" | "bt" => FieldOrder::BottomFirst,
            _ => FieldOrder::Progressive,
        };
        // HDR metadata may be attached to key frames only.
        let inherited = match self.picture {
            None => container.hdr_side_data.to_metadata(),
            Some(previous) if previous.colour.transfer == frame.colour.transfer => previous.hdr_metadata,
            Some(_) => picture.hdr_metadata,
        };
        picture.hdr_metadata.mastering_peak = frame.mastering_peak.unwrap_or(inherited.mastering_peak);
        picture.hdr_metadata.max_cll = frame.max_cll.unwrap_or(inherited.max_cll);
        picture
    }

    /// ffmpeg exits with status 0 for a truncated file, so this checks its log and the duration in the header.
    fn check_end(&mut self) -> io::Result<()> {
        let log = self.pipe.process.wait()?;
        let container = &self.container;
        let name = container.path.display();
        let end = self.pts.unwrap_or(0) as f64 * container.time_base().to_f64() + 2.5 / container.frame_rate().to_f64();
        if container.has_partial_packet() {
            print_note(format!("{name} is truncated: it ends within a transport stream packet{log}"));
        } else if !log.is_empty() && container.duration().is_some_and(|duration| end < duration) {
            return Err(io::Error::other(format!("the input is truncated or damaged{log}")));
        } else if !log.is_empty() {
            print_note(format!("FFmpeg reported errors in {name}{log}"));
        }
        Ok(())
    }
}

impl Source for Decoder {
    fn read_header(&mut self) -> io::Result<Option<Picture>> {
        if !std::mem::take(&mut self.is_header_pending) && self.advance()?.is_none() {
            return self.check_end().map(|()| None);
        }
        Ok(self.picture)
    }

    fn read_samples(&mut self, frame: &mut Frame) -> io::Result<()> {
        frame.pts = self.pts;
        self.pipe.read_samples(frame)
    }
}
