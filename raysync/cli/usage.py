"""Tells how an option was given, and shows an invalid request as a usage error."""

from typing import Any

import click
from click.core import ParameterSource

from raysync.operations.inputs import InvalidRequest


class Command(click.Command):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except InvalidRequest as error:
            raise click.UsageError(str(error), ctx) from None


def origin_of(parameter: str) -> ParameterSource | None:
    """Whether the running command's parameter was typed, read from a variable, or left at its default."""
    return click.get_current_context().get_parameter_source(parameter)
