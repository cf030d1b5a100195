"""Other libraries, set up for the same work as a spec, as their docs advise for speed."""

import warnings
from collections.abc import Callable
from typing import Any

import joblib
import lightgbm
import numpy as np
import sklearn.ensemble
import xgboost
from tables import Problem

try:
    import sklearnex.ensemble as intelex
except ImportError:  # it is built for x86 alone
    intelex = None

Fit = Callable[[], Any]
CORES = joblib.cpu_count()
warnings.filterwarnings("ignore", category=UserWarning)


class Peers:
    """Their input is made ready beforehand, in the form that each is quickest with."""

    def __init__(self, problem: Problem) -> None:
        self._problem, self._is_regression = problem, problem.task == "regression"
        self.train, self.test = problem.matrix(problem.train), problem.matrix(problem.test)
        self._target = problem.train["y"].to_numpy()
        self._medians = np.nan_to_num(np.nanmedian(self.train, axis=0))
        self._filled = self._fill(self.train)

    def fits(self, spec: dict[str, Any], with_scikit_learn: bool = False) -> dict[str, Fit]:
        if spec["method"] in ("adaboost", "gradient_boosting"):
            fits = {"XGBoost": self.xgboost(spec), "LightGBM": self.lightgbm(spec)}
            if with_scikit_learn and spec.get("max_depth") == 1:
                stumps = sklearn.ensemble.AdaBoostClassifier(n_estimators=spec["n_estimators"])
                fits["scikit-learn"] = lambda: stumps.fit(self._filled, self._target)
            return fits
        fits = {"scikit-learn-intelex": self._forest(intelex, spec)} if intelex else {}
        if with_scikit_learn or not intelex:
            fits["scikit-learn"] = self._forest(sklearn.ensemble, spec)
        return fits

    def outputs(self, model: Any, rows: np.ndarray | None = None) -> np.ndarray:
        if rows is None:
            takes_gaps = isinstance(model, xgboost.XGBModel | lightgbm.LGBMModel)
            rows = self.test if takes_gaps else self._fill(self.test)
        return model.predict(rows) if self._is_regression else model.predict_proba(rows)

    def xgboost(self, spec: dict[str, Any]) -> Fit:
        kinds = [
            "c" if at in self._problem.categorical else "q" for at in range(self.train.shape[1])
        ]
        settings = {"max_depth": spec.get("max_depth", 0), "n_jobs": CORES, "tree_method": "hist"}
        if "max_leaf_nodes" in spec:
            settings |= {"max_leaves": spec["max_leaf_nodes"], "grow_policy": "lossguide"}
        if self._problem.categorical:
            settings |= {"feature_types": kinds, "enable_categorical": True}
        make = xgboost.XGBRegressor if self._is_regression else xgboost.XGBClassifier
        settings |= {
            "n_estimators": spec["n_estimators"],
            "learning_rate": spec.get("learning_rate", 0.3),
        }
        return lambda: make(**settings).fit(self.train, self._target)

    def lightgbm(self, spec: dict[str, Any]) -> Fit:
        depth, is_wide = spec.get("max_depth", -1), self.train.shape[1] >= 100
        objectives = {"absolute_error": "l1", "poisson": "poisson", "quantile": "quantile"}
        settings = {
            "n_estimators": spec["n_estimators"],
            "max_depth": depth,
            "num_leaves": spec.get("max_leaf_nodes", 2**depth),
            "learning_rate": spec.get("learning_rate", 0.3),
            "min_child_samples": spec.get("min_samples_leaf", 20),
            "reg_lambda": spec.get("l2_regularization", 1),
            "objective": objectives.get(spec.get("loss")),
            "alpha": spec.get("quantile", 0.9),
            "force_col_wise" if is_wide else "force_row_wise": True,
        }
        make = lightgbm.LGBMRegressor if self._is_regression else lightgbm.LGBMClassifier
        columns = self._problem.categorical or "auto"
        return lambda: make(**settings, n_jobs=CORES, verbose=-1).fit(
            self.train, self._target, categorical_feature=columns
        )

    def _forest(self, library: Any, spec: dict[str, Any]) -> Fit:
        make = (
            library.RandomForestRegressor if self._is_regression else library.RandomForestClassifier
        )
        share = None if spec["method"] == "bagging" else 0.5 if self._is_regression else "sqrt"
        settings = {"max_features": share, "n_jobs": CORES, "random_state": 0}
        return lambda: make(spec["n_estimators"], **settings).fit(self._filled, self._target)

    def _fill(self, matrix: np.ndarray) -> np.ndarray:
        return np.where(np.isnan(matrix), self._medians, matrix)
