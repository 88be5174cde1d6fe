"""Turns a policy into a launcher's command line. Only the launcher judges it."""

import json
import os
import shutil
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypedDict

from ._reports import CageError

Word = str | os.PathLike[str]
Words = Word | Iterable[Word]


def words(given: Words) -> list[str]:
    """A lone string is one word: letter by letter, a path would grant "/"."""
    items = [given] if isinstance(given, (str, os.PathLike)) else given
    return [os.fspath(item) for item in items]


@dataclass(frozen=True)
class Policy:
    """Made by preset(), from_file() or from_dict(), with the keywords of layer()."""

    arguments: tuple[str, ...]
    document: bytes | None = field(default=None, repr=False)

    @property
    def undo(self) -> bool:
        """Whether a layer asks for it. What a document says is not looked at."""
        return "--undo" in self.arguments

    @classmethod
    def preset(cls, name: str, **layer: Any) -> "Policy":
        return cls((f"--preset={name}",)).layer(**layer)

    @classmethod
    def from_file(cls, path: Word, **layer: Any) -> "Policy":
        # By name, so that the launcher protects the file and each link to it.
        return cls((str(Path(path).absolute()),)).layer(**layer)

    @classmethod
    def from_dict(cls, document: Mapping[str, Any], **layer: Any) -> "Policy":
        text = json.dumps(dict(document), default=os.fspath, ensure_ascii=False)
        return cls((), text.encode(errors="surrogateescape")).layer(**layer)

    def layer(
        self,
        *,
        read: Words = (),
        write: Words = (),
        exec: Words = (),
        hide: Words = (),
        protect: Words = (),
        allow_host: Words = (),
        env: Words = (),
        waive: Words = (),
        accept: Words = (),
        grant: Mapping[str, Word] | None = None,
        undo: bool = False,
    ) -> "Policy":
        """A new policy that adds the launcher's options of these names."""
        if isinstance(env, Mapping):
            raise TypeError("a layer's env is a list of NAME or NAME=VALUE")
        options = {
            "read": read,
            "write": write,
            "exec": exec,
            "hide": hide,
            "protect": protect,
            "allow-host": allow_host,
            "env": env,
            "waive": waive,
            "accept": accept,
            "grant": [f"{k}={os.fspath(path)}" for k, path in (grant or {}).items()],
        }
        added = [f"--{key}={word}" for key in options for word in words(options[key])]
        if undo:
            added.append("--undo")
        return replace(self, arguments=(*self.arguments, *added))


PolicyLike = Policy | Mapping[str, Any] | Word


def as_policy(given: PolicyLike) -> Policy:
    if isinstance(given, Policy):
        return given
    if isinstance(given, Mapping):
        return Policy.from_dict(given)
    return Policy.from_file(given)


def in_a_project(folder: Path) -> bool:
    here = Path.cwd()
    return (
        not folder.is_absolute()
        or "node_modules" in folder.parts
        or os.path.exists(folder.parent / "pyvenv.cfg")
        or (folder.is_relative_to(here) and not Path.home().is_relative_to(here))
    )


def find_launcher(name: str, bindir: Word | None) -> str:
    """An earlier run could have planted one in a folder that a project adds to PATH."""
    folders = ["/usr/local/bin", "/usr/bin", os.path.expanduser("~/.local/bin")]
    folders += [path for path in os.get_exec_path() if not in_a_project(Path(path))]
    if bindir is not None:
        folders = [os.path.abspath(bindir)]
    for folder in folders:
        if found := shutil.which(os.path.join(folder, name)):
            return found
    place = "PATH" if bindir is None else folders[0]
    raise CageError(
        "no-launcher", f"{name} is not in {place}; install it or set bindir"
    )


class StdioServer(TypedDict):
    command: str
    args: list[str]


def stdio_server(
    policy: PolicyLike, argv: Words, *, flags: Words = (), bindir: Word | None = None
) -> StdioServer:
    """The command and arguments with which an MCP client starts a caged server."""
    policy = as_policy(policy)
    if policy.document is not None:
        raise ValueError("an MCP client passes no descriptor; use a preset or a file")
    args = [*policy.arguments, *words(flags), "--", *words(argv)]
    return {"command": find_launcher("cage-exec", bindir), "args": args}
