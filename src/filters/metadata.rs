//! Filters that change no sample: `null`, `copy`, `split`, `format`, `setparams`, `setfield`, `setsar` and `setdar`.

use super::{AllowedTags, approximate_ratio, list_input_variables};
use crate::PixelFormat::{Bgra, Gbrp, Gray, Rgba, Ya8};
use crate::filters::prelude::*;
use crate::{ChromaLocation, Colour, FieldOrder, Matrix, Primaries, Range, Rational, Transfer, limits};

filters! {
    /// Passes the input through.
    NULL("null") = |_: ()| Ok(create_passthrough());
    /// Passes the input through.
    COPY("copy") = |_: ()| Ok(create_passthrough());
    /// Passes the input to several outputs.
    SPLIT("split") = |options: Split| Ok(Filter { output_count: options.outputs as usize, ..create_passthrough() });
    /// Converts the input to the listed pixel format that loses least, and to a listed matrix and range.
    FORMAT("format") = |options: Format| Ok(Filter {
        formats: Formats::same(options.formats.unwrap_or(FormatSet::ALL)),
        allowed_tags: AllowedTags { matrices: options.matrices, ranges: options.ranges },
        ..create_passthrough()
    });
    /// Sets colour tags and the field order without converting samples. `auto` keeps a tag and `unknown` clears it.
    SETPARAMS("setparams") = |options: SetParams| Ok(Filter {
        is_cheap: true,
        specified_tags: vec![options.edit_tags(Colour::default())],
        ..Filter::new(move |_, inputs| Ok(options.apply(inputs[0].clone())))
    });
    /// Sets the field order without changing samples.
    SETFIELD("setfield") = |options: SetField| Ok(create_editor(move |picture| {
        Ok(Picture { field_order: options.mode.unwrap_or(picture.field_order), ..picture })
    }));
    /// Sets the sample aspect ratio.
    SETSAR("setsar") = |options: SetSar| Ok(create_editor(move |picture| {
        Ok(Picture { pixel_aspect: evaluate_aspect(&options.ratio, options.max_term, &picture)?, ..picture })
    }));
    /// Sets the display aspect ratio, by changing the sample aspect ratio.
    SETDAR("setdar") = |options: SetDar| Ok(create_editor(move |picture| options.apply(picture)));
}

fn create_passthrough() -> Filter {
    create_editor(Ok)
}

/// A filter that changes only the description of the picture.
fn create_editor(edit: impl Fn(Picture) -> Result<Picture> + Send + Sync + 'static) -> Filter {
    let filter = Filter::new(move |_, inputs| Ok(Image { picture: edit(inputs[0].picture)?, ..inputs[0].clone() }));
    Filter { is_cheap: true, ..filter }
}

options! {
    struct Split {
        /// The number of outputs.
        outputs: i32 = integer(1..=limits::FILTERS as i32), "2";
    }
}

options! {
    struct Format {
        /// The allowed [pixel formats](filters.md#pixel-formats). If omitted, all.
        formats as "pix_fmts": Option<FormatSet> = custom(|| Kind::Text("names separated by `|`"), parse_formats);
        /// The allowed YUV matrices. `unknown` alone allows all.
        matrices as "color_spaces": Vec<Matrix> = tag_list(Matrix::NAMES), "unknown";
        /// The allowed YUV ranges. `unknown` alone allows all.
        ranges as "color_ranges": Vec<Range> = tag_list(Range::NAMES), "unknown";
        /// Has no effect: the alpha mode is never converted.
        _alpha_modes as "alpha_modes": Vec<()> = tag_list(&[("straight", ())]), "unknown";
    }
}

/// FFmpeg's alternative names for pixel formats.
const FORMAT_ALIASES: [(&str, PixelFormat); 6] =
    [("gray8a", Ya8), ("gray8", Gray), ("y8", Gray), ("gbr24p", Gbrp), ("rgb32", Bgra), ("bgr32", Rgba)];

fn parse_formats(argument: Argument) -> Result<FormatSet> {
    let parse_format = |name: &str| {
        let alias = FORMAT_ALIASES.iter().find(|alias| alias.0 == name).map(|alias| alias.1);
        let candidates = PixelFormat::ALL.iter().map(|format| format.name());
        alias.or(name.parse().ok()).ok_or_else(|| argument.unknown_value_error(name, candidates))
    };
    let formats = argument.text.split('|').map(str::trim).map(parse_format).collect::<Result<Vec<_>>>()?;
    Ok(FormatSet::of(&formats))
}

fn is_unspecified(name: &str) -> bool {
    matches!(name, "unknown" | "unspecified")
}

/// The option type of a `|`-separated list of tags.
fn tag_list<T: Copy>(entries: &'static [(&str, T)]) -> impl OptionType<Value = Vec<T>> {
    let parse = move |argument: Argument| {
        let names = argument.text.split('|').map(str::trim).filter(|name| !is_unspecified(name));
        names.map(|name| argument.look_up(name, entries)).collect()
    };
    types::custom(move || Kind::List([vec!["unknown"], types::list_names(entries)].concat()), parse)
}

#[derive(Clone, Copy)]
enum TagEdit<T> {
    Keep,
    Clear,
    Set(T),
}

impl<T> TagEdit<T> {
    fn apply(self, tag: Option<T>) -> Option<T> {
        match self {
            Self::Keep => tag,
            Self::Clear => None,
            Self::Set(value) => Some(value),
        }
    }
}

