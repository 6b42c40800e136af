"""Makes calls from a schema, varies them and shrinks them. Nothing here runs a kernel."""
