"""One self-contained page about a tree. It has no script and loads nothing, so it can be mailed."""

from collections.abc import Iterable
from html import escape
from pathlib import Path

import numpy as np

from cid3._typing import Floats
from cid3.display import wording
from cid3.explain.gains import Working
from cid3.export import picture
from cid3.export.rules import to_rules
from cid3.export.svg import to_svg
from cid3.tree import Tree

MAX_NODES = 20_000
MAX_GAIN_ROWS = 300_000
OPEN_DEPTH = 1  # Tests above this depth start out expanded.


def to_html(tree: Tree, model: str, importances: Floats, working: Working | None) -> str:
    boxes = picture.boxes(tree, picture.MAX_DEPTH + 1, MAX_NODES, "a page")
    tables = {}
    if working is not None:
        n_rows = np.count_nonzero(tree.arrays.feature >= 0) * len(tree.schema.features)
        if n_rows > MAX_GAIN_ROWS:
            raise wording.too_large(
                "a page with gain tables", f"they have {n_rows:,} rows", f"{MAX_GAIN_ROWS:,}"
            )
        tables = {node: table._repr_html_() for node, table in working.all_tables()}
    about = [
        wording.counted(tree.weights.item(0), "training row"),
        wording.counted(tree.leaves_below.item(0), "leaf", "leaves"),
        f"depth {tree.depths[-1]}",
    ]
    return "\n".join([
        '<!DOCTYPE html>\n<html lang="en">\n<head>\n<meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src 'unsafe-inline'\">",
        "<title>Decision tree</title>",
        f"<style>\n{Path(__file__).with_name('page.css').read_text(encoding='utf-8')}</style>\n</head>\n<body>",
        f'<h1>Decision tree</h1>\n<p class="about">{escape(wording.shown(model))}: {", ".join(about)}</p>',
        f'<div class="picture">{to_svg(tree, None)}</div>',
        '<h2>Tree</h2>\n<p class="about">Click a test to open or close it.</p>',
        _outline(tree, boxes, tables),
        "<h2>Feature importances</h2>",
        _importances(tree, importances),
        "<h2>Rules</h2>",
        _rules(tree),
        "</body>\n</html>\n",
    ])  # fmt: skip


def _bar(shares: Iterable[tuple[str, float]], kind: str = "bar") -> str:
    parts = "".join(f'<i style="width:{share:.1%};background:{colour}"></i>' for colour, share in shares)
    return f'<span class="{kind}">{parts}</span>'


def _outline(tree: Tree, boxes: list[picture.Box], tables: dict[int, str]) -> str:
    palette, parts, n_open = picture.Palette(tree), [], 0
    for box in boxes:
        parts.append("</details>" * (n_open - box.depth))
        n_open = box.depth + bool(box.children)
        lead = ""
        if box.depth:
            tester = box.node if box.kind == "empty" else tree.parents.item(box.node)
            lead = escape(f"{wording.feature_name(tree, tester)} {box.branch} → ")
        bar = " " if box.kind == "empty" else _bar(palette.shares(box.node))
        if box.children:
            parts.append(
                f'<details class="node" id="node-{box.node}"{" open" * (box.depth < OPEN_DEPTH)}><summary>{lead}'
                f"test <b>{escape(box.title)}</b>{bar}<small>{box.detail}; node {box.node}</small></summary>"
            )
        else:
            parts.append(
                f'<div class="tip">{lead}<b>{escape(box.title)}</b>{bar}<small>{box.detail}</small></div>'
            )
        if box.kind != "empty" and box.node in tables:
            parts.append(
                f'<details class="working"{" open" * (box.node == 0)}><summary>Gain table</summary>'
                f"{tables[box.node]}</details>"
            )
    return "\n".join(filter(None, [*parts, "</details>" * n_open]))


def _table(kind: str, header: list[str], rows: Iterable[list[str]]) -> str:
    body = "\n".join(f"<tr><td>{'</td><td>'.join(row)}</td></tr>" for row in rows)
    return f'<table class="{kind}"><tr><th>{"</th><th>".join(header)}</th></tr>\n{body}</table>'


def _importances(tree: Tree, importances: Floats) -> str:
    used = sorted(tree.tested_features, key=lambda index: -importances[index])
    rows = (
        [
            escape(wording.shown(tree.schema.names[index])),
            f"{importances[index]:.1%}",
            _bar([(picture.OTHER_COLOUR, importances[index])], "bar wide"),
        ]
        for index in used
    )
    return (
        _table("importances", ["feature", "share", ""], rows) if used else "<p>The tree tests no feature.</p>"
    )


def _rules(tree: Tree) -> str:
    rows = (
        [
            " <small>and</small> ".join(escape(str(condition)) for condition in rule.conditions) or "always",
            escape(wording.shown(rule.label)),
            wording.amount(rule.support),
            "" if rule.accuracy is None else f"{rule.accuracy:.1%}",
        ]
        for rule in to_rules(tree)
    )
    return _table("rules", ["if", "then", "support", "accuracy"], rows)
