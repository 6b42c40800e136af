import sys

from schemachk.cli.main import main

sys.exit(main())
