"""The mismatches with FFmpeg that docs/differences.md allows. Each rule quotes its entry there.

A rule sees the first filter whose output differs, so it cannot hide a mismatch that starts at another filter.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction

from .comparison import Mismatch
from .formats import FORMATS, Format, has_same_samples, unpack_samples
from .graph import Filter, list_filters, list_inputs
from .programs import ConfiguredFilter, Link, Result

CONVERSION_ENTRY = "Conversions and scaling use swscale's approximations"
SIMD_ENTRY = "SIMD code gives other results than the portable code"
OVERFLOWING_MODES = "burn|divide|dodge|exclusion|freeze|glow|hardoverlay|heat|multiply|reflect|screen|softdifference|softlight|vividlight"
MORPHOLOGY_FILTERS = "erosion dilation deflate inflate"
FLOAT_EXTENDED_FILTERS = (
    "pad negate overlay alphamerge xfade boxblur avgblur median unsharp convolution sobel prewitt scharr roberts "
    + MORPHOLOGY_FILTERS
)


@dataclass(frozen=True)
class Case:
    """A filter whose inputs are the same in both programs, and whose output is not."""

    filter: Filter
    inputs: list[Result]
    actual: Result
    expected: Result
    mismatch: Mismatch

    @property
    def links(self) -> list[Link]:
        """The filter's inputs, after any conversion. It is empty if FFmpeg failed."""
        return next((configured.inputs for configured in self.expected.filters if configured.filter == self.filter), [])

    @property
    def format(self) -> Format:
        return FORMATS[self.links[0].format if self.links else self.inputs[0].frames[0].format]

    def has_value(self, pattern: str) -> bool:
        """Whether the whole value of some option matches the regular expression."""
        return any(re.fullmatch(pattern, str(value)) for _, value in self.filter.options)

    def has_errors_in_lines(self, line_count: int) -> bool:
        """Whether no more samples differ than this many rows or columns have, over all frames."""
        link = self.links[0]
        return self.mismatch.error_count <= line_count * self.format.count_samples(max(link.width, link.height), 1)


@dataclass(frozen=True)
class Rule:
    entry: str
    filters: str  # Names separated by spaces. If it is empty, the rule is for every filter.
    applies: Callable[[Case], object]
    kinds: tuple[str, ...] = ("pixels",)  # The kinds of mismatch that it allows.


def allow_rejection(entry: str, filters: str, pattern: str) -> Rule:
    """Allows pixjit to run a graph that FFmpeg rejects with a message that matches `pattern`."""
    return Rule(entry, filters, lambda case: re.search(pattern, case.expected.log), ("reference error",))


def is_lossy_conversion(configured: ConfiguredFilter) -> bool:
    if configured.filter.name not in ("auto_scale", "scale"):
        return False
    source, target = configured.inputs[0], configured.outputs[0]
    if source.format not in FORMATS or target.format not in FORMATS:
        return True
    # swscale has no direct path between some forms of RGB, and converts those through YUV or 16-bit integers.
    is_indirect = source.format[:-2] != target.format[:-2] and any(
        format.family == "rgb" and (format.name.endswith("be") or (format.is_float and format.layout == "packed"))
        for format in (FORMATS[source.format], FORMATS[target.format])
    )
    formats = (FORMATS[source.format], FORMATS[target.format])
    is_deep_rgb = all(format.family == "rgb" and format.depth > 8 and format.layout != "packed" for format in formats)
    return (
        is_indirect
        or (is_deep_rgb and source.format[:-2] != target.format[:-2])
        or not has_same_samples(FORMATS[source.format], FORMATS[target.format])
        or (source.width, source.height) != (target.width, target.height)
        or (source.colour_tags != target.colour_tags and FORMATS[source.format].family != "rgb")
    )


