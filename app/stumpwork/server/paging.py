"""Cursor pagination, which every list uses."""

from typing import Self

from pydantic import BaseModel, Field

MAX_LIMIT = 1_000


class Paging(BaseModel):
    limit: int = 100
    cursor: int | None = None

    def of(self, n_items: int) -> range:
        """Return the positions on this page, for a list whose cursors are positions."""
        start = min(self.cursor or 0, n_items)
        return range(start, min(start + self.limit, n_items))


class Page[Item](BaseModel):
    items: list[Item] = Field(description="This page's items.")
    next_cursor: str | None = Field(
        description="Pass as `cursor` for the next page; null on the last."
    )

    @classmethod
    def with_cursor(cls, cursor: int | None, items: list[Item]) -> Self:
        return cls(items=items, next_cursor=None if cursor is None else str(cursor))

    @classmethod
    def at(cls, positions: range, n_items: int, items: list[Item]) -> Self:
        return cls.with_cursor(positions.stop if positions.stop < n_items else None, items)
