"""The command line: runs a range of seeds in parallel and reports the results."""

import argparse
import os
import shlex
import shutil
import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from .exceptions import CONVERSION_ENTRY, RULES, SIMD_ENTRY
from .generator import generate_graph
from .programs import Ffmpeg, Pixjit, write_inputs
from .shrinker import shrink_graph
from .tester import Tester


@dataclass(frozen=True)
class Fuzzer:
    pixjit: Pixjit
    reference: Pixjit | Ffmpeg
    output_directory: Path
    shrinks: bool

    def test_seed(self, seed: int) -> tuple[str, str | None]:
        """Returns the category of the outcome, and a report if it has a mismatch that no entry allows."""
        tester = Tester(self.pixjit, self.reference)
        outcome = tester.test_graph(generate_graph(seed, uses_extensions=isinstance(self.reference, Pixjit)))
        if outcome.mismatch is None:
            return outcome.category, None
        graph = outcome.graph
        if self.shrinks:
            graph = shrink_graph(graph, lambda smaller: tester.test_graph(smaller).category == outcome.category)
        mismatch = tester.compare_graph(graph).mismatch or outcome.mismatch
        directory = self.output_directory / str(seed)
        directory.mkdir(parents=True, exist_ok=True)
        write_inputs(graph, directory)
        lines = [
            f"seed {seed}: {graph.name}: {mismatch.kind}: {mismatch.description}",
            f"cd {shlex.quote(str(directory))}",
            "PIXJIT_POISON=1 " + format_command(self.pixjit.build_command(graph)),
            format_command(self.reference.build_command(graph)),
        ]
        return outcome.category, "\n  ".join(lines)


def format_command(command: list[str]) -> str:
    """Quotes for a POSIX shell. A graph has single quotes, but nothing that is special inside double quotes."""
    return " ".join(f'"{word}"' if "@n0" in word else shlex.quote(word) for word in command)


def parse_seeds(text: str) -> list[int]:
    """Parses a list such as `7,100:200`, in which a range excludes its end."""
    ranges = [[int(bound) for bound in part.split(":", 1)] for part in text.split(",")]
    return [seed for bounds in ranges for seed in (range(*bounds) if len(bounds) == 2 else bounds)]


def find_program(name: str) -> str:
    path = shutil.which(name)
    if path is None:
        raise argparse.ArgumentTypeError(f"`{name}` is not an executable")
    return os.path.abspath(path)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description="Compares pixjit with FFmpeg 9, or with itself, on random graphs.")
    add = parser.add_argument
    add(
        "--seeds", type=parse_seeds, default="0:100", help="such as 7,100:200; ranges exclude their end (default 0:100)"
    )
    add("--jobs", type=int, default=os.cpu_count(), help="graphs to run in parallel (default: the processor count)")
    add("--pixjit", type=find_program, default="pixjit", help="the path of pixjit")
    add("--device", help="pixjit's --device")
    reference = parser.add_mutually_exclusive_group(required=True)
    reference.add_argument("--ffmpeg", type=find_program, help="the path of FFmpeg 9's ffmpeg, as the reference")
    reference.add_argument("--reference-device", help="use pixjit on this device as the reference")
    add("--output-directory", type=Path, default="target/fuzz-graphs", help="for the inputs of graphs that differ")
    add("--no-shrink", action="store_true", help="report each graph as it was generated")
    add("--check-entries", type=Path, metavar="FILE", help="fail unless this differences.md has every quoted entry")
    return parser.parse_args()


def run_fuzzer() -> int:
    """Returns the exit status: 1 if any graph has a mismatch that no entry allows."""
    arguments = parse_arguments()
    if arguments.check_entries:
        text = arguments.check_entries.read_text()
        if missing := [
            entry for entry in [CONVERSION_ENTRY, SIMD_ENTRY, *(rule.entry for rule in RULES)] if entry not in text
        ]:
            sys.exit(f"{arguments.check_entries} lacks these entries: {missing}")
    fuzzer = Fuzzer(
        Pixjit(arguments.pixjit, arguments.device, "actual.raw"),
        Ffmpeg(arguments.ffmpeg)
        if arguments.ffmpeg
        else Pixjit(arguments.pixjit, arguments.reference_device, "expected.raw"),
        arguments.output_directory.resolve(),
        shrinks=not arguments.no_shrink,
    )
    counts: Counter[str] = Counter()
    difference_count = 0
    with ProcessPoolExecutor(arguments.jobs) as executor:
        for category, report in executor.map(fuzzer.test_seed, arguments.seeds):
            counts[category] += 1
            if report:
                difference_count += 1
                print(report, flush=True)
    for category, count in counts.most_common():
        print(f"{count:6} {category}")
    print(f"{counts.total()} graphs, {difference_count} with an unlisted difference")
    if counts["rejected by both"] == counts.total():
        sys.exit("no graph ran; check the programs and the devices")
    return int(difference_count > 0)
