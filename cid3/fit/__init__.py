"""The stages of a fit: the rules of each algorithm, the builder, pruning and folds."""