def has_default_alpha(case: Case) -> bool:
    """A later filter can make `geq` use a format with alpha, so this checks the upstream filters too."""
    filters = (configured for configured in case.expected.filters if configured.filter.name == "geq")
    return any(FORMATS[geq.inputs[0].format].has_alpha and not geq.filter.get_option("a") for geq in filters)


def has_sample_above_peak(case: Case) -> bool:
    streams = [(FORMATS[input.frames[0].format], input.pixels) for input in case.inputs if input.frames]
    return any(
        8 < format.depth < 16 and format.layout == "planar" and max(unpack_samples(format, pixels)) > format.peak
        for format, pixels in streams
    )


def has_partial_chroma(case: Case, axis: int) -> bool:
    """Whether an input's width (axis 0) or height (axis 1) is not a multiple of the chroma subsampling."""
    return any((link.width, link.height)[axis] % (1 << case.format.subsampling[axis]) for link in case.links)


def ends_before_offset(case: Case) -> bool:
    frames = case.inputs[0].frames
    return not frames or frames[-1].time - frames[0].time < Fraction(case.filter.get_option("offset", "0"))


def uses_time_after_first_input(case: Case) -> bool:
    uses_time = re.search(r"\bt\b", case.filter.get_option("enable"))
    return bool(uses_time) and case.actual.frames[-1].time > case.inputs[0].frames[-1].time


