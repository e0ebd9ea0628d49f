import numpy as np
import pandas as pd
import pytest
import sklearn
from helpers import noisy_table
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import AdaBoostClassifier, BaggingClassifier
from sklearn.feature_selection import SelectFromModel
from sklearn.inspection import permutation_importance
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator
from sklearn.utils.metadata_routing import UNCHANGED

from cid3 import C45Classifier, ID3Classifier

pytestmark = pytest.mark.parametrize("estimator", [ID3Classifier, C45Classifier])


@pytest.fixture(scope="module")
def table():
    X, y = noisy_table(4, 400, n_classes=2)
    return pd.DataFrame(X), np.array(y)


@pytest.mark.filterwarnings("ignore")
def test_check_estimator(estimator):
    results = check_estimator(estimator(), on_fail=None)
    assert [(r["check_name"], r["exception"]) for r in results if r["status"] not in ("passed", "skipped")] == []
    assert sum(r["status"] == "passed" for r in results) >= 55


def test_meta_estimators_pass_text_columns_through(estimator, table):
    X, y = table
    search = GridSearchCV(make_pipeline(estimator()), {f"{estimator.__name__.lower()}__max_depth": [0, 3]}, n_jobs=2)
    assert list(search.fit(X, y).best_params_.values()) == [3]
    assert cross_val_score(estimator(max_depth=4), X, y, error_score="raise").mean() > 0.65
    for ensemble in (AdaBoostClassifier, BaggingClassifier):
        fitted = ensemble(estimator(max_depth=2), n_estimators=8, random_state=0).fit(X, y)
        assert fitted.score(X, y) > 0.7
        assert len(fitted.estimators_) == 8
    assert CalibratedClassifierCV(estimator(max_depth=4)).fit(X, y).score(X, y) > 0.7


@pytest.mark.parametrize("form", ["pandas", "polars", "rows"])
def test_permutation_importance(estimator, table, form):
    import polars

    X, y = table
    X = {"pandas": X, "polars": polars.from_pandas(X), "rows": X.to_numpy().tolist()}[form]
    model = estimator(max_depth=1).fit(X, y)
    result = permutation_importance(model, X, y, n_repeats=2, random_state=0)
    assert result.importances_mean.argmax() == model.feature_importances_.argmax()


def test_metadata_routing_delivers_weights(estimator, table):
    X, y = table
    weights = np.where(y == 0, 50.0, 1.0)
    with sklearn.config_context(enable_metadata_routing=True):
        pipeline = make_pipeline(estimator(max_depth=0)).fit(X, y, sample_weight=weights)
        search = GridSearchCV(estimator(), {"max_depth": [0]}).fit(X, y, sample_weight=weights)
        calibrated = CalibratedClassifierCV(estimator(max_depth=0), cv=2).fit(X, y, sample_weight=weights)
        declined = sklearn.clone(estimator(max_depth=0).set_fit_request(sample_weight=False))
        unweighted = GridSearchCV(declined, {"max_depth": [0]}).fit(X, y, sample_weight=weights)
    for tree in (pipeline[-1], search.best_estimator_, calibrated.calibrated_classifiers_[0].estimator):
        assert tree.predict_proba(X[:1])[0, 0] > 0.9
    assert search.best_score_ > 0.9
    assert unweighted.predict_proba(X[:1])[0, 0] < 0.6


def test_routed_weights_reach_the_score_of_each_fold(estimator):
    X, y = np.zeros((40, 1)), np.arange(40) % 2
    with sklearn.config_context(enable_metadata_routing=True):
        weighted = {"params": {"sample_weight": np.where(y, 9.0, 1.0)}}
        assert cross_val_score(estimator(), X, y, **weighted) == pytest.approx([0.9] * 5)
        declined = estimator().set_score_request(sample_weight=False)
        assert cross_val_score(declined, X, y, **weighted) == pytest.approx([0.5] * 5)


def test_an_unchanged_request(estimator):
    model = estimator().set_fit_request(sample_weight="w").set_fit_request(sample_weight=UNCHANGED)
    routing = model.set_score_request(sample_weight=UNCHANGED).get_metadata_routing()
    assert (routing.fit.requests, routing.score.requests) == ({"sample_weight": "w"}, {"sample_weight": True})
    with pytest.raises(ValueError, match="request for sample_weight must be"):
        model.set_fit_request(sample_weight=np.ones(3))


def test_selecting_features_by_name_after_a_scaler(estimator, table):
    X, y = table[0][["n0", "n1"]], table[0]["n1"] > 0
    pipeline = make_pipeline(StandardScaler(), SelectFromModel(estimator())).set_output(transform="pandas")
    assert pipeline.fit(X, y).get_feature_names_out().tolist() == ["n1"]
