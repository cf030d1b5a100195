import json
import random

import numpy as np
import pytest
from pydantic_core import from_json

from stumpwork.errors import InvalidInputError, TooLargeError
from stumpwork.server.http.json_bodies import ChunkedParser
from stumpwork.server.predictions import formats
from stumpwork.server.protocols import columns

TEXTS = ["", "a,b", '"],', "\\", '\\"', "{[", "é😀", "x" * 40]


def document(luck, depth=0):
    kind, size = luck.randrange(5 if depth < 4 else 2), luck.randrange(6)
    if kind < 2:
        return luck.choice([None, True, -1.5e-7, 10**20, 0, *TEXTS])
    if kind < 4:
        return [document(luck, depth + 1) for _ in range(size)]
    return {luck.choice(TEXTS): document(luck, depth + 1) for _ in range(size)}


def test_json_in_pieces_is_read_or_refused_as_it_is_whole():
    luck, n_refused = random.Random(0), 0
    for _ in range(1_500):
        text = bytearray(json.dumps(document(luck), indent=luck.choice([None, 1])).encode())
        if luck.random() < 0.5:
            at = luck.randrange(len(text))
            text[at : at + luck.randrange(2)] = luck.choice(
                [b"", *(bytes([c]) for c in b',:"]}[ ')]
            )
        parser = ChunkedParser(bytes(text), 10**6, luck.choice([1, 7, 30, 200]))
        try:
            expected = from_json(text)
        except ValueError:
            n_refused += 1
            with pytest.raises(InvalidInputError, match="not valid JSON"):
                parser.parse()
        else:
            assert parser.parse() == expected, text
    assert 300 < n_refused < 750


def test_lists_and_objects_are_counted_but_not_those_in_text():
    assert len(ChunkedParser(json.dumps(["[{"] * 50).encode(), 10, 16).parse()) == 50
    with pytest.raises(TooLargeError, match="over 10 lists"):
        ChunkedParser(json.dumps([[1]] * 50).encode(), 10, 16).parse()


@pytest.mark.parametrize("shape", [(0,), (0, 3), (11,), (7, 2), (2, 3, 9)])
def test_json_is_written_in_pieces_as_it_is_whole(shape, monkeypatch):
    monkeypatch.setattr(formats, "VALUES_AT_ONCE", 4)
    value = {"a": [{"b": np.random.default_rng(0).random(shape)}, {}], "c": [], "d": None}
    assert b"".join(formats.json_chunks(value)) == formats.as_json(value)


@pytest.mark.parametrize("values", [[], [1, "a"] * 9, [[1, 2]] * 9, [[1, 2]] * 6 + [[1]] * 3])
def test_cells_are_gathered_in_blocks_as_they_are_whole(values, monkeypatch):
    monkeypatch.setattr(columns, "CELLS_AT_ONCE", 4)
    cells = columns.cells_of(values)
    assert (cells.shape, cells.tolist()) == (np.array(values, object).shape, values)
