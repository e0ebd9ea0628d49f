"""Turns the user's table into codes and floats."""
