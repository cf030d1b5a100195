"""scikit-learn's interface over `train`: fitting, predicting and the fitted attributes."""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any, ClassVar, Self

import numba
import numpy as np
import polars as pl
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from stumpwork.checksum import save_arrays
from stumpwork.client._errors import warn_of
from stumpwork.client._frames import frame_of
from stumpwork.engine.arrays import Array, Floats
from stumpwork.errors import Notice, StumpworkError
from stumpwork.estimators import _parameters, _tables
from stumpwork.execution.local import run_locally
from stumpwork.features.inputs import Inputs
from stumpwork.methods.rounds import RoundReport
from stumpwork.model import Model
from stumpwork.reading.options import ReadOptions
from stumpwork.server.predictions.batches import file_batches
from stumpwork.specs import Task
from stumpwork.training import model_export, model_file
from stumpwork.training.report import Report
from stumpwork.training.train import NullObserver, Sources, train

# These only repeat what the caller asked for, or come with most folds of a cross-validation.
_QUIET = {"depth_chosen", "depth_assumed", "zero_weight", "out_of_range", "label_looks_missing"}
_BY_POSITION = ReadOptions(index_column="keep")
# The service's remedies that an estimator's caller has no way to use, and what to say instead.
_REMEDIES = {
    r"(Correct it, or set missing_values|Set date_order|Set decimal).*": (
        "Give the column the dtype that it had in fit."
    ),
    r", or set task": "",
    r" \(STUMPWORK_MAX_CLASSES\)": "",
    'set "task": "regression"': "use a regressor",
}


class _RoundRecorder(NullObserver):
    def __init__(self) -> None:
        self.rounds: list[RoundReport] = []

    def on_round(self, boosting_round: RoundReport) -> None:
        self.rounds.append(boosting_round)


class SpecEstimator(BaseEstimator):  # type: ignore[misc]
    """A subclass that names a `method` gets that method's keys as its parameters."""

    _method: ClassVar[str]
    _task: ClassVar[Task]
    _defaults: ClassVar[dict[str, Any]]
    _model: Model
    _rounds: list[RoundReport]
    report_: Report

    def __init_subclass__(cls, method: str | None = None, **options: Any) -> None:
        if method is not None:
            signature, docs = _parameters.describe_parameters(method, cls._task == "classification")

            def init(self: SpecEstimator, /, **params: Any) -> None:
                SpecEstimator.__init__(self, **params)

            init.__signature__ = signature  # type: ignore[attr-defined]
            init.__qualname__ = f"{cls.__name__}.__init__"
            cls.__init__ = init  # type: ignore[assignment, method-assign]
            cls.__doc__, cls._method = f"{cls.__doc__}\n\n{docs}", method
            cls._defaults = {name: each.default for name, each in signature.parameters.items()}
            del cls._defaults["self"]
        super().__init_subclass__(**options)

    def __init__(self, **params: Any) -> None:
        for name in params.keys() - self._defaults.keys():
            raise TypeError(f"{type(self).__name__}, {name}: {self._hint(name)}.")
        for name, value in (self._defaults | params).items():
            setattr(self, name, value)

    def fit(self, X: Any, y: Any, sample_weight: Any = None, **others: Any) -> Self:  # noqa: N803
        """X is an array or a frame, with its missing values, categories and dates as they are."""
        for name in others:
            hint = "give it to the constructor" if name in self._defaults else self._hint(name)
            raise TypeError(f"{type(self).__name__}.fit, {name}: {hint}.")
        if hasattr(self, "_model"):  # a failed fit must not leave it with another table's names
            del self._model
        features = _tables.check_features(X)
        validate_data(self, features, y, skip_check_array=True)
        values, is_class = _tables.check_target(y), self._task == "classification"
        target = _tables.labels_of(values) if is_class else _tables.amounts_of(values, "y")
        recorder = _RoundRecorder()
        with _as_value_errors():
            data = _tables.training_table(features, y, target, sample_weight, is_class)
            given = {"target": data.target, "task": self._task, "weight": data.weight}
            spec = _parameters.make_spec(self._keys() | given)
            job = partial(train, spec, Sources(data.table), observer=recorder)
            self._model, self.report_ = run_locally(job, self._n_threads(), spec.fails_after)
        self._names, self._rounds = data.names, recorder.rounds
        self.n_estimators_ = self.report_.n_estimators
        if is_class:
            self._set_classes(values, target)
        _warn(self.report_.warnings)
        return self

    def set_params(self, **params: Any) -> Self:
        """A name such as `estimator__alpha` also reaches into a dict, and changes a copy of it."""
        for path in [name for name in params if "__" in name]:
            name, _, rest = path.partition("__")
            if isinstance(inner := params.get(name, getattr(self, name, None)), Mapping):
                params[name] = _parameters.with_key(inner, rest, params.pop(path))
        super().set_params(**params)
        return self

    def as_base_learner(self) -> dict[str, Any]:
        """Its spec as a member of another model, in which nothing is validated."""
        keys = self._keys()
        if keys.get("validation") == {"kind": "none"}:
            del keys["validation"]
        return keys

    @property
    def feature_importances_(self) -> Floats:
        """Each column's share of the rise in validation loss when columns are shuffled."""
        check_is_fitted(self)
        if self.report_.importance is None:
            raise AttributeError("feature_importances_ needs validation, and this fit had none.")
        by_name = {each.feature: each.importance for each in self.report_.importance}
        rises: Floats = np.array([by_name.get(name, 0.0) for name in self._names]).clip(0)
        return rises / (rises.sum() or 1)

    def to_bytes(self) -> bytes:
        """The model's `.stumpwork` file, as the service would give it."""
        check_is_fitted(self)
        spec = self.report_.spec
        metadata = model_export.Metadata(
            name=spec.name, threshold=spec.threshold, report=self.report_, rounds=self._rounds
        )
        return save_arrays(model_export.pack(model_file.dump(self._model), metadata))

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_model")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        # With no list of models to try, `auto` tries as many as the clock allows.
        tags.non_deterministic = self._method == "auto" and not self.estimators
        return tags

    def __getstate__(self) -> dict[str, Any]:
        """The model goes in its stored form, which is checked when it is loaded."""
        state: dict[str, Any] = super().__getstate__()
        return state | {"_model": model_file.dump(self._model)} if "_model" in state else state

    def __setstate__(self, state: dict[str, Any]) -> None:
        loaded = {"_model": model_file.load(state["_model"])} if "_model" in state else {}
        super().__setstate__(state | loaded)

    def _outputs(self, X: Any) -> Floats:  # noqa: N803
        """By row: the probability of each of the model's classes, or the one value."""
        check_is_fitted(self)
        features = _tables.check_features(X)
        validate_data(self, features, reset=False, skip_check_array=True)
        named = zip(_tables.feature_columns(features), self._names, strict=True)
        columns = [column.alias(name) for column, name in named]
        model, notices = self._model, list[Notice]()
        with _as_value_errors():
            [batch] = file_batches(model, columns, _BY_POSITION, _tables.LIMITS, [], notices)
        _warn(notices)
        return model.estimator.predict(Inputs.from_values(batch.values, model.bins))

    def _keys(self) -> dict[str, Any]:
        """Its spec, without the keys about data."""
        params = {name: getattr(self, name) for name in self._defaults}
        if params.get("estimator") is not None:
            params["estimator"] = self._base_learner(params["estimator"])
        if isinstance(params.get("estimators"), list | tuple):
            params["estimators"] = [self._base_learner(each) for each in params["estimators"]]
        return {"method": self._method} | _parameters.spec_keys(params, self._defaults)

    def _base_learner(self, given: object) -> Mapping[str, Any]:
        if isinstance(given, Mapping):
            return given
        if isinstance(given, SpecEstimator) and given._task == self._task:
            return given.as_base_learner()
        raise TypeError(
            f"A base learner is a spec such as {{'method': 'linear'}}, or one of "
            f"stumpwork.estimators for {self._task}. {type(self).__name__} cannot train "
            f"{given!r}, of {type(given).__module__.partition('.')[0]}."
        )

    def _n_threads(self) -> int:
        """joblib lowers numba's count in its workers, so that together they fill the cores."""
        n_cores: int = numba.config.NUMBA_NUM_THREADS  # type: ignore[attr-defined]
        n_jobs = -1 if self.n_jobs is None else self.n_jobs
        if not isinstance(n_jobs, int | np.integer) or n_jobs == 0:
            raise ValueError(f"n_jobs: must be None or a whole number other than 0: {n_jobs!r}.")
        return min(int(n_jobs), n_cores) if n_jobs > 0 else max(n_cores + 1 + int(n_jobs), 1)

    def _hint(self, name: str) -> str:
        return _parameters.unknown_parameter(name, self._method, self._defaults)


