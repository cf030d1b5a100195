import subprocess
import sys

import numpy as np
from numba import njit

from stumpwork.engine.compiling import Repeated


def test_repeated_calls_use_their_own_arguments():
    repeated = Repeated(njit(lambda values, at: values[at]))
    assert [repeated.call(np.arange(3) * n, n) for n in (1, 2)] == [1, 4]


def test_a_kernel_compiled_for_several_types_keeps_choosing_among_them():
    first = njit(lambda values: values[0])
    first(np.array([1]))
    repeated = Repeated(first)
    assert [repeated.call(np.array([each])) for each in (0.5, 1.5)] == [0.5, 1.5]


def test_a_cached_kernel_follows_edits_to_the_steps_and_constants_of_other_files(tmp_path):
    compiling = "from stumpwork.engine.compiling import kernel, step\n"
    sources = {
        "__init__": "",
        "constants": "FACTOR = 2",
        "scaling": "from made import constants\n@step\ndef scale(x): return constants.FACTOR * x",
        "shifting": "@step\ndef shift(x): return x + 1",
        "first": "from made.scaling import scale\n@kernel\ndef run(x): return scale(x)",
        "second": "from made.shifting import shift\n@kernel\ndef run(x): return shift(x)",
        "third": "@kernel\ndef run(x): return x",
    }
    program = (
        f"import sys; sys.path.append({str(tmp_path)!r}); from made import first, second, third\n"
        "print([(m.run(10), len(m.run.stats.cache_hits)) for m in (first, second, third)])"
    )

    def write(name, source):
        (tmp_path / "made" / f"{name}.py").write_text(compiling + source)

    def answers_and_cache_hits():
        return subprocess.check_output([sys.executable, "-B", "-c", program], text=True).strip()

    (tmp_path / "made").mkdir()
    for name, source in sources.items():
        write(name, source)
    assert answers_and_cache_hits() == "[(20, 0), (11, 0), (10, 0)]"
    write("constants", "FACTOR = 3")
    write("shifting", "@step\ndef shift(x): return x + 5")
    assert answers_and_cache_hits() == "[(30, 0), (15, 0), (10, 1)]"
