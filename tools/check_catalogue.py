"""Checks that every canary named in the threat model's catalogue ran and passed.

A row of the catalogue is: | E-some-id | text | status | `test_name`, ... |
A canary passes when it passed on at least one host and failed on none.
"""

import argparse
import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

Outcomes = dict[str, set[str]]
NOT_PASSED = {"failure": "failed", "error": "failed", "skipped": "skipped"}


def read_outcomes(reports: list[Path]) -> Outcomes:
    outcomes: Outcomes = defaultdict(set)
    for report in reports:
        for case in ElementTree.parse(report).iter("testcase"):
            found = {NOT_PASSED[part.tag] for part in case if part.tag in NOT_PASSED}
            outcomes[case.attrib["name"].partition("[")[0]] |= found or {"passed"}
    return dict(outcomes)


def read_rows(model: Path) -> Iterator[tuple[int, list[str]]]:
    for number, line in enumerate(model.read_text("utf-8").splitlines(), 1):
        if re.match(r"\s*\|\s*`?E-", line):
            cells = re.split(r"(?<!\\)\|", line.strip().removesuffix("|"))[1:]
            yield number, [cell.strip() for cell in cells]


def problems_of(cells: list[str], outcomes: Outcomes) -> Iterator[str]:
    if len(cells) != 4:
        yield f"the row has {len(cells)} cells, not id, text, status and canaries"
        return
    if re.search(r"\btest_\w", re.sub("`[^`]*`", "", cells[3])):
        yield "put each canary's name in backquotes"
    for name in re.findall("`([^`]+)`", cells[3]):
        if name not in outcomes:
            yield f"{name} does not exist, or its suite was not run"
        elif "failed" in outcomes[name]:
            yield f"{name} failed"
        elif "passed" not in outcomes[name]:
            yield f"{name} was skipped on every host"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("reports", type=Path, nargs="+", help="JUnit XML")
    arguments = parser.parse_args()
    try:
        rows = list(read_rows(arguments.model))
        outcomes = read_outcomes(arguments.reports)
    except (OSError, ElementTree.ParseError) as error:
        parser.error(str(error))
    problems = [] if rows else [f"{arguments.model}: no row starts with '| E-'"]
    seen = set()
    for number, cells in rows:
        where = f"{arguments.model}:{number}: {cells[0]}"
        if cells[0] in seen:
            problems.append(f"{where}: an earlier row has this id")
        seen.add(cells[0])
        problems += [f"{where}: {text}" for text in problems_of(cells, outcomes)]
    print("\n".join(problems) or f"{len(rows)} escape classes, all canaries passed")
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())
