#!/usr/bin/python3
"""Checks which folder includes which, finds cycles, and counts the lines that run as root."""

import graphlib
import itertools
import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path, PurePath

Graph = dict[PurePath, set[PurePath]]

# What a folder may include, besides itself and lib/. The first row that matches a file counts.
MAY_INCLUDE: dict[str, list[str]] = {
    "lib": [],
    "proto": [],
    "store": ["proto"],
    "core": ["proto", "store"],
    "handlers/*/worker": ["proto", "store", "core", "handlers/*/worker"],
    "handlers/*/guest": ["proto", "guest", "handlers/*/guest"],
    "handlers": ["proto"],
    "fcgi": ["proto", "store", "core"],
    "relay": ["proto", "store/redis"],
    "guest": ["proto"],
    "root/fs": ["proto"],
    "root/jailed": ["proto", "store", "root/fs"],
    "root/manager": ["proto"],
    "root/rootless": ["proto"],
    "root/config": ["proto", "store/sql/postgres"],
    "root/database/unprivileged": ["proto", "store"],
    "root/*": ["proto", "root/fs", "root/common", "root/rootless"],
    "cli": ["proto"],
}

# All of root/ counts as root's, but for these, whose code runs in a jail or under another id.
JAILED = [
    "root/jailed",
    "root/filters",  # runs only during the build
    "root/fs/confined",
    "root/supervisor/sandboxed",
    "root/supervisor/confined",
    "root/config",
    "root/manager",
    "root/rootless",
    "root/image/sandbox",
    "root/database/unprivileged",
]
# The goal is 8,000. Lower this limit as work moves into the jail.
ROOT_LINES_LIMIT = 8810


def is_within(path: PurePath, pattern: str) -> bool:
    folder = "/".join(path.parent.parts[: pattern.count("/") + 1])
    return PurePath("/", folder).match(f"/{pattern}")


def read_includes() -> Graph:
    tops = {pattern.split("/")[0] for pattern in MAY_INCLUDE}
    files = sorted(file for top in tops for file in Path(top).rglob("*.[ch]"))
    include = re.compile(r'^#include "(.+)"', re.MULTILINE)
    return {file: set(map(PurePath, include.findall(file.read_text()))) for file in files}


def forbidden_includes(includes: Graph) -> Iterator[str]:
    for file, headers in includes.items():
        row = next(pattern for pattern in MAY_INCLUDE if is_within(file, pattern))
        own = "/".join(file.parts[: row.count("/") + 1])
        allowed = [own, "lib", *MAY_INCLUDE[row]]
        for header in sorted(headers):
            if not any(is_within(header, pattern) for pattern in allowed):
                yield f"{file} may not include {header}"


def between_modules(includes: Graph) -> Graph:
    """A module is a header with its .c file."""
    graph: Graph = defaultdict(set)
    for file, headers in includes.items():
        module = file.with_suffix("")
        graph[module] |= {header.with_suffix("") for header in headers} - {module}
    return graph


def between_folders(includes: Graph) -> Graph:
    """An include links the two sibling folders at which its paths part."""
    graph: Graph = defaultdict(set)
    for file, headers in includes.items():
        for header in headers:
            pairs = zip(reversed(file.parents), reversed(header.parents))
            for ours, theirs in itertools.islice((p for p in pairs if p[0] != p[1]), 1):
                graph[ours].add(theirs)
    return graph


def cycles(graph: Graph, kind: str) -> Iterator[str]:
    while True:
        try:
            graphlib.TopologicalSorter({node: sorted(graph[node]) for node in graph}).prepare()
            return
        except graphlib.CycleError as error:
            cycle = error.args[1][::-1]
            yield f"a cycle of {kind}: {' -> '.join(map(str, cycle))}"
            graph[cycle[0]].remove(cycle[1])


def count_root_lines(includes: Graph) -> int:
    return sum(
        Path(file).read_text().count("\n")
        for file in includes
        if is_within(file, "root") and not any(is_within(file, folder) for folder in JAILED)
    )


def main() -> int:
    includes = read_includes()
    faults = [
        *forbidden_includes(includes),
        *cycles(between_folders(includes), "folders"),
        *cycles(between_modules(includes), "files"),
    ]
    lines = count_root_lines(includes)
    print(f"{lines} lines of C run as the host's root outside a jail.")
    if lines > ROOT_LINES_LIMIT:
        faults.append(f"that is more than {ROOT_LINES_LIMIT}; move work into the jail")
    for fault in faults:
        print(fault, file=sys.stderr)
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main())
