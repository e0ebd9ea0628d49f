import numpy as np
import pandas as pd
import pytest
import sklearn
from helpers import noisy_table
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import AdaBoostClassifier, BaggingClassifier
from sklearn.inspection import permutation_importance
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

from cid3 import C45Classifier, ID3Classifier

pytestmark = pytest.mark.parametrize("estimator", [ID3Classifier, C45Classifier])


@pytest.fixture(scope="module")
def table():
    X, y = noisy_table(4, 400, n_classes=2)
    return pd.DataFrame(X), np.array(y)


@pytest.mark.filterwarnings("ignore")
def test_check_estimator(estimator):
    results = check_estimator(estimator(), on_fail=None)
    assert [
        (r["check_name"], r["exception"]) for r in results if r["status"] not in ("passed", "skipped")
    ] == []
    assert sum(r["status"] == "passed" for r in results) >= 55


def test_meta_estimators_pass_text_columns_through(estimator, table):
    X, y = table
    search = GridSearchCV(
        make_pipeline(estimator()), {f"{estimator.__name__.lower()}__max_depth": [0, 3]}, n_jobs=2
    )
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
