"""Reduces a graph to a smaller one that still has a property."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from .formats import FORMATS
from .graph import Filter, Formula, Input, Node, list_filters, list_inputs

MAX_ATTEMPTS = 100


def shrink_graph(graph: Filter, is_failing: Callable[[Filter], bool]) -> Filter:
    attempted = {graph}
    while len(attempted) < MAX_ATTEMPTS:
        for candidate in list_smaller_graphs(graph):
            if isinstance(candidate, Filter) and candidate not in attempted and len(attempted) < MAX_ATTEMPTS:
                attempted.add(candidate)
                if is_failing(candidate):
                    graph = candidate
                    break
        else:
            break
    return graph


def map_nodes(node: Node, transform: Callable[[Node], Node]) -> Node:
    """Applies `transform` to each node, and then to the inputs of its result."""
    node = transform(node)
    if isinstance(node, Input):
        return node
    return replace(node, inputs=tuple(map_nodes(input, transform) for input in node.inputs))


def replace_node(graph: Node, old: Node, new: Node) -> Node:
    return map_nodes(graph, lambda node: new if node == old else node)


def replace_in_inputs(graph: Node, key: str, old: object, new: object) -> Node:
    """Changes an attribute in all the inputs that have the same value, since filters may require them to match."""
    changes: dict[str, Any] = {key: new}
    return map_nodes(
        graph,
        lambda node: replace(node, **changes) if isinstance(node, Input) and getattr(node, key) == old else node,
    )


def list_smaller_graphs(graph: Filter) -> Iterator[Node]:
    """Yields the largest reductions first."""
    filters = list_filters(graph)
    yield from filters[:-1]
    for filter in filters:
        yield from (replace_node(graph, filter, input) for input in filter.inputs)
    for filter in filters:
        for index, (key, value) in enumerate(filter.options):
            before, after = filter.options[:index], filter.options[index + 1 :]
            # A source without a duration would never end.
            if filter.inputs:
                yield replace_node(graph, filter, replace(filter, options=before + after))
            for formula in list_smaller_formulas(value) if isinstance(value, Formula) else ():
                yield replace_node(graph, filter, replace(filter, options=(*before, (key, formula), *after)))
    for input in list_inputs(graph):
        for name in ("gray", "yuv444p", "yuv420p"):
            if input.format.name == name:
                break
            yield replace_in_inputs(graph, "format", input.format, FORMATS[name])
        yield replace_in_inputs(graph, "rate", input.rate, "25")
        for key in ("frame_count", "width", "height"):
            value = getattr(input, key)
            yield from (replace_in_inputs(graph, key, value, new) for new in (1, 4, value // 2) if 0 < new < value)


def list_smaller_formulas(formula: Formula) -> Iterator[Formula]:
    yield from formula.operands
    for index, operand in enumerate(formula.operands):
        for smaller in list_smaller_formulas(operand):
            yield replace(formula, operands=(*formula.operands[:index], smaller, *formula.operands[index + 1 :]))
