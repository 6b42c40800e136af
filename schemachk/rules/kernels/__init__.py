"""The rules of `conform`. Each looks at what was observed of a call, so none needs torch.

To add one, write a function under one of the sets in `rule_sets.py`, in any file of this folder.
"""
