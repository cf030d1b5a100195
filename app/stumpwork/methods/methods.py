"""Fit any learner to some rows."""

from stumpwork.engine.arrays import Rows
from stumpwork.execution.progress import Span
from stumpwork.methods.bagging import fit_bagging
from stumpwork.methods.boosting.fitting import fit_quietly
from stumpwork.methods.kernel import fit_kernel
from stumpwork.methods.linear import fit_linear
from stumpwork.methods.old_learners import Boosting, Kernel, Learner, Linear, Stacking
from stumpwork.methods.stacking import fit_stacking
from stumpwork.model_selection.context import Fit, TrainingContext


def fit_learner(context: TrainingContext, learner: Learner, rows: Rows, span: Span) -> Fit:
    if isinstance(learner, Boosting):
        return context.run(fit_quietly, learner, rows, context.threads_each(1), span)
    if isinstance(learner, Linear):
        return context.run(fit_linear, learner, rows, span)
    if isinstance(learner, Kernel):
        return context.run(fit_kernel, learner, rows, span)
    if isinstance(learner, Stacking):
        return fit_stacking(context, learner, rows, span)
    return fit_bagging(context, learner, rows, span)
