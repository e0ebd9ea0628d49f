import numpy as np
import pytest
from helpers import noisy_table

from cid3 import C45Classifier


def test_known_missing_unseen_and_empty(watermelon):
    rows = [["青绿", root, "浊响", "清晰", "凹陷", "硬滑"] for root in ("蜷缩", None, "new", "稍蜷")]
    rows[3][0] = "浅白"
    with pytest.warns(UserWarning, match="never seen"):
        known, missing, unseen, empty = watermelon[0].explain(rows)
    assert (known.conditions, known.counts, known.note) == (
        ("纹理 = 清晰", "根蒂 = 蜷缩"),
        {"坏瓜": 0, "好瓜": 5},
        "",
    )
    assert str(known) == "好瓜 (好瓜 100.0%)\n  纹理 = 清晰\n  根蒂 = 蜷缩\n  -> 5 training rows: 好瓜 5"
    assert "根蒂 is missing" in str(missing)
    assert [outcome.share for outcome in missing.outcomes] == pytest.approx([5 / 9, 3 / 9, 1 / 9])
    assert "根蒂 = new is unseen" in str(unseen)
    assert "色泽 = 浅白 had no training rows here" in str(empty)


def test_the_outcomes_add_up_to_the_probabilities():
    X, y = noisy_table(0, 300, arities=(3, 8), gaps=0.15)
    model = C45Classifier(group_values=True, max_depth=4).fit(X, y)
    explanations = model.explain(X)
    assert [e.label for e in explanations] == model.predict(X).tolist()
    assert [e.node for e in explanations] == model.apply(X).tolist()
    assert any(e.outcomes for e in explanations)
    for explanation, proba in zip(explanations, model.predict_proba(X), strict=True):
        ends = [(o.share, o.counts) for o in explanation.outcomes] or [(1, explanation.counts)]
        blend = sum(share * np.array(list(counts.values())) / sum(counts.values()) for share, counts in ends)
        assert blend == pytest.approx(proba)
        assert list(explanation.probabilities.values()) == proba.tolist()
