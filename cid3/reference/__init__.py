"""ID3, C4.5 and CART in plain Python, written to be read beside the book.

It imports only the standard library and shares no arithmetic with the compiled kernels, which is why
their agreement counts as evidence. It is slow, and takes lists, tuples and dicts only. A good order to
read it in: measures, splits, grow, tree, prune; then for CART two_way, cart, lookahead, sizes,
folds, outliers.
"""

from .nested_dict import classify, subtable
from .textbook import best_split, create_tree, entropy, gain_ratio, gini, information_gain, majority

__all__ = [
    "best_split",
    "classify",
    "create_tree",
    "entropy",
    "gain_ratio",
    "gini",
    "information_gain",
    "majority",
    "subtable",
]
