"""The calls file: what `record` and `conform --save` write, and `--examples` and `--against` read.

It is JSON, and is read without torch. docs/calls.md describes each key.
"""
