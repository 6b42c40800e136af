"""Small random models, for `scripts/find_disagreements.py`."""
