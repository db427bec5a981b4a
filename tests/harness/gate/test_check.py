from xml.etree import ElementTree

import numpy as np
import pytest

from farroom.errors import InputError
from farroom.gate.check import check
from tests.harness.results.synthetic import cell, farroom, write_run, write_scores

GOOD = [0.9, 1.0, 0.8, 0.95, 0.85, 1.0]
ALIKE = [0.85, 0.9, 1.0, 0.8, 0.9, 0.95]


@pytest.fixture
def compare(tmp_path):
    def compare(baseline, new, **options):
        folders = write_run(tmp_path / "new", *new), write_run(tmp_path / "baseline", *baseline)
        return check(*folders, as_stored=True, **options)  # Their code is made up.

    return compare


def regressed(verdict):
    return verdict.changes.query("regressed")["metric"].tolist()


def test_new_code_and_fresh_seeds_pass_when_scores_hold(compare):
    verdict = compare([cell("t", "a", GOOD)], [cell("t", "a", ALIKE, code="2", first_seed=50)])
    assert verdict
    change = verdict.changes.iloc[0]
    assert change["change"] == pytest.approx(np.mean(ALIKE) - np.mean(GOOD))
    assert change["low"] < 0 < change["high"] < change["detectable"]


def test_an_improvement_passes(compare):
    assert compare([cell("t", "a", GOOD)], [cell("t", "a", [5] * 6)]).exit_code == 0


def test_a_collapse_fails_and_only_its_own_cell(compare):
    steady = cell("t", "b", GOOD)
    verdict = compare([cell("t", "a", GOOD), steady], [cell("t", "a", [0] * 6), steady])
    assert not verdict
    assert [finding.outcome for finding in verdict.findings] == ["failed", "passed"]


def test_slower_learning_fails_at_the_same_final_score(compare):
    late = [[(0, 0), (500, 0), (1000, score)] for score in GOOD]
    assert regressed(compare([cell("t", "a", GOOD)], [cell("t", "a", GOOD, curves=late)])) == [
        "auc"
    ]


def test_fewer_rooms_fail_where_nothing_scores(compare):
    wide, narrow = (cell("t", "a", [0] * 6, rooms=[rooms] * 6) for rooms in (9, 3))
    assert regressed(compare([wide], [narrow])) == ["rooms"]


def test_a_crashed_seed_fails(compare):
    verdict = compare([cell("t", "a", GOOD)], [cell("t", "a", [*GOOD, None])])
    assert verdict.exit_code == 1
    assert verdict.findings[0].detail == "seed 6 crashed: RuntimeError: loss is NaN"


@pytest.mark.parametrize("finished", [GOOD, []])
def test_an_interrupted_run_is_undecided(compare, finished):
    new = cell("t", "a", [*finished, "interrupted"])
    assert compare([cell("t", "a", GOOD)], [new]).exit_code == 3


@pytest.mark.parametrize("new", [GOOD[:5], [0] * 5])
def test_five_seeds_cannot_decide_thirteen_cells(compare, new):
    baseline, pairs = (
        [cell(f"t{n}", "a", scores) for n in range(13)] for scores in (GOOD[:5], new)
    )
    verdict = compare(baseline, pairs)
    assert (verdict.exit_code, verdict.seeds_needed) == (3, 6)


def test_a_baseline_that_succeeds_half_the_time_needs_more_seeds(compare):
    verdict = compare([cell("t", "a", [1, 0] * 3)], [cell("t", "a", [0] * 6)])
    assert (verdict.exit_code, verdict.seeds_needed) == (3, 7)


def test_a_collapse_of_a_cell_that_seldom_scores_does_not_pass_beside_a_sound_one(compare):
    steady = cell("t", "b", GOOD)
    verdict = compare([cell("t", "a", [1, 0, 0] * 2), steady], [cell("t", "a", [0] * 6), steady])
    # 5 of 14 against 0 of 14 gives p = 0.020, and 4 of 13 gives 0.048. The level is 0.0225.
    assert (verdict.exit_code, verdict.seeds_needed) == (3, 14)


