# /// script
# requires-python = "==3.14.*"
# dependencies = ["catboost==1.2.10"]
# ///
"""Fit CatBoost at its defaults, in an environment of its own: it has no build for Python 3.15."""

import json
import sys
import time

import pandas as pd
from catboost import CatBoostClassifier, CatBoostRegressor

train, test, categorical, task, cores = json.load(sys.stdin)
train, test = pd.DataFrame(train), pd.DataFrame(test).drop(columns="y")
target, is_regression = train.pop("y").to_numpy(), task == "regression"
model = (CatBoostRegressor if is_regression else CatBoostClassifier)(
    random_seed=0, thread_count=cores, verbose=False, allow_writing_files=False
)
started = time.perf_counter()
model.fit(train, target, cat_features=categorical)
seconds = time.perf_counter() - started
outputs = model.predict(test) if is_regression else model.predict_proba(test)
json.dump([outputs.tolist(), seconds], sys.stdout)
