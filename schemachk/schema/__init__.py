"""The schema language: immutable values, their parser, and how calls bind to them."""
