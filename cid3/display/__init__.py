"""The parts that all views of a tree share: its branches, their conditions, and how these are worded."""
