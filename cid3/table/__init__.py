"""From the user's table to codes and floats."""
