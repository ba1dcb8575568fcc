"""Write all that is generated in the manual: the reference, the examples' output and their pictures.

`make docs` runs this. Names of pages, such as `tutorial`, limit it to those.
"""

import os
import re
import shutil
import sys
import tempfile
from pathlib import Path

import reference
from page_examples import PAGES, with_real_output


def refresh(page: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        os.environ.update(GOODB_DATA=f"{folder}/data", GOODB_CACHE=f"{folder}/cache")
        text = reference.page() if page == reference.PAGE else with_real_output(page.read_text(encoding="utf-8"))
        page.write_text(text, encoding="utf-8")
        for picture in re.findall(r"!\[.*\]\(([^/]+\.png)\)", text):
            shutil.copy(picture, page.parent)
        os.chdir(page.parent)


if __name__ == "__main__":
    for page in PAGES:
        if page.stem in (sys.argv[1:] or [page.stem]):
            refresh(page)
