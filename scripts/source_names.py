"""The names that a module's source takes from other packages."""

from __future__ import annotations

import ast
from collections.abc import Iterator


def imports(tree: ast.AST) -> Iterator[tuple[int, str, str]]:
    """The line, the local name and the full name of everything imported."""
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom) and not node.level:
            for alias in node.names:
                yield node.lineno, alias.asname or alias.name, f"{node.module}.{alias.name}"
        elif isinstance(node, ast.Import):
            for alias in node.names:
                yield node.lineno, alias.asname or alias.name, alias.name


def full_names(tree: ast.AST) -> Iterator[tuple[int, str]]:
    """The line and the full name of every import, and of every attribute taken from one."""
    imported = {}
    for line, local, full in imports(tree):
        imported[local] = full
        yield line, full
    for node in ast.walk(tree):
        if isinstance(node, ast.Attribute):
            first, *rest = ast.unparse(node).split(".")
            if first in imported and all(map(str.isidentifier, rest)):
                yield node.lineno, ".".join([imported[first], *rest])
