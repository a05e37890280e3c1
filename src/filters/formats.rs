//! Sets of pixel formats, and FFmpeg's choice among them.

use std::sync::LazyLock;

use crate::PixelFormat::{self, *};
use crate::{Colour, Family, Matrix, Picture, Range};

/// FFmpeg's order of preference between otherwise equal formats. Unlisted formats come last.
const PREFERRED: [PixelFormat; 17] = [
    Yuv420p, Yuyv422, Rgb24, Bgr24, Yuv422p, Yuv444p, Yuv410p, Yuv411p, Gray, Yuvj420p, Yuvj422p, Argb, Rgba, Abgr,
    Bgra, Rgb48, Rgba64,
];

/// A set of pixel formats, with one bit for each.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct FormatSet([u64; WORD_COUNT]);

const WORD_COUNT: usize = PixelFormat::ALL.len().div_ceil(64);

impl FormatSet {
    pub const ALL: Self = Self::of(PixelFormat::ALL);
    pub const PLANAR_FLOATS: Self = Self::of(&[Grayf32, Gbrpf32, Gbrapf32]);

    pub const fn of(mut formats: &[PixelFormat]) -> Self {
        let mut set = Self([0; WORD_COUNT]);
        while let [format, rest @ ..] = formats {
            set.insert(*format);
            formats = rest;
        }
        set
    }

    const fn insert(&mut self, format: PixelFormat) {
        self.0[format as usize / 64] |= 1 << (format as usize % 64);
    }

    /// The [working formats](is_working_format) that satisfy `predicate`.
    pub fn matching(predicate: impl Fn(PixelFormat) -> bool) -> Self {
        static WORKING_FORMATS: LazyLock<FormatSet> = LazyLock::new(|| FormatSet::ALL.filter(is_working_format));
        WORKING_FORMATS.filter(predicate)
    }

    /// The formats of this set that satisfy `predicate`.
    pub fn filter(self, predicate: impl Fn(PixelFormat) -> bool) -> Self {
        let mut set = Self::of(&[]);
        self.iter().filter(|&format| predicate(format)).for_each(|format| set.insert(format));
        set
    }

    pub fn without(self, formats: &[PixelFormat]) -> Self {
        self.intersect(Self(Self::of(formats).0.map(|word| !word)))
    }

    fn intersect(self, other: Self) -> Self {
        Self(std::array::from_fn(|index| self.0[index] & other.0[index]))
    }

    pub fn contains(self, format: PixelFormat) -> bool {
        self.0[format as usize / 64] >> (format as usize % 64) & 1 == 1
    }

    fn len(self) -> u32 {
        self.0.iter().map(|word| word.count_ones()).sum()
    }

    pub fn iter(self) -> impl Iterator<Item = PixelFormat> {
        PixelFormat::ALL.iter().copied().filter(move |&format| self.contains(format))
    }

    /// The set's format, if it has only one.
    pub fn only(self) -> Option<PixelFormat> {
        let index = self.0.iter().position(|&word| word != 0).filter(|_| self.len() == 1)?;
        Some(PixelFormat::ALL[64 * index + self.0[index].trailing_zeros() as usize])
    }

    /// Returns the intersection, unless it is empty or it lacks alpha or colour that a conversion would preserve.
    pub fn intersect_losslessly(self, other: Self) -> Option<Self> {
        let shared = self.intersect(other);
        let loses = |feature: fn(PixelFormat) -> bool| {
            !shared.iter().any(feature) && self.iter().any(feature) && other.iter().any(feature)
        };
        let lossless = || !loses(PixelFormat::has_alpha) && !loses(|format| format.family() != Family::Gray);
        (shared == self || shared == other || shared.len() != 0 && lossless()).then_some(shared)
    }

    /// Returns the format that loses least of `source`, or the most preferred one if there is no source.
    pub fn select_best(self, source: Option<PixelFormat>) -> PixelFormat {
        let rank = |format| PREFERRED.iter().position(|&preferred| preferred == format).unwrap_or(PREFERRED.len());
        let best = self
            .iter()
            .min_by_key(|&format| (source.map(|source| estimate_conversion_cost(source, format)), rank(format)));
        best.unwrap_or(Yuv420p)
    }
}

