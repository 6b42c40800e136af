"""What `doctor` does: it reads a Python environment, and works out which of its libraries would load.

    locate.py, import_paths.py  Find the environment, and the folders that its Python imports from.
    installed.py                Finds the packages and their libraries.
    machine.py, process.py      Follow the dynamic linker through `import torch`, and then through one more library.
    examine.py                  Tries each library of a package, and decides which failures matter.
    fitting.py                  Finds the releases of torch that would suit the packages.
    diagnose.py                 Puts these together.
    subjects.py, rules/         Explain the failures.

Nothing in the environment is run or loaded, not even its interpreter.
"""
