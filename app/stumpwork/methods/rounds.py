"""What is recorded of each round of boosting."""

from pydantic import BaseModel, Field


class RoundReport(BaseModel):
    round: int = Field(description="The round, from 1.")
    error: float | None = Field(
        None, description="AdaBoost: its member's error under the weights D_t."
    )
    alpha: float = Field(
        description="Its weight in the vote; scikit-learn's is twice this. 1 in gradient boosting."
    )
    z: float | None = Field(None, description="AdaBoost for classes: the normaliser Z_t.")
    bound: float | None = Field(
        None, description="The product of Z_t so far: a ceiling on `train_error`."
    )
    train_error: float = Field(
        description="The ensemble's share of mistakes on the training rows, or its squared error. "
        "For AdaBoost.R2, on at most 5,000 evenly spaced rows."
    )
    validation_error: float | None = Field(
        description="The same on unseen rows: the folds' mean, or on a named test set."
    )
    effective_sample_size: float | None = Field(
        None,
        description="AdaBoost: 1 / sum of D_t squared, or how many rows it really learned from.",
    )
    train_loss: float | None = Field(None, description="Gradient boosting: its mean `loss` so far.")
    validation_loss: float | None = Field(description="The same on unseen rows, uncalibrated.")
