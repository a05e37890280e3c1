"""Random options for each filter."""

import random
from collections.abc import Sequence
from dataclasses import dataclass

from .formats import Format
from .formulas import generate_formula
from .graph import Formula

Options = dict[str, str | Formula]


def split_words(text: str) -> list[str]:
    return text.split()


BLEND_MODES = split_words("""
    normal addition and average burn darken difference grainextract divide dodge exclusion hardlight lighten multiply
    negation or overlay phoenix pinlight reflect screen softlight subtract vividlight xor hardmix linearlight glow
    grainmerge multiply128 heat freeze extremity softdifference geometric harmonic bleach stain interpolate hardoverlay
""")
TRANSITIONS = split_words("""
    fade wipeleft wiperight wipeup wipedown slideleft slideright slideup slidedown circlecrop rectcrop distance
    fadeblack fadewhite radial smoothleft smoothright smoothup smoothdown circleopen circleclose vertopen vertclose
    horzopen horzclose dissolve pixelize diagtl diagtr diagbl diagbr hlslice hrslice vuslice vdslice hblur fadegrays
    wipetl wipetr wipebl wipebr squeezeh squeezev zoomin fadefast fadeslow hlwind hrwind vuwind vdwind coverleft
    coverright coverup coverdown revealleft revealright revealup revealdown
""")
KERNELS = "neighbor bilinear bicubic area lanczos gauss spline16 spline36"
COLOURS = "black white red teal gray 0x203040 0xfe01a7 yellow@0.5 0x10e08040 blue@0"
PLANES = "15 15 1 2 6 7 8 9 0"
SYNC = {"eof_action": "repeat endall pass", "shortest": "0 1", "repeatlast": "0 1", "ts_sync_mode": "default nearest"}
GRADIENT = {"planes": PLANES, "scale": "0.1 0.25 0.5 2 1.3", "delta": "0 10 128 0.5 -20"}
THRESHOLDS = {f"threshold{plane}": "0 1 10 50 300 5000" for plane in range(4)}
CONDITIONS = "gt(n,1) mod(n,2) eq(n,0) lt(t,0.1) between(t,0.05,0.2) gte(t,0.12) n/4 1-n gt(w,h) 0"

