"""Holds kernels to their schemas and to each other, on calls made from the schema alone."""
