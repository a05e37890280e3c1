//! The video filters.
//!
//! **Input:** a filter's [`Arguments`], and later one [`Image`] for each input pad, in the negotiated formats.
//!
//! **Output:** an `Image` whose components are expressions of the sample position. No pixel is computed here: the
//! planner fuses the expressions of consecutive filters into kernels.
//!
//! **Invariants:**
//! - [`Definition::create`] reports the errors that depend only on the options, with their spans. An error that
//!   depends on the inputs is a [`mismatch_error`], which has no span.
//! - A filter rounds its result to the output format, so fusion never changes a pixel.
//! - Option values enter kernels as data ([`FilterContext::integer`]), so changing one rarely compiles a new kernel.
//!
//! To add a filter, declare it with `filters!` and `options!` (`negate.rs` is a short example), list it in
//! [`FILTERS`], and regenerate the option reference with `PIXJIT_RECORD=1 cargo test --lib filters`.

mod alpha;
mod blend;
mod components;
mod crop;
mod custom;
mod fields;
mod flip;
mod formats;
mod geq;
mod lut;
mod lut2;
mod metadata;
mod negate;
mod options;
mod overlay;
mod pad;
mod prelude;
pub(crate) mod scaling;
mod source;
mod stack;
mod window;
mod xfade;

pub(crate) use fields::unify_field_order;
pub(crate) use formats::{AllowedTags, FormatSet, Formats};
pub(crate) use options::Arguments;
use options::{OptionSet, Row, approximate_ratio};

use crate::expr::{Precision, Type, Value};
use crate::plan::HostInput;
use crate::plan::timing::SyncRules;
use crate::planner::{Image, Planner};
use crate::{Colour, Error, ErrorKind, Picture, PixelFormat, Rational, Result};

/// Every filter.
#[rustfmt::skip]
pub(crate) static FILTERS: &[Definition] = &[
    geq::GEQ,
    lut::LUT, lut::LUTYUV, lut::LUTRGB,
    lut2::LUT2, lut2::TLUT2,
    blend::BLEND, blend::TBLEND,
    xfade::XFADE,
    metadata::NULL, metadata::COPY, metadata::SPLIT, metadata::FORMAT,
    metadata::SETPARAMS, metadata::SETFIELD, metadata::SETSAR, metadata::SETDAR,
    scaling::SCALE, scaling::WARP, scaling::TONEMAP, scaling::PIXEL,
    window::WINDOW, window::GBLUR, window::BOXBLUR, window::AVGBLUR, window::UNSHARP,
    window::CONVOLUTION, window::SOBEL, window::PREWITT, window::SCHARR, window::ROBERTS,
    window::EROSION, window::DILATION, window::DEFLATE, window::INFLATE, window::MEDIAN,
    source::COLOR, source::NULLSRC,
    crop::CROP,
    pad::PAD,
    flip::HFLIP, flip::VFLIP, flip::TRANSPOSE,
    negate::NEGATE,
    overlay::OVERLAY,
    alpha::ALPHAMERGE, alpha::ALPHAEXTRACT,
    stack::HSTACK, stack::VSTACK,
    custom::TEMPLATE,
];

/// A filter's name, options and constructor.
#[derive(Clone, Copy)]
pub(crate) struct Definition {
    pub name: &'static str,
    #[cfg_attr(not(test), expect(dead_code, reason = "only the reference page reads it"))]
    pub description: &'static str,
    /// In positional order.
    pub options: &'static [Row],
    /// Whether it supports `enable`. While it is disabled, the graph passes its first input through.
    pub timeline: bool,
    /// Whether it also accepts option names that are not in `options`.
    pub extra_options: bool,
    /// Parses and validates the options.
    pub create: fn(&Arguments) -> Result<Filter>,
}

impl Definition {
    const fn new<T: OptionSet>(
        name: &'static str,
        description: &'static str,
        create: fn(&Arguments) -> Result<Filter>,
    ) -> Self {
        let description = description.trim_ascii();
        Self { name, description, options: T::ROWS, timeline: false, extra_options: false, create }
    }
}

type Apply = dyn for<'d> Fn(&FilterContext<'_, 'd>, &[Image<'d>]) -> Result<Image<'d>> + Send + Sync;

/// A configured filter instance. Override the defaults of [`Filter::new`] with struct update syntax.
pub(crate) struct Filter {
    pub input_count: usize,
    /// Every output carries the same image.
    pub output_count: usize,
    pub formats: Formats,
    /// Replaces `formats` if the first input is float, which FFmpeg's filter would convert to integers.
    pub float_formats: Option<Formats>,
    /// The matrices and ranges that it accepts on a YUV input.
    pub allowed_tags: AllowedTags,
    /// The colour tags that its options specify, for its input or its output.
    pub specified_tags: Vec<Colour>,
    pub sync_mode: SyncMode,
    /// Whether it has one input, is independent of time, and is cheap enough to recompute for a repeated frame.
    pub is_cheap: bool,
    /// The precision of its per-pixel formulas, if it has any.
    pub precision: Option<Precision>,
    /// Builds the output from inputs that have the negotiated formats and a common matrix and range.
    pub apply: Box<Apply>,
}

