"""Results that the second release pickled, each beside the text that it printed then, still open and print."""

import pytest
from helpers import DATA
from old_pickles import unpickled


@pytest.fixture(scope="module")
def results():
    return unpickled(DATA / "results-v2.pickle")


@pytest.mark.parametrize(
    "name", ["ClassReport", "NumberReport", "GainTable", "FeatureWorking", "Rules", "Explanation", "PruningSteps"]
)
def test_a_result_prints_as_it_did(results, name):
    result, text = results[name]
    assert type(result).__name__ == name
    assert str(result) == text


def test_a_report_keeps_its_leaves_and_charts(results):
    report, _ = results["ClassReport"]
    assert report.leaves[0] == results["Leaf"][0]
    assert "ROC curve" in report._repr_html_()
    assert "Lift curve" in results["NumberReport"][0]._repr_html_()
