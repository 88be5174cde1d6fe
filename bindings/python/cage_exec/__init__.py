"""Runs commands under a policy, through the installed cage-exec and cage-run."""

from ._async import AsyncProcess, spawn
from ._policy import Policy, PolicyLike, StdioServer, stdio_server
from ._reports import (
    Caged,
    CageError,
    CommandError,
    Gap,
    GapError,
    Receipt,
    Violation,
)
from ._sync import CompletedProcess, Popen, TimeoutExpired, run

__all__ = [
    "AsyncProcess",
    "CageError",
    "Caged",
    "CommandError",
    "CompletedProcess",
    "Gap",
    "GapError",
    "Policy",
    "PolicyLike",
    "Popen",
    "Receipt",
    "StdioServer",
    "TimeoutExpired",
    "Violation",
    "run",
    "spawn",
    "stdio_server",
]
