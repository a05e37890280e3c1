"""Generates a graph from a seed.

It tracks each stream's format, size and rate, so that most graphs are valid and need no lossy conversion, whose pixels
could not be compared with FFmpeg's. The tracking is approximate: both programs must reject a graph that is invalid.
"""

import random
from dataclasses import dataclass, replace

from .formats import FORMATS, Format, has_same_samples
from .formulas import generate_formula
from .graph import Filter, Input, Node
from .options import OptionGenerator, Options, split_words

RATES = split_words("25 25 25 10 30 50 24 15 30000/1001 24000/1001 7 25/2")
COMMON_FORMATS = split_words("yuv420p yuva420p yuv444p yuva444p gray rgba gbrp yuv420p10le")
LITTLE_ENDIAN_FORMATS = [name for name in FORMATS if not name.endswith("be")]
NEIGHBOURHOOD_FILTERS = split_words("""
    avgblur boxblur convolution sobel prewitt roberts scharr erosion dilation deflate inflate median unsharp
""")
SIZE_PRESERVING_FILTERS = NEIGHBOURHOOD_FILTERS + split_words("""
    geq geq geq geq lut lut lutyuv lutrgb tblend tblend tlut2 negate hflip vflip null copy
""")
OTHER_FILTERS = split_words("""
    blend blend blend blend lut2 lut2 xfade xfade xfade xfade xfade xfade overlay overlay overlay overlay overlay
    alphamerge alphamerge alphaextract hstack hstack vstack vstack crop crop crop pad pad pad transpose format format
    setsar setdar setparams
""")
# With FFmpeg as the reference these are rare and come last, because their pixels are not identical.
INEXACT_FILTERS = ["gblur", "scale"]
EXTENSION_FILTERS = split_words("scale scale scale scale gblur gblur pixel pixel warp warp window window tonemap")


@dataclass(frozen=True)
class Stream:
    node: Node
    format: Format
    width: int
    height: int
    rate: str


def find_overlay_format(format: Format) -> Format | None:
    """Returns the format with alpha that `overlay` composites over `format`, if there is one."""
    if format.family == "gray" or format.depth > 10 or format.depth == 9 or format.is_packed_yuv or format.is_jpeg:
        return None
    if format.family == "rgb":
        return None if format.depth > 8 else FORMATS["gbrap" if format.layout == "planar" else "rgba"]
    return next((other for other in FORMATS.values() if other.has_alpha and has_same_samples(format, other)), None)


def is_supported(name: str, format: Format) -> bool:
    """Whether the filter is likely to accept the format without a lossy conversion."""
    match name:
        case "geq":
            return not format.is_jpeg
        case "lutyuv" | "unsharp":
            return format.family == "yuv"
        case "lutrgb":
            return format.family == "rgb" and not format.is_float
        case "lut2" | "tlut2":
            return format.depth <= 10  # FFmpeg takes seconds to fill a 12-bit table.
        case "xfade":
            return format.subsampling == (0, 0) and not format.is_float
        case "overlay":
            return find_overlay_format(format) is not None
        case "alphamerge":
            return format.depth == 8 and find_overlay_format(format) is not None
        case "alphaextract":
            return format.has_alpha
        case "transpose":
            return format.subsampling[0] == format.subsampling[1]
        case _:
            return not (format.is_float and name in [*NEIGHBOURHOOD_FILTERS, "lut", "negate", "pad"])


