//! YUV4MPEG2, with the colour spaces and tags that FFmpeg adds to it.

use std::fs::File;
use std::io::{self, BufReader, Write};

use pixjit::{
    ChromaLocation, Colour, Family, FieldOrder, Frame, Matrix, Picture, PixelFormat, Range, Rational, Stream,
};

use super::{Sink, Source, SourceInfo, parse_ratio, raw};

const SIGNATURE: &str = "YUV4MPEG2 ";
const CHROMA_LOCATION_TAGS: [(&str, ChromaLocation); 3] =
    [("420jpeg", ChromaLocation::Center), ("420mpeg2", ChromaLocation::Left), ("420paldv", ChromaLocation::TopLeft)];
const FIELD_ORDER_TAGS: [(&str, FieldOrder); 3] =
    [("p", FieldOrder::Progressive), ("t", FieldOrder::TopFirst), ("b", FieldOrder::BottomFirst)];

/// A format's `C` tag, if it has one.
fn colour_space_tag(format: PixelFormat) -> Option<String> {
    let name = format.name().trim_end_matches("le").replace("yuvj", "yuv");
    match format {
        PixelFormat::Yuva444p => Some("444alpha".into()),
        PixelFormat::Gray14 => None,
        _ if format.is_float() || format.is_big_endian() || !format.is_planar() => None,
        _ if format.family() == Family::Gray => Some(name.replace("gray", "mono")),
        _ => {
            let tag = name.strip_prefix("yuv")?.trim_end_matches('p');
            ["411", "420", "422", "444"].iter().any(|sampling| tag.starts_with(sampling)).then(|| tag.into())
        }
    }
}

/// The closest format that y4m supports, with the tags that its reader will assume.
pub fn choose_stored_picture(picture: Picture, keep_matrix: bool) -> Picture {
    let format = picture.format;
    let is_lossless = |other: &PixelFormat| {
        let required = format.subsampling();
        let actual = other.subsampling();
        (other.family() == Family::Gray) == (format.family() == Family::Gray)
            && (actual.0 <= required.0 && actual.1 <= required.1 && other.depth() >= format.depth().min(16))
            && !(other.has_alpha() || other.is_jpeg())
    };
    let candidates = PixelFormat::ALL.iter().copied().filter(is_lossless);
    let size_key =
        |&other: &PixelFormat| (other.depth(), Picture::new(other, 16, 16).packed_bytes(), other.subsampling().0);
    let nearest = candidates.filter(|&other| colour_space_tag(other).is_some()).min_by_key(size_key);
    let format = nearest.filter(|_| colour_space_tag(format).is_none()).unwrap_or(format);

    let original = picture.assumed_colour();
    let mut stored = Picture { format, colour: Colour::default(), ..picture };
    if picture.format.family() != Family::Rgb {
        let is_601 = |matrix| matches!(matrix, Some(Matrix::Bt470bg | Matrix::Smpte170m));
        let keep_matrix = keep_matrix || (is_601(original.matrix) && is_601(stored.assumed_colour().matrix));
        stored.colour.matrix = original.matrix.filter(|_| keep_matrix);
        stored.colour.range = original.range;
        stored.colour.chroma_location =
            original.chroma_location.filter(|_| chroma_location_tag(Picture { colour: original, ..stored }).is_some());
    }
    stored
}

/// The `C` tag that gives the picture's chroma location, if there is one.
fn chroma_location_tag(picture: Picture) -> Option<&'static str> {
    let location = picture
        .assumed_colour()
        .chroma_location
        .filter(|_| colour_space_tag(picture.format).as_deref() == Some("420"))?;
    CHROMA_LOCATION_TAGS.iter().find(|entry| entry.1 == location).map(|entry| entry.0)
}

pub fn open(file: File) -> io::Result<(SourceInfo, Box<dyn Source>)> {
    let bytes = raw::get_file_size(&file);
    let mut reader = BufReader::new(file);
    let stream = parse_header(&raw::read_line(&mut reader)?)?;
    let frame_count = bytes.map(|bytes| bytes / (stream.picture.packed_bytes() + "FRAME\n".len()) as u64);
    Ok((SourceInfo::new(stream, frame_count), Box::new(Reader { file: reader, stream })))
}

fn parse_header(line: &str) -> io::Result<Stream> {
    let Some(tags) = line.strip_prefix(SIGNATURE).filter(|_| line.ends_with('\n')) else {
        let message =
            "the input has no y4m header; ffmpeg writes one with -f yuv4mpegpipe, and --raw describes raw frames";
        return Err(io::Error::other(if line.is_empty() { "the input is empty" } else { message }));
    };
    let mut stream = Stream::new(Picture::new(PixelFormat::Yuv420p, 0, 0), Rational::new(25, 1));
    stream.picture.pixel_aspect = Rational::new(0, 1);
    let invalid_tag = |tag| io::Error::other(format!("the y4m header has the invalid tag {tag:?}"));
    for tag in tags.split_ascii_whitespace() {
        apply_tag(tag, &mut stream).ok_or_else(|| invalid_tag(tag))?;
    }
    // Older writers give the colour space only in XYSCSS, in upper case. The format's default is 420jpeg.
    let find_tag = |prefix| tags.split_ascii_whitespace().find_map(|tag| Some((tag, tag.strip_prefix(prefix)?)));
    let (tag, space) = find_tag("C").or(find_tag("XYSCSS=")).unwrap_or(("", "420jpeg"));
    set_colour_space(&space.to_lowercase(), &mut stream.picture).ok_or_else(|| invalid_tag(tag))?;
    stream.picture.check().map_err(io::Error::other)?;
    Ok(stream)
}

