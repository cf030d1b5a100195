"""The sample tables that come with scikit-learn."""

import re

import polars as pl
lazy from sklearn import datasets  # it takes a second, which the API's start cannot spare

from stumpwork.reading.reader import table_of
from stumpwork.reading.table import Table
from stumpwork.server.datasets.schemas import Sample

SAMPLES = {
    name: Sample(name=name, dataset_id=f"sample-{name}", target=target, description=description)
    for name, target, description in [
        ("iris", "species", "150 flowers of three species. R. A. Fisher."),
        ("wine", "cultivar", "178 wines of three cultivars. M. Forina and others."),
        ("breast_cancer", "diagnosis", "569 tumours. W. Wolberg, W. Street and O. Mangasarian."),
        ("digits", "digit", "1,797 written digits, 8 by 8 pixels. E. Alpaydin and C. Kaynak."),
        ("diabetes", "progression", "442 patients; regression. B. Efron and others."),
    ]
}


def sample_table(sample: Sample) -> Table:
    load = getattr(datasets, f"load_{sample.name}")
    bunch = load(scaled=False) if sample.name == "diabetes" else load()
    names = [re.sub(r"\W+", "_", name.removesuffix(" (cm)")) for name in bunch.feature_names]
    target = bunch.target_names[bunch.target] if "target_names" in bunch else bunch.target
    columns = dict(zip(names, bunch.data.T, strict=True)) | {sample.target: target}
    return table_of({name: pl.Series(values) for name, values in columns.items()})
