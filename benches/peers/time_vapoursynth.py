"""Times VapourSynth for the `frames` benchmark: SIZE NAME... prints each name and its microseconds."""

import random
import statistics
import sys
import time
from collections.abc import Callable
from typing import Any

import vapoursynth as vs  # type: ignore[import-not-found]

std, resize, akarin = vs.core.std, vs.core.resize, vs.core.akarin
WIDTH, HEIGHT = map(int, sys.argv[1].split("x"))
FRAME_COUNT = 1000
POINT = "x 0.8 * 16 +"
RGB = {"format": vs.RGB24, "matrix_in_s": "709"}
BLUR = [1, 4, 13, 32, 60, 88, 100, 88, 60, 32, 13, 4, 1]


def make_source(on_gpu: bool, divisor: int = 1) -> Any:
    """Returns a clip that repeats one frame of non-uniform samples."""
    blank = std.BlankClip(width=WIDTH // divisor, height=HEIGHT // divisor, format=vs.YUV420P8, length=1)
    frame = akarin.Expr(blank, "X Y * X 5 * + 251 %")
    return std.Loop(std.GPUUpload(frame) if on_gpu else frame, 4 * FRAME_COUNT)


def time_call(operation: Callable[[], object]) -> float:
    start = time.perf_counter()
    operation()
    return (time.perf_counter() - start) * 1e6


def time_sustained(clip: Any) -> float:
    """Returns the best of three runs. Each ends by downloading one frame, so that the GPU has finished."""

    def time_run(part: Any) -> float:
        last = std.GPUDownload(part) if part.gpu_resident else part
        elapsed = time_call(lambda: (sum(1 for _ in part[:-1].frames()), last.get_frame(FRAME_COUNT - 1)))
        return elapsed / FRAME_COUNT

    return min(time_run(clip[start : start + FRAME_COUNT]) for start in range(0, 3 * FRAME_COUNT, FRAME_COUNT))


def time_new_formula() -> float:
    """Returns the median time to the first frame of a formula with six new terms."""
    clip = make_source(True)

    def get_first_frame() -> None:
        terms = [f"x {random.random():.6f} * {random.choice(['sin', 'cos'])} {random.choice('+-')}" for _ in range(6)]
        std.Expr(clip, " ".join(["x", *terms])).get_frame(0)

    return statistics.median(time_call(get_first_frame) for _ in range(11))


CLIPS: dict[str, Callable[[], Any]] = {
    "Vulkan Expr": lambda: std.Expr(make_source(True), POINT),
    "Vulkan Lanczos down": lambda: resize.Lanczos(make_source(True), WIDTH // 2, HEIGHT // 2),
    "Vulkan Lanczos up": lambda: resize.Lanczos(make_source(True, 2), WIDTH, HEIGHT),
    "Vulkan to RGB": lambda: resize.Bicubic(make_source(True), **RGB),
    "Vulkan blur": lambda: std.Convolution(make_source(True), BLUR, mode="hv"),
    "Vulkan chain": lambda: std.Expr(
        resize.Lanczos(std.Expr(make_source(True), POINT), WIDTH // 2, HEIGHT // 2, **RGB), "x 255 / 0.9 pow 255 *"
    ),
    "Vulkan Expr round trip": lambda: std.GPUDownload(std.Expr(std.GPUUpload(make_source(False)), POINT)),
    "CPU Expr": lambda: std.Expr(make_source(False), POINT),
    "akarin vignette": lambda: akarin.Expr(
        make_source(False), "X width 2 / - dup * Y height 2 / - dup * + sqrt 2500 / cos x *"
    ),
    "akarin nearest warp": lambda: akarin.Expr(make_source(False), "Y 20 / sin 10 * X + X 20 / cos 10 * Y + x[]"),
}

for name in dict.fromkeys(sys.argv[2:]):
    print(name, time_new_formula() if name == "Vulkan Expr new formula" else time_sustained(CLIPS[name]()), sep="\t")
