"""Keeps what was read from source code between runs. docs/cache.md describes it for users.

A result is found by a hash of all that it depends on, so a changed input finds none.

- `switch.py` turns the cache on for one command. The Python API leaves it off.
- `folder.py` chooses the folder, and `store.py` reads, writes and removes the entries in it.
- `codec.py` turns results into JSON and back.
- `recorded_tree.py` notes which files a reader looked at, besides those that it was given.
- `scans.py` is the entry for one language of one tree, and `call_sites.py` has the calls in its Python files.
- `memo.py` has the results for single files, which stay valid when other files change.
- `notes.py` has short answers about each C++ file, so that most files need not be read after an edit.
"""
