"""Runs a graph through pixjit or FFmpeg, in a directory that holds its inputs."""

import json
import os
import re
import subprocess
from dataclasses import dataclass, field
from fractions import Fraction
from pathlib import Path

from .formats import generate_frames
from .graph import Filter, format_graph, list_filters, list_inputs

TIMEOUT_SECONDS = 60


@dataclass(frozen=True)
class Link:
    """An input or output of a filter, as FFmpeg configured it."""

    format: str
    width: int
    height: int
    colour_tags: tuple[str, str]  # The range and the matrix, with their defaults applied.
    aspect_ratio: Fraction
    time_base: Fraction


@dataclass(frozen=True)
class ConfiguredFilter:
    filter: Filter  # A conversion that FFmpeg inserted is named `auto_scale`.
    inputs: list[Link]
    outputs: list[Link]


@dataclass(frozen=True)
class Frame:
    time: Fraction
    format: str
    size: str
    aspect_ratio: Fraction


@dataclass
class Result:
    status: str  # ok, error, crash or timeout
    log: str
    frames: list[Frame] = field(default_factory=list)
    pixels: bytes = b""
    filters: list[ConfiguredFilter] = field(default_factory=list)  # Only FFmpeg reports these.


def write_inputs(graph: Filter, directory: Path) -> None:
    for index, input in enumerate(list_inputs(graph)):
        frames = generate_frames(input.format, input.width, input.height, input.frame_count, input.seed)
        (directory / f"{index}.raw").write_bytes(frames)


def run_command(command: list[str], directory: Path) -> Result:
    """Runs a command whose last argument is the file that it writes."""
    output_path = directory / command[-1]
    output_path.unlink(missing_ok=True)
    try:
        process = subprocess.run(
            command,
            cwd=directory,
            env=os.environ | {"PIXJIT_POISON": "1"},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=TIMEOUT_SECONDS,
            check=False,
        )
    except subprocess.TimeoutExpired:
        return Result("timeout", "")
    log = process.stderr.decode(errors="replace")
    if process.returncode == 0:
        return Result("ok", log, pixels=output_path.read_bytes())
    return Result("crash" if process.returncode < 0 or "panicked" in log else "error", log)


@dataclass(frozen=True)
class Pixjit:
    path: str
    device: str | None
    output_name: str

    def build_command(self, graph: Filter) -> list[str]:
        command = [
            self.path,
            "run",
            "--no-cache",
            "--print-frames",
            *(["--device", self.device] if self.device else []),
        ]
        for index, input in enumerate(list_inputs(graph)):
            command += ["--raw", f"{input.format.name}:{input.width}x{input.height}@{input.rate}", "-i", f"{index}.raw"]
        return [*command, "-g", format_graph(graph), "-o", self.output_name]

    def run_graph(self, graph: Filter, directory: Path) -> Result:
        result = run_command(self.build_command(graph), directory)
        if result.status == "error" and "the graph produced no frames" in result.log:
            return Result("ok", result.log)
        for pts, time_base, format, size, aspect in re.findall(
            r"note: frame (\S+) (\S+) (\S+) (\S+) (\S+)", result.log
        ):
            result.frames.append(Frame(int(pts) * Fraction(time_base), format, size, Fraction(aspect)))
        return result


@dataclass(frozen=True)
class Ffmpeg:
    path: str
    uses_simd: bool = True

    def build_command(self, graph: Filter) -> list[str]:
        command = [
            self.path,
            "-hide_banner",
            "-nostats",
            "-v",
            "level+info",
            "-y",
            *([] if self.uses_simd else ["-cpuflags", "0"]),
        ]
        for index, input in enumerate(list_inputs(graph)):
            command += ["-f", "rawvideo", "-pix_fmt", input.format.name, "-s", f"{input.width}x{input.height}"]
            command += ["-framerate", input.rate, "-i", f"{index}.raw"]
        command += ["-print_graphs_file", "graph.json", "-print_graphs_format", "json", "-filter_complex_threads", "1"]
        # Raw frames have square pixels in pixjit, and an unknown aspect ratio in FFmpeg.
        text = format_graph(graph)
        uses = re.findall(r"\[(\d+)\]", text)
        for use, index in enumerate(uses):
            text = text.replace(f"[{index}]", f"[i{use}]", 1)
        text = "".join(f"[{index}]setsar=1[i{use}];" for use, index in enumerate(uses)) + text
        command += ["-filter_complex", text + ",showinfo=checksum=0", "-fps_mode", "passthrough"]
        return [*command, "-threads", "1", "-f", "rawvideo", "expected.raw"]

    def run_graph(self, graph: Filter, directory: Path) -> Result:
        result = run_command(self.build_command(graph), directory)
        if result.status != "ok":
            return result
        result.filters = read_configured_filters(graph, directory / "graph.json")
        # The link's aspect ratio is the one that filters use. `crop` does not copy it to its frames.
        output = next(configured for configured in result.filters if configured.filter == graph).outputs[0]
        for pts, format, size in re.findall(r" pts: *(\S+) .* fmt:(\S+) .* s:(\S+)", result.log):
            time = Fraction(-1) if pts == "NOPTS" else int(pts) * output.time_base
            result.frames.append(Frame(time, format, size, output.aspect_ratio))
        return result


def parse_link(link: dict[str, str]) -> Link:
    colour_tags = (link.get("color_range", "tv"), link.get("color_space", "bt470bg"))
    numerator, denominator = map(int, link["sar"].split(":"))
    aspect_ratio = Fraction(numerator, denominator or 1)
    time_base = Fraction(link["sample_rate"])
    return Link(link["format"], int(link["width"]), int(link["height"]), colour_tags, aspect_ratio, time_base)


def read_configured_filters(graph: Filter, path: Path) -> list[ConfiguredFilter]:
    filters = list_filters(graph)
    configured = []
    for entry in json.loads(path.read_text())["graphs"][0].get("filters", []):
        sides = [entry["filter_inputs"], entry["filter_outputs"]]
        identifier = (sides[0] + sides[1])[0]["filter_id"]
        inputs, outputs = ([parse_link(link) for link in side] for side in sides)
        if match := re.search(r"_n(\d+)$", identifier):
            configured.append(ConfiguredFilter(filters[int(match[1])], inputs, outputs))
        elif "auto_scale" in identifier:
            configured.append(ConfiguredFilter(Filter("auto_scale"), inputs, outputs))
    return configured
