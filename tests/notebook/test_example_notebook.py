import json
import shutil
from pathlib import Path

import nbformat
from nbclient import NotebookClient

from support import ROOT


def test_the_notebook_runs_and_shows_its_results(monkeypatch, tmp_path):
    for variable in ("JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR"):  # not the user's own kernels
        monkeypatch.setenv(variable, str(tmp_path / "jupyter"))
    shutil.copytree(ROOT / "examples" / "papers", "papers")
    notebook = nbformat.read(ROOT / "examples" / "notebook.ipynb", as_version=4)
    cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
    assert not any(cell.outputs for cell in cells)
    NotebookClient(notebook, timeout=None, startup_timeout=600).execute()

    shown = [cell.outputs[-1].data["text/html"] for cell in cells]
    (fit,) = (json.loads(path.read_text()) for path in Path("runs").rglob("fit.json"))
    chosen, estimate = fit["selected"][fit["selection"]], fit["diagnosis"]["estimate"]
    assert any(f">{100 * chosen['scores']['ood_test']:.2f}<" in html for html in shown)
    assert any(f"{estimate['score']:.1%}" in html and "<img" in html for html in shown)
    assert any("new-2" in html and "p001" not in html for html in shown)
    assert "Sage" in shown[-1] and "GCN" in shown[-1]
