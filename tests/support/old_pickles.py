"""Opens the pickles in tests/data, which were made under NumPy 2."""

import pickle

import numpy as np


class _Unpickler(pickle.Unpickler):
    def find_class(self, module, name):
        if np.__version__ == "1.26.0":  # Every later NumPy knows both names.
            module = module.replace("numpy._core", "numpy.core")
        return super().find_class(module, name)


def unpickled(path):
    with path.open("rb") as file:
        return _Unpickler(file).load()
