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
            before, after, action=action, terminated=terminated, truncated=truncated
        )
        replay.add(batch, reward.float(), first)

    draw = replay.draw(400)
    observation, action = replay.decision(draw)
    outlook = replay.outlook(draw, n, 0.5)
    real = draw.weight.nonzero()[:, 0].tolist()
    for row in real:
        ahead = plain[draw.copy[row]][action[row] :][:n]
        ends = [k for k, step in enumerate(ahead) if step[4] or step[5]]
        ahead = ahead[: ends[0] + 1] if ends else ahead
        assert observation[row].flatten().tolist() == ahead[0][0]
        assert outlook.observation[row].flatten().tolist() == ahead[-1][3]
        assert outlook.reward[row] == sum(step[2] / 2**k for k, step in enumerate(ahead))
        assert outlook.discount[row] == (0 if ahead[-1][4] else 0.5 ** len(ahead))
    newest = {(copy, index) for copy in range(COPIES) for index in fields[1][-length:, 0].tolist()}
    assert newest <= {(int(draw.copy[row]), int(action[row])) for row in real}


def test_an_atari_step_takes_about_7_kb():
    replay = Replay(Spaces((4, 84, 84), torch.uint8, 18, frames=4), 2, 50, CPU)
    assert 7056 < sum(part.nbytes for part in replay.state_dict().values()) / 100 < 7100
