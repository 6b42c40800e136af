"""The rules of `doctor`. Those that `check` has too keep their ids."""
