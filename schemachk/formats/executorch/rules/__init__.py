"""The rules of `check` that are only for ExecuTorch programs."""
