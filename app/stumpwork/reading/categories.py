"""Make one category of spellings that differ only by letter case or by spaces."""

import re
from collections import Counter, defaultdict
from typing import Literal

import polars as pl

from stumpwork.reading.cells import folded

_LONGEST_SYMBOL = 3
# Typos are rare, so a spelling with this share of its group is deliberate.
_DELIBERATE_SHARE = 0.2


def merge_spellings(
    text: pl.Series, letter_case: Literal["merge", "keep"] | None
) -> tuple[pl.Series, Literal["merge", "keep"] | None, list[list[str]]]:
    """Return the column, what was done about case, and the groups of like spellings."""
    distinct = text.drop_nulls().unique(maintain_order=True)
    rough = distinct.str.normalize("NFKC").str.to_uppercase().str.replace_all(r"\s+", " ")
    if not rough.is_duplicated().any():
        return text, letter_case, []
    counts = Counter(dict(text.drop_nulls().value_counts().iter_rows()))
    by_meaning: defaultdict[str, list[str]] = defaultdict(list)
    for spelling in distinct.filter(rough.is_duplicated()):
        by_meaning[folded(spelling)].append(spelling)
    # The commonest spelling first; of equally common ones, the first in the file.
    groups = [
        sorted(group, key=lambda each: -counts[each])
        for group in by_meaning.values()
        if len(group) > 1
    ]
    if not groups:
        return text, letter_case, []
    letter_case = letter_case or ("keep" if _are_codes(groups, counts) else "merge")
    if letter_case == "merge":
        text = text.replace({other: group[0] for group in groups for other in group[1:]})
    return text, letter_case, groups


def _are_codes(groups: list[list[str]], counts: Counter[str]) -> bool:
    """Whether letter case looks deliberate, as in codes, and not like careless typing."""
    if any(" " in spelling for spelling in counts):
        return False
    # aB3x beside Ab3X: nobody types a word in two such ways.
    if any(sum(map(_is_oddly_cased, group)) > 1 for group in groups):
        return True
    if sum(map(_is_oddly_cased, counts)) > len(counts) / 2 and len(counts) > 10:
        return True
    # a, A, b, B, c, C; or AA, Aa, aa. With fewer, as in m, M, f, F, it is careless typing.
    symbols = all(
        len(each) == 1
        or (len(each) <= _LONGEST_SYMBOL and not each.isalpha())
        or len(set(each.lower())) == 1
        for each in counts
    )
    deliberate = [
        group
        for group in groups
        if counts[group[1]] >= _DELIBERATE_SHARE * sum(map(counts.__getitem__, group))
    ]
    with_digits = any(not each.isalpha() for each in counts)
    return symbols and (
        len(deliberate) >= 3 - with_digits or any(len(group) > 2 for group in deliberate)
    )


def _is_oddly_cased(spelling: str) -> bool:
    letters = re.sub(r"\d", "", spelling)
    return letters not in (letters.lower(), letters.upper(), letters.title(), letters.capitalize())
