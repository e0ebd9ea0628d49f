"""Times 100 draws of cid3.stability against 100 fits, for trees of 8 leaves on up to 10,000 rows."""

import warnings

import real_tables
from measuring import duration, in_turns, machine, print_table

import cid3

N_ROWS, N_DRAWS = 10_000, 100


def row(name: str) -> list[str]:
    X, y = (part[:N_ROWS] for part in real_tables.read(real_tables.RARE[name]))
    model = cid3.RiskClassifier(max_leaf_nodes=8)
    fits, draws = in_turns(
        [lambda: [model.fit(X, y) for _ in range(N_DRAWS)], lambda: cid3.stability(model, X, y, N_DRAWS)]
    )
    return [name, f"{len(X):,} × {X.shape[1]}", duration(draws), f"{N_DRAWS * draws / fits:.0f}"]


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print(machine())
    print_table("Stability", ["table", "size", "100 draws", "in fits"], map(row, real_tables.RARE))
