"""What tests share."""

import os
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
SHARED = (ROOT / os.environ.get("GOODB_TEST_DATA", "../shared")).resolve()
