//! Inputs whose size, format or colour tags change in mid-stream.

use smallvec::SmallVec;

use crate::error::usage_error;
use crate::{Colour, Error, Frame, Graph, HdrMetadata, Matrix, Picture, Result, Stream};

impl Graph {
    /// Plans the graph again for inputs with exactly these pictures, one for each input. [`Self::send`] and
    /// [`Self::filter`] do so when a frame differs from its input. Call this to change several inputs together, to
    /// remove a colour tag, or to know [`Self::outputs`] before sending.
    ///
    /// Parameters, frame counts and queued frames are kept. Provided frames that no longer fit their output are
    /// released. After an error the graph is unchanged.
    pub fn reconfigure(&mut self, pictures: &[Picture]) -> Result<()> {
        let input_count = self.inputs().len();
        if pictures.len() != input_count {
            return Err(usage_error(format!("the graph has {input_count} inputs, got {} pictures", pictures.len())));
        }
        self.change_inputs(pictures, true)
    }

    /// Plans the graph again if any of `frames`, each with the index of its input, differs from that input.
    pub(super) fn adapt_to_frames<'f>(&mut self, frames: impl Iterator<Item = (usize, &'f Frame)>) -> Result<()> {
        let mut pictures: SmallVec<Picture, 8> = self.inputs().iter().map(|stream| stream.picture).collect();
        for (input, frame) in frames {
            let picture = complete_picture(frame.picture(), pictures[input]);
            if self.configurations.current.text.is_some() || !is_equivalent(picture, pictures[input]) {
                pictures[input] = picture;
            }
        }
        self.change_inputs(&pictures, false)
    }

    #[cfg_attr(not(feature = "compiler"), expect(unused_variables))]
    fn change_inputs(&mut self, pictures: &[Picture], releases_provided: bool) -> Result<()> {
        let Some(input) = (0..pictures.len()).find(|&input| pictures[input] != self.inputs()[input].picture) else {
            return Ok(());
        };
        let change = describe_change(self.inputs()[input].picture, pictures[input]);
        let add_change = |error: Error| error.map_message(|cause| format!("input {input} changes {change}: {cause}"));
        #[cfg(feature = "compiler")]
        if let Some(text) = &self.configurations.current.text {
            let streams = self.inputs().iter().zip(pictures).map(|(&stream, &picture)| Stream { picture, ..stream });
            let configuration = self.configurations.compile(self.context(), text, &Vec::from_iter(streams));
            let configuration =
                configuration.map_err(|error| self.configurations.map_error(error)).map_err(add_change)?;
            return self.push_configuration(configuration, releases_provided).map_err(add_change);
        }
        let error = usage_error("a graph that was made from a plan or bundle cannot be planned again");
        Err(add_change(error).with_help("convert the frames, or make a graph for the new stream"))
    }
}

/// Whether two pictures have the same format and size.
pub(super) fn has_same_layout(a: Picture, b: Picture) -> bool {
    (a.format, a.width, a.height) == (b.format, b.width, b.height)
}

/// Returns a frame's picture, with what it leaves unspecified taken from its input's `stream` if the format is the same.
fn complete_picture(frame: Picture, stream: Picture) -> Picture {
    if frame.format != stream.format {
        return frame;
    }
    // Square pixels are the default of `Picture::new`, so they do not show that the aspect ratio has changed.
    let is_default_aspect = frame.pixel_aspect.num == 0 || frame.pixel_aspect.num == frame.pixel_aspect.den;
    let keeps_aspect = is_default_aspect && has_same_layout(frame, stream);
    let colour = merge_tags(frame.colour, stream.colour);
    let keeps_metadata = frame.hdr_metadata == HdrMetadata::default() && colour.transfer == stream.colour.transfer;
    Picture {
        colour,
        hdr_metadata: if keeps_metadata { stream.hdr_metadata } else { frame.hdr_metadata },
        pixel_aspect: if keeps_aspect { stream.pixel_aspect } else { frame.pixel_aspect },
        ..frame
    }
}

/// Returns `tags`, with each unspecified one taken from `defaults`.
fn merge_tags(tags: Colour, defaults: Colour) -> Colour {
    Colour {
        matrix: tags.matrix.or(defaults.matrix),
        range: tags.range.or(defaults.range),
        primaries: tags.primaries.or(defaults.primaries),
        transfer: tags.transfer.or(defaults.transfer),
        chroma_location: tags.chroma_location.or(defaults.chroma_location),
    }
}

/// Whether a plan for `stream` reads the samples of `frame` correctly: no tag contradicts one that the plan assumes.
fn is_equivalent(frame: Picture, stream: Picture) -> bool {
    // The two BT.601 tags name the same matrix.
    let normalize = |tags: Colour| Colour {
        matrix: tags.matrix.map(|matrix| if matrix == Matrix::Smpte170m { Matrix::Bt470bg } else { matrix }),
        ..tags
    };
    let assumed = normalize(Colour { chroma_location: stream.colour.chroma_location, ..stream.assumed_colour() });
    let actual = normalize(frame.colour);
    has_same_layout(frame, stream) && merge_tags(actual, assumed) == merge_tags(assumed, actual)
}

/// Returns "from ... to ...", with the tags if nothing else differs.
fn describe_change(from: Picture, to: Picture) -> String {
    let describe_tags = |Picture { colour, pixel_aspect, .. }: Picture| {
        let names = [
            colour.matrix.map(|tag| format!("matrix {tag}")),
            colour.range.map(|tag| format!("range {tag}")),
            colour.primaries.map(|tag| format!("primaries {tag}")),
            colour.transfer.map(|tag| format!("transfer {tag}")),
            colour.chroma_location.map(|tag| format!("chroma location {tag}")),
            Some(format!("pixel aspect {pixel_aspect}")),
        ];
        Vec::from_iter(names.into_iter().flatten()).join(", ")
    };
    match has_same_layout(from, to) {
        true => format!("from {from} ({}) to {to} ({})", describe_tags(from), describe_tags(to)),
        false => format!("from {from} to {to}"),
    }
}
