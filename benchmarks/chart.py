"""Draws the bar chart of fit ratios in docs/performance.md."""

from pathlib import Path

SERIES = [("ID3", "#0072B2"), ("C4.5", "#E69F00")]
LEFT, BAR_SPACE, ROW = 110, 470, 52


def write_chart(ratios: dict[str, list[float]], path: Path) -> None:
    """Write an SVG with two bars for each table: its first two ratios, which are ID3's and C4.5's."""
    unit = BAR_SPACE / max(max(values[:2]) for values in ratios.values())
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="640" height="{70 + ROW * len(ratios)}" '
        'font-family="sans-serif" font-size="13">',
        '<rect width="100%" height="100%" fill="white"/>',
        '<text x="12" y="24" font-weight="bold">Fitting: times faster than scikit-learn, on one thread</text>',
    ]
    for position, (title, colour) in enumerate(SERIES):
        x = LEFT + 100 * position
        parts.append(f'<rect x="{x}" y="38" width="12" height="12" fill="{colour}"/>')
        parts.append(f'<text x="{x + 17}" y="49">{title}</text>')
    for row, (name, values) in enumerate(ratios.items()):
        top = 66 + ROW * row
        parts.append(f'<text x="{LEFT - 10}" y="{top + 24}" text-anchor="end">{name}</text>')
        for position, (value, (_, colour)) in enumerate(zip(values, SERIES, strict=False)):
            y, width = top + 20 * position, value * unit
            parts.append(f'<rect x="{LEFT}" y="{y}" width="{width:.0f}" height="18" fill="{colour}"/>')
            parts.append(f'<text x="{LEFT + width + 6:.0f}" y="{y + 14}">{value:.1f}×</text>')
    path.write_text("\n".join([*parts, "</svg>\n"]), encoding="utf-8")
