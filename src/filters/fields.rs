//! The two fields of an interlaced picture.
//!
//! In every plane, including vertically subsampled chroma, the even rows are the top field and the odd rows are the
//! bottom field. A row's parity is therefore the index of its field.

use crate::FieldOrder;
use crate::filters::prelude::*;
use crate::planner::{Axis, Channel, Planner, evaluate_at};

/// Returns the row of `component` that covers the pixels of row `y`.
pub(super) fn locate_sample_row<'d>(picture: &Picture, component: usize, y: Value<'d>) -> Value<'d> {
    let shift = picture.format.component_subsampling(component).1 as i32;
    if shift == 0 || !picture.field_order.is_interlaced() {
        return y >> shift;
    }
    clamp_to_field((y >> (shift + 1)) * 2 + (y & 1), y.dag.size(picture.component_size(component))[1])
}

/// Returns the coordinates of the pixel numbered `index` among those that the current sample of `component` covers.
pub(super) fn locate_covered_pixel<'d>(
    planner: &Planner<'d>,
    picture: &Picture,
    component: usize,
    index: Value<'d>,
) -> [Value<'d>; 2] {
    let (shift_x, shift_y) = picture.format.component_subsampling(component);
    let [width, height] = planner.dag.size((picture.width, picture.height));
    let x = (planner.x() * (1 << shift_x) + (index & ((1 << shift_x) - 1))).min(width - 1);
    let locate_row = |sample_row: Value<'d>| sample_row * (1 << shift_y) + (index >> shift_x as i32);
    match picture.field_order.is_interlaced() {
        true => [x, clamp_to_field(locate_row(planner.y() >> 1) * 2 + (planner.y() & 1), height)],
        false => [x, locate_row(planner.y()).min(height - 1)],
    }
}

/// Limits `row` to the last row of its field, in a plane of `row_count` rows.
fn clamp_to_field<'d>(row: Value<'d>, row_count: Value<'d>) -> Value<'d> {
    row.min(row_count - 1 - ((row_count - 1 + row) & 1)).max(0)
}

/// Applies `resample` to each field of `channels` separately, and interleaves the results.
pub(super) fn resample_fields<'d>(
    planner: &Planner<'d>,
    channels: &[Channel<'d>],
    resample: impl Fn(&[Channel<'d>]) -> Vec<Value<'d>>,
) -> Vec<Value<'d>> {
    let [top, bottom] = [0, 1].map(|parity| {
        resample(&channels.iter().map(|channel| extract_field(planner, channel, parity)).collect::<Vec<_>>())
    });
    let load = |field| evaluate_at(field, planner.x(), planner.y() >> 1);
    top.into_iter()
        .zip(bottom)
        .map(|(top, bottom)| (planner.y() & 1).equals(0).select(load(top), load(bottom)))
        .collect()
}

/// Returns the channel that computes the output rows of one `parity` from the source rows of that parity. Every row
/// keeps its position in the frame.
fn extract_field<'d>(planner: &Planner<'d>, channel: &Channel<'d>, parity: u32) -> Channel<'d> {
    let [x_axis, y_axis] = channel.axes;
    // A plane of one row serves both fields.
    let first_row = parity.min(y_axis.source_length - 1);
    let field_axis = Axis {
        source_length: (y_axis.source_length - first_row).div_ceil(2),
        output_length: y_axis.output_length.div_ceil(2),
        origin: (y_axis.origin + f64::from(parity) * y_axis.step - f64::from(first_row)) / 2.0,
        ..y_axis
    };
    let source = evaluate_at(channel.source, planner.x(), planner.y() * 2 + first_row as i32);
    Channel { source, axes: [x_axis, field_axis] }
}

/// Corrects an image for a move of its rows, given the distance by which a row of each `component` moves.
///
/// An odd distance exchanges the fields, which reverses the field order. If only luma's or only chroma's distance is
/// odd, each chroma row would end up in the wrong field, so it is interpolated from the rows above and below.
pub(super) fn realign_fields<'d>(
    planner: &Planner<'d>,
    mut image: Image<'d>,
    get_distance: impl Fn(usize) -> u32,
) -> Image<'d> {
    let exchanges_fields = |component| get_distance(component) % 2 == 1;
    image.picture.field_order = match image.picture.field_order {
        FieldOrder::Progressive => return image,
        FieldOrder::TopFirst if exchanges_fields(0) => FieldOrder::BottomFirst,
        FieldOrder::BottomFirst if exchanges_fields(0) => FieldOrder::TopFirst,
        unchanged => unchanged,
    };
    Image::new(image.picture, |component| {
        if exchanges_fields(component) == exchanges_fields(0) {
            return image.components[component];
        }
        let sampler = planner.sampler(&image.picture, component);
        let above = (sampler.y - 1).abs();
        let below = clamp_to_field(sampler.y + 1, sampler.height);
        let [above, below] = [above, below].map(|y| sampler.load(&image, component, sampler.x, y));
        (above + below + 1) >> 1
    })
}

