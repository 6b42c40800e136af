"""Turns what the probe observed into problems. Each problem carries the lines of Python that show it."""
