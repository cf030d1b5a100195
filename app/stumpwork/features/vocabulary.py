"""Match a value to a known category or label, however it was written on the way."""

from collections.abc import Hashable, Sequence
from decimal import Decimal, InvalidOperation

from stumpwork.reading.cells import ANSWERS, Label, clean, folded


class Vocabulary:
    def __init__(self, labels: Sequence[Label], case_matters: bool = False) -> None:
        self._case_matters = case_matters
        self._is_yes_or_no = all(folded(str(label)) in ANSWERS for label in labels)
        self._exact = {str(label): index for index, label in enumerate(labels)}
        self._loose: dict[Hashable, int | None] = {}
        for index, label in enumerate(labels):
            key = self._loose_key(str(label))
            # A spelling that could mean two categories means neither.
            self._loose[key] = None if key in self._loose else index

    def index(self, value: Label) -> int | None:
        text = str(value)
        if text not in self._exact:
            text = clean(text)
        found = self._exact.get(text)
        return self._loose.get(self._loose_key(text)) if found is None else found

    def _loose_key(self, text: str) -> Hashable:
        """The same for 20, 20.0 and 020, for true, yes and 1, and for words that differ by case."""
        words = text if self._case_matters else folded(text)
        if words in ANSWERS and self._is_yes_or_no:
            return Decimal(ANSWERS[words])
        try:
            number = Decimal(text)
        except InvalidOperation:
            return words
        return number if number.is_finite() and "_" not in text else words
