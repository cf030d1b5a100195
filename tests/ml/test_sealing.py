import errno

import numpy as np
import pytest

from app.ml.sealing import seal, seal_into, unseal

ARRAYS = {"wide": np.arange(12.0).reshape(3, 4).T, "narrow": np.arange(5, dtype=np.uint8)}


def test_a_file_holds_what_the_bytes_do(tmp_path):
    seal_into(path := tmp_path / "sealed", ARRAYS)
    assert path.read_bytes() == seal(ARRAYS)
    assert seal(unseal(path)) == seal(ARRAYS)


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
    (path := tmp_path / "sealed").write_bytes(damage(seal(ARRAYS)))
    with pytest.raises(ValueError, match=r"cut off|checksum"):
        unseal(path)


def test_a_failed_write_keeps_its_cause(tmp_path):
    with pytest.raises(OSError, match="No such") as caught:
        seal_into(tmp_path / "absent" / "sealed", ARRAYS)
    assert caught.value.errno == errno.ENOENT
