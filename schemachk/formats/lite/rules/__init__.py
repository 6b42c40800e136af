"""The rules of `check` that are only for lite interpreter models."""
