"""The rules that are only for AOTInductor models."""
