"""The rules of `check` that several formats share. `subjects.py` lists what they can look at."""
