"""The compiled part of pruning: pessimistic pruning of the linked tree, and passes over the flat one."""

include "_pruning/flat_tree.pxi"
include "_pruning/row_path.pxi"
include "_pruning/pessimistic.pxi"
