"""The notebooks run in a real kernel, at their small size."""

from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

NOTEBOOKS = sorted((Path(__file__).parents[1] / "notebooks").glob("*.ipynb"))


def test_the_three_notebooks_are_kept_without_outputs():
    cells = [cell for path in NOTEBOOKS for cell in nbformat.read(path, as_version=4).cells]
    assert len(NOTEBOOKS) == 3
    assert not any(cell.get("outputs") or cell.get("execution_count") for cell in cells)


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_a_notebook_runs_and_finds_the_simulated_mechanism(path, tmp_path, monkeypatch):
    monkeypatch.setenv("ENZYMEJAX_NOTEBOOK_SIZE", "small")
    notebook = nbformat.read(path, as_version=4)
    NotebookClient(notebook, timeout=600, resources={"metadata": {"path": tmp_path}}).execute()

    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    printed = "".join(output.get("text", "") for output in outputs)
    assert "the mechanism that made the data: True" in printed
    assert "Traceback" not in printed  # Jupyter prints, and does not raise, an error in a display
    assert not any(output.output_type == "error" for output in outputs)
    assert {"text/html", "image/png"} <= {kind for output in outputs for kind in output.get("data", {})}
