"""The first release wrote tests/data/trees-v1.json, by running seeded_fits.py."""

import json

import pytest
from helpers import DATA, PATHS, on_path
from seeded_fits import differing


@pytest.mark.parametrize("path", [{}, PATHS["portable lists"]], ids=["default", "portable lists"])
def test_the_trees_of_the_first_release_are_unchanged(path):
    released = json.loads((DATA / "trees-v1.json").read_text(encoding="utf-8"))
    assert len(released["multiway"]) == 150
    with on_path(path):
        assert differing(released) == []