@dataclass
class GraphGenerator:
    rng: random.Random
    uses_extensions: bool  # Whether to use filters and options that FFmpeg lacks.

    def generate_graph(self) -> Filter:
        rng = self.rng
        names = rng.choices([COMMON_FORMATS, LITTLE_ENDIAN_FORMATS, list(FORMATS)], [5, 12, 3])[0]
        format = FORMATS[rng.choice(names)]
        stream = self.generate_source(format, self.choose_dimension(), self.choose_dimension(), rng.choice(RATES))
        names = SIZE_PRESERVING_FILTERS + OTHER_FILTERS + (EXTENSION_FILTERS * 2 if self.uses_extensions else [])
        for _ in range(rng.choice([1, 1, 2, 2, 3, 4, 6])):
            stream = self.append_any_filter(stream, names)
        if rng.random() < 0.04:
            stream = self.append_any_filter(stream, INEXACT_FILTERS)
        assert isinstance(stream.node, Filter)
        return stream.node

    def choose_dimension(self) -> int:
        return self.rng.randint(*self.rng.choices([(1, 4), (5, 20), (21, 70), (71, 270)], [4, 12, 5, 0.5])[0])

    def generate_source(self, format: Format, width: int, height: int, rate: str) -> Stream:
        rng = self.rng
        node: Node = Input(format, width, height, rate, rng.choice([1, 2, 3, 3, 4, 5, 6, 9]), rng.getrandbits(32))
        if rng.random() < 0.1 and not format.is_float:
            is_colour = format.layout != "planar" or format.is_jpeg or rng.random() < 0.7
            options: Options = {"s": f"{width}x{height}", "r": rate, "d": rng.choice(["0.04", "0.1", "0.2", "0.33"])}
            options |= OptionGenerator(rng, format, False).generate_options("color") if is_colour else {}
            node = Filter("color" if is_colour else "nullsrc", tuple(options.items()))
            node = Filter("format", (("pix_fmts", format.name),), (node,))
            if not is_colour:
                keys = (["r", "g", "b"] if format.family == "rgb" else ["lum"]) + ["a"] * format.has_alpha
                node = Filter("geq", tuple((key, generate_formula(rng, "XYNT")) for key in keys), (node,))
        return Stream(node, format, width, height, rate)

    def generate_secondary(self, first: Stream, expected: Stream) -> Node:
        """Returns another input for a filter, with the format and size of `expected`. It may branch from `first`."""
        is_branch = expected == first and self.rng.random() < 0.3
        stream = (
            first
            if is_branch
            else self.generate_source(expected.format, expected.width, expected.height, expected.rate)
        )
        for _ in range(self.rng.choice([1, 1, 2, 0] if is_branch else [0, 0, 0, 1, 2])):
            stream = self.append_any_filter(stream, SIZE_PRESERVING_FILTERS)
        return stream.node

    def append_any_filter(self, stream: Stream, names: list[str]) -> Stream:
        if self.rng.random() > 0.03:
            names = [name for name in names if is_supported(name, stream.format)]
        return self.append_filter(stream, self.rng.choice(names))

    def append_filter(self, stream: Stream, name: str) -> Stream:
        rng = self.rng
        format = stream.format
        options = OptionGenerator(rng, format, self.uses_extensions).generate_options(name)
        other = replace(stream, rate=rng.choice(RATES)) if rng.random() < 0.5 else stream
        secondaries: list[Stream] = []
        output = stream
        match name:
            case "blend" | "lut2":
                secondaries = [other]
            case "xfade":
                secondaries = [stream]
            case "alphamerge":
                secondaries = [replace(other, format=FORMATS["gray"])]
                output = replace(stream, format=find_overlay_format(format) or format)
            case "alphaextract":
                grays = [gray for gray in FORMATS.values() if gray.family == "gray" and gray.depth == format.depth]
                output = replace(stream, format=grays[0])
            case "overlay":
                above = find_overlay_format(format) or FORMATS["yuva420p"]
                family = {"rgba": "rgb", "gbrap": "gbrp"}.get(above.name) or above.name.replace("yuva", "yuv")
                options["format"] = (
                    "auto" if rng.random() < 0.1 else family.removesuffix("le").removesuffix("p" * (family != "gbrp"))
                )
                secondaries = [
                    replace(other, format=above, width=self.choose_dimension(), height=self.choose_dimension())
                ]
            case "hstack" | "vstack":
                for _ in range(rng.choice([1, 1, 1, 2, 3])):
                    extent = self.choose_dimension()
                    resized = replace(other, width=extent) if name == "hstack" else replace(other, height=extent)
                    secondaries.append(rng.choice([other, resized]))
                options["inputs"] = str(len(secondaries) + 1)
                if name == "hstack":
                    output = replace(stream, width=sum(input.width for input in [stream, *secondaries]))
                else:
                    output = replace(stream, height=sum(input.height for input in [stream, *secondaries]))
            case "crop" | "pad" | "scale":
                output = self.choose_size(stream, name, options)
            case "transpose":
                output = replace(stream, width=stream.height, height=stream.width)
            case "format":
                is_any = self.uses_extensions or rng.random() < 0.15
                candidates = [other for other in FORMATS.values() if is_any or has_same_samples(format, other)]
                chosen = rng.sample(candidates, min(len(candidates), rng.choice([1, 1, 1, 2, 3])))
                options["pix_fmts"] = "|".join(other.name for other in chosen)
                output = replace(stream, format=chosen[0])
        inputs = (stream.node, *(self.generate_secondary(stream, expected) for expected in secondaries))
        return replace(output, node=Filter(name, tuple(options.items()), inputs))

    def choose_size(self, stream: Stream, name: str, options: Options) -> Stream:
        """Sets `w` and `h` in `options`, and returns the resized stream."""
        size = []
        for key, extent, shift in zip("wh", (stream.width, stream.height), stream.format.subsampling, strict=True):
            if name == "scale":
                requested = self.choose_dimension()
            elif name == "pad":
                requested = extent + self.rng.randint(0, 9)
            else:
                requested = self.rng.randint(min(extent, 1 << shift), extent)
            options[key] = self.rng.choice([str(requested), f"i{key}{requested - extent:+}", f"{requested}.4"])
            size.append(requested if name == "scale" or options.get("exact") == "1" else requested >> shift << shift)
        if name == "scale" and self.rng.random() < 0.2:
            options["h"] = self.rng.choice(["-1", "-2"])
        return replace(stream, width=max(size[0], 1), height=max(size[1], 1))


def generate_graph(seed: int, uses_extensions: bool) -> Filter:
    return GraphGenerator(random.Random(seed), uses_extensions).generate_graph()
