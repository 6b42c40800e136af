"""Reads operator declarations from Python source, with a small interpreter. The project's code is never executed.

Why an interpreter?

Few projects write `lib.define("crop(Tensor x) -> Tensor")` in full. They build the schema with an f-string in a loop,
import the `Library` from another file, or register a function through a decorator of their own, which asks torch to
infer the schema from type annotations. A search for known call patterns misses all of these. Importing the project
would find them, but that needs its dependencies and a build, takes seconds, and runs untrusted code in a git hook.

How it works

1. `selection.py` searches the bytes of each file for words such as `torch.library`. Only those files are parsed, along
   with the files that import a "wrapper" from them: a function or class of the project that registers operators.
2. `hot_lines.py` marks the "hot" lines of a file: those that mention a registering function, or a wrapper.
3. `statements.py` and `expressions.py` walk the syntax tree. Hot code is evaluated at once. All other code becomes a
   `Lazy` value, which is evaluated only if hot code needs it. So most of a project is never looked at.
4. Values (`values.py`) are Python's own strings, numbers, lists and dictionaries where they are known, and `UNKNOWN`
   where only a real run could tell. A string can be partly known: it then has a `HOLE` for each unknown part.
   `folding.py` computes with known values. If an `if` cannot be decided, both branches are evaluated.
5. `interpreter.py` follows calls and imports (`imports.py`) within the project. Everything else is `External`: just a
   dotted name. Calls of `torch.library` go to the models in `torch_library.py`, which record the declarations.
   `inference.py` turns annotations into a schema, as torch does.
6. A schema with a hole is never guessed. It becomes a gap, and `unread_code.py` collects the statements that it depends
   on (`bindings.py`), so that `diff` and `hook` notice when they change.

Every loop, call and string has a limit, so reading always ends. `reader.py` is the entry point.
"""
