import nbclient
import nbformat

from tests.harness.studies import Study

RUN = """
suite = {"seeds": 2, "steps": 320, "tasks": {"walk": {"env": Corridor}}}
suite["agents"] = {"a": {"use": AGENT}}
print("SEEDS", farroom.run(suite, out="out", report=False, device="cpu").trials["seed"].tolist())
"""


def test_a_notebook_runs_classes_from_files_and_is_told_to_move_its_own_there(
    tmp_path, monkeypatch
):
    Study(tmp_path)
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path / "ipython"))
    cells = [
        "import farroom\nfrom toys import Corridor, Drifter\nclass Mine(Drifter): pass",
        RUN.replace("AGENT", "Drifter"),
        RUN.replace("AGENT", "Mine"),
    ]
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)))
    place = {"metadata": {"path": str(tmp_path)}}
    nbclient.NotebookClient(notebook, allow_errors=True, resources=place).execute()
    _, ran, refused = (cell.outputs for cell in notebook.cells)
    assert "SEEDS [0, 1]" in "".join(output.get("text", "") for output in ran)
    assert refused[-1].ename == "InputError"
    assert "file" in refused[-1].evalue
