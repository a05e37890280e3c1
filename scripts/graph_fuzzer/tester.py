"""Tests one graph: compares the programs, finds the filter at which a mismatch starts, and classifies it."""

import tempfile
from dataclasses import dataclass, field, replace
from pathlib import Path

from .comparison import Mismatch, find_mismatch
from .exceptions import CONVERSION_ENTRY, SIMD_ENTRY, Case, find_entry, is_lossy_conversion
from .graph import Filter, Input, list_filters
from .programs import Ffmpeg, Pixjit, Result, write_inputs

PIXEL_KINDS = ("pixels", "NaN bits")


@dataclass(frozen=True)
class Comparison:
    actual: Result
    expected: Result
    mismatch: Mismatch | None

    def is_explained_by_conversion(self) -> bool:
        is_pixels = self.mismatch is not None and self.mismatch.kind in PIXEL_KINDS
        return is_pixels and any(map(is_lossy_conversion, self.expected.filters))


@dataclass(frozen=True)
class Outcome:
    category: str  # A line of the summary.
    graph: Filter  # The part of the graph that decided the outcome.
    mismatch: Mismatch | None = None  # Set if no entry allows it.


@dataclass
class Tester:
    pixjit: Pixjit
    reference: Pixjit | Ffmpeg
    results: dict[tuple[Pixjit | Ffmpeg, Filter], Result] = field(default_factory=dict)

    def run_graph(self, program: Pixjit | Ffmpeg, graph: Filter) -> Result:
        if (program, graph) not in self.results:
            with tempfile.TemporaryDirectory(prefix="fuzz-graphs-") as directory:
                write_inputs(graph, Path(directory))
                result = program.run_graph(graph, Path(directory))
                # FFmpeg occasionally hangs on a graph that it runs at the next attempt.
                if result.status == "timeout" and isinstance(program, Ffmpeg):
                    result = program.run_graph(graph, Path(directory))
                self.results[program, graph] = result
        return self.results[program, graph]

    def compare_graph(self, graph: Filter) -> Comparison:
        actual = self.run_graph(self.pixjit, graph)
        expected = self.run_graph(self.reference, graph)
        return Comparison(actual, expected, find_mismatch(actual, expected))

    def find_origin(self, graph: Filter, kind: str) -> Filter:
        """Returns the first filter whose output differs. Different pixels cannot cause another kind of mismatch."""
        for filter in list_filters(graph):
            mismatch = self.compare_graph(filter).mismatch if filter.inputs else None
            if mismatch and (mismatch.kind not in PIXEL_KINDS or kind in (*PIXEL_KINDS, "reference crash")):
                return filter
        return graph

    def test_graph(self, graph: Filter) -> Outcome:
        comparison = self.compare_graph(graph)
        if comparison.mismatch is None:
            return Outcome("identical" if comparison.actual.status == "ok" else "rejected by both", graph)
        mismatch = comparison.mismatch
        if not comparison.is_explained_by_conversion():
            graph = self.find_origin(graph, mismatch.kind)
            comparison = self.compare_graph(graph)
            mismatch = comparison.mismatch or mismatch
        if comparison.is_explained_by_conversion():
            return Outcome(f"listed: {CONVERSION_ENTRY}", graph)
        if isinstance(self.reference, Ffmpeg):
            nodes = [Filter("null", inputs=(node,)) if isinstance(node, Input) else node for node in graph.inputs]
            inputs = [self.run_graph(self.pixjit, node) for node in nodes]
            if entry := find_entry(Case(graph, inputs, comparison.actual, comparison.expected, mismatch)):
                return Outcome(f"listed: {entry}", graph)
            portable = self.run_graph(replace(self.reference, uses_simd=False), graph)
            remaining = find_mismatch(comparison.actual, portable)
            if remaining is None or find_entry(Case(graph, inputs, comparison.actual, portable, remaining)):
                return Outcome(f"listed: {SIMD_ENTRY}", graph)
        return Outcome(f"DIFFERENT: {mismatch.kind}", graph, mismatch)
