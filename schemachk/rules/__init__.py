"""Rules judge what the readers found."""
