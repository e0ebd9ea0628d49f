"""The fitted tree in other forms."""
