//! The memory layout of a pixel format, and the constructors that the rows of the format table use.

use super::{Component, Family};

#[derive(Clone, Copy)]
pub(super) struct Layout {
    pub name: &'static str,
    pub family: Family,
    /// The maximum of `component_depths`.
    pub depth: u32,
    pub component_depths: [u32; 4],
    pub sample_bytes: u32,
    pub is_float: bool,
    pub is_big_endian: bool,
    /// Whether the last component is padding.
    pub has_padding: bool,
    /// Log2 of the chroma subsampling, as (x, y).
    pub subsampling: (u32, u32),
    pub component_count: usize,
    pub components: [Component; 4],
}

/// A layout with one component per (plane, step, offset) in `positions`. Steps and offsets count samples.
const fn layout(family: Family, depth: u32, subsampling: (u32, u32), positions: &[(usize, u32, u32)]) -> Layout {
    let bytes = depth.div_ceil(8);
    let mut components = [Component { plane: 0, step: 0, offset: 0, shift: 0 }; 4];
    let mut index = 0;
    while index < positions.len() {
        let (plane, step, offset) = positions[index];
        components[index] = Component { plane, step: step * bytes, offset: offset * bytes, shift: 0 };
        index += 1;
    }
    Layout {
        name: "",
        family,
        depth,
        component_depths: [depth; 4],
        sample_bytes: bytes,
        is_float: depth == 32,
        is_big_endian: false,
        has_padding: false,
        subsampling,
        component_count: positions.len(),
        components,
    }
}

pub(super) const fn gray(depth: u32) -> Layout {
    layout(Family::Gray, depth, (0, 0), &[(0, 1, 0)])
}

pub(super) const fn yuv(depth: u32, log2_x: u32, log2_y: u32) -> Layout {
    layout(Family::Yuv, depth, (log2_x, log2_y), &[(0, 1, 0), (1, 1, 0), (2, 1, 0)])
}

pub(super) const fn yuva(depth: u32, log2_x: u32, log2_y: u32) -> Layout {
    layout(Family::Yuv, depth, (log2_x, log2_y), &[(0, 1, 0), (1, 1, 0), (2, 1, 0), (3, 1, 0)])
}

pub(super) const fn gbr(depth: u32) -> Layout {
    layout(Family::Rgb, depth, (0, 0), &[(2, 1, 0), (0, 1, 0), (1, 1, 0)])
}

pub(super) const fn gbra(depth: u32) -> Layout {
    layout(Family::Rgb, depth, (0, 0), &[(2, 1, 0), (0, 1, 0), (1, 1, 0), (3, 1, 0)])
}

/// U and V interleaved in the second plane, and values in the top bits.
pub(super) const fn semi_planar(depth: u32, subsampling: (u32, u32), [u, v]: [u32; 2]) -> Layout {
    let mut format = layout(Family::Yuv, depth, subsampling, &[(0, 1, 0), (1, 2, u), (1, 2, v)]);
    let mut index = 0;
    while index < format.component_count {
        format.components[index].shift = depth.next_multiple_of(8) - depth;
        index += 1;
    }
    format
}

pub(super) const fn rgb(depth: u32, [r, g, b]: [u32; 3]) -> Layout {
    layout(Family::Rgb, depth, (0, 0), &[(0, 3, r), (0, 3, g), (0, 3, b)])
}

pub(super) const fn rgba(depth: u32, [r, g, b, a]: [u32; 4]) -> Layout {
    layout(Family::Rgb, depth, (0, 0), &[(0, 4, r), (0, 4, g), (0, 4, b), (0, 4, a)])
}

pub(super) const fn packed_422([y, u, v]: [u32; 3]) -> Layout {
    layout(Family::Yuv, 8, (1, 0), &[(0, 2, y), (0, 4, u), (0, 4, v)])
}

pub(super) const fn gray_alpha(depth: u32) -> Layout {
    layout(Family::Gray, depth, (0, 0), &[(0, 2, 0), (0, 2, 1)])
}

/// RGB in one integer per pixel, with one component per (shift, depth) in `fields`.
pub(super) const fn bit_fields(fields: &[(u32, u32)]) -> Layout {
    let mut format = Layout { component_count: fields.len(), ..rgb(0, [0; 3]) };
    let mut bit_count = 0;
    let mut index = 0;
    while index < fields.len() {
        bit_count += fields[index].1;
        index += 1;
    }
    format.sample_bytes = bit_count / 8;
    while index > 0 {
        index -= 1;
        let (shift, depth) = fields[index];
        format.components[index] = Component { plane: 0, step: format.sample_bytes, offset: 0, shift };
        format.component_depths[index] = depth;
        if depth > format.depth {
            format.depth = depth;
        }
    }
    format
}

/// The same layout, whose fourth component is padding.
pub(super) const fn padded(layout: Layout) -> Layout {
    Layout { has_padding: true, ..layout }
}

/// The same layout, whose 16-bit samples are binary16.
pub(super) const fn float(layout: Layout) -> Layout {
    Layout { is_float: true, ..layout }
}

/// The same layout, whose 16-bit samples have their most significant byte first.
pub(super) const fn big_endian(layout: Layout) -> Layout {
    assert!(layout.sample_bytes == 2);
    Layout { is_big_endian: true, ..layout }
}
