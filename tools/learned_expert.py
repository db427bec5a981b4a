"""Write the learned expert of Montezuma's Revenge from a finished trial of `dqn-count` on RAM.

    python -m tools.learned_expert runs/montezuma-ram --task explore-long --seed 200

The weights are part of the protocol id of each task that has `expert = "learned"`.
"""

import argparse
from pathlib import Path

import numpy as np
import torch

from farroom.experts.saved_policy import find_policy
from farroom_agents.learners.dqn import DQNConfig, QNetwork
from farroom_agents.parts.encoders import byte_codes
from farroom_suites.envs.atari.learned_expert import WEIGHTS


def write(model: QNetwork, file: Path) -> None:
    network = model.network
    *hidden, head = network.dense
    encoder, count = network.encoder, network.encoder.mean.numel()
    arrays = {"codes": byte_codes(), "tiles": encoder.tiles, "position": encoder.position}
    # The expert has each byte's codes together, where the agent has each bit's.
    order = torch.arange(count).view_as(encoder.mean).T.flatten()
    arrays["mean"] = (encoder.mean / encoder.masks).take(order)
    arrays["gain"] = (encoder.gain * encoder.masks).take(order)
    for number, (layer, norm) in enumerate(zip(hidden, network.norms, strict=True)):
        arrays |= {f"weight{number}": layer.weight.half(), f"bias{number}": layer.bias}
        arrays |= {f"scale{number}": norm.weight, f"shift{number}": norm.bias}
    arrays["weight0"][:, :count] = arrays["weight0"][:, order]
    arrays["head_weight"] = model.combination.T @ head.weight
    arrays["head_bias"] = head.bias @ model.combination
    np.savez_compressed(file, **{name: array.detach().numpy() for name, array in arrays.items()})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("run", type=Path)
    parser.add_argument("--task")
    parser.add_argument("--seed", type=int)
    asked = parser.parse_args()
    saved = find_policy(asked.run, asked.task, "dqn-count", asked.seed)
    blueprint = saved.trained_on()
    if blueprint.observation_order:
        parser.error("the trial saw shuffled RAM, and the expert reads the true RAM")
    model = QNetwork(DQNConfig.resolve(saved.record.agent_settings, blueprint), blueprint.spaces)
    model.loaded(saved.state["model"], torch.device("cpu"))
    write(model, WEIGHTS)


if __name__ == "__main__":
    main()
