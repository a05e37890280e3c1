//! Tightly packed frames, as in FFmpeg's rawvideo. Rows are transferred with no intermediate copy.

use std::fs::File;
use std::io::{self, BufRead, BufReader, ErrorKind, IoSlice, IoSliceMut, Read, Write};

use pixjit::{Frame, Picture, Stream};

use super::{Sink, Source, SourceInfo};

pub fn open(file: File, stream: Stream) -> io::Result<(SourceInfo, Box<dyn Source>)> {
    let bytes = get_file_size(&file);
    let frame_bytes = stream.picture.packed_bytes() as u64;
    if let Some(bytes) = bytes.filter(|bytes| bytes % frame_bytes != 0) {
        let message = format!(
            "the file size, {bytes} bytes, is not a multiple of the frame size of {}, {frame_bytes} bytes",
            stream.picture
        );
        return Err(io::Error::other(message + "; the file is truncated, or --raw is wrong"));
    }
    let reader = Reader { file: BufReader::new(file), picture: stream.picture };
    Ok((SourceInfo::new(stream, bytes.map(|bytes| bytes / frame_bytes)), Box::new(reader)))
}

/// The length of a file that is not a pipe.
pub fn get_file_size(file: &File) -> Option<u64> {
    file.metadata().ok().filter(|metadata| metadata.is_file()).map(|metadata| metadata.len())
}

struct Reader {
    file: BufReader<File>,
    picture: Picture,
}

impl Source for Reader {
    fn read_header(&mut self) -> io::Result<Option<Picture>> {
        Ok((!self.file.fill_buf()?.is_empty()).then_some(self.picture))
    }

    fn read_samples(&mut self, frame: &mut Frame) -> io::Result<()> {
        read_frame(&mut self.file, frame)
    }
}

pub struct Writer(pub File);

impl Sink for Writer {
    fn write_frame(&mut self, frame: &Frame) -> io::Result<()> {
        write_frame(&mut self.0, &[], frame)
    }
}

/// The contiguous chunks of a plane: one per row, or a single one if the rows have no padding.
struct ChunkLayout {
    bytes: usize,
    stride: usize,
    count: usize,
}

fn get_chunk_layout(frame: &Frame, plane: usize) -> ChunkLayout {
    let (bytes, rows) = frame.picture().plane_size(plane);
    let stride = frame.stride(plane);
    if bytes == stride {
        ChunkLayout { bytes: bytes * rows, stride: bytes * rows, count: 1 }
    } else {
        ChunkLayout { bytes, stride, count: rows }
    }
}

pub fn read_frame(reader: &mut impl Read, frame: &mut Frame) -> io::Result<()> {
    for plane in 0..frame.picture().format.planes() {
        let ChunkLayout { bytes, stride, count } = get_chunk_layout(frame, plane);
        let chunks = frame.plane_mut(plane).map_err(io::Error::other)?.chunks_mut(stride).take(count);
        let mut chunks: Vec<_> = chunks.map(|chunk| IoSliceMut::new(&mut chunk[..bytes])).collect();
        let mut remaining = &mut chunks[..];
        while !remaining.is_empty() {
            match reader.read_vectored(remaining)? {
                0 => return Err(io::Error::new(ErrorKind::UnexpectedEof, "the input is truncated within this frame")),
                read => IoSliceMut::advance_slices(&mut remaining, read),
            }
        }
    }
    Ok(())
}

/// Writes `header`, then the frame.
pub fn write_frame(writer: &mut impl Write, header: &[u8], frame: &Frame) -> io::Result<()> {
    let mut slices = vec![IoSlice::new(header)];
    for plane in 0..frame.picture().format.planes() {
        let ChunkLayout { bytes, stride, count } = get_chunk_layout(frame, plane);
        let chunks = frame.plane(plane).map_err(io::Error::other)?.chunks(stride).take(count);
        slices.extend(chunks.map(|chunk| IoSlice::new(&chunk[..bytes])));
    }
    let mut remaining = &mut slices[..];
    while !remaining.is_empty() {
        match writer.write_vectored(remaining)? {
            0 => return Err(ErrorKind::WriteZero.into()),
            written => IoSlice::advance_slices(&mut remaining, written),
        }
    }
    Ok(())
}

/// Reads a header line, including its newline unless it is truncated. Returns an empty string at the end of the input.
pub fn read_line(reader: &mut impl BufRead) -> io::Result<String> {
    let mut line = Vec::new();
    reader.take(4096).read_until(b'\n', &mut line)?;
    Ok(String::from_utf8_lossy(&line).into())
}
