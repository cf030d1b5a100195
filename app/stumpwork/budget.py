"""The time that a request's work may take where it is running, and the signal that stops it."""

import math
from contextvars import ContextVar
from dataclasses import dataclass


class AbandonedError(Exception):
    """Nobody waits for the answer any more."""


class OverBudgetError(Exception):
    """The work is to start again, in a lane for longer calls."""


@dataclass
class Budget:
    max_seconds: float = math.inf
    seconds: float = 0.0  # estimated from sizes, before the work is done
    is_abandoned: bool = False


current_budget: ContextVar[Budget | None] = ContextVar("budget", default=None)


def charge(seconds: float) -> None:
    """Call before a step, with about how long it takes on one core. Jobs have no budget."""
    if (budget := current_budget.get()) is None:
        return
    if budget.is_abandoned:
        raise AbandonedError
    budget.seconds += seconds
    if budget.seconds > budget.max_seconds:
        raise OverBudgetError


def stop_if_abandoned() -> None:
    charge(0)
