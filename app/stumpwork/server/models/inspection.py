"""Look inside a stored ensemble. What is per training row is replayed, not stored."""

from collections.abc import Callable

import numpy as np

from stumpwork.engine.arrays import Array
from stumpwork.errors import ConflictError, NotFoundError, counted
from stumpwork.features.frequency_weights import n_copies
from stumpwork.inspection.readable import ReadableTree, readable_tree
from stumpwork.inspection.replay import Replay, summarise_margins
from stumpwork.inspection.sample import SampledReplay
from stumpwork.methods.adaboost.method import AdaBoostSpec
from stumpwork.methods.bagging.members import Bagged
from stumpwork.methods.boosting.method import Boosting
from stumpwork.model_selection.scheme import training_examples
from stumpwork.predictors.trees import TreeEnsemble
from stumpwork.reading.options import CellOptions
from stumpwork.reading.reader import retype
from stumpwork.reading.table import Table, records_of, without_warnings
from stumpwork.server.models import service
from stumpwork.server.models.schemas import (
    HardRow,
    Member,
    MemberDetail,
    Model,
    RoundDetail,
    RoundMargins,
    RoundSample,
    RowCount,
    RowWeight,
    SampledRow,
)
from stumpwork.server.paging import Page, Paging
from stumpwork.server.resources import Resources
from stumpwork.server.storage.dataset_store import columns_of


def round_detail(resources: Resources, model_id: str, number: int, max_nodes: int) -> RoundDetail:
    model = service.get(resources, model_id)
    if not isinstance(model.spec, Boosting):
        raise ConflictError("not_boosted", f"Only boosting has rounds; this is {model.method}.")
    rounds = service.rounds_after(resources, model_id, number - 1, 1)
    if not rounds:
        raise _not_found(model, "round", number)
    if model.status != "ready":
        return RoundDetail(**dict(rounds[0]))
    trees = _trees(resources, model, number - 1, max_nodes)
    shown = {"trees": trees} if len(trees) > 1 else {"tree": next(iter(trees), None)}
    return RoundDetail(**dict(rounds[0]) | shown)


def weights(resources: Resources, model_id: str, number: int, paging: Paging) -> Page[RowWeight]:
    model = _model_with(resources, model_id, "round", number)
    rows, weight = _all_weights(resources, model, number)
    page = paging.of(len(rows))
    items = [RowWeight(row=rows[at], weight=weight[at]) for at in page]
    return Page[RowWeight].at(page, len(rows), items)


def sample(
    resources: Resources, model_id: str, number: int, columns: list[str], size: int
) -> RoundSample:
    model = _model_with(resources, model_id, "round", number)
    replay, names = _sampled(resources, model, size), list(dict.fromkeys([*columns, model.target]))
    if model.classes:
        weight = replay.weights(number)
    else:
        weight = _all_weights(resources, model, number)[1][replay.positions]
    records = records_of(names, map(replay.table.series, names))
    items = [
        SampledRow(row=row, weight=share, data=data)
        for row, share, data in zip(replay.rows, weight / weight.mean(), records, strict=True)
    ]
    return RoundSample(round=number, n_rows=replay.n_rows, items=items)


def margins(resources: Resources, model_id: str, number: int, size: int | None) -> RoundMargins:
    model = _model_with(resources, model_id, "round", number)
    if model.task == "regression":
        raise ConflictError("no_margins", "Margins are for classes. See the model's residuals.")

    def compute(replay: Replay) -> tuple[Array, Array]:
        return replay.margins(number), replay.start

    if size is None:
        margin, weight = _replayed(resources, model, ("margins", number), compute)
    else:
        margin, weight = compute(_sampled(resources, model, size))
    return RoundMargins(round=number, **dict(summarise_margins(margin, weight)))


def hardest_rows(resources: Resources, model_id: str, paging: Paging) -> Page[HardRow]:
    model = service.get_ready(resources, model_id)
    hardest = _replayed(resources, model, ("hardest",), Replay.hardest)
    page = paging.of(len(hardest.rows))
    table = _training_table(resources, model)
    records = Table(table.columns, table.frame[hardest.rows[page.start : page.stop]]).records()
    items = [
        HardRow(
            row=hardest.rows[at],
            hardness=hardest.hardness[at],
            weight=hardest.weight[at],
            margin=hardest.margin[at] if model.classes else None,
            data=record,
        )
        for at, record in zip(page, records, strict=True)
    ]
    return Page[HardRow].at(page, len(hardest.rows), items)