/// The option type of a tag, by name or by FFmpeg's number. The number `unspecified_code` clears the tag.
fn tag_edit<T: Copy>(
    entries: &'static [(&str, T)],
    from_code: fn(i32) -> Option<T>,
    unspecified_code: i32,
) -> impl OptionType<Value = TagEdit<T>> {
    let names = move || [vec!["auto", "unknown|unspecified"], types::list_names(entries)].concat();
    let parse = move |argument: Argument| match (argument.text, argument.text.parse().ok()) {
        ("auto" | "-1", _) => Ok(TagEdit::Keep),
        (name, code) if is_unspecified(name) || code == Some(unspecified_code) => Ok(TagEdit::Clear),
        (name, code) => code.and_then(from_code).map_or_else(|| argument.look_up(name, entries), Ok).map(TagEdit::Set),
    };
    types::custom(move || Kind::Choice { names: names(), first_number: None }, parse)
}

/// The names of the field orders, which FFmpeg numbers from -1.
const FIELD_MODES: [(&str, Option<FieldOrder>); 4] = [
    ("auto", None),
    ("bff", Some(FieldOrder::BottomFirst)),
    ("tff", Some(FieldOrder::TopFirst)),
    ("prog", Some(FieldOrder::Progressive)),
];

/// The option type of a field order. `auto` is `None`.
fn field_mode() -> impl OptionType<Value = Option<FieldOrder>> {
    let index = || types::choice_index(-1, FIELD_MODES.iter().map(|mode| mode.0));
    types::custom(move || index().kind(), move |argument| Ok(FIELD_MODES[index().parse(argument)?].1))
}

options! {
    struct SetField {
        /// The field order: unchanged, bottom field first, top field first or progressive.
        mode: Option<FieldOrder> = field_mode(), "auto";
    }
}

options! {
    struct SetParams {
        /// The field order, as in `setfield`.
        field_mode: Option<FieldOrder> = field_mode(), "auto";
        /// The range.
        range: TagEdit<Range> = tag_edit(Range::NAMES, Range::from_code, 0), "auto";
        /// The primaries.
        color_primaries: TagEdit<Primaries> = tag_edit(Primaries::NAMES, Primaries::from_code, 2), "auto";
        /// The transfer characteristic.
        color_trc: TagEdit<Transfer> = tag_edit(Transfer::NAMES, Transfer::from_code, 2), "auto";
        /// The YUV matrix.
        colorspace: TagEdit<Matrix> = tag_edit(Matrix::NAMES, Matrix::from_code, 2), "auto";
        /// The chroma sample location.
        chroma_location: TagEdit<ChromaLocation> =
            tag_edit(ChromaLocation::NAMES, ChromaLocation::from_code, 0), "auto";
        /// Whether colour is already multiplied by alpha. `unknown` means `straight`.
        is_premultiplied as "alpha_mode": TagEdit<bool> = tag_edit(
            &[("premultiplied", true), ("straight", false)],
            |code| matches!(code, 1 | 2).then_some(code == 1),
            0,
        ), "auto";
    }
}

impl SetParams {
    fn edit_tags(&self, tags: Colour) -> Colour {
        Colour {
            range: self.range.apply(tags.range),
            primaries: self.color_primaries.apply(tags.primaries),
            transfer: self.color_trc.apply(tags.transfer),
            matrix: self.colorspace.apply(tags.matrix),
            chroma_location: self.chroma_location.apply(tags.chroma_location),
        }
    }

    fn apply<'d>(&self, mut image: Image<'d>) -> Image<'d> {
        let picture = image.picture;
        image.picture.field_order = self.field_mode.unwrap_or(picture.field_order);
        image.picture.is_premultiplied = self.is_premultiplied.apply(Some(picture.is_premultiplied)) == Some(true);
        image.with_tags(self.edit_tags(picture.colour), !matches!(self.colorspace, TagEdit::Keep))
    }
}

shared_options! {
    /// The largest numerator or denominator used to approximate the ratio.
    MAX_TERM as "max": i32 = integer(1..=i32::MAX), "100";
}

options! {
    struct SetSar {
        /// The sample aspect ratio, also accepted as `num:den`. 0 means unknown.
        ratio as "ratio|r|sar": Formula = custom(|| Kind::Formula, parse_aspect), "0";
        max_term: i32 = MAX_TERM;
    }
}

options! {
    struct SetDar {
        /// The display aspect ratio, also accepted as `num:den`. 0 makes pixels square.
        ratio as "ratio|r|dar": Formula = custom(|| Kind::Formula, parse_aspect), "0";
        max_term: i32 = MAX_TERM;
    }
}

impl SetDar {
    fn apply(&self, picture: Picture) -> Result<Picture> {
        let display_aspect = evaluate_aspect(&self.ratio, self.max_term, &picture)?;
        let sample_aspect = match display_aspect.num {
            0 => 1.0,
            _ => display_aspect.to_f64() * f64::from(picture.height) / f64::from(picture.width),
        };
        Ok(Picture { pixel_aspect: approximate_ratio(sample_aspect, i32::MAX as u32), ..picture })
    }
}

fn parse_aspect(argument: Argument) -> Result<Formula> {
    if !argument.text.contains(':') {
        return argument.parse_formula();
    }
    Ok(Formula::parse_built_in(&types::ratio().parse(argument)?.to_f64().to_string()))
}

fn evaluate_aspect(formula: &Formula, max_term: i32, picture: &Picture) -> Result<Rational> {
    let mut variables = list_input_variables(picture);
    variables.extend([("w", f64::from(picture.width)), ("h", f64::from(picture.height))]);
    let value = formula.evaluate(&variables)?;
    if !(0.0..f64::INFINITY).contains(&value) {
        return Err(mismatch_error(format!("an aspect ratio must be finite and non-negative, not {value}")));
    }
    Ok(approximate_ratio(value, max_term as u32))
}
