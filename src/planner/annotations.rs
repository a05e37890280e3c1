//! What a graph knows about an image beyond its picture's tags.

use super::siting::ChromaSiting;
use super::{Image, Size};
use crate::{Colour, Picture};

/// Facts that follow an image from filter to filter, and from stage to stage. Where a filter leaves one `None`, its
/// output [inherits](Image::inherit_annotations) that of its first input.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Annotations {
    pub chroma_siting: Option<ChromaSiting>,
    pub matrix_origin: Option<MatrixOrigin>,
}

/// Where a picture's matrix tag comes from.
#[derive(Clone, Copy, Debug)]
pub(crate) enum MatrixOrigin {
    /// An option specified it.
    Specified,
    /// It was inferred for an untagged graph input of this size.
    Inferred(Size),
}

impl Image<'_> {
    /// Fills in the missing annotations from `source`, from which this image was computed.
    pub fn inherit_annotations(self, source: &Self) -> Self {
        let get_colour_space = |Colour { matrix, primaries, transfer, .. }| (matrix, primaries, transfer);
        let has_same_colour_space = get_colour_space(self.picture.colour) == get_colour_space(source.picture.colour);
        let own = self.annotations;
        let annotations = Annotations {
            chroma_siting: own.chroma_siting.or(source.annotations.chroma_siting),
            matrix_origin: own.matrix_origin.or(source.annotations.matrix_origin.filter(|_| has_same_colour_space)),
        };
        Self { annotations, ..self }
    }

    /// The same samples with the tags `colour`. An inferred matrix is inferred again from the new primaries and
    /// transfer, unless `is_matrix_specified`.
    pub fn with_tags(mut self, colour: Colour, is_matrix_specified: bool) -> Self {
        self.picture.colour = colour;
        if is_matrix_specified {
            self.annotations.matrix_origin = Some(MatrixOrigin::Specified);
        }
        if let Some(MatrixOrigin::Inferred((width, height))) = self.annotations.matrix_origin {
            let untagged = Picture { width, height, colour: Colour { matrix: None, ..colour }, ..self.picture };
            self.picture.colour.matrix = untagged.assumed_colour().matrix;
        }
        self
    }

    /// The same image as a graph input, with its unspecified tags inferred.
    pub fn with_assumed_tags(mut self) -> Self {
        let Picture { width, height, colour, .. } = self.picture;
        self.annotations.matrix_origin = colour.matrix.is_none().then_some(MatrixOrigin::Inferred((width, height)));
        self.picture.colour = self.picture.assumed_colour();
        self
    }
}
