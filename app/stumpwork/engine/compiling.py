"""How kernels are compiled and cached.

Kernels cannot allocate: callers hand them their memory. That lets numba drop its atomic
reference counts, which otherwise cost more than the work in a small node.
"""

import ast
import hashlib
import inspect
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from llvmlite.binding import set_option
from numba import njit
from numba.extending import overload, register_jitable

_OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
# Unrolled further, the loops are much slower to compile and no faster to run.
set_option("stumpwork", "--unroll-max-count=4")


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function that Python calls."""
    return cached(function, function)


def step[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function into the kernels that call it."""
    registered: Function = register_jitable(forceinline=True, **_OPTIONS)(function)
    return registered


def glue[Function: Callable[..., Any]](function: Function) -> Function:
    """A step that mostly calls others. Compiled apart, it would have them all compiled again."""
    inlined: Function = njit(inline="always", **_OPTIONS)(function)
    return inlined


def routine[Function: Callable[..., Any]](function: Function) -> Function:
    """A step that is called and not copied in.

    Copies are slow to compile, and a hot loop in a long function loses its registers.
    """
    registered: Function = register_jitable(**_OPTIONS)(function)
    return registered


def method(name: str) -> Callable[..., Any]:
    """A step(record, ...) that compiles to the method of that name of a named tuple's class."""

    def call(record: Any, *arguments: Any) -> Any:
        return getattr(record, name)(*arguments)

    def choose(record: Any, *arguments: Any) -> Any:
        return getattr(record.instance_class, name)

    options: Any = _OPTIONS | {"forceinline": True}
    overload(call, jit_options=options, strict=False)(choose)
    return call


class Repeated:
    """For calling a kernel many times with arguments whose types never change.

    They are checked on the first call alone, since that costs more than growing a small tree.
    """

    def __init__(self, compiled: Any) -> None:
        self._compiled = compiled
        self.call: Callable[..., Any] = self._first_call

    def _first_call(self, *arguments: Any) -> Any:
        result = self._compiled(*arguments)
        only, *others = self._compiled.overloads
        self.call = self._compiled if others else self._compiled.get_overload(only)
        return result


def cached[Function: Callable[..., Any]](
    function: Function, source: Callable[..., Any], *modules: str
) -> Function:
    """Compile `function`, cached under the code of `source` and of `modules`."""
    # numba only watches a kernel's own file, so after an upgrade it would run stale copies of steps
    # and constants from other files. It names cache files by qualified name: put a digest there.
    function.__qualname__ = f"{source.__qualname__}_{_digest(source.__module__, *modules)}"
    compiled: Function = njit(cache=True, nogil=True, **_OPTIONS)(function)
    return compiled


@cache
def _digest(*modules: str) -> str:
    """Hash the modules' source, and all that they import from their package, directly or not."""
    names = list(modules)
    for name in names:
        names += _imports(name).difference(names)
    return hashlib.sha256("".join(map(_source, sorted(names))).encode()).hexdigest()[:12]


@cache
def _imports(module: str) -> frozenset[str]:
    """The modules of its own package that a module imports at its top level."""
    names = []
    for statement in ast.parse(_source(module)).body:
        if isinstance(statement, ast.Import):
            names += [each.name for each in statement.names]
        elif isinstance(statement, ast.ImportFrom) and statement.module:
            names += [statement.module]
            names += [f"{statement.module}.{each.name}" for each in statement.names]
    package = module.partition(".")[0] + "."
    return frozenset(name for name in names if name.startswith(package) and name in sys.modules)


@cache
def _source(module: str) -> str:
    return Path(inspect.getfile(sys.modules[module])).read_text("utf-8")
