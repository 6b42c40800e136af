"""The rules of `check` that are only for programs saved by `torch.export`."""