def members(resources: Resources, model_id: str, paging: Paging) -> Page[Member]:
    model = service.get_ready(resources, model_id)
    _bagged(model)
    predictor = service.load(resources, model.id).estimator.predictor
    page, n_leaves = paging.of(predictor.size), [None] * predictor.size
    if isinstance(predictor, TreeEnsemble):
        n_leaves = ((np.diff(predictor.trees.starts[:, 0]) + 1) // 2).tolist()
    items = [Member(member=at + 1, n_leaves=n_leaves[at]) for at in page]
    return Page[Member].at(page, predictor.size, items)


def member_detail(resources: Resources, model_id: str, number: int, max_nodes: int) -> MemberDetail:
    model = _model_with(resources, model_id, "member", number)
    counts = _bagged(model).sample_counts(number - 1, model.n_rows)
    tree = next(iter(_trees(resources, model, number - 1, max_nodes)), None)
    return MemberDetail(
        member=number,
        n_leaves=tree.n_leaves if tree else None,
        n_drawn=counts.sum(),
        n_in_bag=(counts > 0).sum(),
        n_out_of_bag=(counts == 0).sum(),
        tree=tree,
    )


def member_counts(
    resources: Resources, model_id: str, number: int, paging: Paging
) -> Page[RowCount]:
    model = _model_with(resources, model_id, "member", number)
    table = _training_table(resources, model)
    rows = training_examples(model.spec, model.spec.validation, table, [])[1].rows
    counts = _bagged(model).sample_counts(number - 1, model.n_rows)
    # A table of counts was trained on as more rows, so each row's copies are added up.
    if model.spec.weight and model.n_rows > len(rows):
        copies = n_copies(table, model.spec.weight, rows)
        counts = np.add.reduceat(counts, copies.cumsum() - copies)
    page = paging.of(len(rows))
    items = [RowCount(row=rows[at], count=counts[at]) for at in page]
    return Page[RowCount].at(page, len(rows), items)


def _replayed[Arrays: tuple[Array, ...]](
    resources: Resources, model: Model, key: tuple[object, ...], compute: Callable[[Replay], Arrays]
) -> Arrays:
    """Compute arrays from a replay of the training. They are cached, for paging."""
    spec = _boosted(model)
    # A cached result must not outlive the dataset.
    dataset = service.training_dataset(resources, model)

    def run() -> tuple[Arrays, int]:
        table = _training_table(resources, model)
        arrays = compute(Replay(spec, service.load(resources, model.id), table))
        return arrays, sum(array.nbytes for array in arrays)

    cached: Arrays = resources.replays.get((model.id, dataset.id, *key), run)
    return cached


def _all_weights(resources: Resources, model: Model, number: int) -> tuple[Array, Array]:
    return _replayed(
        resources, model, ("weights", number), lambda replay: (replay.rows, replay.weights(number))
    )


def _sampled(resources: Resources, model: Model, size: int) -> SampledReplay:
    def run() -> tuple[SampledReplay, int]:
        trained, table = service.load(resources, model.id), _training_table(resources, model)
        replay = SampledReplay(_boosted(model), trained, table, size)
        return replay, replay.n_bytes

    dataset = service.training_dataset(resources, model)
    cached: SampledReplay = resources.replays.get((model.id, dataset.id, "sample", size), run)
    return cached


def _model_with(resources: Resources, model_id: str, noun: str, number: int) -> Model:
    model = service.get_ready(resources, model_id)
    (_boosted if noun == "round" else _bagged)(model)
    if number > (model.n_estimators or 0):
        raise _not_found(model, noun, number)
    return model


def _not_found(model: Model, noun: str, number: int) -> NotFoundError:
    size = (
        f"It has {counted(model.n_estimators, noun)}." if model.n_estimators else "It is training."
    )
    return NotFoundError(f"{noun}_not_found", f"The model has no {noun} {number}. {size}")


def _boosted(model: Model) -> AdaBoostSpec:
    if not isinstance(model.spec, AdaBoostSpec):
        raise ConflictError("not_boosted", f"Only AdaBoost weighs rows; this is {model.method}.")
    return model.spec


def _bagged(model: Model) -> Bagged:
    if not isinstance(model.spec, Bagged):
        raise ConflictError(
            "not_bagged",
            f"This is for bagging, and the model is {model.method}. Boosted trees are "
            "under /rounds, and a stack's members are in the model itself.",
        )
    return model.spec


def _trees(resources: Resources, model: Model, index: int, max_nodes: int) -> list[ReadableTree]:
    """Return a round's or a member's trees. A base learner other than a tree has none."""
    trained = service.load(resources, model.id)
    if not isinstance(ensemble := trained.estimator.predictor, TreeEnsemble):
        return []
    trees = ensemble.between(index, index + 1).trees
    classes = [] if ensemble.combine == "logit" else trained.target.classes
    each = -(-max_nodes // trees.n_trees)
    return [
        readable_tree(trees.tree(at), trained.encoder, trained.bins, classes, each)
        for at in range(trees.n_trees)
    ]


def _training_table(resources: Resources, model: Model) -> Table:
    """The dataset with the types that it had when the model was trained."""
    dataset = service.training_dataset(resources, model)
    columns = service.load(resources, model.id).columns
    if without_warnings(columns_of(dataset)) == columns:
        return resources.datasets.load(dataset)
    return retype(resources.datasets.load(dataset, with_sources=True), CellOptions(), columns)
