"""Rules of `diff` that `check --built-with` also applies to saved calls.

They are not in `rules/models/`, because every `check` would then import the rules of `diff`.
"""
