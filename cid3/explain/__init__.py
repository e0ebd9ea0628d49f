"""Why a tree is as it is, and why it answers as it does."""
