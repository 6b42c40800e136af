"""Reads revisions and the index from git. Nothing is checked out, fetched or written."""
