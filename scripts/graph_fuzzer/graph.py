"""Immutable graphs and formulas, and their text."""

from collections import Counter
from dataclasses import dataclass

from .formats import Format


@dataclass(frozen=True)
class Formula:
    template: str  # It has one `{}` for each operand.
    operands: tuple["Formula", ...] = ()

    def __str__(self) -> str:
        return self.template.format(*self.operands)


@dataclass(frozen=True)
class Input:
    """A file of raw frames."""

    format: Format
    width: int
    height: int
    rate: str
    frame_count: int
    seed: int


@dataclass(frozen=True)
class Filter:
    """A filter and everything upstream of it. Equal nodes in one graph are a single node, followed by `split`."""

    name: str
    options: tuple[tuple[str, str | Formula], ...] = ()
    inputs: tuple["Filter | Input", ...] = ()

    def get_option(self, key: str, default: str = "") -> str:
        return str(dict(self.options).get(key, default))


Node = Filter | Input


def list_nodes(root: Node) -> list[Node]:
    """Returns each distinct node once, after its inputs."""
    upstream = [node for input in root.inputs for node in list_nodes(input)] if isinstance(root, Filter) else []
    return list(dict.fromkeys([*upstream, root]))


def list_inputs(root: Node) -> list[Input]:
    return [node for node in list_nodes(root) if isinstance(node, Input)]


def list_filters(root: Node) -> list[Filter]:
    return [node for node in list_nodes(root) if isinstance(node, Filter)]


def format_graph(root: Filter) -> str:
    """Returns the graph's text. Each filter's instance name is `n` and its index in `list_filters`."""
    filters = list_filters(root)
    use_counts = Counter(input for filter in filters for input in filter.inputs)
    labels: dict[Node, list[str]] = {
        input: [f"[{index}]"] * use_counts[input] for index, input in enumerate(list_inputs(root))
    }
    text = ""
    for index, filter in enumerate(filters):
        input_labels = "".join(labels[input].pop() for input in filter.inputs)
        if index > 0 and len(filter.inputs) == 1 and input_labels == f"[n{index - 1}]":
            text = text.removesuffix(input_labels) + ","
        else:
            text += (";" if text else "") + input_labels
        options = [f"{key}='{value}'" if "," in str(value) else f"{key}={value}" for key, value in filter.options]
        text += f"{filter.name}@n{index}" + ("=" if options else "") + ":".join(options)
        use_count = use_counts[filter]
        labels[filter] = [f"[n{index}{f'_{use}' if use else ''}]" for use in range(use_count)]
        text += (f",split={use_count}" if use_count > 1 else "") + "".join(labels[filter])
    return text