impl Filter {
    /// A filter with one input and one output, of the same format, which may be any.
    fn new(
        apply: impl for<'d> Fn(&FilterContext<'_, 'd>, &[Image<'d>]) -> Result<Image<'d>> + Send + Sync + 'static,
    ) -> Self {
        Self {
            input_count: 1,
            output_count: 1,
            formats: Formats::same(FormatSet::ALL),
            float_formats: None,
            allowed_tags: AllowedTags::default(),
            specified_tags: Vec::new(),
            sync_mode: SyncMode::Each,
            is_cheap: false,
            precision: None,
            apply: Box::new(apply),
        }
    }

    /// Like [`Self::new`], restricted to `formats`.
    fn for_formats(
        formats: FormatSet,
        apply: impl for<'d> Fn(&FilterContext<'_, 'd>, &[Image<'d>]) -> Result<Image<'d>> + Send + Sync + 'static,
    ) -> Self {
        Self { formats: Formats::same(formats), ..Self::new(apply) }
    }

    /// The same filter, computing in a planar float format if its first input is float.
    fn with_floats(self) -> Self {
        Self { float_formats: Some(Formats::same(FormatSet::PLANAR_FLOATS)), ..self }
    }
}

/// How the timing of output frames follows from the inputs.
#[derive(Clone, Copy, Debug)]
pub(crate) enum SyncMode {
    /// One output frame for each input frame.
    Each,
    /// No input. `duration` is in microseconds, or `None` for an endless stream.
    Source { rate: Rational, duration: Option<i64> },
    /// Each frame and its predecessor, which the filter receives as two inputs.
    Previous,
    /// Inputs paired by timestamp. The output has the first input's time base, or else one common to all inputs.
    Sync { rules: SyncRules, uses_first_time_base: bool },
    /// The first input and then the second. `offset` and `duration` are in microseconds.
    Transition { offset: i64, duration: i64 },
}

/// The graph state that a filter can read while it builds its output.
pub(crate) struct FilterContext<'p, 'd> {
    pub planner: &'p Planner<'d>,
    /// The format negotiated for the output.
    pub format: PixelFormat,
    /// The tags for a YUV source to use, so that combining it with the graph's inputs needs no conversion.
    pub colour: Colour,
    /// The graph's `sws_flags`.
    pub scaler: &'p scaling::Scaler,
    /// Whether the filter's output is used for this frame.
    pub enabled: Value<'d>,
    /// Whether the filter determines its stage's timing, in which case its input and output indices can differ.
    pub is_head: bool,
}

impl<'d> FilterContext<'_, 'd> {
    /// The output's time in seconds.
    pub fn time(&self) -> Value<'d> {
        self.planner.frame_input(HostInput::Time)
    }

    /// The index of the first input's frame, from 0.
    pub fn index(&self) -> Value<'d> {
        if self.is_head {
            self.planner.frame_input(HostInput::Consumed) - 1
        } else {
            self.planner.frame_input(HostInput::Index)
        }
    }

    /// An option's value as an `I32` that is passed to kernels as data.
    pub fn integer(&self, value: impl Into<f64>) -> Value<'d> {
        self.planner.dag.literal(Type::I32, value.into())
    }

    /// An option's value as an `F64` that is passed to kernels as data.
    pub fn number(&self, value: impl Into<f64>) -> Value<'d> {
        self.planner.dag.literal(Type::F64, value.into())
    }
}

/// The error for inputs that a filter does not support. The graph adds the span of the filter's name.
pub(crate) fn mismatch_error(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Text, message)
}

/// Returns the first input's picture, or an error if the inputs differ in size.
pub(crate) fn require_same_size(inputs: &[Image]) -> Result<Picture> {
    let size = |image: &Image| (image.picture.width, image.picture.height);
    let Some((width, height)) = inputs.iter().map(size).find(|&other| other != size(&inputs[0])) else {
        return Ok(inputs[0].picture);
    };
    let Picture { width: first_width, height: first_height, .. } = inputs[0].picture;
    Err(mismatch_error(format!(
        "the inputs must have the same size, but have {first_width}x{first_height} and {width}x{height}"
    ))
    .with_help(format!("apply `scale={first_width}:{first_height}` to the second input")))
}

/// The variables that describe the input to size and position formulas.
pub(crate) fn list_input_variables(picture: &Picture) -> Vec<(&'static str, f64)> {
    let (width, height) = (f64::from(picture.width), f64::from(picture.height));
    let sar = if picture.pixel_aspect.num == 0 { 1.0 } else { picture.pixel_aspect.to_f64() };
    let (shift_x, shift_y) = picture.format.subsampling();
    vec![
        ("iw", width),
        ("in_w", width),
        ("ih", height),
        ("in_h", height),
        ("a", width / height),
        ("sar", sar),
        ("dar", width / height * sar),
        ("hsub", f64::from(1 << shift_x)),
        ("vsub", f64::from(1 << shift_y)),
    ]
}
