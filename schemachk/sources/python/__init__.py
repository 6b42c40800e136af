"""Python. `reader.py` is the way in."""
