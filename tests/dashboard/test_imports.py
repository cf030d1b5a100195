"""The page's modules import one way, as import-linter checks for the Python code."""

import re
from collections import defaultdict
from graphlib import TopologicalSorter
from pathlib import Path

from stumpwork.server import dashboard

STATIC = Path(dashboard.__file__).resolve().with_name("static")
IMPORT = re.compile(r"""\b(?:from|import)\s*\(?["'](\.[^"']+)["']""")


def test_no_modules_or_folders_import_each_other_in_a_cycle():
    graph = defaultdict(set)
    for module in STATIC.rglob("*.js"):
        for name in IMPORT.findall(module.read_text()):
            imported = (module.parent / name).resolve(strict=True)
            # An import counts between the two files or folders where the paths part.
            pairs = zip(lineage(module), lineage(imported), strict=False)
            ours, theirs = next(pair for pair in pairs if pair[0] != pair[1])
            graph[ours].add(theirs)
    order = list(TopologicalSorter(graph).static_order())  # its CycleError lists the cycle
    assert order.index(STATIC / "api") < order.index(STATIC / "ui") < order.index(STATIC / "views")


def lineage(path):
    return [*reversed(path.parents), path]
