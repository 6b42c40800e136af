"""Read the exported symbols of torch's wheels, and add them to the bundled table.

    python scripts/add_symbols.py 2.13.0                   # PyPI's wheel for each platform; needs `uv`
    python scripts/add_symbols.py wheels/torch-*.whl       # wheels that you already have

It runs on any host, since nothing is installed or loaded. `add_release.py` calls it for a new release.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent))

from schemachk.domain.release_numbers import numeric_order
from schemachk.runtimes.symbol_store import store_symbols
from schemachk.runtimes.torch_files import load_torch_folder, load_torch_wheel

# The name that uv has for each bundled platform.
PLATFORMS = {
    "linux-x86_64": "x86_64-manylinux_2_28",
    "linux-aarch64": "aarch64-manylinux_2_28",
    "macos-arm64": "aarch64-apple-darwin",
    "windows-x86_64": "x86_64-pc-windows-msvc",
}


def unpack_wheel(version, platform, folder):
    """Whether uv could fetch the wheel. If it could not, it has said why."""
    python = "3.9" if numeric_order(version) < (2, 0) else "3.11"
    options = ["--quiet", "--no-cache", "--no-deps", "--only-binary", ":all:", "--python-version", python]
    command = ["uv", "pip", "install", *options, "--python-platform", PLATFORMS[platform], "--target", folder]
    environment = {**os.environ, "MACOSX_DEPLOYMENT_TARGET": "15.0"}
    return subprocess.run([*command, f"torch=={version}"], env=environment, check=False).returncode == 0


def symbols_of(runtime):
    rows = list(runtime.exports.rows())
    print(f"read {runtime.build}: {len(rows):,} symbols", flush=True)
    return {runtime.build: rows}


def add_release_symbols(version):
    """Returns the platforms for which there is no wheel."""
    symbols, absent = {}, []
    for platform in PLATFORMS:
        with tempfile.TemporaryDirectory() as folder:
            if unpack_wheel(version, platform, folder):
                symbols |= symbols_of(load_torch_folder(os.path.join(folder, "torch")))
            else:
                absent.append(platform)
    store_symbols(symbols)
    return absent


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sources", nargs="+", metavar="VERSION_OR_WHEEL")
    symbols, absent = {}, []
    for source in parser.parse_args().sources:
        if source.endswith(".whl"):
            symbols |= symbols_of(load_torch_wheel(source))
        else:
            absent += [f"{source} for {platform}" for platform in add_release_symbols(source)]
    if symbols:
        store_symbols(symbols)
    if absent:
        sys.exit(f"not added: {', '.join(absent)}")


if __name__ == "__main__":
    main()
