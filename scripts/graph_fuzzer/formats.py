"""The pixel formats that both programs support, and random frames in them."""

import random
import struct
from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Format:
    name: str
    family: str  # gray, yuv or rgb
    depth: int
    subsampling: tuple[int, int] = (0, 0)  # The base-2 logarithms of the horizontal and vertical factors.
    has_alpha: bool = False
    layout: str = "planar"  # planar, semi-planar, packed, padded (packed, with a fourth byte) or bit fields

    @property
    def is_float(self) -> bool:
        return "f32" in self.name or "f16" in self.name

    @property
    def is_jpeg(self) -> bool:
        return self.name.startswith("yuvj")

    @property
    def is_packed_yuv(self) -> bool:
        return self.layout == "packed" and self.family == "yuv"

    @property
    def peak(self) -> int:
        return 1 if self.is_float else (1 << self.depth) - 1

    @property
    def sample_code(self) -> str:
        """The `struct` code of one sample. A pixel of bit fields counts as one sample."""
        if self.is_float:
            return "f" if self.depth == 32 else "e"
        return "B" if self.depth == 8 else "I" if self.name.startswith("x2") else "H"

    def create_struct(self, sample_count: int) -> struct.Struct:
        return struct.Struct(f"{'>' if self.name.endswith('be') else '<'}{sample_count}{self.sample_code}")

    def count_samples(self, width: int, height: int) -> int:
        if self.layout in ("bit fields", "padded"):
            return width * height * (4 if self.layout == "padded" else 1)
        chroma_count = -(-width >> self.subsampling[0]) * -(-height >> self.subsampling[1])
        if self.is_packed_yuv:
            return 4 * chroma_count
        return width * height * (1 + self.has_alpha) + (0 if self.family == "gray" else 2 * chroma_count)


def list_formats() -> list[Format]:
    def list_depths(base: Format, *depths: int) -> list[Format]:
        suffixes = {8: "", 32: "f32le"}
        return [replace(base, name=base.name + suffixes.get(depth, f"{depth}le"), depth=depth) for depth in depths]

    subsamplings = {"410": (2, 2), "411": (2, 0), "420": (1, 1), "422": (1, 0), "440": (0, 1), "444": (0, 0)}

    def create_yuv(name: str) -> Format:
        return Format(name, "yuv", 8, subsamplings[name[-4:-1]], has_alpha=name.startswith("yuva"))

    formats = list_depths(Format("gray", "gray", 8), 8, 9, 10, 12, 14, 16, 32)
    formats += list_depths(Format("gbrp", "rgb", 8), 8, 9, 10, 12, 14, 16, 32)
    formats += list_depths(Format("gbrap", "rgb", 8, has_alpha=True), 8, 10, 12, 14, 16, 32)
    for name in ("420", "422", "444"):
        formats += list_depths(create_yuv(f"yuv{name}p"), 8, 9, 10, 12, 14, 16)
        formats += list_depths(create_yuv(f"yuva{name}p"), 8, 9, 10, 16, *([] if name == "420" else [12]))
    formats += list_depths(create_yuv("yuv440p"), 8, 10, 12)
    formats += [create_yuv(f"yuv{name}p") for name in ("410", "411", "j411", "j420", "j422", "j440", "j444")]
    for name, depth in (("nv12", 8), ("nv21", 8), ("p010le", 10), ("p016le", 16)):
        formats.append(Format(name, "yuv", depth, (1, 1), layout="semi-planar"))
    for name, depth in (("nv16", 8), ("p210le", 10), ("p216le", 16)):
        formats.append(Format(name, "yuv", depth, (1, 0), layout="semi-planar"))
    formats += [Format(name, "yuv", 8, (1, 0), layout="packed") for name in ("yuyv422", "uyvy422")]
    packed_depths = {"rgb48le": 16, "rgba64le": 16, "ya16le": 16, "rgbaf16le": 16, "rgbf32le": 32, "rgbaf32le": 32}
    for name in ("rgb24", "bgr24", "rgba", "bgra", "argb", "abgr", "ya8", *packed_depths):
        family = "gray" if name.startswith("ya") else "rgb"
        formats.append(Format(name, family, packed_depths.get(name, 8), has_alpha="a" in name, layout="packed"))
    formats += [Format(name, "rgb", 8, layout="padded") for name in ("rgb0", "bgr0", "0rgb", "0bgr")]
    for name, depth in (("rgb565le", 6), ("bgr565le", 6), ("x2rgb10le", 10), ("x2bgr10le", 10)):
        formats.append(Format(name, "rgb", depth, layout="bit fields"))
    return formats + [replace(format, name=format.name[:-2] + "be") for format in formats if format.sample_code == "H"]


FORMATS = {format.name: format for format in list_formats()}


def has_same_samples(first: Format, second: Format) -> bool:
    """Whether a conversion between the formats only reorders samples, or adds or drops alpha."""
    keys = ("family", "depth", "subsampling", "is_jpeg", "is_float")
    return all(getattr(first, key) == getattr(second, key) for key in keys)


def generate_frames(format: Format, width: int, height: int, frame_count: int, seed: int) -> bytes:
    """Returns rawvideo frames of noise in which black, white and middle grey are frequent."""
    rng = random.Random(seed)
    if format.is_float:
        levels = [0, 0.5, 1, -0.25, 1.5] * 10 + [rng.random() for _ in range(400)]
    elif format.layout == "bit fields":
        levels = [rng.getrandbits(8 * format.create_struct(1).size) for _ in range(400)]
    else:
        shift = 16 - format.depth if format.layout == "semi-planar" and format.depth > 8 else 0
        special = [0, 1, format.peak // 2, format.peak // 2 + 1, format.peak - 1, format.peak, 0, format.peak]
        levels = [level << shift for level in special * 8 + rng.choices(range(format.peak + 1), k=400)]
    count = format.count_samples(width, height) * frame_count
    return format.create_struct(count).pack(*rng.choices(levels, k=count))


def unpack_samples(format: Format, frames: bytes) -> tuple[float, ...]:
    return format.create_struct(len(frames) // format.create_struct(1).size).unpack(frames)
