"""Conditions, branches and numbers as structured values, and their wording."""
