from typing import get_args

import pytest

from farroom.api import Grant
from farroom.results.load import load
from farroom.results.tracks import GRANTS, near_misses, spelt_alike


def test_the_grants_are_those_of_the_api():
    assert set(GRANTS) == set(get_args(Grant))


def test_a_tracks_case_is_ignored_and_a_near_miss_is_named(tmp_path):
    rows = ["A,t,0,1,exploration", "A,t,1,1,EXPLORATION", "B,t,0,2,Exploration"]
    rows += ["C,t,0,3,explorations"]
    (tmp_path / "s.csv").write_text("\n".join(["agent,task,seed,score,track", *rows]))
    results = load(tmp_path / "s.csv")
    tracks = results.leaderboard().set_index("agent")["track"].to_dict()
    assert tracks == {"A": "exploration", "B": "exploration", "C": "explorations"}
    assert results.notes == [
        "Track 'explorations' is ranked by itself. Did you mean 'exploration'?"
    ]


def test_two_files_may_spell_a_track_differently(tmp_path):
    for agent, track in (("a", "Offline RL"), ("b", "offline-rl")):
        (tmp_path / agent).write_text(f"agent,task,seed,score,track\n{agent},t,0,1,{track}\n")
    assert set(load(tmp_path / "a", tmp_path / "b").trials["track"]) == {"Offline RL"}


def test_privileges_may_be_written_as_a_report_shows_them_and_in_any_order():
    written = ["Expert queries and demonstrations", "expert_queries + demonstrations"]
    assert spelt_alike(written) == ["demonstrations+expert_queries"] * 2


@pytest.mark.parametrize(
    ("tracks", "meant"),
    [
        (["demonstration"], ["demonstrations"]),
        (["state_reset+true_state"], ["state_resets+true_state"]),
        (["offline", "ofline"], ["offline"]),
        (["budget-10", "budget-100", "pixels", "goals", "goal_state"], []),
    ],
)
def test_only_a_likely_misspelling_is_named(tracks, meant):
    assert [note.split("'")[3] for note in near_misses(tracks)] == meant
