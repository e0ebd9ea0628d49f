"""The stages of a fit, from a coded table to a pruned tree. stages.py runs them in order."""
