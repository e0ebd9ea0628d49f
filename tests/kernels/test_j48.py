"""Weka J48's trees and probabilities for 200 random tables, five settings each."""

import gzip
import json
import os

import numpy as np
import pandas as pd
import pytest
from helpers import public_file

from cid3 import C45Classifier
from cid3.reference import tree as reference_tree
from cid3.reference.fit import fit
from cid3.reference.nested_dict import to_dict
from cid3.reference.table import make_table, options_for

pytestmark = pytest.mark.filterwarnings("ignore:.*(looks like an identifier|is a single leaf)")


def fits(is_quick):
    """If `is_quick`, each table gets just one of its settings, in turn."""
    with gzip.open(public_file("j48-cases")) as file:
        cases = [json.loads(line) for line in file]
    assert sum(len(case["fits"]) for case in cases) == 1000
    for number, case in enumerate(cases):
        columns = {name: [row[j] for row in case["rows"]] for j, name in enumerate(case["columns"])}
        declared = {name: values for name, values in case["columns"].items() if values is not None}
        for expected in [case["fits"][number % 5]] if is_quick else case["fits"]:
            yield case, columns, declared, expected


def test_compiled(vector, instructions):
    for case, columns, declared, expected in fits(is_quick=not vector and not os.environ.get("CI")):
        X = columns | {name: pd.Categorical(columns[name], values) for name, values in declared.items()}
        model = C45Classifier(**expected["params"]).fit(X, case["labels"])
        assert model.to_dict() == expected["tree"]
        np.testing.assert_allclose(model.predict_proba(case["probes"]), expected["proba"], rtol=0, atol=1e-9)


def test_reference():
    for case, columns, declared, expected in fits(is_quick=not os.environ.get("CI")):
        options = options_for("c45", expected["params"])
        table = make_table(columns, case["labels"], None, options, declared)
        root = fit(table, options)
        assert to_dict(root, table) == expected["tree"]
        proba = [reference_tree.probabilities(root, probe) for probe in case["probes"]]
        np.testing.assert_allclose(proba, expected["proba"], rtol=0, atol=1e-9)
