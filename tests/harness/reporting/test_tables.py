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
    assert whole == [["1", "whole"], ["\N{EN DASH}", "picky"]]
    assert shared == [["1", "picky"], ["2", "whole"]]
    board, shared = found.leaderboard, found.shared_leaderboard
    assert track_answer(board, shared).startswith("On the tasks that all agents ran, ")
    assert track_answer(board, shared.iloc[:0]).endswith("Not ranked, for lack of tasks: picky.")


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
