import numpy as np
import pytest
from PIL import Image, ImageColor

from farroom.playback.watch import ACCENT
from tests.harness.studies import TOY_SUITE, Study


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """The viewer starts out leaning left, and learns from the expert to go straight to the end."""
    agents = '[agents.viewer]\nuse = "toys:Viewer"\nlean = 0.0\n[agents.random]\n'
    study = Study(tmp_path_factory.mktemp("watched"), TOY_SUITE + agents)
    study.run("--seeds", 1)
    return study


def watch(study, *options):
    return study.command("watch", "out", "--video", "seen.gif", *options)


def accent_reach(study):
    """How far right the plotted reward extends in each frame, in its lowest 70 rows."""
    colour, reach = ImageColor.getrgb(ACCENT), []
    with Image.open(study.folder / "seen.gif") as gif:
        for frame in range(gif.n_frames):
            gif.seek(frame)
            pixels = np.asarray(gif.convert("RGB"))[-70:]
            reach.append(max((pixels == colour).all(-1).nonzero()[1], default=None))
    return reach


def test_the_trained_policy_plays_and_its_reward_is_plotted_along_the_episode(study):
    finished = watch(study, "--task", "walk", "--agent", "viewer", "--seed", 0)
    assert (finished.status, finished.output) == (0, "seen.gif: score 100, steps 4\n")
    reach = accent_reach(study)
    assert len(reach) == 4
    assert reach == sorted(reach)
    assert reach[-1] > 10 * reach[0]


def test_an_agent_without_a_reward_of_its_own_gets_no_plot(study):
    assert watch(study, "--agent", "random").status == 0
    assert set(accent_reach(study)) == {None}


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ([], "say which agent: drifter, viewer, random"),
        (["--agent", "veiwer"], "Did you mean 'viewer'?"),
        (["--agent", "viewer", "--seed", 7], "seed 7 was not run; its seeds are 0"),
    ],
)
def test_a_trial_that_is_not_there_is_refused(study, options, words):
    finished = watch(study, *options)
    assert finished.status == 2
    assert words in finished.output


def test_changed_code_is_mentioned_and_changed_dynamics_are_refused(tmp_path):
    study = Study(tmp_path)
    study.run("--seeds", 1)
    toys = study.folder / "toys.py"
    toys.write_text(toys.read_text() + "\n# A remark.\n")
    assert "changed since training" not in watch(study).output
    toys.write_text(toys.read_text().replace("100.0 * won", "50.0 * won"))
    assert "changed since training: toys" in watch(study).output
    toys.write_text(toys.read_text().replace("version=1", "version=2"))
    assert "trained on version 1 of the environment" in watch(study).output
