"""Readers of saved models. None imports torch, loads a model or reads its weights."""
