"""The rules of `check` that are only for TorchScript models."""
