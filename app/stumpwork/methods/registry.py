"""The registered methods, and the types by which pydantic reads any one of them."""

import operator
from collections.abc import Callable, Iterable
from functools import reduce
from typing import Annotated, get_args

from pydantic import Field, GetPydanticSchema

from stumpwork.methods.base import Method
from stumpwork.specs import DataKeys, ScoringKeys

_LISTED_FIRST = "auto", "adaboost", "gradient_boosting", "bagging", "random_forest", "tree"


class TrainingSpec(ScoringKeys, Method, DataKeys):
    """A method's settings, with the data to learn from and the way to score it."""


_specs: dict[str, type[TrainingSpec]] = {}


def register[Registered: TrainingSpec](spec: type[Registered]) -> type[Registered]:
    """Register `class XSpec(TrainingSpec, X)`. X, without the data keys, can then be a member."""
    _specs[get_args(spec.model_fields["method"].annotation)[0]] = spec
    return spec


def specs() -> dict[str, type[TrainingSpec]]:
    """The spec classes by method, in the order that people see them."""
    return {name: _specs[name] for name in (*_LISTED_FIRST, *_specs)}


def learners() -> Iterable[type]:
    return (base for spec in specs().values() for base in spec.__bases__[1:] if _is_learner(base))


def _is_learner(base: type) -> bool:
    return issubclass(base, Method) and "method" in base.model_fields


def _one_of(choices: Callable[[], Iterable[type]]) -> GetPydanticSchema:
    """A union that is only made when a schema is, by which time every method is known."""
    by_method = Field(discriminator="method")
    return GetPydanticSchema(
        lambda _, handler: handler.generate_schema(
            Annotated[reduce(operator.or_, choices()), by_method]
        )
    )


# The alias hides `defer_build` from FastAPI's adapter, which would warn if built at first use.
type _AnySpec = TrainingSpec
Spec = Annotated[_AnySpec, _one_of(lambda: specs().values())]
Learner = Annotated[Method, _one_of(learners)]
