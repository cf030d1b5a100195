import pickle

import psutil
import pytest

from stumpwork.execution.progress import Progress, StoppedError


def test_any_number_of_spans_hold_one_file_open(tmp_path):
    before, whole = psutil.Process().num_fds(), Progress.create(tmp_path)
    spans = [pickle.loads(pickle.dumps(each)) for each in whole.split([1] * 2_000)]
    for progress in spans:
        progress.advance()
    assert whole.fraction() == 1
    assert psutil.Process().num_fds() <= before + 1
    whole.stop()
    with pytest.raises(StoppedError):
        spans[0].advance()


def test_a_new_file_in_the_same_folder_starts_afresh(tmp_path):
    earlier = Progress.create(tmp_path)
    earlier.advance()
    earlier.path.unlink()
    assert Progress.create(tmp_path).fraction() == 0
