"""Where the fast paths start. None changes a result; tests move them to reach every path on small tables."""

VECTOR_INSTRUCTIONS = True  # where the processor has them
ROWS_PER_RANK = 3  # A numeric column with fewer rows for each value is kept as a sorted list, not as ranks,
FEW_RANKS = 256  # unless it has at most this many values.
SMALL_NODE_ROWS = 24  # CART finishes a node of at most this many rows in place; 31 is the most that it can.
ROWS_TO_SUBTRACT = 25  # A larger child of this many rows gets its tables as its parent's less its sibling's.
CELLS_PER_ROUND = 1 << 20  # A node whose tables are larger has them counted and scored a few at a time.
LARGE_NODE_CELLS = 200_000  # Below this, a node's whole subtree is grown without coming back to Python.
CELLS_PER_TASK = 1_000_000  # when packing the root's rows
CELLS_PER_THREAD = 100_000  # Below this, a thread costs more than it saves.
ROWS_TO_TRY_APART = 5000  # The look-ahead's trials at a smaller node are not worth a thread.
ITEMS_PER_WAVE = 100_000  # fractional rows that one split may copy before its first children are finished
ITEMS_TO_PRUNE_APART = 10_000  # A smaller subtree is not worth a task of its own.
COPIES_TO_WARN = 50_000_000  # fractional rows from one column's gaps
ROWS_PER_TASK = 65_536  # when predicting
ROWS_TO_JUMP = 1000  # Fewer rows do not repay building a jump table.
