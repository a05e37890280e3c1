//! Converts frames from one size, pixel format and colour space to another.

use pixjit::{Family, Frame, Graph, Picture, Stream, Transfer};

/// The luminance of SDR white in HDR video, in cd/m², from ITU-R BT.2408.
const REFERENCE_WHITE: u32 = 203;

/// The filters that turn the picture `from` into `to`, if their samples differ. Unspecified primaries and transfers
/// match any others, except between SDR and HDR.
pub fn build_conversion_filters(from: Picture, to: Picture) -> Option<String> {
    let (source, target) = (from.assumed_colour(), to.assumed_colour());
    let mut options = Vec::new();
    if (from.width, from.height) != (to.width, to.height) {
        options.push(format!("w={}:h={}", to.width, to.height));
    }
    let is_tone_mapped = is_hdr(from) && !is_hdr(to);
    let primaries =
        target.primaries.filter(|&tag| source.primaries.map_or(is_hdr(from) != is_hdr(to), |old| old != tag));
    options.extend(primaries.map(|primaries| format!("out_primaries={primaries}")));
    let is_new_transfer = |&tag: &Transfer| source.transfer.map_or(is_hdr(to), |old| old != tag);
    let transfer = target.transfer.filter(is_new_transfer);
    options.extend(transfer.map(|transfer| format!("out_transfer={transfer}:npl={REFERENCE_WHITE}")));
    if to.format.family() == Family::Yuv && (source.matrix != target.matrix || !options.is_empty()) {
        options.extend(target.matrix.map(|matrix| format!("out_color_matrix={matrix}")));
    }
    if to.format.family() != Family::Rgb && (source.range != target.range || to.format != from.format) {
        options.extend(target.range.map(|range| format!("out_range={range}")));
    }
    if to.format.subsampling() != (0, 0) && source.chroma_location != target.chroma_location {
        options.extend(target.chroma_location.map(|location| format!("out_chroma_loc={location}")));
    }
    let mut filters = Vec::new();
    filters.extend(is_tone_mapped.then(|| "tonemap".into()));
    filters.extend((!options.is_empty()).then(|| format!("scale={}", options.join(":"))));
    (!filters.is_empty() || to.format != from.format).then(|| {
        filters.push(format!("format={}", to.format));
        filters.join(",")
    })
}

fn is_hdr(picture: Picture) -> bool {
    matches!(picture.colour.transfer, Some(Transfer::Pq | Transfer::Hlg))
}

/// Converts frames of any picture to that of one stream.
pub struct FrameConverter {
    target: Stream,
    /// The latest frame's picture, and the graph that converts it, if it needs one.
    source: Picture,
    graph: Option<Graph>,
}

impl FrameConverter {
    pub fn new(target: Stream) -> Self {
        Self { target, source: target.picture, graph: None }
    }

    pub fn convert(&mut self, frame: Frame) -> pixjit::Result<Frame> {
        if frame.picture() != self.source {
            self.source = frame.picture();
            let inputs = [Stream { picture: self.source, ..self.target }];
            let filters = build_conversion_filters(self.source, self.target.picture);
            self.graph = filters.map(|filters| Graph::new(frame.context(), &filters, &inputs)).transpose()?;
        }
        let Some(graph) = &mut self.graph else { return Ok(frame) };
        let mut converted = graph.filter(&[&frame])?;
        converted.pts = frame.pts;
        Ok(converted)
    }
}
