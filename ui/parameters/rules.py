"""The rules between parameters, as the rows of the table state them."""

from __future__ import annotations

from collections.abc import Iterable

from ...core.errors import InputError
from ...core.language import tr
from .kinds import Arguments, Parameter


def check_rules(parameters: Iterable[Parameter], arguments: Arguments) -> None:
    """Refuse two values that exclude each other."""
    for parameter in parameters:
        for rival in parameter.excludes:
            if arguments.get(parameter.name) and arguments.get(rival.name):
                raise InputError(
                    tr("{} and {} do not combine. Give one of the two, but not both.").format(
                        parameter.name, rival.name
                    )
                )


def has_effect(parameter: Parameter, arguments: Arguments) -> bool:
    return parameter.needs is None or bool(parameter.needs(arguments))


def is_ruled_out(parameter: Parameter, among: Iterable[Parameter], arguments: Arguments) -> bool:
    """Whether a parameter is empty, and giving it a value would be refused."""
    taken = any(arguments.get(each.name) for each in rivals(parameter, among))
    return taken and not arguments.get(parameter.name)


def rivals(parameter: Parameter, among: Iterable[Parameter]) -> list[Parameter]:
    """Those that cannot be combined with a parameter, whichever row says so."""
    return [*parameter.excludes, *(each for each in among if parameter in each.excludes)]
