import os

import pytest
from hypothesis import HealthCheck, settings

import cid3
from cid3.runtime import tuning

settings.register_profile(
    "cid3",
    max_examples=int(os.environ.get("CID3_EXAMPLES", "150")),
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("cid3")


@pytest.fixture(params=["vector", "portable"])
def instructions(request, monkeypatch):
    """Run the test with the processor's vector instructions, where it has them, and without."""
    monkeypatch.setattr(tuning, "VECTOR_INSTRUCTIONS", request.param == "vector")


@pytest.fixture
def watermelon():
    X, y = cid3.datasets.load("watermelon-2.0")
    return cid3.ID3Classifier(class_priority=["好瓜"]).fit(X, y), X, y
