//! `overlay`: composites the second input over the first.

use super::crop::build_position;
use super::options::shared::EofAction;
use crate::PixelFormat::*;
use crate::Range;
use crate::filters::prelude::*;
use crate::planner::{PlaneSampler, saturate_sample, wrap_sample};

filters! {
    /// Composites the second input over the first, using its alpha.
    OVERLAY("overlay", timeline) = |options: Overlay| Ok(options.into_filter());
}

options! {
    struct Overlay {
        /// This coordinate of the overlay's top left corner.
        position as ["x", "y"]: [Formula; 2] = formula(), "0";
        eof_action: EofAction = EOF_ACTION;
        /// Evaluates `x` and `y` once (`init`) or for each `frame`.
        per_frame as "eval": bool = choice(&[("init", false), ("frame", true)]), "frame";
        shortest: bool = SHORTEST;
        /// The pixel format family in which to composite. If omitted, `yuv420`. A float first input stays float,
        /// unless this is set to a YUV family.
        format: Option<usize> = choice_index(0, FORMATS.iter().map(|entry| entry.0).chain(["auto"]));
        repeat_last: bool = REPEAT_LAST;
        /// The overlay's alpha mode. `auto` follows its tag, which is `straight` by default.
        premultiplied as "alpha": Option<bool> =
            choice(&[("auto|unknown", None), ("premultiplied", Some(true)), ("straight", Some(false))]), "auto";
        nearest: bool = SYNC_TO_NEAREST;
    }
}

/// Each value of `format`, with the formats that it allows on the main input. The overlay uses those with alpha.
const FORMATS: [(&str, &[PixelFormat]); 8] = [
    ("yuv420", &[Yuv420p, Yuvj420p, Yuva420p, Nv12, Nv21]),
    ("yuv420p10", &[Yuv420p10, Yuva420p10]),
    ("yuv422", &[Yuv422p, Yuvj422p, Yuva422p]),
    ("yuv422p10", &[Yuv422p10, Yuva422p10]),
    ("yuv444", &[Yuv444p, Yuvj444p, Yuva444p]),
    ("yuv444p10", &[Yuv444p10, Yuva444p10]),
    ("rgb", &[Argb, Rgba, Abgr, Bgra, Rgb24, Bgr24]),
    ("gbrp", &[Gbrp, Gbrap]),
];

const FLOAT_FORMATS: Formats =
    Formats { first: FormatSet::of(&[Gbrpf32, Gbrapf32]), others: Some(FormatSet::of(&[Gbrapf32])), output: None };

/// Coordinates are clamped to this magnitude, which is outside any frame.
const MAX_COORDINATE: i32 = 1 << 20;

impl Overlay {
    fn into_filter(self) -> Filter {
        let with_alpha = |entries: &[(&str, &[PixelFormat])]| {
            FormatSet::matching(|format| format.has_alpha() && entries.iter().any(|entry| entry.1.contains(&format)))
        };
        let formats = match FORMATS.get(self.format.unwrap_or(0)) {
            Some(&entry) => Formats { first: FormatSet::of(entry.1), others: Some(with_alpha(&[entry])), output: None },
            // `format=auto`
            None => Formats::same(with_alpha(&FORMATS)),
        };
        let is_yuv_requested =
            self.format.and_then(|index| FORMATS.get(index)).is_some_and(|entry| entry.0.starts_with("yuv"));
        let float_formats = (!is_yuv_requested).then_some(FLOAT_FORMATS);
        let Self { eof_action, shortest, repeat_last, nearest, .. } = self;
        let rules = FrameSync { eof_action, shortest, repeat_last, nearest }.to_rules();
        Filter {
            input_count: 2,
            formats,
            float_formats,
            sync_mode: SyncMode::Sync { rules, uses_first_time_base: true },
            ..Filter::new(move |context, inputs| self.apply(context, inputs))
        }
    }

