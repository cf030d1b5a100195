"""A request's allowance of estimated time, and its cancellation when the client leaves."""

import math
from contextvars import ContextVar
from dataclasses import dataclass


class AbandonedError(Exception):
    """The client has disconnected, so the work can stop."""


class OverBudgetError(Exception):
    """The work's estimate is over its lane's limit. It restarts in a slower lane."""


@dataclass
class Budget:
    max_seconds: float = math.inf
    seconds: float = 0.0  # estimated from sizes, before the work is done
    is_abandoned: bool = False


current_budget: ContextVar[Budget | None] = ContextVar("budget", default=None)


def charge(seconds: float) -> None:
    """Add the next step's estimated seconds on one core to the budget. Jobs have none."""
    if (budget := current_budget.get()) is None:
        return
    if budget.is_abandoned:
        raise AbandonedError
    budget.seconds += seconds
    if budget.seconds > budget.max_seconds:
        raise OverBudgetError


def stop_if_abandoned() -> None:
    charge(0)
