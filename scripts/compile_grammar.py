"""Store Lark's tables for grammars/schema.lark beside it. Run this after changing the grammar."""

import json
import sys
from pathlib import Path

ROOT = Path(__file__).parent.parent
sys.path.insert(0, str(ROOT))

from schemachk.schema.grammar import compile_tables  # noqa: E402

(ROOT / "grammars/schema.tables.json").write_text(json.dumps(compile_tables(), separators=(",", ":")) + "\n")
