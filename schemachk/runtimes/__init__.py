"""Runtimes: bundled releases, snapshots and live interpreters."""
