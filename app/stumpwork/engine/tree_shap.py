"""Exact Shapley values of trees, for the game that path-dependent TreeSHAP plays.

In that game a row follows the splits on known features, and goes both ways at the others, by cover
(Lundberg and others, 2020). On the path to a leaf, let z be the share of the cover that a feature's
splits keep, and o be 1 if the row agrees with all of them, else 0. The leaf gives feature i

    value * (o_i - z_i) * integral over t from 0 to 1 of the product over j != i of f_j(t),
    where f_j(t) = z_j + (o_j - z_j) t.

That is a polynomial, so Gauss-Legendre quadrature is exact. One walk carries the whole product down
at each point t, and sums of leaves up. A row costs nodes * depth / 2 steps, not leaves * depth^2.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from stumpwork.budget import stop_if_abandoned
from stumpwork.engine.arrays import Array, Floats, Ints, Rows
from stumpwork.engine.binning import Binned, read_codes
from stumpwork.engine.compiling import kernel, routine, step
from stumpwork.engine.split_predicate import empty_marks, to_sides
from stumpwork.engine.threads import over_rows
from stumpwork.engine.trees import LEAF, Trees
from stumpwork.errors import TooLargeError

_MOST_BLOCK_ROWS = 256
_CACHED_CELLS, _MOST_CELLS = 2**16, 2**24
_STEPS_PER_THREAD, _STEPS_BETWEEN_CHECKS = 200_000, 200_000_000
_LOOP_STEPS = 11  # to start a loop over a block, which with many classes may be one row


class _Path(NamedTuple):
    """By depth, the way from the root to the node in hand. The last axis is a block of rows."""

    node: Ints
    n_children_done: Ints
    earlier: Ints  # the depth that the last split on the same feature led to, or 0
    z: Floats
    o: Floats
    sides: Rows
    product: Floats  # (depth, points, rows)
    below: Floats  # (depth, outputs, points, rows): the sum over leaves of value * product
    latest: Ints  # by feature, what `earlier` would be for a split on it
    rows: Rows
    marks: Array


class TreeShap:
    """For a weighted sum of trees. A round's trees take turns, each adding to its own outputs."""

    def __init__(self, trees: Trees, weights: Floats, feature_of_column: Ints) -> None:
        self._trees, self._weights, self._feature_of = trees, weights, feature_of_column
        self._n_features = int(feature_of_column.max()) + 1
        self.base = np.zeros(trees.n_trees // len(weights) * trees.values.shape[1])
        depths, reach = np.empty(len(trees.column), np.int64), np.empty(len(trees.column))
        _measure(trees, weights, depths, reach, self.base)
        self._n_levels = int(depths.max()) + 1
        self._n_points = max(1, (min(self._n_levels - 1, self._n_features) + 1) // 2)
        per_node = self._n_points * (trees.values.shape[1] + 1)
        cells_per_row = self._n_levels * per_node
        self._block = min(max(_CACHED_CELLS // cells_per_row, 1), _MOST_BLOCK_ROWS)
        self.steps_per_row = int(len(trees.column) * per_node * (1 + _LOOP_STEPS / self._block))
        if cells_per_row > _MOST_CELLS:
            raise TooLargeError(
                "too_large", "The model's trees are too deep to explain. Train with a max_depth."
            )

    def contributions(self, binned: Binned) -> Floats:
        """Shape (n_outputs, n_features, n_rows)."""
        n_rows = binned.codes.shape[1]
        found = np.zeros((len(self.base), self._n_features, n_rows))
        model = self._trees, self._weights, self._feature_of, _quadrature(self._n_points)
        block, n_trees = self._block, self._trees.n_trees
        n_at_once = max(n_trees * _STEPS_BETWEEN_CHECKS // (self.steps_per_row * block), 1)

        def explain(first: int, end: int) -> None:
            path = None
            for start in range(first, end, block):
                if path is None or end - start < block:
                    path = self._path(min(block, end - start))
                for tree in range(0, n_trees, n_at_once):
                    stop_if_abandoned()
                    some = tree, min(tree + n_at_once, n_trees)
                    _explain_block(*model, *some, binned, start, path, found)

        over_rows(explain, n_rows, _STEPS_PER_THREAD // self.steps_per_row)
        return found

    def _path(self, n_rows: int) -> _Path:
        n_levels, n_outputs = self._n_levels, self._trees.values.shape[1]
        return _Path(
            node=np.zeros(n_levels, np.int64),
            n_children_done=np.zeros(n_levels, np.int64),
            earlier=np.zeros(n_levels, np.int64),
            z=np.ones(n_levels),
            o=np.ones((n_levels, n_rows)),
            sides=np.empty((n_levels, n_rows), np.uint32),
            product=np.ones((n_levels, self._n_points, n_rows)),
            below=np.zeros((n_levels, n_outputs, self._n_points, n_rows)),
            latest=np.zeros(self._n_features, np.int64),
            rows=np.empty(n_rows, np.uint32),
            marks=empty_marks(),
        )


@cache
def _quadrature(n_points: int) -> Floats:
    """Points between 0 and 1, and their weights."""
    points, weights = np.polynomial.legendre.leggauss(n_points)
    return np.array([(points + 1) / 2, weights / 2])


@kernel
def _measure(trees: Trees, weights: Floats, depths: Ints, reach: Floats, base: Floats) -> None:
    """Write each node's depth, and add up the outputs that are expected with no feature known."""
    n_turns, n_outputs = (len(trees.starts) - 1) // len(weights), trees.values.shape[1]
    for tree in range(len(trees.starts) - 1):
        root = trees.starts[tree, 0]
        depths[root], reach[root] = 0, weights[tree // n_turns]
        for node in range(root, trees.starts[tree + 1, 0]):
            if trees.column[node] == LEAF:
                values = trees.values[trees.starts[tree, 1] + trees.child[node]]
                for output in range(n_outputs):
                    base[tree % n_turns * n_outputs + output] += reach[node] * values[output]
                continue
            left = root + trees.child[node]
            for side in range(2):
                depths[left + side] = depths[node] + 1
                reach[left + side] = reach[node] * _share(trees.cover, left, side)


@kernel
def _explain_block(
    trees: Trees,
    weights: Floats,
    feature_of: Ints,
    points: Floats,
    first_tree: int,
    end_tree: int,
    binned: Binned,
    start: int,
    path: _Path,
    found: Floats,
) -> None:
    """Add to `found` for the rows from `start`. Assumes that no node has two parents."""
    n_turns, n_outputs = (len(trees.starts) - 1) // len(weights), trees.values.shape[1]
    for i in range(len(path.rows)):
        path.rows[i] = start + i
    for tree in range(first_tree, end_tree):
        root, weight = trees.starts[tree, 0], weights[tree // n_turns]
        categories = trees.categories[trees.starts[tree, 2] : trees.starts[tree + 1, 2]]
        depth = 0
        path.node[0], path.n_children_done[0] = root, 0
        while True:
            node, side = path.node[depth], path.n_children_done[depth]
            column = trees.column[node]
            if column != LEAF and side < 2:
                if side == 0:
                    sides = path.sides[depth]
                    read_codes(binned, column, path.rows, sides)
                    to_sides(sides, trees.cut[node], trees.flags[node], categories, path.marks)
                left, feature = root + trees.child[node], feature_of[column]
                path.n_children_done[depth] += 1
                depth += 1
                path.node[depth], path.n_children_done[depth] = left + side, 0
                path.earlier[depth], path.latest[feature] = path.latest[feature], depth
                _go_down(path, depth, side, _share(trees.cover, left, side), points[0])
                continue
            if depth == 0:
                break
            feature = feature_of[trees.column[path.node[depth - 1]]]
            for output in range(n_outputs):
                sums, factor = path.below[depth, output], 1.0
                if column == LEAF:
                    value = trees.values[trees.starts[tree, 1] + trees.child[node], output]
                    sums, factor = path.product[depth], weight * value
                credit = found[tree % n_turns * n_outputs + output, feature, start:]
                _go_up(path, depth, sums, factor, points, path.below[depth - 1, output], credit)
            path.latest[feature] = path.earlier[depth]
            depth -= 1


@step
def _share(cover: Array, left: int, side: int) -> float:
    both = np.float64(cover[left]) + np.float64(cover[left + 1])
    return float(cover[left + side] / both) if both > 0 else 0.5


@routine
def _go_down(path: _Path, depth: int, side: int, share: float, points: Floats) -> None:
    """Swap the feature's f in the product for its new one."""
    o, o_before, sides = path.o[depth], path.o[path.earlier[depth]], path.sides[depth - 1]
    z_before = path.z[path.earlier[depth]]
    z = path.z[depth] = z_before * share
    for i in range(len(o)):
        o[i] = o_before[i] * (sides[i] == side)
    for point in range(len(points)):
        t = points[point]
        over_before = 1 / (z_before + (1 - z_before) * t)
        if_agrees, if_leaves = (z + (1 - z) * t) * over_before, z * (1 - t) * over_before
        product, above = path.product[depth, point], path.product[depth - 1, point]
        for i in range(len(o)):
            ratio = o[i] * if_agrees + (o_before[i] - o[i]) * if_leaves + (1 - o_before[i]) * share
            product[i] = above[i] * ratio


@routine
def _go_up(
    path: _Path,
    depth: int,
    sums: Floats,
    factor: float,
    points: Floats,
    above: Floats,
    credit: Floats,
) -> None:
    """Credit the feature with (o - z) / f of these leaves, less what its earlier split will."""
    o, o_before = path.o[depth], path.o[path.earlier[depth]]
    z, z_before = path.z[depth], path.z[path.earlier[depth]]
    is_first = path.n_children_done[depth - 1] == 1
    for point in range(points.shape[1]):
        t, weight = points[0, point], points[1, point] * factor
        before = (1 - z_before) / (z_before + (1 - z_before) * t)
        if_agrees = weight * ((1 - z) / (z + (1 - z) * t) - before)
        if_leaves = weight * (-1 / (1 - t) - before)
        own, parent = sums[point], above[point]
        for i in range(len(o)):
            credit[i] += own[i] * (o[i] * if_agrees + (o_before[i] - o[i]) * if_leaves)
        for i in range(len(o)):
            parent[i] = factor * own[i] + (0.0 if is_first else parent[i])
