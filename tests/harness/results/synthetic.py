"""Results with chosen figures, and the command line that reads them."""

import pandas as pd
import pytest
from PIL import Image

from farroom.cli import main
from farroom.results import store
from farroom.results.records import CurvePoint, Figures, Manifest, Pair, TrialRecord, Visits
from farroom.running import files


def cell(task, agent, scores, *, first_seed=0, steps=1000, code=None, curves=None, **settings):
    """One task and agent. A score of None is a crash, and "interrupted" is what it says.

    A keyword that names a figure gives one value per seed; any other goes to the record.
    `code` is the digest of a made-up module, which `check` and `export` will find missing.
    """
    columns = {name: settings.pop(name) for name in list(settings) if name in Figures.model_fields}
    protocol = {"task": task, "steps": steps}
    fields = {
        "suite": "study",
        "task": task,
        "agent": agent,
        "seed": 0,
        "status": "interrupted",
        "device": "cpu",
        "protocol": protocol,
        "protocol_id": store.digest(protocol),
        "agent_id": store.digest([agent, code]),
        "run_key": store.digest([protocol, agent, code, settings.get("device")]),
        "sources": {f"agents.{agent}": code} if code else {},
        "score_range": (0, 1),
    }
    pair = TrialRecord(**fields | settings)
    seeds = list(range(first_seed, first_seed + len(scores)))
    records = []
    for index, (seed, score) in enumerate(zip(seeds, scores, strict=True)):
        if score is None:
            result = {"status": "failed", "reason": "Traceback\nRuntimeError: loss is NaN"}
        elif isinstance(score, str):
            continue
        else:
            values = {name: column[index] for name, column in columns.items()}
            rising = [(0, 0), (steps // 2, score / 2), (steps, score)]
            curve = [
                CurvePoint(step=step, score=value, rooms=values.get("rooms"), training_s=step / 1e3)
                for step, value in (curves[index] if curves else rising)
            ]
            figures = Figures(**{"steps": steps, "score": score} | values)
            result = {"status": "done", "figures": figures, "curve": curve}
        records.append(store.seed_record(pair, seed).model_copy(update=result))
    return Pair(record=pair, seeds=seeds), records


def write_run(path, *results, claims=(), extras=False):
    """With `extras`, each trial also has episodes, visits and a map."""
    path.mkdir(parents=True, exist_ok=True)
    pairs = [pair for pair, _ in results]
    manifest = Manifest(suite=pairs[0].record.suite, claims=list(claims), pairs=pairs)
    (path / store.MANIFEST).write_text(manifest.model_dump_json(), encoding="utf-8")
    for pair, records in results:
        for record in records:
            folder = store.trial_folder(path, pair.record, record.seed)
            folder = folder if record.status == "done" else store.unfinished_folder(folder)
            folder.mkdir(parents=True)
            (folder / store.RECORD).write_text(record.model_dump_json(), encoding="utf-8")
            if extras and record.status == "done":
                _write_extras(folder, record)
            if record.status == "done":
                files.seal(folder)
    return path


def _write_extras(folder, record):
    episodes = {
        "phase": ["train", "evaluation", "evaluation"],
        "step": [10, 500, 1000],
        "score": [0.0, 0.0, record.figures.score],
        "length": [10, 20, 30],
    }
    pd.DataFrame(episodes).to_parquet(folder / store.EPISODES)
    visits = Visits(cells=[0, 1], counts=[1000, 1], boxes=[(0, 0, 10, 10), (10, 0, 10, 10)])
    (folder / store.VISITS).write_text(visits.model_dump_json())
    Image.new("RGB", (20, 20), "white").save(folder / store.ATLAS)
    (folder / store.POLICY).write_bytes(b"weights")


def write_scores(path, scores):
    """A CSV of scores from {(agent, task): one score per seed}."""
    rows = [(*key, seed, x) for key, values in scores.items() for seed, x in enumerate(values)]
    pd.DataFrame(rows, columns=["agent", "task", "seed", "score"]).to_csv(path, index=False)
    return path


def farroom(*words):
    """Run the command line in this process, and return its exit status."""
    with pytest.raises(SystemExit) as stop:
        main([str(word) for word in words])
    return stop.value.code