/// Whether FFmpeg's filters compute in this kind of format. They only move the pixels of the other kinds, or convert them.
fn is_working_format(format: PixelFormat) -> bool {
    let is_gray_alpha = format.family() == Family::Gray && format.has_alpha();
    !(format.is_big_endian()
        || format.has_padding()
        || format.has_bit_fields()
        || format.is_binary16()
        || is_gray_alpha)
}

/// Returns the depths by which a conversion's source and result are ranked. Unlike FFmpeg, this ranks binary16 as a
/// float, so that a float source is not clipped where a float format is available.
fn rank_depths(from: PixelFormat, to: PixelFormat) -> (u32, u32) {
    match (from.is_float(), to.is_binary16()) {
        (true, true) => (32, 17),
        (true, false) => (32, to.depth()),
        // binary16 has 11 significant bits.
        (false, true) => (from.depth(), 11),
        (false, false) => (from.depth(), to.depth()),
    }
}

/// Returns a sort key: the conversion's loss, the size of its result, its component count, and whether it changes the
/// byte order. The weights reproduce FFmpeg's choice among working formats.
fn estimate_conversion_cost(from: PixelFormat, to: PixelFormat) -> (i64, usize, usize, bool) {
    if from == to {
        return (-1, 0, 0, false);
    }
    const COMPONENT: i64 = 1 << 16;
    let shared = from.components().len().min(to.components().len()) as i64;
    let (from_depth, to_depth) = rank_depths(from, to);
    let depth_loss = to_depth.checked_sub(from_depth).map_or(COMPONENT >> (to_depth - 1), i64::from);
    let subsampling_loss = |from: u32, to: u32| if to > from { 256 << to } else { i64::from(from > to) << (from - to) };
    let from_shifts = from.subsampling();
    let to_shifts = to.subsampling();
    let yuv420_bonus = match (from_shifts, to_shifts) {
        ((0, 0), (1, 1)) => 512,
        ((2, 2), (1, 1)) => 4,
        _ => 0,
    };
    let keeps_values = match (from.family(), to.family()) {
        (Family::Yuv, Family::Yuv) => to.is_jpeg() || !from.is_jpeg(),
        (Family::Gray, Family::Yuv) => to.is_jpeg(),
        (from, to) => from == to || from == Family::Gray,
    };
    let rounding = if keeps_values { 0 } else { (shared * COMPONENT) >> (from_depth.min(to_depth) - 1) };
    let drops_colour = to.family() == Family::Gray && from.family() != Family::Gray;
    let dropped = 2 * i64::from(drops_colour) + i64::from(from.has_alpha() && !to.has_alpha());
    let chroma_loss =
        subsampling_loss(from_shifts.0, to_shifts.0) + subsampling_loss(from_shifts.1, to_shifts.1) - yuv420_bonus;
    let loss = shared * depth_loss + chroma_loss + rounding + dropped * COMPONENT;
    let size = Picture::new(to, 4, 4).packed_bytes();
    (loss, size, to.components().len(), from.is_big_endian() != to.is_big_endian())
}

/// The colour tags that a filter accepts on a YUV input. An empty list accepts any value.
#[derive(Default)]
pub(crate) struct AllowedTags {
    pub matrices: Vec<Matrix>,
    pub ranges: Vec<Range>,
}

impl AllowedTags {
    /// Returns the tags that the filter requires: the input's own if they are allowed, or else the first listed.
    pub fn select(&self, input: Colour) -> Colour {
        fn select_tag<T: Copy + PartialEq>(allowed: &[T], input: Option<T>) -> Option<T> {
            input.filter(|tag| allowed.contains(tag)).or(allowed.first().copied())
        }
        Colour {
            matrix: select_tag(&self.matrices, input.matrix),
            range: select_tag(&self.ranges, input.range),
            ..Colour::default()
        }
    }
}

/// The pixel formats that a filter supports on each pad.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Formats {
    /// The first input's formats, or the output's for a source.
    pub first: FormatSet,
    /// The other inputs' formats, or `None` if they must match the first input.
    pub others: Option<FormatSet>,
    /// The output's formats, or `None` if it matches the first input.
    pub output: Option<FormatSet>,
}

impl Formats {
    /// All pads have the same format, which is one of `first`.
    pub fn same(first: FormatSet) -> Self {
        Self { first, others: None, output: None }
    }
}
