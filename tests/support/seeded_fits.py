"""Fits on seeded tables, each summed up in a fingerprint, to compare releases and platforms by.

    python seeded_fits.py write fingerprints.json 200
    python seeded_fits.py check fingerprints.json

It needs only NumPy and what the first release had. RandomState's stream is frozen, and the tables use no
function whose last bit depends on the platform.
"""

import hashlib
import json
import math
import sys
import warnings
from pathlib import Path

import numpy as np

import cid3

ARITIES = [2, 2, 3, 5, 9, 15, 16, 40, 300]
DISTINCT_NUMBERS = [2, 7, 30, 200, 1500, 10**9]


def choose(random, options):
    return options[random.randint(len(options))]


def table(random):
    """Columns, a score in [0, 1) that follows them in part, and weights."""
    n_rows = choose(random, [13, 60, 250, 250, 900, 900, 2500])
    gaps, text_share = choose(random, [0, 0, 0.03, 0.25]), choose(random, [0, 0.5, 0.5, 1])
    X, signal = {}, np.zeros(n_rows)
    for j in range(choose(random, [1, 3, 5, 8, 12])):
        is_text = random.random_sample() < text_share
        n_values = choose(random, ARITIES if is_text else DISTINCT_NUMBERS)
        codes = random.randint(n_values, size=n_rows)
        signal += random.random_sample(40)[codes % 40 if is_text else (codes / n_values * 6).astype(int)]
        cells = np.array([f"v{code}" for code in codes], object) if is_text else codes / 7
        cells[random.random_sample(n_rows) < gaps * random.randint(2)] = None
        X[f"x{j}"] = cells
    score = np.argsort(np.argsort(signal, kind="stable")) / n_rows
    score = np.where(random.random_sample(n_rows) < 0.15, random.random_sample(n_rows), score)
    weights = choose(random, [None, None, random.randint(1, 4, n_rows), 0.1 + 3 * random.random_sample(n_rows)])
    return X, score, weights


def multiway_model(random):
    options = {
        "pruning": choose(random, [None, None, "pessimistic", "pessimistic", "cost_complexity", "pre", "post"]),
        "validation_fraction": 0.5,
        "confidence": choose(random, [0.25, 0.25, 0.01, 0.5]),
        "max_depth": choose(random, [None, 3, 8]),
        "cv": 3,
    }
    if random.randint(3) == 0:
        options["min_samples_leaf"] = choose(random, [0.5, 4, 30])
    if random.randint(2):
        return cid3.C45Classifier(group_values=bool(random.randint(2)), **options)
    return cid3.ID3Classifier(criterion=choose(random, ["entropy", "entropy", "gini", "gain_ratio"]), **options)


def cart_model(random):
    options = {
        "pruning": choose(random, [None, "cost_complexity"]),
        "max_leaf_nodes": choose(random, [None, None, 3, 10]),
        "lookahead": bool(random.randint(2)),
        "cv": 3,
    }
    if random.randint(3) == 0:
        return cid3.CARTRegressor(**options)
    return cid3.CARTClassifier(criterion=choose(random, ["gini", "entropy"]), **options)


KINDS = {"multiway": multiway_model} | ({"cart": cart_model} if hasattr(cid3, "CARTClassifier") else {})


def fingerprint(kind, seed):
    """A hash of the tree's tests, then its size, and sums of its counts and answers, which may round apart."""
    random = np.random.RandomState(seed)
    X, score, weights = table(random)
    model = KINDS[kind](random)
    is_classifier = hasattr(model, "predict_proba")
    y = (score * choose(random, [2, 2, 3, 4, 7, 12])).astype(int) if is_classifier else score
    with warnings.catch_warnings(action="ignore"):
        arrays = model.fit(X, y, weights).tree_.arrays
        shuffled = {name: random.permutation(cells) for name, cells in X.items()}
        answers = model.predict_proba(shuffled) if is_classifier else model.predict(shuffled)
    tests = [array.tolist() for array in arrays[:5]]
    sums = [float(np.sum(x * random.random_sample(x.shape))) for x in (arrays.counts, answers)]
    return [hashlib.sha256(repr(tests).encode()).hexdigest()[:12], len(arrays.feature), *sums]


def agree(first, second):
    return first[:2] == second[:2] and all(map(math.isclose, first[2:], second[2:]))


def differing(fingerprints):
    """The kind and seed of each fit that no longer has its fingerprint. Those listed as None are passed over."""
    return [
        (kind, seed)
        for kind, listed in fingerprints.items()
        for seed, expected in enumerate(listed)
        if expected is not None and not agree(fingerprint(kind, seed), expected)
    ]


def main(command, file, n_fits=0):
    if command == "write":
        fingerprints = {kind: [fingerprint(kind, seed) for seed in range(int(n_fits))] for kind in KINDS}
        Path(file).write_text(json.dumps(fingerprints).replace("], ", "],\n") + "\n", encoding="utf-8")
        return 0
    fingerprints = json.loads(Path(file).read_text(encoding="utf-8"))
    wrong = differing(fingerprints)
    sizes = " and ".join(f"{len(listed)} {kind}" for kind, listed in fingerprints.items())
    print(f"Of {sizes} trees, {len(wrong)} differ", *wrong)
    return len(wrong) > 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
