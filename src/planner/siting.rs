//! Where a component's samples lie in the picture.

use super::Image;
use crate::{ChromaLocation, Picture};

/// For each axis, the spacing of a component's samples and the offset of the first, in pixels.
pub(crate) type Grid = [(f64, f64); 2];

/// Where an image's chroma samples are. A flip can move them to a location that no tag describes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct ChromaSiting {
    /// The grid that the tags stated when this was recorded. The record does not apply to a picture with another.
    tagged: Grid,
    actual: Grid,
}

/// Returns the grid of a component, according to the picture's tags.
pub(crate) fn compute_grid(picture: &Picture, component: usize) -> Grid {
    use ChromaLocation::{Bottom, BottomLeft, Center, Left, Top, TopLeft};
    let location = match picture.colour.chroma_location.unwrap_or(Left) {
        Left => [0.0, 0.5],
        Center => [0.5, 0.5],
        TopLeft => [0.0, 0.0],
        Top => [0.5, 0.0],
        BottomLeft => [0.0, 1.0],
        Bottom => [0.5, 1.0],
    };
    let shifts: [u32; 2] = picture.format.component_subsampling(component).into();
    [0, 1].map(|axis| {
        let spacing = f64::from(1 << shifts[axis]);
        (spacing, location[axis] * (spacing - 1.0))
    })
}

impl Image<'_> {
    /// Returns the grid on which a component's samples actually lie.
    pub fn compute_grid(&self, component: usize) -> Grid {
        let tagged = compute_grid(&self.picture, component);
        self.annotations.chroma_siting.filter(|siting| siting.tagged == tagged).map_or(tagged, |siting| siting.actual)
    }

    /// The same image, whose chroma samples lie on the grid `actual`.
    pub fn with_chroma_grid(mut self, actual: Grid) -> Self {
        self.annotations.chroma_siting = Some(ChromaSiting { tagged: compute_grid(&self.picture, 1), actual });
        self
    }
}
