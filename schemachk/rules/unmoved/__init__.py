"""Temporary: helpers of the formats that do not use `rules/models/subjects.py` yet. Do not add to it."""
