"""Finds the first mismatch between the results of two programs."""

import re
from dataclasses import dataclass

from .formats import FORMATS, unpack_samples
from .programs import Result


@dataclass(frozen=True)
class Mismatch:
    kind: str  # A status such as `error` or `reference crash`, a field of `Frame`, `frame count` or `pixels`.
    description: str
    max_error: float = 0  # In code values. For floats above 1, it is relative.
    error_count: int = 0


def summarise_status(result: Result) -> str:
    lines = [line for line in result.log.splitlines() if re.search(r"^error|^thread|\[(error|fatal)\]", line)]
    return result.status + (f" ({lines[0]})" if lines and result.status != "ok" else "")


def find_mismatch(actual: Result, expected: Result) -> Mismatch | None:
    if actual.status != "ok" or expected.status != "ok":
        if actual.status == expected.status == "error":
            return None
        is_reference_failure = actual.status == "ok" or (actual.status == "error" and expected.status != "ok")
        kind = f"reference {expected.status}" if is_reference_failure else actual.status
        return Mismatch(kind, f"{summarise_status(actual)}, expected {summarise_status(expected)}")
    if len(actual.frames) != len(expected.frames):
        return Mismatch("frame count", f"{len(actual.frames)}, expected {len(expected.frames)}")
    for kind in ("time", "size", "format", "aspect_ratio"):
        for index, frames in enumerate(zip(actual.frames, expected.frames, strict=True)):
            actual_value, expected_value = (getattr(frame, kind) for frame in frames)
            if actual_value != expected_value:
                return Mismatch(kind, f"{actual_value} in frame {index}, expected {expected_value}")
    if actual.pixels == expected.pixels:
        return None
    if len(actual.pixels) != len(expected.pixels):
        return Mismatch("frame count", f"{len(actual.pixels)} bytes, expected {len(expected.pixels)}")
    return compare_pixels(actual, expected)


def compare_pixels(actual: Result, expected: Result) -> Mismatch:
    format = FORMATS[actual.frames[0].format]
    pairs = list(zip(unpack_samples(format, actual.pixels), unpack_samples(format, expected.pixels), strict=True))
    # `repr` distinguishes the signs of zero, but not those of NaN.
    indices = [index for index, (first, second) in enumerate(pairs) if repr(first) != repr(second)]
    if not indices:
        return Mismatch("NaN bits", "the sign or payload of a NaN differs")
    differing = (pairs[index] for index in indices)
    errors = [abs(first - second) / (max(1, abs(second)) if format.is_float else 1) for first, second in differing]
    max_error = max(error if error >= 0 else float("inf") for error in errors)
    frame_index, sample_index = divmod(indices[0], len(pairs) // len(actual.frames))
    description = (
        f"{len(indices)} of {len(pairs)} samples of {format.name} {actual.frames[0].size} differ by up to {max_error:g}; "
        f"sample {sample_index} of frame {frame_index} is {pairs[indices[0]][0]}, expected {pairs[indices[0]][1]}"
    )
    return Mismatch("pixels", description, max_error, len(indices))
