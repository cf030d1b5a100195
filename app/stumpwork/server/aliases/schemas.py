"""Aliases as the API shows them."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel, Field

from stumpwork.errors import Notice
from stumpwork.specs import Strict

Action = Literal["set", "forced", "rollback"]


class Promotion(Strict):
    model_id: str = Field(description="The model, by its id or by another alias.")
    force: bool = Field(False, description="Move the alias even if that would break its callers.")


class Alias(BaseModel):
    name: str = Field(description="It works wherever a model's id does.")
    model_id: str = Field(description="The model that it stands for.")
    updated_at: datetime = Field(description="When it last moved.")


class MovedAlias(Alias):
    warnings: list[Notice] = Field(description="What the move changes for the alias's callers.")


class Move(BaseModel):
    action: Action = Field(description="`forced` is a move that would otherwise be refused.")
    model_id: str = Field(description="Where the alias went.")
    previous_model_id: str | None = Field(description="Where it was. Null when it was made.")
    undone: bool = Field(description="Whether a rollback has undone this move.")
    key_id: str | None = Field(description="The API key that made the move.")
    created_at: datetime = Field(description="When.")
