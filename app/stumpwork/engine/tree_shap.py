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
from stumpwork.engine.split_predicate import empty_category_table, route_codes
from stumpwork.engine.threads import map_row_ranges
from stumpwork.engine.trees import LEAF, Trees
from stumpwork.errors import TooLargeError

_MAX_BLOCK_ROWS = 256
_CACHED_CELLS, _MAX_CELLS = 2**16, 2**24
_STEPS_PER_THREAD, _STEPS_BETWEEN_CHECKS = 200_000, 200_000_000
_LOOP_STEPS = 11  # to start a loop over a block, which with many classes may be one row


class _Path(NamedTuple):
    """By depth, the way from the root to the node in hand. The last axis is a block of rows."""

    node: Ints
    n_children_done: Ints
    earlier: Ints  # the depth that the last split on the same feature led to, or 0
    z: Floats  # (depth,): of the feature split on to get here, as in the formula
    o: Floats  # (depth, rows): likewise
    goes_right: Rows  # (depth, rows)
    product: Floats  # (depth, points, rows)
    below: Floats  # (depth, outputs, points, rows): the sum over leaves of value * product
    latest: Ints  # by feature, what `earlier` would be for a split on it
    rows: Rows
    category_table: Array


class TreeShap:
    """For a weighted sum of trees, with outputs as in `sum_leaf_values`, flattened."""

    def __init__(self, trees: Trees, weights: Floats, feature_of_column: Ints) -> None:
        self._trees, self._weights, self._feature_of = trees, weights, feature_of_column
        self._n_features = int(feature_of_column.max()) + 1
        self.base = np.zeros(trees.n_trees // len(weights) * trees.values.shape[1])
        depths, reach = np.empty(len(trees.column), np.int64), np.empty(len(trees.column))
        _depths_and_base(trees, weights, depths, reach, self.base)
        self._n_levels = int(depths.max()) + 1
        self._n_points = max(1, (min(self._n_levels - 1, self._n_features) + 1) // 2)
        per_node = self._n_points * (trees.values.shape[1] + 1)
        cells_per_row = self._n_levels * per_node
        self._block = min(max(_CACHED_CELLS // cells_per_row, 1), _MAX_BLOCK_ROWS)
        self.steps_per_row = int(len(trees.column) * per_node * (1 + _LOOP_STEPS / self._block))
        if cells_per_row > _MAX_CELLS:
            raise TooLargeError(
                "too_large", "The model's trees are too deep to explain. Train with a max_depth."
            )

    def contributions(self, binned: Binned) -> Floats:
        """The Shapley values, shape (n_outputs, n_features, n_rows)."""
        n_rows = binned.codes.shape[1]
        phi = np.zeros((len(self.base), self._n_features, n_rows))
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
                    tree_range = tree, min(tree + n_at_once, n_trees)
                    _explain_block(*model, *tree_range, binned, start, path, phi)

        map_row_ranges(explain, n_rows, _STEPS_PER_THREAD // self.steps_per_row)
        return phi

    def _path(self, n_rows: int) -> _Path:
        n_levels, n_outputs = self._n_levels, self._trees.values.shape[1]
        return _Path(
            node=np.zeros(n_levels, np.int64),
            n_children_done=np.zeros(n_levels, np.int64),
            earlier=np.zeros(n_levels, np.int64),
            z=np.ones(n_levels),
            o=np.ones((n_levels, n_rows)),
            goes_right=np.empty((n_levels, n_rows), np.uint32),
            product=np.ones((n_levels, self._n_points, n_rows)),
            below=np.zeros((n_levels, n_outputs, self._n_points, n_rows)),
            latest=np.zeros(self._n_features, np.int64),
            rows=np.empty(n_rows, np.uint32),
            category_table=empty_category_table(),
        )


@cache
def _quadrature(n_points: int) -> Floats:
    """Gauss-Legendre points between 0 and 1, and their weights, shape (2, n_points)."""
    points, weights = np.polynomial.legendre.leggauss(n_points)
    return np.array([(points + 1) / 2, weights / 2])


@kernel
def _depths_and_base(
    trees: Trees, weights: Floats, depths: Ints, reach: Floats, base: Floats
) -> None:
    """Write each node's depth and weighted cover (`reach`), and add the mean outputs to `base`."""
    per_round, n_outputs = (len(trees.starts) - 1) // len(weights), trees.values.shape[1]
    for tree in range(len(trees.starts) - 1):
        root = trees.starts[tree, 0]
        depths[root], reach[root] = 0, weights[tree // per_round]
        for node in range(root, trees.starts[tree + 1, 0]):
            if trees.column[node] == LEAF:
                values = trees.values[trees.starts[tree, 1] + trees.child[node]]
                for output in range(n_outputs):
                    base[tree % per_round * n_outputs + output] += reach[node] * values[output]
                continue
            left = root + trees.child[node]
            for child in range(2):
                depths[left + child] = depths[node] + 1
                reach[left + child] = reach[node] * _cover_fraction(trees.cover, left, child)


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
    phi: Floats,
) -> None:
    """Add some trees' Shapley values for a block of rows from `start` to `phi`.

    phi is (n_outputs, n_features, n_rows), and `points` is from `_quadrature`. Assumes that no node
    has two parents.
    """
    per_round, n_outputs = (len(trees.starts) - 1) // len(weights), trees.values.shape[1]
    for i in range(len(path.rows)):
        path.rows[i] = start + i
    for tree in range(first_tree, end_tree):
        root, weight = trees.starts[tree, 0], weights[tree // per_round]
        categories = trees.categories[trees.starts[tree, 2] : trees.starts[tree + 1, 2]]
        depth = 0
        path.node[0], path.n_children_done[0] = root, 0
        while True:
            node, child = path.node[depth], path.n_children_done[depth]
            column = trees.column[node]
            if column != LEAF and child < 2:
                if child == 0:
                    goes_right, table = path.goes_right[depth], path.category_table
                    read_codes(binned, column, path.rows, goes_right)
                    route_codes(goes_right, trees.cut[node], trees.flags[node], categories, table)
                left, feature = root + trees.child[node], feature_of[column]
                path.n_children_done[depth] += 1
                depth += 1
                path.node[depth], path.n_children_done[depth] = left + child, 0
                path.earlier[depth], path.latest[feature] = path.latest[feature], depth
                _go_down(path, depth, child, _cover_fraction(trees.cover, left, child), points[0])
                continue
            if depth == 0:
                break
            feature = feature_of[trees.column[path.node[depth - 1]]]
            for output in range(n_outputs):
                sums, factor = path.below[depth, output], 1.0
                if column == LEAF:
                    value = trees.values[trees.starts[tree, 1] + trees.child[node], output]
                    sums, factor = path.product[depth], weight * value
                of_feature = phi[tree % per_round * n_outputs + output, feature, start:]
                _go_up(path, depth, sums, factor, points, path.below[depth - 1, output], of_feature)
            path.latest[feature] = path.earlier[depth]
            depth -= 1


@step
def _cover_fraction(cover: Array, left: int, child: int) -> float:
    both = np.float64(cover[left]) + np.float64(cover[left + 1])
    return float(cover[left + child] / both) if both > 0 else 0.5


@routine
def _go_down(path: _Path, depth: int, child: int, fraction: float, points: Floats) -> None:
    """Write the path's z, o and product at `depth`, replacing the feature's earlier f."""
    o, o_before, goes_right = path.o[depth], path.o[path.earlier[depth]], path.goes_right[depth - 1]
    z_before = path.z[path.earlier[depth]]
    z = path.z[depth] = z_before * fraction
    for i in range(len(o)):
        o[i] = o_before[i] * (goes_right[i] == child)
    for point in range(len(points)):
        t = points[point]
        over_before = 1 / (z_before + (1 - z_before) * t)
        if_agrees, if_disagrees = (z + (1 - z) * t) * over_before, z * (1 - t) * over_before
        product, above = path.product[depth, point], path.product[depth - 1, point]
        for i in range(len(o)):
            ratio = (
                o[i] * if_agrees
                + (o_before[i] - o[i]) * if_disagrees
                + (1 - o_before[i]) * fraction
            )
            product[i] = above[i] * ratio


@routine
def _go_up(
    path: _Path,
    depth: int,
    sums: Floats,
    factor: float,
    points: Floats,
    above: Floats,
    phi: Floats,
) -> None:
    """Add (o - z) / f of these leaves to the feature's `phi`, less what its earlier split will.

    Also adds factor * sums, (points, rows), to the parent's sums in `above`.
    """
    o, o_before = path.o[depth], path.o[path.earlier[depth]]
    z, z_before = path.z[depth], path.z[path.earlier[depth]]
    is_first = path.n_children_done[depth - 1] == 1
    for point in range(points.shape[1]):
        t, weight = points[0, point], points[1, point] * factor
        before = (1 - z_before) / (z_before + (1 - z_before) * t)
        if_agrees = weight * ((1 - z) / (z + (1 - z) * t) - before)
        if_disagrees = weight * (-1 / (1 - t) - before)
        own, parent = sums[point], above[point]
        for i in range(len(o)):
            phi[i] += own[i] * (o[i] * if_agrees + (o_before[i] - o[i]) * if_disagrees)
        for i in range(len(o)):
            parent[i] = factor * own[i] + (0.0 if is_first else parent[i])
