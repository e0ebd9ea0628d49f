"""Finds installed fonts for the characters that matplotlib's own font lacks, such as Chinese ones."""

from collections.abc import Iterator
from contextlib import suppress

from matplotlib import font_manager, rcParams
from matplotlib.font_manager import FontProperties, fontManager

from cid3.errors import some, warn

# Tried before the other installed fonts, by the start of their names.
PREFERRED = ("Noto Sans CJK SC", "PingFang SC", "Microsoft YaHei", "Noto Sans", "Source Han Sans", "Hiragino Sans")
# These have a placeholder for every character, or coloured bitmaps that matplotlib can't scale.
UNUSABLE = ("lastresort", "coloremoji")


def families_for(text: str) -> list[str]:
    """The families that matplotlib is set to use, and then as many others as the text needs."""
    families = list(rcParams["font.family"])
    lacking = {character for character in text if character.isprintable()}
    for family in families:
        with suppress(ValueError):  # It is not installed.
            path = font_manager.findfont(FontProperties(family=[family]), fallback_to_default=False)
            lacking -= _covered(lacking, path)
    others = _installed_families()
    while lacking and (other := next(others, None)):
        if found := _covered(lacking, other[1]):
            families.append(other[0])
            lacking -= found
    if lacking:
        warn(
            f"No installed font has {some(sorted(lacking))}, so the picture shows boxes there. Install one, "
            "such as Noto Sans CJK for Chinese, Japanese and Korean."
        )
    return families


def _covered(characters: set[str], path: str) -> set[str]:
    try:
        font = font_manager.get_font(path)
    except (OSError, RuntimeError):
        return set()
    return {character for character in characters if font.get_char_index(ord(character))}


def _installed_families() -> Iterator[tuple[str, str]]:
    """Each one's name, and the file of its plainest face."""
    # matplotlib lists the fonts once and keeps that list on disk, so it misses any that were installed since.
    for path in sorted(set(font_manager.findSystemFonts()) - {font.fname for font in fontManager.ttflist}):
        with suppress(OSError, RuntimeError, ValueError):
            fontManager.addfont(path)
    faces = sorted(fontManager.ttflist, key=lambda font: (font.style == "normal", font.weight in (400, "normal")))
    path_of = {font.name: font.fname for font in faces}
    for name in sorted(path_of, key=lambda name: ([not name.startswith(start) for start in PREFERRED], name)):
        if not any(word in name.lower().replace(" ", "") for word in UNUSABLE):
            yield name, path_of[name]
