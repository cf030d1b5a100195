import errno

import numpy as np
import pytest

from stumpwork.checksum import load_arrays, save_arrays, save_arrays_to

ARRAYS = {"wide": np.arange(12.0).reshape(3, 4).T, "narrow": np.arange(5, dtype=np.uint8)}


def test_a_file_holds_what_the_bytes_do(tmp_path):
    save_arrays_to(path := tmp_path / "sealed", ARRAYS)
    assert path.read_bytes() == save_arrays(ARRAYS)
    assert save_arrays(load_arrays(path)) == save_arrays(ARRAYS)


@pytest.mark.parametrize(
    "damage",
    [
        lambda content: b"",
        lambda content: content[:-1],
        lambda content: content[:-1] + b"\xff",
        lambda content: content.replace(b'"dtype":"U8"', b'"dtype":"F4"'),
    ],
)
def test_a_damaged_file_is_refused(tmp_path, damage):
    (path := tmp_path / "sealed").write_bytes(damage(save_arrays(ARRAYS)))
    with pytest.raises(ValueError, match=r"cut off|checksum"):
        load_arrays(path)


def test_a_failed_write_keeps_its_cause(tmp_path):
    with pytest.raises(OSError, match="No such") as caught:
        save_arrays_to(tmp_path / "absent" / "sealed", ARRAYS)
    assert caught.value.errno == errno.ENOENT
