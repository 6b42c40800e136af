"""Runs calls in worker processes, applies `rules/kernels/` to what they observe, and confirms each defect."""