fn apply_tag(tag: &str, stream: &mut Stream) -> Option<()> {
    let picture = &mut stream.picture;
    match tag.split_at_checked(1)? {
        ("W", width) => picture.width = width.parse().ok()?,
        ("H", height) => picture.height = height.parse().ok()?,
        ("F" | "A", "0:0") | ("I", "?" | "m") => (),
        ("F", rate) => *stream = Stream::new(*picture, parse_ratio(rate).filter(|rate| rate.num > 0)?),
        ("A", aspect) => picture.pixel_aspect = parse_ratio(aspect)?,
        ("I", field_order) => picture.field_order = FIELD_ORDER_TAGS.iter().find(|entry| entry.0 == field_order)?.1,
        ("X", "COLORRANGE=FULL") => picture.colour.range = Some(Range::Full),
        ("X", "COLORRANGE=LIMITED") => picture.colour.range = Some(Range::Limited),
        _ => (),
    }
    Some(())
}

fn set_colour_space(space: &str, picture: &mut Picture) -> Option<()> {
    let location = CHROMA_LOCATION_TAGS.iter().find(|entry| entry.0 == space).map(|entry| entry.1);
    let space = if location.is_some() { "420" } else { space };
    picture.format = *PixelFormat::ALL.iter().find(|&&format| colour_space_tag(format).as_deref() == Some(space))?;
    picture.colour.chroma_location = location.or((space == "420").then_some(ChromaLocation::Center));
    Some(())
}

struct Reader {
    file: BufReader<File>,
    /// From the latest header. Files that are joined with `cat` have several.
    stream: Stream,
}

impl Reader {
    /// Adds a likely cause to an error about the position of a frame in the file.
    fn add_cause(&self, error: io::Error) -> io::Error {
        let Picture { format, width, .. } = self.stream.picture;
        if width % 2 == 1 && format.depth() > 8 && format.subsampling().0 > 0 {
            let cause = format!("FFmpeg 5 writes {format} of odd width a byte short in each chroma row");
            return io::Error::other(format!("{error} ({cause})"));
        }
        error
    }
}

impl Source for Reader {
    fn read_header(&mut self) -> io::Result<Option<Picture>> {
        let mut line = raw::read_line(&mut self.file)?;
        while line.starts_with(SIGNATURE) {
            let old_rate = self.stream.frame_rate;
            self.stream = parse_header(&line)?;
            let new_rate = self.stream.frame_rate;
            if new_rate.to_f64() != old_rate.to_f64() {
                return Err(io::Error::other(format!("the frame rate changes from {old_rate} to {new_rate}")));
            }
            line = raw::read_line(&mut self.file)?;
        }
        if line.is_empty() {
            return Ok(None);
        }
        if !(line.starts_with("FRAME") && line.ends_with('\n')) {
            return Err(self.add_cause(io::Error::other("the input is truncated or damaged: there is no FRAME line")));
        }
        let mut picture = self.stream.picture;
        // In a file tagged `Im`, each frame has its own tag. A capital letter means that a field is repeated.
        match line.split_once(" I").and_then(|(_, tag)| tag.as_bytes().first_chunk()) {
            Some([b't' | b'T', b'i']) => picture.field_order = FieldOrder::TopFirst,
            Some([b'b' | b'B', b'i']) => picture.field_order = FieldOrder::BottomFirst,
            _ => (),
        }
        Ok(Some(picture))
    }

    fn read_samples(&mut self, frame: &mut Frame) -> io::Result<()> {
        raw::read_frame(&mut self.file, frame).map_err(|error| self.add_cause(error))
    }
}

pub struct Writer(File);

impl Writer {
    pub fn new(mut file: File, stream: Stream) -> io::Result<Self> {
        let Stream { picture, frame_rate: rate, .. } = stream;
        let Picture { width, height, pixel_aspect: aspect, field_order, .. } = picture;
        let aspect = if aspect.num == 0 { "0:0".into() } else { format!("{}:{}", aspect.num, aspect.den) };
        let field_order = FIELD_ORDER_TAGS.iter().find(|entry| entry.1 == field_order).map_or("p", |entry| entry.0);
        let space = chroma_location_tag(picture).map(String::from).or_else(|| colour_space_tag(picture.format));
        let space = space.ok_or_else(|| io::Error::other(format!("y4m cannot hold {}", picture.format)))?;
        let range = if picture.assumed_colour().range == Some(Range::Full) { "FULL" } else { "LIMITED" };
        let rate = format!("{}:{}", rate.num, rate.den);
        let header =
            format!("{SIGNATURE}W{width} H{height} F{rate} I{field_order} A{aspect} C{space} XCOLORRANGE={range}\n");
        file.write_all(header.as_bytes()).map(|()| Self(file))
    }
}

impl Sink for Writer {
    fn write_frame(&mut self, frame: &Frame) -> io::Result<()> {
        raw::write_frame(&mut self.0, b"FRAME\n", frame)
    }
}
