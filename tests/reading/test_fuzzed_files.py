"""Whatever the bytes, the reader gives a table or one of its own refusals."""

import gzip
import io
import json
import os
import random
import tempfile
import zipfile

import polars as pl
import pytest

from stumpwork.errors import StumpworkError
from tests import tables
from tests.reading.files import Opened, workbook

N_CASES = int(os.environ.get("TEST_FUZZ_CASES", 200))
FRAME = pl.DataFrame(tables.mixed(25))
TOKENS = [
    *(bytes([each]) for each in b'",;\t\n\r\x00\xff[]{}<>-.9e%: '),
    *(
        b"\xef\xbb\xbf",
        b"1e999",
        b"\\ud800",
        b"null",
        b"9" * 40,
        b"0000-00-00",
        b"\xff\xff\xff\x7f",
    ),
]


def parquet():
    FRAME.write_parquet(buffer := io.BytesIO(), compression="uncompressed")
    return buffer.getvalue()


def mutate(content, chance):
    content = bytearray(content)
    for _ in range(chance.choice([1, 1, 2, 8])):
        at, length = chance.randrange(len(content) + 1), chance.choice([0, 1, 1, 4, 60])
        other = chance.randrange(len(content) + 1)
        choices = [
            b"",
            chance.choice(TOKENS),
            chance.randbytes(min(length, 4)),
            content[other:][:length],
        ]
        content[at : at + length] = chance.choice(choices)
    return bytes(content)


def mutate_a_member(content, chance):
    """A zip's checksums would hide a change from all that comes after them."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(content)) as source, zipfile.ZipFile(buffer, "w") as copy:
        chosen = chance.choice([name for name in source.namelist() if name.startswith("xl/")])
        for name in source.namelist():
            member = source.read(name)
            copy.writestr(name, mutate(member, chance) if name == chosen else member)
    return buffer.getvalue()


CSV = FRAME.write_csv()
SHEET = workbook(data=[FRAME.columns, *FRAME.rows()])
SEEDS = {
    "csv": (CSV.encode(), mutate),
    "report": (
        'Sales\n\nday;"price";n\n;EUR;\n1.2.2026;1,5;3\n2.2.2026;2,5;4\nTotal;4;7\n'.encode(
            "cp1252"
        ),
        mutate,
    ),
    "utf-16": (CSV.encode("utf-16"), mutate),
    "gzip": (gzip.compress(CSV.encode(), mtime=0), mutate),
    "json": (json.dumps([{"a": {"b": [1]}, "c": 2.5}, *FRAME.to_dicts()]).encode(), mutate),
    "json lines": (FRAME.write_ndjson().encode(), mutate),
    "parquet": (parquet(), mutate),
    "zip": (SHEET, mutate),
    "xlsx": (SHEET, mutate_a_member),
}


@pytest.mark.parametrize("kind", SEEDS)
def test_a_mutated_file_is_read_or_refused_without_naming_a_path(kind):
    content, change = SEEDS[kind]
    for case in range(N_CASES):
        try:
            table = Opened(change(content, random.Random(case))).table
        except StumpworkError as error:
            assert tempfile.gettempdir() not in error.message, case
        else:
            json.dumps(table.records(), allow_nan=False, default=str)
