"""The PyCaret yardstick, with its default settings. It runs in an environment of its own."""

import sys

import pandas as pd
from pycaret.classification import compare_models, pull, setup

setup(pd.read_csv(sys.argv[1], sep=";"), target="quality", fold=5, session_id=0, verbose=False)
compare_models(include=["dt", "rf", "nb", "rbfsvm", "xgboost"], verbose=False)
assert len(pull()) == 5, pull()