def test_rooms_do_not_vouch_for_a_score_whose_collapse_could_not_be_seen(compare):
    weak = [1, 0, 0, 0, 0, 0, 0, 0]
    baseline, zeroed = (cell("t", "a", scores, rooms=[8] * 8) for scores in (weak, [0] * 8))
    verdict = compare([baseline], [zeroed])
    assert verdict.exit_code == 3
    assert "could not have shown the score falling to its floor" in verdict.findings[0].detail


@pytest.mark.parametrize(("seconds", "status"), [(90, 1), (10, 0)])
def test_where_lower_is_better_a_rise_is_the_regression(compare, seconds, status):
    baseline, new = (
        cell("t", "a", [base + noise for noise in GOOD], score_range=(100, 0))
        for base in (50, seconds)
    )
    assert compare([baseline], [new]).exit_code == status


def test_a_control_that_never_scores_is_named_as_unguarded(compare):
    pairs = [cell("t", "a", GOOD), cell("t", "control", [0] * 6)]
    verdict = compare(pairs, pairs)
    assert verdict.exit_code == 0
    assert verdict.notes[0].endswith("too low for a drop to show: t/control.")


def test_a_gate_that_could_not_fail_does_not_pass(compare):
    assert compare([cell("t", "a", [0] * 6)], [cell("t", "a", [0] * 6)]).exit_code == 3


@pytest.mark.parametrize(("only_shared", "status"), [(False, 3), (True, 0)])
def test_a_cell_that_was_not_run_passes_only_on_request(compare, only_shared, status):
    pairs = [cell("t", "a", GOOD), cell("t", "b", GOOD)]
    assert compare(pairs, pairs[:1], only_shared=only_shared).exit_code == status


def test_a_cell_without_a_baseline_is_refused(compare):
    with pytest.raises(InputError, match="no baseline for t/b"):
        compare([cell("t", "a", GOOD)], [cell("t", "a", GOOD), cell("t", "b", GOOD)])


def test_another_protocol_is_refused_with_the_difference(compare):
    with pytest.raises(InputError, match="t: steps: 500 against 1000"):
        compare([cell("t", "a", GOOD)], [cell("t", "a", GOOD, steps=500)])


def test_negative_scores_from_csvs_are_compared(tmp_path):
    baseline = write_scores(tmp_path / "old.csv", {("a", "car"): [-110, -105, -120, -100]})
    worse = write_scores(tmp_path / "new.csv", {("a", "car"): [-200] * 4})
    assert check(baseline, baseline).exit_code == 0
    assert regressed(check(worse, baseline)) == ["score"]


def test_the_command_exits_2_without_a_baseline(tmp_path, capsys):
    run = write_run(tmp_path / "run", cell("t", "a", GOOD))
    assert farroom("check", run, "--against", tmp_path / "nowhere") == 2
    assert "nowhere does not exist" in capsys.readouterr().err


def test_the_command_gates_on_an_export_and_writes_markdown_and_junit(tmp_path, capsys):
    name = "<a|b>&\x07"
    old, new = (
        write_run(tmp_path / n, cell("t", name, s)) for n, s in [("o", GOOD), ("n", [0] * 6)]
    )
    assert farroom("export", old, "--out", tmp_path / "baseline") == 0
    files = "--as-stored", "--markdown", tmp_path / "gate.md", "--junit", tmp_path / "gate.xml"
    assert farroom("check", new, "--against", tmp_path / "baseline", *files) == 1
    assert "score fell from 0.9167 to 0" in capsys.readouterr().out
    assert r"| \<a\|b\>\& | score |" in (tmp_path / "gate.md").read_text()
    case = ElementTree.parse(tmp_path / "gate.xml").find("testsuite/testcase")
    assert case.get("name") == "<a|b>&"
    assert "score fell" in case.find("failure").get("message")


def test_a_changes_interval_stays_within_what_the_scores_allow(tmp_path):
    for name, scores in (("old", [1] * 8), ("new", [0] * 6 + [1] * 2)):
        rows = "".join(f"a,t,{seed},{score},0,1\n" for seed, score in enumerate(scores))
        header = "agent,task,seed,score,min_possible_score,max_possible_score\n"
        (tmp_path / f"{name}.csv").write_text(header + rows)
    changes = check(tmp_path / "new.csv", tmp_path / "old.csv").changes
    assert changes.iloc[0, 7:10].tolist() == pytest.approx([-0.75, -1, -0.363], abs=1e-3)
