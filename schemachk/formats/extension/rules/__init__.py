"""The rules for extensions and wheels. They also apply to the libraries of an AOTInductor model."""
