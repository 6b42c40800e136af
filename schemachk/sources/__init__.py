"""Readers of operator declarations."""