# The values of each filter's options, separated by spaces. Each option is set in about half of the graphs.
CHOICES: dict[str, dict[str, str]] = {
    "alphamerge": SYNC,
    "avgblur": {"sizeX": "1 2 3 7 12 40", "sizeY": "0 1 2 5 20", "planes": PLANES},
    "blend": SYNC,
    "boxblur": {"lr": "0 1 2 3 min(w,h)/4 17", "lp": "0 1 2 3", "cr": "0 1 min(cw,ch)/3", "cp": "-1 0 1", "ar": "0 1"},
    "color": {"c": COLOURS, "sar": "1 1 4/3"},
    "crop": {
        "x": "0 1 3 n t*20 iw-ow -2 1.5 2.5 y 100 hsub",
        "y": "0 1 2 n*2 ih-oh-n 0.5 ih/3 vsub*a",
        "keep_aspect": "0 1",
        "exact": "0 1",
    },
    "deflate": THRESHOLDS,
    "dilation": {"coordinates": "0 1 90 165 24 255 130", **THRESHOLDS},
    "erosion": {"coordinates": "0 1 90 165 24 255 130", **THRESHOLDS},
    "gblur": {"sigma": "0 0.3 1 2.5 8", "planes": PLANES, "sigmaV": "-1 0 0.7 3"},
    "geq": {"i": "nearest bilinear"},
    "hstack": {"shortest": "0 1"},
    "inflate": THRESHOLDS,
    "lut2": SYNC,
    "median": {"radius": "1 2 3 5", "planes": PLANES, "radiusV": "0 1 2 4", "percentile": "0 0.25 0.5 0.9 1"},
    "overlay": {
        "x": "0 1 2 -1 -3 W-w (W-w)/2 n*2-3 t*30 W 1.7 -0.5 y",
        "y": "0 1 3 -1 -2 H-h (H-h)/2 n 2-t*20 H-1 vsub",
        "eval": "init frame frame",
        **SYNC,
    },
    "pad": {"x": "0 1 2 3 -1 ow-iw (ow-iw)/2 100 1.5", "y": "0 1 2 -1 oh-ih (oh-ih)/2 x", "color": COLOURS},
    "pixel": {"space": "rgb linear yuv"},
    "prewitt": GRADIENT,
    "roberts": GRADIENT,
    "scale": {
        "force_original_aspect_ratio": "disable decrease increase",
        "force_divisible_by": "1 2",
        "reset_sar": "0 1",
    },
    "scharr": GRADIENT,
    "setdar": {"r": "16/9 4/3 1 2.35 0 a*2", "max": "10 100 1000"},
    "setparams": {"range": "tv pc", "colorspace": "bt709 bt470bg bt2020nc"},
    "setsar": {"r": "1 4/3 10/11 0 1.234 h/w", "max": "10 100 1000"},
    "sobel": GRADIENT,
    "tonemap": {"tonemap": "linear gamma clip reinhard hable mobius bt2390", "desat": "0 2", "peak": "4 10"},
    "transpose": {"dir": "cclock_flip clock cclock clock_flip"},
    "unsharp": {"lx": "3 5 7", "ly": "3 5 9", "la": "-1.5 0 0.3 1 4", "cx": "3 7", "cy": "3 5", "ca": "-0.5 0.8 2"},
    "vstack": {"shortest": "0 1"},
    "warp": {"i": "neighbor bilinear bicubic lanczos", "edge": "clamp mirror wrap fill"},
    "window": {"radius": "0 1 2 5", "reduce": "mean sum min max", "edge": "clamp mirror", "planes": PLANES},
}
TIMELINE_FILTERS = split_words("""
    alphamerge avgblur blend boxblur convolution deflate dilation erosion gblur geq hflip inflate lut lut2 lutrgb lutyuv
    median negate overlay pixel prewitt roberts scharr sobel tblend tlut2 unsharp vflip warp window
""")
PLANE_VARIABLES = ["X", "Y", "X", "Y", "W", "H", "SW", "SH", "N", "T"]


