"""Holds compiled code to a runtime."""
