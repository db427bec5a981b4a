"""Pinned short runs of the built-in agents, and the record of what is released.

After any change to code that trials use:

    python -m tools.pins                      the agents must behave as before
    python -m tools.pins --raise ppo,ppo-rnd  these are meant to behave differently
    python -m tools.pins --raise changed      so are all whose runs or defaults changed

It writes tests/agents/pins.json and each package's released.json.
"""

import argparse
import json
import sys
from pathlib import Path

import torch

from farroom.planning.modules import module_file
from farroom.planning.releases import PACKAGES, RELEASE_FILE, Release, release
from farroom_agents import CATALOGUE
from tests.agents import pins


def write_release(versions: dict[str, int]) -> None:
    modules = pins.trial_modules()
    for package in PACKAGES:
        own = {name: code for name, code in modules.items() if name.split(".")[0] == package}
        part = Release(versions=versions if package == "farroom_agents" else {}, modules=own)
        file = Path(str(module_file(package))).with_name(RELEASE_FILE)
        file.write_text(part.model_dump_json(indent=1, exclude_defaults=True) + "\n")


def write_pins(pinned: dict[str, dict]) -> None:
    """A line for each run and each set of defaults, so that a diff shows what changed."""
    agents = [
        f" {json.dumps(name)}: {{\n"
        + ",\n".join(f"  {json.dumps(key)}: {json.dumps(value)}" for key, value in pin.items())
        + "\n }"
        for name, pin in pinned.items()
    ]
    pins.FILE.write_text("{\n" + ",\n".join(agents) + "\n}\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--raise", dest="raised", default="", help="Agents, or `changed`.")
    raised = parser.parse_args().raised.split(",")
    torch.set_num_threads(1)
    old, pinned, refused = pins.read(), {}, False
    for name in CATALOGUE["agents"]:
        now = pins.measure(name)
        before = old.get(name, {"version": release().versions.get(name, 1)})
        differences = pins.differences(before, now)
        if name in raised or (differences and "changed" in raised):
            pinned[name] = {"version": before["version"] + 1, **now}
            print(f"{name} is now version {before['version'] + 1}")
        elif differences:
            print(f"{name} behaves differently: {'; '.join(differences[:4])}")
            refused = True
        else:  # The runs keep their old figures, so that small changes cannot add up.
            runs = {key: value for key, value in before.items() if key.startswith("run")}
            pinned[name] = {"version": before["version"], **now, **runs}
    if refused:
        sys.exit("Nothing was written. Mend these agents, or name them after --raise.")
    write_pins(pinned)
    write_release({name: pin["version"] for name, pin in pinned.items()})


if __name__ == "__main__":
    main()