@dataclass
class OptionGenerator:
    rng: random.Random
    format: Format  # Of the filter's first input.
    uses_extensions: bool  # Whether to use options that FFmpeg lacks.

    def generate_options(self, name: str) -> Options:
        options = self.choose_values(CHOICES.get(name, {})) | self.generate_dependent_options(name)
        if name in TIMELINE_FILTERS and self.rng.random() < 0.15:
            options["enable"] = self.choose_word(CONDITIONS)
        return options

    def choose_word(self, words: str) -> str:
        return self.rng.choice(words.split())

    def choose_values(self, choices: dict[str, str]) -> Options:
        return {key: self.choose_word(words) for key, words in choices.items() if self.rng.random() < 0.45}

    def generate_formulas(self, keys: Sequence[str], variables: Sequence[str]) -> Options:
        """Returns formulas for the first key and for some of the others."""
        keys = [keys[0], *(key for key in keys[1:] if self.rng.random() < 0.4)]
        return {key: generate_formula(self.rng, variables, self.rng.randint(1, 4)) for key in keys}

    def generate_table_formulas(self, variables: Sequence[str]) -> Options:
        """A lookup table fails on NaN, so most formulas replace it."""
        formulas = self.generate_formulas(self.rng.sample(["c0", "c1", "c2", "c3"], 4), variables)
        return {
            key: Formula("max({},-70000)", (formula,))
            if isinstance(formula, Formula) and self.rng.random() < 0.8
            else formula
            for key, formula in formulas.items()
        }

    def generate_dependent_options(self, name: str) -> Options:
        """Returns the options that are formulas, or that depend on each other or on the format."""
        rng = self.rng
        is_rgb = self.format.family == "rgb"
        match name:
            case "geq":
                keys = ["r", "g", "b"] if is_rgb else ["lum", "cb", "cr"]
                samplers = [f"{name}({{}},{{}})" for name in ["p"] * 6 + keys + ["alpha", "psum"]]
                options = self.generate_formulas(keys, PLANE_VARIABLES + samplers)
                return options | (self.generate_formulas(["a"], ["X", "Y", *samplers]) if self.format.has_alpha else {})
            case "lut" | "lutrgb" | "lutyuv":
                curves = ["(gammaval(0.7)+0.137)", "(gammaval709(2.2)+0.137)"]
                return self.generate_table_formulas(
                    ["val"] * 6 + split_words("clipval negval minval maxval w h") + curves
                )
            case "lut2" | "tlut2":
                return self.generate_table_formulas(["x", "y"] * 4 + ["bdx", "bdy", "w", "h"])
            case "blend" | "tblend" if rng.random() < 0.35:
                return self.generate_formulas(
                    ["all_expr", "c1_expr"], PLANE_VARIABLES + ["A", "B", "TOP", "BOTTOM"] * 3
                )
            case "blend" | "tblend":
                modes: Options = {
                    key: rng.choice(BLEND_MODES) for key in rng.choice([["all_mode"], ["c0_mode", "c2_mode"]])
                }
                return modes | self.choose_values({"all_opacity": "0 0.3 0.5 0.99 1", "c0_opacity": "0.1 0.75"})
            case "xfade":
                options = {
                    "duration": self.choose_word("0 0.04 0.1 0.12 0.2 0.25 0.3 0.5 1"),
                    "offset": self.choose_word("0 0 0.02 0.04 0.07 0.1 0.2 0.5"),
                }
                if rng.random() < 0.85:
                    return options | {"transition": rng.choice(TRANSITIONS + ["fadegrays", "radial"] * 2)}
                variables = split_words("X Y W H PLANE A B A B P P a0({},{}) a3({},{}) b1({},{}) b2({},{})")
                return options | {"transition": "custom"} | self.generate_formulas(["expr"], variables)
            case "negate":
                components = rng.sample("rgb" if is_rgb else "y" if self.format.family == "gray" else "yuv", 1)
                components += ["a"] * (self.format.has_alpha and rng.random() < 0.5)
                return self.choose_values({"components": "+".join(components), "negate_alpha": "0 1"})
            case "convolution":
                options = {}
                for plane in rng.sample(range(4), rng.randint(1, 3)):
                    mode = self.choose_word("square square row column")
                    count = rng.choice([9, 9, 25, 49] if mode == "square" else [1, 3, 5, 9])
                    options[f"{plane}m"] = " ".join(str(rng.randint(-3, 6)) for _ in range(count))
                    options[f"{plane}mode"] = mode
                    options |= self.choose_values({f"{plane}rdiv": "1 0.1 0.0625 1/9", f"{plane}bias": "0.5 16 128"})
                return options
            case "gblur" if not self.uses_extensions or rng.random() < 0.3:
                return {"steps": self.choose_word("1 2 3 6")}
            case "scale" if self.uses_extensions:
                custom: Options = {"kernel": "sinc(x)*cos(PI*x/6)", "radius": "3"}
                options = custom if rng.random() < 0.2 else {"flags": self.choose_word(KERNELS)}
                colour = {"linear": "0 1", "dither": "ordered noise", "out_range": "tv pc", "out_transfer": "pq srgb"}
                return options | (self.choose_values(colour) if rng.random() < 0.5 else {})
            case "pixel":
                return self.generate_formulas(["expr"], ["c", "c", "c({},{})", "a", "(X/W)", "(Y/H)", "T"])
            case "warp":
                return self.generate_formulas(["x", "y"], ["X", "Y", "X", "Y", "W", "H", "N", "T"])
            case "window":
                return self.generate_formulas(["weight"], split_words("dx dy d d c v R X N"))
            case "tonemap":
                return {"in_transfer": self.choose_word("pq hlg linear")}
            case _:
                return {}
