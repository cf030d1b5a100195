"""scikit-learn estimators that run the service's training code in the caller's process.

Each takes the keys of its method's spec as parameters, with `random_state` for `seed`.
"""

from stumpwork.estimators._estimator import BoostingMixin, Classifier, OutOfBagMixin, Regressor


class AdaBoostClassifier(BoostingMixin, Classifier, method="adaboost"):
    """AdaBoost, or SAMME for many classes, over trees or another `estimator`."""


class AdaBoostRegressor(BoostingMixin, Regressor, method="adaboost"):
    """AdaBoost.R2, over trees or another `estimator`."""


class GradientBoostingClassifier(BoostingMixin, Classifier, method="gradient_boosting"):
    """Gradient-boosted trees that minimise the log loss."""


class GradientBoostingRegressor(BoostingMixin, Regressor, method="gradient_boosting"):
    """Gradient-boosted trees that minimise the squared error or another `loss`."""


class RandomForestClassifier(OutOfBagMixin, Classifier, method="random_forest"):
    """A random forest that averages its trees' class probabilities."""


class RandomForestRegressor(OutOfBagMixin, Regressor, method="random_forest"):
    """A random forest that averages its trees' values."""


class BaggingClassifier(OutOfBagMixin, Classifier, method="bagging"):
    """The mean probabilities of trees, or of another `estimator`, fitted to samples of the rows."""


class BaggingRegressor(OutOfBagMixin, Regressor, method="bagging"):
    """The mean value of trees, or of another `estimator`, fitted to samples of the rows."""


class AutoClassifier(Classifier, method="auto"):
    """The best stack of classifiers that `time_limit` allows."""


class AutoRegressor(Regressor, method="auto"):
    """The best stack of regressors that `time_limit` allows."""
