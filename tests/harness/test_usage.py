"""Mistakes on the command line, which some pairs of Typer and Click versions let through."""

import pytest

from tests.harness.results.synthetic import farroom

COMMANDS = ["run", "report", "check", "export", "speed", "history", "replay", "watch"]


@pytest.mark.parametrize("command", COMMANDS)
def test_a_command_has_help_and_names_a_missing_argument(command, capsys):
    assert farroom(command, "--help") == 0
    assert f"farroom {command}" in capsys.readouterr().out
    assert farroom(command) == 2
    assert "Missing argument" in capsys.readouterr().err


def test_a_missing_option_is_named(capsys):
    assert farroom("export", "run") == 2
    assert "Missing option" in capsys.readouterr().err
