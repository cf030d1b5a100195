"""Reproduce published AdaBoost results, on the tables' published splits.

SAMME's tree size is chosen by cross-validation on the training rows. The test rows are only
predicted, once, by the chosen model.
"""

import argparse
from pathlib import Path

import numpy as np
import polars as pl
from scipy.stats import chi2
from service import Service, running_service

ROUNDS = 600
# Test errors of SAMME at 600 rounds in Zhu, Rosset, Zou and Hastie's 2006 preprint.
PUBLISHED = {"letter": 0.023, "satimage": 0.085, "waveform": 0.166, "vowel": 0.433}
TREE_SIZES = [{"max_depth": depth, "min_samples_leaf": 2} for depth in (2, 4, 6, 10, 14, 18)]
SPHERES_SEEDS = range(10)


def splits(folder: Path) -> dict[str, tuple[pl.DataFrame, pl.DataFrame]]:
    def headless(name: str, target: int, **options) -> pl.DataFrame:
        frame = pl.read_csv(folder / name, has_header=False, **options).drop_nulls()
        return frame.rename({frame.columns[target]: "y"})

    def by_flag(name: str, flag: str, test_value: int, **options) -> tuple:
        frame = pl.read_csv(folder / name, **options).drop("row.names")
        is_test = frame[flag] == test_value
        return frame.filter(~is_test).drop(flag), frame.filter(is_test).drop(flag)

    letter = headless("letter-recognition.data", 0)
    return {
        "letter": (letter[:16_000], letter[16_000:]),
        "satimage": tuple(headless(name, -1, separator=" ") for name in ("sat.trn", "sat.tst")),
        "waveform": by_flag("waveform.tsv", "is_test", 1, separator="\t"),
        "vowel": by_flag("vowel.csv", "is_train", 0),
    }


def error_on(service: Service, model_id: str, test: pl.DataFrame) -> float:
    return np.mean(service.predict(model_id, test)["predictions"] != test["y"].to_numpy())


def samme(service: Service, train: pl.DataFrame, test: pl.DataFrame) -> tuple[dict, float]:
    spec = {"dataset_id": service.upload(train), "target": "y", "task": "classification"}
    spec |= {"method": "adaboost", "n_estimators": ROUNDS, "calibration": "none"}
    models = [
        service.call("GET", f"/v1/models/{service.train(**spec, **size)}") for size in TREE_SIZES
    ]
    best = min(models, key=lambda model: model["metrics"]["validation"]["error"])
    return best, error_on(service, best["id"], test)


def nested_spheres(service: Service, variant: str, seed: int) -> float:
    points = np.random.default_rng(seed).normal(size=(12_000, 10))
    frame = pl.DataFrame(points).with_columns(y=(points**2).sum(axis=1) > chi2.median(10))
    spec = {"method": "adaboost", "variant": variant, "n_estimators": 400, "max_depth": 1}
    model_id = service.train(
        dataset_id=service.upload(frame[:2_000]), target="y", validation={"kind": "none"}, **spec
    )
    return error_on(service, model_id, frame[2_000:])


def flipped_labels_found(service: Service, frame: pl.DataFrame, **spec) -> int:
    """Give 2% of the rows another class, and count them among as many of the hardest rows."""
    random, labels = np.random.default_rng(0), frame["y"].to_numpy().copy()
    flipped = random.choice(len(labels), len(labels) // 50, replace=False)
    classes = np.unique(labels)
    labels[flipped] = [random.choice(classes[classes != label]) for label in labels[flipped]]
    dataset_id = service.upload(frame.with_columns(y=pl.Series(labels.tolist())))
    model_id = service.train(
        dataset_id=dataset_id, target="y", task="classification", method="adaboost", **spec
    )
    hardest = service.call("GET", f"/v1/models/{model_id}/hardest-rows?limit={len(flipped)}")
    return np.isin([item["row"] for item in hardest["items"]], flipped).sum()


def sample(service: Service, name: str) -> pl.DataFrame:
    dataset = service.call("POST", f"/v1/samples/{name}")
    rows = [
        row
        for start in range(0, dataset["n_rows"], 1000)
        for row in service.call(
            "GET", f"/v1/datasets/{dataset['id']}/rows?limit=1000&cursor={start}"
        )["items"]
    ]
    return pl.DataFrame(rows).rename({dataset["columns"][-1]["name"]: "y"})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds the public tables")
    tables = splits(parser.parse_args().folder)
    with running_service() as service:
        print("| Table | Depth chosen | Cross-validated error | Test error | Published |")
        print("| --- | --- | --- | --- | --- |")
        for name, (train, test) in tables.items():
            model, error = samme(service, train, test)
            depth, folds = model["spec"]["max_depth"], model["metrics"]["validation"]["error"]
            print(
                f"| {name} | {depth} | {folds:.2%} | {error:.2%} | {PUBLISHED[name]:.1%} |",
                flush=True,
            )
        for variant in ("real", "discrete"):
            errors = [nested_spheres(service, variant, seed) for seed in SPHERES_SEEDS]
            spread = f"{min(errors):.2%} to {max(errors):.2%}"
            print(f"Nested spheres, {variant}: {np.mean(errors):.2%} ({spread})")
        clean = {name: sample(service, name) for name in ("breast_cancer", "digits")}
        for name, frame in (clean | {"letter": tables["letter"][0]}).items():
            shallow = flipped_labels_found(service, frame, max_depth=3, n_estimators=200)
            default = flipped_labels_found(service, frame)
            flipped = len(frame) // 50
            print(f"{name}: of {flipped} flipped, depth 3 found {shallow}, the default {default}")


if __name__ == "__main__":
    main()
