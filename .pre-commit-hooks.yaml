- id: schemachk
  name: operator schemas
  description: Stop a commit that breaks a PyTorch operator.
  entry: schemachk hook
  language: python
  # It compares whole trees, and a commit that only deletes a file passes no name.
  pass_filenames: false
  always_run: true
  require_serial: true
  # Otherwise pre-commit hides the warnings of a run that passes.
  verbose: true
  stages: [pre-commit, pre-push, manual]
  minimum_pre_commit_version: "3.2.0"