class Classifier(ClassifierMixin, SpecEstimator):  # type: ignore[misc]
    _task = "classification"

    def predict(self, X: Any) -> Array:  # noqa: N803
        """The labels that the service would answer, after `threshold` and `class_weight`."""
        outputs = self._outputs(X)
        labels: Array = self.classes_[self._class_indices[self._model.decision.choose(outputs)]]
        return labels

    def predict_proba(self, X: Any) -> Floats:  # noqa: N803
        """A column for each of `classes_`."""
        outputs = self._outputs(X)
        probabilities = np.zeros((len(outputs), len(self.classes_)))
        probabilities[:, self._class_indices] = outputs
        return probabilities

    def predict_log_proba(self, X: Any) -> Floats:  # noqa: N803
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))

    def _set_classes(self, values: Array, labels: pl.Series) -> None:
        """The model may order its classes otherwise, and lacks any whose rows have no weight."""
        firsts = labels.arg_unique().to_numpy()
        firsts = firsts[np.argsort(values[firsts])]
        self.classes_ = values[firsts]
        index_of = {label: index for index, label in enumerate(labels.gather(firsts))}
        self._class_indices = np.array([index_of[each] for each in self._model.target.classes])


class Regressor(RegressorMixin, SpecEstimator):  # type: ignore[misc]
    _task = "regression"

    def predict(self, X: Any) -> Floats:  # noqa: N803
        return self._outputs(X)[:, 0]


class BoostingMixin:
    _rounds: list[RoundReport]

    @property
    def rounds_(self) -> pl.DataFrame:
        """A row for each round, as `Client.rounds` gives."""
        check_is_fitted(self)
        return frame_of([each.model_dump() for each in self._rounds])


class OutOfBagMixin:
    report_: Report

    @property
    def oob_score_(self) -> float | None:
        """Accuracy or R², with each row predicted by the members that did not train on it."""
        check_is_fitted(self)
        if self.report_.out_of_bag is None:
            raise AttributeError(
                "There is no oob_score_: no row was out of bag, or rows go by group or time."
            )
        scores = self.report_.out_of_bag.metrics
        return scores.get("r2") if (error := scores.get("error")) is None else 1 - error


@contextmanager
def _as_value_errors() -> Iterator[None]:
    """scikit-learn and its users catch ValueError for bad input."""
    try:
        yield
    except StumpworkError as error:
        message = error.message
        for remedy, ours in _REMEDIES.items():
            message = re.sub(remedy, ours, message)
        raise ValueError(message) from error


def _warn(notices: Iterable[Notice]) -> None:
    warn_of(each.model_dump() for each in notices if each.code not in _QUIET)
