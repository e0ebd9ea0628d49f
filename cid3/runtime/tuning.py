"""Where the fast paths start. None changes a result; tests move them to reach every path on small tables."""

VECTOR_INSTRUCTIONS = True  # where the processor has them
CELLS_PER_STEP = 2_000_000  # a few milliseconds of growing between chances to share work and report
CELLS_PER_THREAD = 100_000  # Below this, a thread costs more than it saves.
ITEMS_PER_WAVE = 100_000  # fractional rows that one split may copy before its first children are finished
ROWS_PER_TASK = 65_536  # when predicting
ROWS_TO_JUMP = 1000  # Fewer rows do not repay building a jump table.
