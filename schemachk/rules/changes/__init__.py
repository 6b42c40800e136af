"""The rules of `diff`: what a change to a set of operators breaks, and for whom.

To add a rule, put it in any module here, under a decorator from `rule_sets.py`.
"""
