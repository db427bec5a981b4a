"""Checks of the contract, for users to call from their own tests."""

from farroom.conformance.agents import check_agent
from farroom.conformance.comparing import ConformanceError
from farroom.conformance.environments import check_environment

__all__ = ["ConformanceError", "check_agent", "check_environment"]
