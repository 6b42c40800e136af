"""Tells a well-formed call from a malformed one, by what the operator's other calls have in common."""