def is_too_short_for_unsharp(case: Case) -> bool:
    return case.links[0].height < 4 * (int(case.filter.get_option("ly", "5")) // 2)


def differs_in_byte_order(case: Case) -> bool:
    return case.actual.frames[0].format[:-2] == case.expected.frames[0].format[:-2]


def chooses_another_listed_format(case: Case) -> bool:
    """Whether each program picked a listed format, and pixjit's input has none of those."""
    names = case.filter.get_option("pix_fmts").split("|")
    source, actual, expected = (result.frames[0].format for result in (case.inputs[0], case.actual, case.expected))
    return source not in names and actual in names and expected in names and isinstance(case.filter.inputs[0], Filter)


def list_formats(case: Case) -> list[str]:
    """The formats of pixjit's inputs and output."""
    return [result.frames[0].format for result in [*case.inputs, case.actual] if result.frames]


def converts_packed_float(case: Case) -> bool:
    return any(FORMATS[name].is_float and FORMATS[name].layout == "packed" for name in list_formats(case))


def skips_invalid_table(case: Case) -> bool:
    """Whether FFmpeg found NaN in a lookup table, and pixjit had no frame to apply the table to."""
    return not case.actual.frames and "Error when evaluating the expression" in case.expected.log


def overwrites_invalid_table(case: Case) -> bool:
    """Whether FFmpeg found NaN in the table of an earlier filter, which pixjit rejects only on its own."""
    return any(input.status == "error" for input in case.inputs) and "Error when evaluating" in case.expected.log


def follows_kept_aspect(case: Case) -> bool:
    return any(filter.get_option("keep_aspect") == "1" for filter in list_filters(case.filter))


def copies_special_float(case: Case) -> bool:
    omits_formula = not all(case.filter.get_option(component) for component in "rgb")
    is_special = case.mismatch.max_error in (0, float("inf"))
    return case.format.is_float and case.format.family == "rgb" and omits_formula and is_special


def drops_last_chroma_column(case: Case) -> bool:
    conversions = [configured for configured in case.expected.filters if configured.filter.name == "auto_scale"]
    return any(
        re.fullmatch("p01[06]le", link.format) and link.width % 2 and case.has_errors_in_lines(4 * len(case.actual.frames))
        for conversion in conversions
        for link in conversion.outputs
    )


def follows_zero_aspect(case: Case) -> bool:
    ratios = [filter.get_option("r", "0") for filter in list_filters(case.filter) if filter.name == "setdar"]
    return "0" in ratios and case.expected.frames[0].aspect_ratio == 0


def keeps_floats(case: Case) -> bool:
    """Whether pixjit's output is float, and FFmpeg's filter computes in integers."""
    return bool(case.links) and not case.format.is_float and FORMATS[list_formats(case)[-1]].is_float


TIMING_KINDS = ("frame count", "time", "pixels")
RULES = [
    Rule("With no formula for alpha, alpha is 0", "", has_default_alpha),
    allow_rejection("Fails if the formula is NaN for an input above", "lut lutyuv lutrgb", r"for the value (?!\d\d? )"),
    Rule(
        "modes overflow at 16 bits",
        "blend tblend",
        lambda case: case.format.depth == 16 and case.has_value(OVERFLOWING_MODES),
    ),
    Rule(
        "`interpolate` depends on the last bit",
        "blend tblend",
        lambda case: case.has_value("interpolate") and not case.format.is_float and case.mismatch.max_error <= 1,
    ),
    Rule(
        "`T` is too large when the inputs' time bases differ",
        "blend",
        lambda case: case.has_value(r".*\bT\b.*") and case.links[0].time_base != case.links[1].time_base,
    ),
    Rule(
        "read outside the frame when they start",
        "xfade",
        lambda case: case.has_value("(slide|reveal)(left|up)") and case.has_errors_in_lines(1),
    ),
    Rule(
        "keep a stray line when they end",
        "xfade",
        lambda case: case.has_value("squeeze[hv]") and case.has_errors_in_lines(2),
    ),
    Rule(
        "the wind transitions depend on the last bit",
        "xfade",
        lambda case: (
            (case.has_value("dissolve") and case.has_errors_in_lines(2))
            or (case.has_value("..wind") and case.mismatch.max_error <= case.format.peak / 64)
        ),
    ),
    Rule(
        "`radial` on that of `atan2f`", "xfade", lambda case: case.has_value("radial") and case.mismatch.max_error <= 1
    ),
    Rule(
        "`fadegrays` depends on the inputs' strides",
        "xfade",
        lambda case: case.has_value("fadegrays") and case.links[0].width % 64 and case.mismatch.max_error > 1,
    ),
    allow_rejection("The inputs need the same time base", "xfade", "timebase .* do not match|constant frame rate"),
    Rule("timestamps restart if the first input ends before `offset`", "xfade", ends_before_offset, ("time",)),
    Rule(
        "An input file of one frame is shown once",
        "xfade",
        lambda case: any(input.frame_count == 1 for input in list_inputs(case.filter)),
        TIMING_KINDS,
    ),
    Rule("it blends with 8-bit constants", "overlay", lambda case: case.format.has_alpha and case.format.depth == 10),
    Rule(
        "the last column or row of chroma reads alpha from outside the frame",
        "overlay",
        lambda case: case.format.has_alpha and (has_partial_chroma(case, 0) or has_partial_chroma(case, 1)),
    ),
    Rule(
        "`exact=1` at an odd `x` swaps U and V",
        "crop",
        lambda case: case.filter.get_option("exact") == "1" and case.format.layout == "semi-planar",
    ),
    Rule(
        "`exact=1` at an odd `x` reads subsampled chroma of more than 8 bits",
        "crop",
        lambda case: case.filter.get_option("exact") == "1" and case.format.subsampling[0] and case.format.depth > 8,
    ),
    Rule(
        "The last row of 4:2:0 of odd height",
        "pad",
        lambda case: has_partial_chroma(case, 1) and isinstance(case.filter.inputs[0], Filter),
    ),
    Rule(
        "the unused luma sample that ends a row",
        "hstack",
        lambda case: case.format.is_packed_yuv and has_partial_chroma(case, 0),
    ),
    Rule("That unused sample is copied", "", lambda case: case.format.is_packed_yuv and has_partial_chroma(case, 0)),
    Rule(
        "`negate_alpha` is ignored in packed RGB",
        "negate",
        lambda case: case.filter.get_option("negate_alpha") == "1" and case.format.layout == "packed",
    ),
    Rule("Supports more formats", "", lambda case: case.expected.frames[0].format not in FORMATS, ("format",)),
    Rule("Among several listed formats", "format", chooses_another_listed_format, ("format",)),
    Rule("can pick either byte order", "", differs_in_byte_order, ("format",)),
    Rule("Cannot convert to `rgbf32`", "", converts_packed_float, ("format", "reference error")),
    Rule("`rgbaf16` is converted to 16-bit integers", "", lambda case: "rgbaf16le" in list_formats(case), ("format",)),
    Rule("Float formats are converted to integers", FLOAT_EXTENDED_FILTERS, keeps_floats, ("format",)),
    Rule("each pixel gets the alpha of the next", "alphaextract", lambda case: case.format.name.startswith("ya")),
    allow_rejection("is an error if the input's format is not yet chosen", "", "choose their formats: alphaextract"),
    Rule(
        "Crashes on `rgbaf16`",
        "alphaextract",
        lambda case: re.search("f16|be$", list_formats(case)[0]),
        ("reference crash",),
    ),
    Rule("The sign and payload of a NaN", "", lambda case: True, ("NaN bits",)),
    Rule(
        "A NaN result fails when the graph is configured",
        "lut lutyuv lutrgb lut2 tlut2",
        skips_invalid_table,
        ("reference error",),
    ),
    Rule("A table that no output uses", "", overwrites_invalid_table, ("reference error",)),
    Rule("Crashes on `rgbf32`", "transpose", lambda case: "rgbf32le" in list_formats(case), ("reference crash",)),
    Rule("`keep_aspect=1` changes the aspect ratio", "scale", follows_kept_aspect, ("aspect_ratio",)),
    Rule("An omitted RGB formula is interpolated", "geq", copies_special_float),
    Rule("the last chroma column of an odd width", "", drops_last_chroma_column),
    Rule("`setdar=0` tags frames with the ratio 0/0", "scale", follows_zero_aspect, ("aspect_ratio",)),
    allow_rejection("An input without alpha is an error", "alphaextract", "Requested planes not available"),
    Rule(
        "In `p010` and `p210`, the colour is computed at 16 bits",
        "format pad",
        lambda case: (
            case.format.name in ("p010le", "p210le") and (case.filter.name == "pad" or not list_inputs(case.filter))
        ),
    ),
    Rule("Once the first input has ended, `t` stops advancing", "", uses_time_after_first_input),
    Rule(
        "`gblur` with `steps`", "gblur", lambda case: case.mismatch.max_error <= (1e-5 if case.format.is_float else 1)
    ),
    Rule("`boxblur` rounds the reciprocal", "boxblur", lambda case: case.format.depth > 10),
    allow_rejection("`boxblur` rejects a radius of half the picture", "boxblur", r"Invalid \w+ radius value"),
    Rule("`boxblur` mixes U with V", "boxblur", lambda case: case.format.layout == "semi-planar"),
    Rule("`unsharp` writes nothing", "unsharp", is_too_short_for_unsharp),
    Rule(
        "read outside a plane that is one sample wide",
        MORPHOLOGY_FILTERS,
        lambda case: case.links[0].width <= 1 << case.format.subsampling[0],
    ),
    Rule(
        "On float samples, some modes",
        "blend tblend",
        lambda case: case.format.is_float and case.mismatch.max_error <= 2e-6,
    ),
    Rule(
        "`convolution` in `column` mode corrupts",
        "convolution",
        lambda case: case.format.depth > 8 and case.has_value("column"),
    ),
    Rule(
        "can store a sample above the format's maximum value", "", has_sample_above_peak, ("pixels", "reference crash")
    ),
]


def find_entry(case: Case) -> str | None:
    """Returns the entry of docs/differences.md that allows the mismatch, if there is one."""
    for rule in RULES:
        is_for_filter = not rule.filters or case.filter.name in rule.filters.split()
        if is_for_filter and case.mismatch.kind in rule.kinds and rule.applies(case):
            return rule.entry
    return None
