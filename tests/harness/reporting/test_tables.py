import pytest

from farroom.reporting.answer import track_answer
from farroom.reporting.tables import Tables
from farroom.results.load import load
from tests.harness.results.synthetic import write_scores


def tables(path, scores):
    return Tables.of(load(write_scores(path / "scores.csv", scores)))


def test_agents_with_different_tasks_are_also_ranked_on_those_that_all_ran(tmp_path):
    scores = {("whole", "easy"): [1] * 3, ("whole", "hard"): [9] * 3, ("picky", "easy"): [2] * 3}
    found = tables(tmp_path, scores)
    whole, shared = ([row[:2] for row in sheet.texts[1:]] for sheet in found.boards["outside"])
    assert whole == [["\N{EN DASH}", "whole"], ["\N{EN DASH}", "picky"]]
    assert shared == [["1", "picky"], ["2", "whole"]]
    board, shared = found.leaderboard, found.shared_leaderboard
    assert track_answer(board, shared).startswith("On the tasks that all agents ran, picky leads")


def test_running_the_most_tasks_wins_nothing_until_a_rival_has_run_them_too(tmp_path):
    scores = {("control", "x"): [0] * 3, ("control", "y"): [0] * 3}
    scores |= {("for-x", "x"): [1] * 3, ("for-y", "y"): [1] * 3}
    alone = tables(tmp_path, scores)
    assert alone.leaderboard["rank"].isna().all()
    assert "No agent is ranked" in alone.boards["outside"][0].notes[-1]
    assert "compared task by task" in track_answer(alone.leaderboard, alone.shared_leaderboard)

    rivalled = tables(tmp_path, scores | {("rival", "x"): [1] * 3, ("rival", "y"): [1] * 3})
    board, shared = rivalled.leaderboard, rivalled.shared_leaderboard
    assert board.set_index("agent")["rank"].dropna().to_dict() == {"rival": 1, "control": 2}
    assert "Ranks are on x and y." in rivalled.boards["outside"][0].notes[-1]
    assert track_answer(board, shared).endswith("for lack of tasks: for-x and for-y.")


@pytest.mark.parametrize(
    ("first", "second", "words"),
    [
        ([9, 10, 11, 10], [0, 1, 0, 1], "a leads"),
        ([9, 10, 11, 10], [8, 11, 9, 10], "is not separated from b"),
        ([9, 10], [0, 1], "too few seeds to rank"),
        ([0, 0, 0], [0, 0, 0], "a and b scored the same"),
    ],
)
def test_the_answer_claims_no_more_than_the_ranks(tmp_path, first, second, words):
    found = tables(tmp_path, {("a", "t"): first, ("b", "t"): second})
    assert words in track_answer(found.leaderboard, found.shared_leaderboard)
