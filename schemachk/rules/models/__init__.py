"""Whether a saved model runs on a runtime."""
