"""The rules of `lint`: what torch refuses, and what it accepts although it is a mistake.

To add a rule, put it in any module here, under a decorator from `rule_sets.py`.
"""
