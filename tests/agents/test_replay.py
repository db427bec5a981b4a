import numpy as np
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from farroom.api import Spaces
from farroom_agents.parts.replay import Replay
from tests.trials import CPU, transitions

COPIES = 2


def stream(rng, steps, frames):
    """Each copy's steps as a plain list. An action is its step's index, and names it."""
    copies = []
    for _ in range(COPIES):
        stack, played = None, []
        for index in range(steps):
            first = stack is None
            stack = [rng.integers(256)] * frames if first else stack
            after = [*stack[1:], rng.integers(256)]
            terminated, truncated = np.eye(5, 2, dtype=bool)[rng.integers(5)]
            reward = float(rng.integers(9))
            played.append((stack, index, reward, after, terminated, truncated, first))
            stack = None if terminated or truncated else after
        copies.append(played)
    return copies


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    st.integers(0, 10**6),
    st.integers(1, 4),
    st.integers(1, 5),
    st.integers(1, 12),
    st.integers(1, 4),
)
def test_a_wrapped_memory_equals_a_plain_list(seed, frames, length, batches, n):
    torch.manual_seed(seed)
    plain = stream(np.random.default_rng(seed), length * batches, frames)
    slots = 2 * length + frames + 1 + seed % 9
    replay = Replay(Spaces((frames, 1, 1), torch.uint8, 99, frames=frames), COPIES, slots, CPU)
    fields = [
        torch.tensor(np.array([[step[k] for step in played] for played in plain])).transpose(0, 1)
        for k in range(7)
    ]
    for part in zip(*(field.split(length) for field in fields), strict=True):
        before, action, reward, after, terminated, truncated, first = part
        before, after = (stack.byte()[..., None, None] for stack in (before, after))
        batch = transitions(
            before,
            after,
            action=action,
            terminated=terminated,
            truncated=truncated,
            began=first[0],
        )
        replay.add(batch, reward.float()[..., None])

    at = replay.sample(400, n)
    seen, steps = replay.observations(at, n).flatten(2).tolist(), replay.steps(at, n)
    found = set()
    for t, row in steps.valid.nonzero().tolist():
        copy, index = int(at.copy[row]), int(steps.action[t, row])
        before, _, reward, after, terminated, truncated, _ = plain[copy][index]
        assert (seen[t][row], seen[t + 1][row]) == (before, after)
        assert (steps.reward[t, row], steps.terminated[t, row]) == (reward, terminated)
        goes_on = t + 1 < n and index + 1 < len(plain[copy]) and not (terminated or truncated)
        assert steps.continues[t, row] == goes_on
        found.add((copy, index))
    assert {(c, i) for c in range(COPIES) for i in fields[1][-length:, 0].tolist()} <= found


def test_sequences_hold_the_first_and_the_last_steps_as_often_as_the_others():
    torch.manual_seed(0)
    replay = Replay(Spaces((1,), torch.float32, 99), 1, 50, CPU)
    batch = transitions(torch.zeros(10, 1, 1), action=torch.arange(10)[:, None])
    replay.add(batch, torch.zeros(10, 1, 1))
    steps = replay.steps(replay.sample(20_000, 4), 4)
    counts = steps.action[steps.valid].bincount()
    assert counts.min() > 0.93 * counts.max()


def test_an_atari_step_takes_about_7_kb():
    replay = Replay(Spaces((4, 84, 84), torch.uint8, 18, frames=4), 2, 50, CPU)
    assert 7056 < sum(part.nbytes for part in replay.state_dict().values()) / 100 < 7100
