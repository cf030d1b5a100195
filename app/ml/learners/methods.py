"""Fit any learner to some rows."""

from app.ml.arrays import Rows
from app.ml.learners.bagging import fit_bagging
from app.ml.learners.boosting.fitting import fit_quietly
from app.ml.learners.kernel import fit_kernel
from app.ml.learners.linear import fit_linear
from app.ml.learners.stacking import fit_stacking
from app.ml.learners.study import Fit, Study
from app.ml.progress import Span
from app.ml.specs.learners import Boosting, Kernel, Learner, Linear, Stacking


def fit_learner(study: Study, learner: Learner, rows: Rows, span: Span) -> Fit:
    if isinstance(learner, Boosting):
        return study.run(fit_quietly, learner, rows, study.threads_each(1), span)
    if isinstance(learner, Linear):
        return study.run(fit_linear, learner, rows, span)
    if isinstance(learner, Kernel):
        return study.run(fit_kernel, learner, rows, span)
    if isinstance(learner, Stacking):
        return fit_stacking(study, learner, rows, span)
    return fit_bagging(study, learner, rows, span)
