import math
import pickle
import re

import numpy as np
import pandas as pd
import pytest
from helpers import AWKWARD_TEXTS, noisy_table

from cid3 import C45Classifier, CARTClassifier, CARTRegressor, ID3Classifier, RiskClassifier, load

RISK = {"smokes": ["yes"] * 100 + ["no"] * 300}, ["ill"] * 30 + ["well"] * 367 + ["ill"] * 3


def test_a_report_without_labels_as_it_prints():
    report = RiskClassifier().fit(*RISK).evaluate({"smokes": ["yes"] * 5 + ["no", "no", "pipe", "pipe", None]})
    assert report.psi == pytest.approx(0.25 * math.log(2) + 0.25 * math.log(1.5))
    assert pd.DataFrame(report.leaves)[["node", "share", "training_share"]].to_numpy() == pytest.approx(
        np.array([[2, 0.5, 0.25], [1, 0.5, 0.75]])
    )
    assert (report.gaps, report.new_categories) == ({"smokes": 0.1}, {"smokes": {"pipe": 0.2}})
    assert "rate of ill: 15.5%, against 8.2% for the training rows" in str(report)
    assert "chance alone" in str(report)
    assert re.search(r"smokes +10.0% +none +20.0% \(pipe\)", str(report))
    assert str(pickle.loads(pickle.dumps(report))) == str(report)


@pytest.mark.parametrize("weights", [None, np.arange(300) % 4 / 10], ids=["rows", "weights"])
@pytest.mark.parametrize("estimator", [ID3Classifier, C45Classifier, CARTClassifier, CARTRegressor])
def test_the_training_rows_have_not_drifted(estimator, weights):
    X, y = noisy_table(1, 300, gaps=0.2)
    model = estimator(max_depth=3, pruning=None).fit(X, y, weights)
    report = model.evaluate(X, sample_weight=weights)
    assert len(report.leaves) > 2
    assert report.psi == pytest.approx(0, abs=1e-9)
    assert sum(leaf.share for leaf in report.leaves) == pytest.approx(1)
    for name, share in report.gaps.items():
        assert share == pytest.approx(np.average([cell is None for cell in X[name]], weights=weights))


def test_empty_leaves_and_rows_that_stay_at_a_test_leave_the_index_finite():
    model = ID3Classifier(handle_unknown="error").fit(*RISK)
    report = model.evaluate({"smokes": ["yes"] * 90 + ["pipe"] * 10})
    assert [leaf[-2:] for leaf in report.leaves] == [(pytest.approx(0.9), 0.25), (pytest.approx(0.1), 0), (0, 0.75)]
    pairs = [(0.9, 0.25), (0.1, 0.5 / 400), (0.5 / 100, 0.75)]
    assert report.psi == pytest.approx(sum((a - b) * math.log(a / b) for a, b in pairs))
    assert 0 < model.recount({"smokes": ["no"]}, ["ill"]).evaluate({"smokes": ["yes"]}).psi < 10


@pytest.mark.parametrize("class_weight", ["balanced", {0: 9}])
@pytest.mark.parametrize("estimator", [C45Classifier, CARTClassifier])
def test_class_weight_is_undone_even_after_a_save(estimator, class_weight, tmp_path):
    X, y = noisy_table(1, 300, gaps=0.2)
    y, weights = [min(label, 1) for label in y], np.arange(300) % 3
    estimator(class_weight=class_weight, max_depth=3).fit(X, y, weights).save(tmp_path / "tree.json")
    leaves = load(tmp_path / "tree.json").evaluate(X, sample_weight=weights).leaves
    assert len(leaves) > 1
    assert [leaf.share for leaf in leaves] == pytest.approx([leaf.training_share for leaf in leaves])
    assert estimator(class_weight={0: 0}).fit(X, y).evaluate(X).psi is None


def test_a_tree_without_counts_has_no_index_until_it_is_recounted():
    model = ID3Classifier.from_dict({"smokes": {"yes": "ill", "no": "well"}})
    report = model.evaluate(RISK[0])
    assert (report.psi, [leaf[-2:] for leaf in report.leaves]) == (
        None,
        [(pytest.approx(0.75), None), (pytest.approx(0.25), None)],
    )
    assert "recount" in str(report)
    report = model.recount(*RISK).evaluate(RISK[0])
    assert (report.psi, "chance alone" in str(report)) == (pytest.approx(0), False)


def test_new_categories_are_listed_briefly_and_as_text():
    model = CARTClassifier().fit(*RISK)
    report = model.evaluate({"smokes": [*AWKWARD_TEXTS * 2, *map(str, range(5000))]})
    assert len(report.new_categories["smokes"]) == 5008
    assert len(str(report)) < 1000
    assert "R&amp;D &lt;b&gt;" in model.to_html(report=report)


def test_bad_input():
    with pytest.raises(ValueError, match="no rows"):
        CARTClassifier().fit(*RISK).evaluate({"smokes": []})
    with pytest.raises(ValueError, match="rate_of is 'dead'"):
        CARTClassifier().fit(*RISK).evaluate(RISK[0], rate_of="dead")
