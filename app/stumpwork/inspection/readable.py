"""A tree in the dataset's own terms."""

from collections import deque
from typing import Any, Literal

from pydantic import BaseModel, Field

from stumpwork.engine.binning import LARGEST, Bins
from stumpwork.engine.trees import CATEGORICAL, LEAF, MISSING_RIGHT, Trees, count_leaves
from stumpwork.errors import listing
from stumpwork.features.encoding import TableEncoder
from stumpwork.reading.cells import Label


class _Node(BaseModel):
    id: int = Field(description="The root is 0.")
    cover: float = Field(description="Its share of the weight that the tree was fitted under.")


class SplitNode(_Node):
    rule: str = Field(description="In words. Rows that meet it go left.")
    feature: str = Field(description="The column.")
    part: str | None = Field(description="Of a date: `month`, `weekday` (Monday is 1) or `hour`.")
    operator: Literal["<=", "in", "not in", "is present", "is missing"] = Field(
        description="The test."
    )
    threshold: float | None = Field(description="For `<=`. A date is in seconds since 1970.")
    categories: list[str] | None = Field(description="For `in` and `not in`.")
    missing: Literal["left", "right"] = Field(description="Where missing and unseen values go.")
    left: int = Field(description="The left child's id.")
    right: int = Field(description="The right child's id.")


class LeafNode(_Node):
    prediction: Label = Field(description="Its class or value.")
    values: list[float] | None = Field(
        description="By class: its shares, its vote, or in real AdaBoost its confidences."
    )


class ReadableTree(BaseModel):
    n_leaves: int = Field(description="Leaves in the whole tree.")
    truncated: bool = Field(description="Whether `max_nodes` left some nodes out.")
    text: list[str] = Field(description="The tree as indented lines.")
    nodes: list[SplitNode | LeafNode] = Field(description="Level by level from the root.")


def readable_tree(
    tree: Trees, encoder: TableEncoder, bins: Bins, classes: list[Label], max_nodes: int
) -> ReadableTree:
    nodes: dict[int, SplitNode | LeafNode] = {}
    waiting = deque([0])
    while waiting and len(nodes) < max_nodes:
        at = waiting.popleft()
        if tree.column[at] == LEAF:
            nodes[at] = _leaf(tree, at, classes)
        else:
            nodes[at] = split = _split(tree, at, encoder, bins)
            waiting += split.left, split.right
    return ReadableTree(
        n_leaves=count_leaves(tree),
        truncated=bool(waiting),
        text=_lines(nodes),
        nodes=list(nodes.values()),
    )


def _leaf(tree: Trees, at: int, classes: list[Label]) -> LeafNode:
    values = tree.values[tree.child[at]]
    return LeafNode(
        id=at,
        cover=float(f"{tree.cover[at]:.6g}"),
        prediction=classes[values.argmax()] if classes else float(values[0]),
        values=values.tolist() if classes else None,
    )


def _split(tree: Trees, at: int, encoder: TableEncoder, bins: Bins) -> SplitNode:
    index, part = encoder.layout[tree.column[at]]
    feature = encoder.features[index]
    threshold = float(bins.edges[tree.column[at], (int(tree.cut[at]) - 1) % 256])
    missing_right = bool(tree.flags[at] & MISSING_RIGHT)
    test: dict[str, Any] = {"operator": "<=", "threshold": threshold, "categories": None}
    if tree.flags[at] & CATEGORICAL:
        start = int(tree.cut[at]) + 1
        codes = tree.categories[start : start + int(tree.categories[start - 1])]
        names = [feature.decode(code) for code in codes]
        operator = "in" if missing_right else "not in"
        test = {"operator": operator, "threshold": None, "categories": names}
        words = f"{operator} {{{listing(names)}}}"
    elif threshold == LARGEST:
        words = "is present" if missing_right else "is missing"
        test = {"operator": words, "threshold": None, "categories": None}
    else:
        words = f"<= {threshold:.15g}" if part else feature.describe_split(threshold)
    return SplitNode(
        id=at,
        cover=float(f"{tree.cover[at]:.6g}"),
        rule=f"{part} of {feature.name} {words}" if part else f"{feature.name} {words}",
        feature=feature.name,
        part=part,
        missing="right" if missing_right else "left",
        left=int(tree.child[at]),
        right=int(tree.child[at]) + 1,
        **test,
    )


def _lines(nodes: dict[int, SplitNode | LeafNode]) -> list[str]:
    lines = []
    waiting: list[tuple[int, int | None]] = [(0, 0)]  # depth, and a node or None for "else"
    while waiting:
        depth, at = waiting.pop()
        node = None if at is None else nodes.get(at)
        if isinstance(node, SplitNode):
            words = f"if {node.rule}{' or missing' if node.missing == 'left' else ''}:"
            waiting += (depth + 1, node.right), (depth, None), (depth + 1, node.left)
        elif isinstance(node, LeafNode):
            words = f"predict {node.prediction!r}"
        else:
            words = "else:" if at is None else "..."
        lines.append("  " * min(depth, 50) + words)
    return lines
