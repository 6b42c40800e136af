"""The kinds of file that `check` and `inspect` read. Each subpackage is one format, and is found by being here.

    NAME/__init__.py      A subclass of `Format`, which registers it. Every run imports this file to recognise
                          the format, so it imports the others only inside its methods.
    NAME/reader*.py       Turns the file into requirements, through the bounded readers in `schemachk.containers`.
    NAME/requirements.py  A subclass of `Requirements`: what the model needs from a runtime.
    NAME/check.py         Goes through the requirements for one runtime, and gives each subject (an operator, a saved
                          call, a device) to the rule set for that kind of subject. It makes no finding itself.
    NAME/subjects.py      The subjects and rule sets that only this format has.
    NAME/rules/           The rules for those subjects.

The subjects that formats share are in `schemachk/rules/models/subjects.py`, with their rules beside them. So a rule
such as `missing-operator` is written once, and a new format gets it by presenting its operators.

Readers and rules do not import each other. `recognise.read_model` and `base.check_model` are the two ways in.
"""
