import json

from farroom.results.history import read_history
from farroom.results.records import Provenance
from tests.harness.results.synthetic import cell, farroom, write_run


def timed_run(path, commit, speeds):
    where = Provenance(started="2026-01-02T03:04:05+00:00", commit=commit, cpu="Chip")
    return write_run(path, cell("t", "a", [0] * 3, steps_per_s=speeds, provenance=where))


def test_each_commit_keeps_its_latest_median_speed(tmp_path):
    history = tmp_path / "history.csv"
    for name, commit, speeds in [
        ("a", "0012", [1, 2, 9]),
        ("b", "1e10", [5] * 3),
        ("c", "0012", [3, 4, 9]),
    ]:
        assert farroom("history", timed_run(tmp_path / name, commit, speeds), "--out", history) == 0
    rows = read_history(history)[["commit", "hardware", "name", "value"]].to_numpy().tolist()
    assert rows == [["1e10", "Chip", "study/t/a", 5], ["0012", "Chip", "study/t/a", 4]]


def test_a_benchmark_adds_its_rate_and_its_ratio(tmp_path):
    report = {
        "datetime": "2026-01-02T03:04:05.678+00:00",
        "commit_info": {"id": "0123456789abcdef", "dirty": True},
        "machine_info": {"cpu": {"brand_raw": "Chip"}},
        "benchmarks": [
            {"name": "test_maze", "stats": {"median": 0.25}, "extra_info": {"ratio": 3}}
        ],
    }
    (tmp_path / "bench.json").write_text(json.dumps(report))
    assert farroom("history", tmp_path / "bench.json", "--out", tmp_path / "history.csv") == 0
    rows = read_history(tmp_path / "history.csv")
    assert dict(zip(rows["name"], rows["value"], strict=True)) == {"maze": 4, "maze ratio": 3}
    assert set(rows["commit"]) == {"0123456789ab-dirty"}


def test_a_wrong_file_leaves_the_history_as_it_was(tmp_path, capsys):
    history = tmp_path / "history.csv"
    farroom("history", timed_run(tmp_path / "run", "abc", [1] * 3), "--out", history)
    before = history.read_bytes()
    (tmp_path / "other.json").write_text("[]")
    assert farroom("history", tmp_path / "other.json", "--out", history) == 2
    assert "not what pytest --benchmark-json writes" in capsys.readouterr().err
    assert history.read_bytes() == before
