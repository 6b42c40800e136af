"""`[tool.schemachk]`: the settings of a project, and the findings that it has accepted."""
