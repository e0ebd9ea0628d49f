"""Tables to predict that lack columns, or have nothing in one."""

import numpy as np
import pandas as pd
import pytest

from cid3 import C45Classifier, CARTClassifier

X = pd.DataFrame({"spare": 1.0, "age": np.arange(40.0), "job": ["cook", "nurse"] * 20, "note": "n"})
Y = ((X["age"] > 19) & (X["job"] == "cook")).tolist()


@pytest.fixture(params=[C45Classifier, CARTClassifier])
def model(request):
    return request.param().fit(X, Y)


def test_only_the_tested_columns_are_needed(model):
    tested = X[["job", "age"]]
    assert model.predict(tested).tolist() == Y
    assert model.predict([{"age": 30, "job": "cook"}]).tolist() == [True]
    assert model.explain(tested) == model.explain(X)
    assert model.evaluate(tested, Y).accuracy == model.recount(tested, Y).score(tested, Y) == 1
    assert "<svg" in model.to_html(tested, Y)
    with pytest.raises(ValueError, match=r"lacks the model's column 'age'\. "):
        model.predict(X[["job", "note"]])


def test_columns_without_names_must_all_be_there(model):
    unnamed = pd.DataFrame(X.to_numpy())
    with pytest.raises(ValueError, match=r"X has 3 features, but .* is expecting 4"):
        model.fit(unnamed, Y).predict(unnamed[[0, 1, 2]])


@pytest.mark.parametrize("name", ["age", "job"])
def test_a_tested_column_that_has_become_empty_gets_a_warning(model, name):
    with pytest.warns(
        UserWarning, match=f"tests '{name}', which had no gaps in training but is empty in all these 40"
    ):
        warned = model.predict(X.assign(**{name: None}))
    assert (
        model.set_params(handle_unknown="ignore").predict(X.assign(**{name: None})).tolist()
        == warned.tolist()
    )


@pytest.mark.filterwarnings("error")
def test_ordinary_gaps_get_none(model):
    assert len(model.predict(X.assign(age=np.nan)[:9])) == 9
    assert len(model.predict(X.assign(age=X["age"].where(X["age"] > 38), spare=np.nan))) == 40
    model.fit(X.assign(age=X["age"].where(X["age"] > 0)), Y)
    assert len(model.predict(X.assign(age=np.nan))) == 40