/// Like [`realign_fields`], for a vertical translation by `row_count` luma rows.
pub(super) fn realign_shifted_fields<'d>(planner: &Planner<'d>, image: Image<'d>, row_count: u32) -> Image<'d> {
    let format = image.picture.format;
    realign_fields(planner, image, |component| row_count >> format.component_subsampling(component).1)
}

/// Moves `component` up by one row, which exchanges its fields.
pub(super) fn exchange_fields<'d>(planner: &Planner<'d>, image: &Image<'d>, component: usize) -> Value<'d> {
    let sampler = planner.sampler(&image.picture, component);
    sampler.load_once(image, component, sampler.x, clamp_to_field(sampler.y + 1, sampler.height))
}

/// Makes the order of a filter's first interlaced input that of its output: inputs with the opposite order move up by
/// one row, and the first input gets the flag. A progressive picture is valid in either order.
pub(crate) fn unify_field_order<'d>(planner: &Planner<'d>, inputs: &mut [Image<'d>]) {
    let mut interlaced = inputs.iter_mut().filter(|image| image.picture.field_order.is_interlaced());
    let Some(field_order) = interlaced.next().map(|image| image.picture.field_order) else { return };
    for image in interlaced.filter(|image| image.picture.field_order != field_order) {
        let picture = Picture { field_order, ..image.picture };
        *image = Image::new(picture, |component| exchange_fields(planner, image, component)).inherit_annotations(image);
    }
    inputs[0].picture.field_order = field_order;
}

/// The rows of a plane that the current output row may read: those of its own field, or all in a progressive picture.
#[derive(Clone, Copy)]
pub(super) struct SourceRows<'d> {
    /// The parity of the rows, if they are one field.
    parity: Option<Value<'d>>,
    pub count: Value<'d>,
    /// A lower bound of `count`.
    pub min_count: u32,
}

impl<'d> SourceRows<'d> {
    pub fn new(planner: &Planner<'d>, picture: &Picture, component: usize) -> Self {
        let size = picture.component_size(component);
        let [_, height] = planner.dag.size(size);
        if !picture.field_order.is_interlaced() || size.1 == 1 {
            return Self { parity: None, count: height, min_count: size.1 };
        }
        let parity = planner.y() & 1;
        Self { parity: Some(parity), count: (height + 1 - parity) >> 1, min_count: size.1 / 2 }
    }

    /// Converts a y coordinate in the plane to one that counts only these rows.
    pub fn to_local_coordinate(self, y: Value<'d>) -> Value<'d> {
        self.parity.map_or(y, |parity| (y - parity.cast(y.ty())) * 0.5)
    }

    /// Converts an index into these rows to a row of the plane.
    pub fn to_plane_row(self, index: Value<'d>) -> Value<'d> {
        self.parity.map_or(index, |parity| index * 2 + parity)
    }
}
