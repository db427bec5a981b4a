"""One episode of a trained policy as a GIF, above a plot of the agent's own reward."""

from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont
from torch import Tensor

from farroom.api import HasIntrinsicReward, Setup, Step, stream_seed
from farroom.errors import InputError
from farroom.experts.episodes import Episode, as_demonstrations
from farroom.experts.saved_policy import SavedPolicy
from farroom.measuring.evaluation import play
from farroom.measuring.generators import own_streams
from farroom.planning.sources import SourceReader
from farroom.playback.video import Film

PAPER, INK, FAINT, ACCENT = "#ffffff", "#222222", "#c8c8c8", "#d55e00"
MARGIN, LINE_HEIGHT, PLOT_HEIGHT = 8, 18, 64


@dataclass(frozen=True)
class Watched:
    rewards: NDArray[np.float32]
    intrinsic: NDArray[np.float32] | None
    """The agent's own reward for each step, if it has one."""
    changed: list[str]
    """Modules that are no longer as they were in training."""


def watch(policy: SavedPolicy, video: Path, episode: int = 0) -> Watched:
    """Play from the true start, as evaluation does. Each `episode` has other random draws."""
    film, record, cpu = Film(video), policy.record, torch.device("cpu")
    kind, config = policy.environment()
    blueprint = kind.blueprint(config)
    if blueprint.version != (trained_on := record.protocol["environment_version"]):
        raise InputError(
            f"{policy.path} was trained on version {trained_on} of the environment, which is now "
            f"at version {blueprint.version}. Run the suite again."
        )
    agent = policy.agent(blueprint.spaces, cpu)
    seed = stream_seed(record.seed, f"watch/{episode}")
    observations: list[Tensor] = []
    taken: list[tuple[Tensor, Step]] = []
    grants = agent.needs & {"shaping", "true_state"}
    setup = Setup(
        1, seed, cpu, evaluation=True, grants=grants, statistics=policy.statistics, rendering=True
    )
    with own_streams(seed), closing(kind(config, setup)) as env:
        act = agent.policy()

        def act_on_film(observation: Tensor, first: Tensor) -> Tensor:
            film.shoot(env, len(observations))
            observations.append(observation)
            return act(observation, first)

        play(env, blueprint, act_on_film, 1, lambda _, action, step: taken.append((action, step)))
    played = Episode.of(observations[0], taken)
    batch = as_demonstrations([played]).transitions
    hints = [step.facts.hints for _, step in taken]
    batch = batch._replace(hints={name: torch.stack([h[name] for h in hints]) for name in hints[0]})
    if agent.sees_reward:
        batch = batch._replace(reward=torch.stack([step.reward for _, step in taken]))
    with torch.no_grad(), own_streams(seed):
        own = agent.intrinsic_reward(batch) if isinstance(agent, HasIntrinsicReward) else None
    watched = Watched(
        played.rewards.numpy(), None if own is None else own[:, 0].float().numpy(), _changed(policy)
    )
    # The last picture is from before the last action, but its caption gives the whole episode's.
    pictures = film.pictures()
    steps = [*list(pictures)[:-1], len(watched.rewards)]
    film.write([_captioned(p, s, watched) for p, s in zip(pictures.values(), steps, strict=True)])
    return watched


def _changed(policy: SavedPolicy) -> list[str]:
    reader, then = SourceReader(), policy.record.sources
    now = reader.dependencies(policy.recipe.agent) | reader.dependencies(policy.recipe.environment)
    return [module for module, digest in now.sources.items() if then.get(module) != digest]


def _captioned(picture: Image.Image, step: int, watched: Watched) -> Image.Image:
    own = watched.intrinsic
    extra = LINE_HEIGHT + MARGIN + (0 if own is None else LINE_HEIGHT + PLOT_HEIGHT + MARGIN)
    frame = Image.new("RGB", (picture.width, picture.height + extra), PAPER)
    frame.paste(picture)
    draw, font = ImageDraw.Draw(frame), ImageFont.load_default(13)
    top = picture.height + MARGIN // 2
    caption = (
        f"step {step:,} of {len(watched.rewards):,}    score {watched.rewards[:step].sum():,g}"
    )
    draw.text((MARGIN, top), caption, INK, font)
    if own is None:
        return frame
    low, high, now = min(0.0, float(own.min())), float(own.max()), max(step - 1, 0)
    label = f"intrinsic reward {own[now]:.3g}  (axis {low:.3g} to {high:.3g})"
    draw.text((MARGIN, top + LINE_HEIGHT), label, ACCENT, font)
    bottom = top + 2 * LINE_HEIGHT + MARGIN // 2 + PLOT_HEIGHT
    xs = np.linspace(MARGIN, frame.width - MARGIN, len(own))
    ys = bottom - (own - low) / (high - low or 1) * PLOT_HEIGHT
    points = list(zip(xs.tolist(), ys.tolist(), strict=True))
    draw.line([(MARGIN, bottom), (frame.width - MARGIN, bottom)], INK)
    draw.line(points, FAINT)
    draw.line(points[: now + 1], ACCENT, width=2)
    draw.circle(points[now], 3, ACCENT)
    return frame
