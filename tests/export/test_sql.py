"""The SQL runs in the real engines, and must agree with `predict`."""

import math
import os
import shutil
import sqlite3
from contextlib import closing

import numpy as np
import pyarrow as pa
import pytest
from helpers import (
    AWKWARD_TEXTS,
    as_rows,
    chain_model,
    needs_module,
    noisy_table,
    pick,
    public_table,
    unavailable,
)

from cid3 import C45Classifier, ID3Classifier

# One worker starts Spark, once.
pytestmark = pytest.mark.xdist_group("engines")


def quoted(name):
    return '"' + name.replace('"', '""') + '"'


def create_table(table):
    types = {"string": "TEXT", "int64": "BIGINT", "double": "DOUBLE PRECISION", "bool": "BOOLEAN"}
    return f"CREATE TEMPORARY TABLE t ({', '.join(f'{quoted(f.name)} {types[str(f.type)]}' for f in table.schema)})"


def sqlite():
    def run(table, query):
        with closing(sqlite3.connect(":memory:")) as connection:
            connection.execute(create_table(table))
            connection.executemany(
                f"INSERT INTO t VALUES ({','.join('?' * table.num_columns)})", as_rows(table.to_pydict())
            )
            return connection.execute(query).fetchall()

    yield run


def duckdb():
    module = needs_module("duckdb")

    def run(table, query):
        with module.connect() as connection:
            connection.from_arrow(table).create("t")
            return connection.execute(query).fetchall()

    yield run


def postgresql():
    if "CID3_POSTGRES" not in os.environ:
        unavailable("CID3_POSTGRES names no PostgreSQL server; ci/with-postgres starts one")
    psycopg = needs_module("psycopg")

    def run(table, query):
        with psycopg.connect(os.environ["CID3_POSTGRES"]) as connection:
            connection.execute(create_table(table))
            with connection.cursor().copy("COPY t FROM STDIN") as copy:
                for row in as_rows(table.to_pydict()):
                    copy.write_row(row)
            return connection.execute(query).fetchall()

    yield run


def spark():
    sql = needs_module("pyspark.sql")
    if not shutil.which("java"):
        unavailable("Spark needs Java")
    os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
    settings = {
        "spark.ui.enabled": "false",
        "spark.driver.host": "127.0.0.1",
        "spark.sql.shuffle.partitions": "1",
    }
    session = sql.SparkSession.builder.master("local[1]").config(map=settings).getOrCreate()

    def run(table, query):
        session.createDataFrame(table).createOrReplaceTempView("t")
        return [tuple(row) for row in session.sql(query).collect()]

    yield run
    session.stop()


SPARK = pytest.param(spark, marks=[pytest.mark.filterwarnings("ignore"), pytest.mark.outside_program])
POSTGRESQL = pytest.param(postgresql, marks=pytest.mark.outside_program)


@pytest.fixture(scope="module", params=[sqlite, duckdb, POSTGRESQL, SPARK])
def check(request):
    dialect, engine = request.param.__name__, request.param()
    run = next(engine)

    def agrees(model, X):
        model.set_params(handle_unknown="ignore")
        classes = model.classes_.tolist()[:1]
        expressions = [model.to_sql(dialect), *(model.to_sql(dialect, proba_of=label) for label in classes)]
        table = pa.table({**X, "position": range(len(next(iter(X.values()))))})
        _, labels, *proba = zip(
            *sorted(run(table, f"SELECT position, {', '.join(expressions)} FROM t")), strict=True
        )
        assert list(labels) == model.predict(X).tolist()
        np.testing.assert_allclose(np.transpose(proba), model.predict_proba(X)[:, :1], rtol=0, atol=1e-9)

    yield agrees
    next(engine, None)


def spoiled(X):
    """A tenth of the cells missing, and some categories unseen."""
    rng = np.random.default_rng(0)

    def spoil(cell):
        draw = rng.random()
        return None if draw < 0.1 else "unseen" if draw < 0.13 and isinstance(cell, str) else cell

    return {name: [spoil(cell) for cell in column] for name, column in X.items()}


def test_pruned_adult(check):
    X, y = public_table("adult")
    model = C45Classifier().fit(pick(X, range(32561)), y[:32561])
    assert model.get_n_leaves() > 200
    check(model, spoiled(pick(X, range(32561, 33561))))


def test_groups_and_many_classes(check):
    X, y = noisy_table(0, 300, arities=(4, 40), n_classes=4)
    check(C45Classifier(group_values=True, class_priority=[2]).fit(X, y), spoiled(X))


def test_a_missing_value_and_ties(check):
    check(ID3Classifier().fit({"a": list("aaaaabbbb")}, list("YYYNNNNNN")), {"a": [None, "a", "b", "c"]})
    for y in ("NY", "abc"):
        model = ID3Classifier(class_priority=[y[-1]]).fit({"a": list(y)}, list(y))
        check(model, {"a": [None, "unseen", y[0]]})


def test_text_stays_text(check):
    texts = [*AWKWARD_TEXTS, "'); DROP TABLE t; --", ""]
    name = 'it\'s "a" `b` \\ 纹理'
    check(ID3Classifier().fit({name: texts}, texts), {name: [*texts, None]})


def test_numbers_booleans_and_nan(check):
    numbers = [1e-9, 3e-9, 0.3, 0.1 + 0.2, 20240100.0, 20240101.0]
    check(ID3Classifier().fit({"x": numbers}, [True, False] * 3), {"x": [*numbers, math.nan, None, math.inf]})
    model = ID3Classifier().fit({"b": [True, True, False, False], "n": [1, 2, 1, 2]}, [0.0, 1.0, 1.0, 2.0])
    check(model, {"b": [True, False, None, True, False], "n": [1.0, 2.0, 1.0, math.nan, 7.0]})
    check(ID3Classifier().fit({"id": [2**60, 2**60 + 1]}, [1, 2]), {"id": [2**60, 2**60 + 1, None]})


def test_a_deep_tree(check):
    model, X, _ = chain_model(30)
    check(model, {"x": [*X["x"], None]})


def test_sqlite_at_the_limits():
    run = next(sqlite())
    model, X, y = chain_model(201)
    assert run(pa.table(X), f"SELECT {model.to_sql('sqlite')} FROM t") == [(label,) for label in y]
    model = ID3Classifier().fit({"x": [float(i) for i in range(140)]}, list(range(140)))
    assert run(pa.table({"x": [139.0, None]}), f"SELECT {model.to_sql('sqlite')} FROM t") == [(139,), (0,)]
    with pytest.raises(sqlite3.OperationalError, match="no such column"):
        run(pa.table({"other": [1.0]}), f"SELECT {model.to_sql('sqlite')} FROM t")


def test_what_can_not_be_written():
    model = ID3Classifier().fit({"a": ["x", "y"], "A": ["x", "x"]}, ["Y", "N"])
    for arguments, message in [
        (["mysql"], "dialect must be"),
        (["postgresql", "Z"], "classes are"),
        (["duckdb"], "apart"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.to_sql(*arguments)
    with pytest.raises(ValueError, match="can't hold"):
        ID3Classifier().fit({"a": ["\0", "y"]}, ["Y", "N"]).to_sql("sqlite")
