//! `median`: the sample of a given rank in each rectangle.

use super::fold::Window;
use super::plane::Plane;
use super::{integer_formats, limit_radius, map_planes};
use crate::filters::prelude::*;
use crate::limits;
use crate::plan::{Edge, PassOp, Rank};
use crate::planner::ResultType;

filters! {
    /// Replaces each sample with the median, or another percentile, of a rectangle.
    MEDIAN("median", timeline) = |median: Median| {
        Ok(Filter::for_formats(integer_formats(), move |context, inputs| median.apply(context, inputs)).with_floats())
    };
}

options! {
    struct Median {
        /// The horizontal radius.
        radius_x as "radius": i32 = integer(1..=limits::WINDOW_RADIUS), "1";
        planes: i32 = PLANES;
        /// The vertical radius. 0 means `radius`.
        radius_y as "radiusV": i32 = integer(0..=limits::WINDOW_RADIUS), "0";
        /// The rank to select: 0 is the minimum and 1 the maximum.
        percentile: f64 = number(0.0..=1.0), "0.5";
    }
}

impl Median {
    fn apply<'d>(&self, context: &FilterContext<'_, 'd>, inputs: &[Image<'d>]) -> Result<Image<'d>> {
        let image = &inputs[0];
        let format = inputs[0].picture.format;
        let radius_y = if self.radius_y == 0 { self.radius_x } else { self.radius_y };
        let radius =
            limit_radius(&image.picture, self.planes, [self.radius_x, radius_y], |dimension| (dimension - 1) / 2);
        let area = (2 * radius[0] + 1) * (2 * radius[1] + 1);
        let rank = ((area - 1) as f32 * self.percentile as f32) as i32;
        map_planes(image, self.planes, |component| {
            let plane = Plane::new(context.planner, image, component);
            let uses_network = area <= context.planner.costs().max_sorted_window_area;
            if format.is_float() {
                let key = match uses_network {
                    true => sort_window(plane.map(to_sort_key), radius)[rank as usize],
                    false => select_sort_key(plane, radius, rank),
                };
                return Ok(invert_negative(key).bits_as_f32());
            }
            let plane = plane.map(|value| value.min(format.peak() as i32));
            Ok(if uses_network {
                sort_window(plane, radius)[rank as usize]
            } else {
                select_by_histogram(plane, radius, rank, format.depth() as i32)
            })
        })
    }
}

/// Sorts the window's samples by Batcher's merge exchange. Only the comparisons that a used result needs are run.
fn sort_window<'d>(plane: Plane<'_, 'd>, radius: [i32; 2]) -> Vec<Value<'d>> {
    let lengths = plane.planner.dag.size(plane.size);
    let [columns, rows] = [0, 1].map(|axis| {
        let to_index = |offset| Edge::Clamp.map_index(plane.planner.coordinate(axis) + offset, lengths[axis]);
        (-radius[axis]..=radius[axis]).map(to_index).collect::<Vec<_>>()
    });
    let mut samples: Vec<_> = rows.iter().flat_map(|&y| columns.iter().map(move |&x| plane.load(x, y))).collect();
    let highest_bit = samples.len().next_power_of_two() / 2;
    let bits = || std::iter::successors(Some(highest_bit), |&bit| Some(bit / 2)).take_while(|&bit| bit > 0);
    for bit in bits() {
        let merges = bits().take_while(|&span| span > bit).map(|span| (span - bit, bit));
        for (distance, expected_bit) in [(bit, 0)].into_iter().chain(merges) {
            for low in (0..samples.len() - distance).filter(|low| low & bit == expected_bit) {
                let (a, b) = (samples[low], samples[low + distance]);
                (samples[low], samples[low + distance]) = (a.min(b), a.max(b));
            }
        }
    }
    samples
}

/// Selects the sample of this rank by histograms: first its top eight bits, then up to four more in each pass. Four
/// leave spare bins, so that a histogram is seldom rebuilt when the higher bits change between neighbours.
fn select_by_histogram<'d>(plane: Plane<'_, 'd>, radius: [i32; 2], rank: i32, depth: i32) -> Value<'d> {
    let select = |shift: i32, range: Option<[Value<'d>; 2]>| {
        let result_type = ResultType::Integer(if range.is_some() { 0xFFFF } else { 0xFF });
        let op = PassOp::Rank(Rank { radius, rank, range: range.map(|bounds| bounds.map(|bound| bound.id)) });
        plane.map(|sample| sample >> shift).apply("median", op, result_type)
    };
    let mut remaining_bits = depth - 8;
    let mut result = select(remaining_bits, None);
    while remaining_bits > 0 {
        let new_bits = remaining_bits.min(4);
        remaining_bits -= new_bits;
        let minimum = result.limit_cost().value << new_bits;
        result = select(remaining_bits, Some([minimum, minimum + ((1 << new_bits) - 1)]));
    }
    result.value
}

/// Converts an `F32` to an `I32` with the same order. NaN is beyond the infinity of its sign.
fn to_sort_key(sample: Value) -> Value {
    invert_negative(sample.to_bits())
}

/// Inverts every bit of a negative `I32` except its sign.
fn invert_negative(bits: Value) -> Value {
    bits ^ ((bits >> 31) & i32::MAX)
}

/// Selects the sort key of this rank from a plane of floats. Histograms find its high 16 bits. Each further pass finds
/// two more, by counting the neighbours below three candidates.
fn select_sort_key<'d>(plane: Plane<'_, 'd>, radius: [i32; 2], rank: i32) -> Value<'d> {
    let dag = plane.planner.dag;
    let high_halves = plane.map(|sample| ((to_sort_key(sample) >> 16) + 0x8000) & 0xFFFF);
    let high_half = plane.map(|_| select_by_histogram(high_halves, radius, rank, 16)).limit_cost().value;
    let join = |low_half| (high_half - 0x8000) << 16 | low_half;
    let window = Window::new(plane, radius, [Edge::Clamp; 2]);
    let [x, y] = [0, 1].map(|axis| Edge::Clamp.map_index(window.position[axis], dag.size(plane.size)[axis]));
    let low_half = (0..16).step_by(2).rev().fold(dag.int(0), |low_half, shift| {
        let prefix = plane.map(|_| join(low_half)).load(x, y);
        let is_below = |digit: i32| to_sort_key(window.neighbour).lt(prefix | plane.literal(digit << shift));
        let count =
            |counts: [Value<'d>; 3]| [0, 1, 2].map(|index| counts[index] + is_below(index as i32 + 1).cast(Type::I32));
        let to_digit = |counts: [Value<'d>; 3]| {
            counts.iter().fold(dag.int(0), |digit, count| digit + count.le(plane.literal(rank)).cast(Type::I32))
        };
        let digit = window.fold("median", [dag.int(0); 3], count, to_digit);
        digit.map(|digit| (low_half | digit << plane.literal(shift)) & 0xFFFF).limit_cost().value
    });
    join(low_half)
}