    /// Builds the overlay's top left corner, rounded down to a multiple of the chroma subsampling. For an interlaced
    /// overlay the row is a multiple of twice that, so that rows stay in their fields.
    fn build_corner<'d>(&self, context: &FilterContext<'_, 'd>, inputs: &[Image<'d>]) -> Result<[Value<'d>; 2]> {
        let main = inputs[0].picture;
        let overlay = inputs[1].picture;
        let (shift_x, shift_y) = main.format.subsampling();
        let constants = [
            ("W", main.width),
            ("main_w", main.width),
            ("H", main.height),
            ("main_h", main.height),
            ("w", overlay.width),
            ("overlay_w", overlay.width),
            ("h", overlay.height),
            ("overlay_h", overlay.height),
            ("hsub", 1 << shift_x),
            ("vsub", 1 << shift_y),
        ];
        let frame_variables = if self.per_frame {
            [context.index() + 1, context.time()]
        } else {
            [0.0, f64::NAN].map(|v| context.number(v))
        };
        let [x, y] = build_position(
            context,
            self.position.each_ref(),
            &constants.map(|(name, value)| (name, value.into())),
            frame_variables,
        )?;
        let row_shift = shift_y + u32::from(overlay.field_order.is_interlaced());
        Ok([(x, shift_x), (y, row_shift)].map(|(coordinate, shift)| {
            coordinate.min(MAX_COORDINATE).max(-MAX_COORDINATE).cast(Type::I32) & (-1 << shift)
        }))
    }

    fn apply<'d>(&self, context: &FilterContext<'_, 'd>, inputs: &[Image<'d>]) -> Result<Image<'d>> {
        let main = &inputs[0];
        let overlay = &inputs[1];
        let [left, top] = self.build_corner(context, inputs)?;
        let format = main.picture.format;
        let peak = main.picture.format.peak() as i32;
        let is_premultiplied = self.premultiplied.unwrap_or(overlay.picture.is_premultiplied);
        let divide_by_peak = |sum: Value<'d>| if peak == 255 { ((sum + 128) * 257) >> 16 } else { sum / peak };
        Ok(Image::new(main.picture, |component| {
            let sampler = context.planner.sampler(&main.picture, component);
            let shifts = format.component_subsampling(component);
            let (x, y) = (sampler.x - (left >> shifts.0 as i32), sampler.y - (top >> shifts.1 as i32));
            let [width, height] = context.planner.dag.size(overlay.picture.component_size(component));
            let inside = x.ge(0) & y.ge(0) & x.lt(width) & y.lt(height);
            let below = main.components[component];
            let above = sampler.load_once(overlay, component, x, y);
            if format.is_float() {
                let alpha = sampler.load_once(overlay, 3, x, y).clamp(0, 1);
                let main_weight = main.components.get(3).map_or(1 - alpha, |&main_alpha| main_alpha * (1 - alpha));
                let coverage = alpha + main_weight;
                if component == 3 {
                    return inside.select(coverage, below);
                }
                let added = if is_premultiplied { above } else { weight_sample(above, alpha) };
                let colour = match main.picture.has_straight_alpha() {
                    true => coverage.equals(0).select(below, (weight_sample(below, main_weight) + added) / coverage),
                    false => weight_sample(below, 1 - alpha) + added,
                };
                return inside.select(colour, below);
            }
            if component == 3 {
                return inside
                    .select(wrap_sample(below + divide_by_peak((peak - below).max(0) * above), format), below);
            }
            let has_next = [(x + 1).lt(width), (y + 1).lt(height)];
            let alpha = sample_alpha(sampler, overlay, [x, y], shifts, has_next);
            // If the main input has straight alpha, the overlay's weight is relative to the composite alpha.
            let coverage = main.picture.has_straight_alpha().then(|| {
                let main_alpha = sample_alpha(sampler, main, [sampler.x, sampler.y], shifts, has_next);
                ((alpha + main_alpha) * peak - alpha * main_alpha).max(1)
            });
            let weight = coverage.map_or(alpha, |coverage| (alpha * (peak * peak) / coverage).clamp(0, peak));
            if !is_premultiplied {
                return inside
                    .select(wrap_sample(divide_by_peak(below * (peak - weight) + above * weight), format), below);
            }
            let zero = match (format.family(), component, main.picture.assumed_colour().range) {
                (Family::Yuv, 1 | 2, _) => (peak + 1) / 2,
                (Family::Yuv, 0, Some(Range::Limited)) => (peak + 1) / 16,
                _ => 0,
            };
            let [below_level, above_level, main_weight] =
                [below - zero, above - zero, peak - weight].map(|v| v.cast(Type::F32));
            let added = coverage.map_or(above_level, |coverage| above_level * (peak * peak) / coverage);
            inside.select(saturate_sample(below_level * main_weight / peak + added + zero, format, component), below)
        }))
    }
}

/// Multiplies a float sample by `weight`. With a weight of zero, a sample that is not finite yields 0.
fn weight_sample<'d>(sample: Value<'d>, weight: Value<'d>) -> Value<'d> {
    weight.equals(0).select(0, sample * weight)
}

/// Returns the mean alpha of the pixels that a sample of a subsampled plane covers. `has_next` tells whether the plane
/// has another column and another row; where it does not, fewer pixels are averaged.
fn sample_alpha<'d>(
    sampler: PlaneSampler<'_, 'd>,
    image: &Image<'d>,
    [x, y]: [Value<'d>; 2],
    (shift_x, shift_y): (u32, u32),
    has_next: [Value<'d>; 2],
) -> Value<'d> {
    let peak = image.picture.format.peak() as i32;
    let alpha =
        |right, lower| sampler.load(image, 3, (x << shift_x as i32) + right, (y << shift_y as i32) + lower).min(peak);
    if shift_x == 0 {
        return sampler.load_once(image, 3, x, y).min(peak);
    }
    let first = alpha(0, 0);
    let average_pair = |has_second: Value<'d>, second| has_second.select((first + second) >> 1, first);
    if shift_y == 0 {
        return (average_pair(has_next[0], alpha(1, 0)) + first) >> 1;
    }
    let at_edge = (average_pair(has_next[0], alpha(1, 0)) + average_pair(has_next[1], alpha(0, 1))) >> 1;
    (has_next[0] & has_next[1]).select((first + alpha(1, 0) + alpha(0, 1) + alpha(1, 1)) >> 2, at_edge)
}
