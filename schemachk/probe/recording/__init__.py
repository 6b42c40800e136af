"""Records the calls that a program makes to custom operators, and writes values as a calls file holds them.

Each recording process appends one JSON object a line to its own file, in the folder that `FOLDER_VARIABLE` names.
"""

FOLDER_VARIABLE = "SCHEMACHK_RECORDING"
LOG_SUFFIX = ".jsonl"

# For each operator.
MOST_CALLS = 12
# This many calls are kept even if they differ only in their sizes and numbers. They show which sizes go together.
USUAL_CALLS = 3
