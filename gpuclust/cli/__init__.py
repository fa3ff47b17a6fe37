"""The `gpuclust` command."""

from __future__ import annotations

import sys
import warnings
from collections.abc import Sequence
from typing import NoReturn

import click

from .. import __version__
from ._compare import compare
from ._demo import demo
from ._fit import fit
from ._info import info
from ._terminal import complain, example

__all__ = ["main"]


@click.group(
    commands=[demo, info, fit, compare],
    context_settings={"help_option_names": ["-h", "--help"]},
    invoke_without_command=True,
    epilog=example("gpuclust fit kmeans points.csv -k 3 -o labelled.csv"),
)
@click.version_option(__version__, prog_name="gpuclust")
@click.pass_context
def _commands(context: click.Context) -> None:
    """Fast, exact clustering on NVIDIA GPUs and on the CPU."""
    if context.invoked_subcommand is None:
        click.echo(context.get_help())


def main(arguments: Sequence[str] | None = None) -> NoReturn:
    """Run a command and exit: with 0, 1 for a failure, 2 for a wrong command line, or 130 after Ctrl-C."""
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: complain("Warning", str(message))
            sys.exit(_commands.main(arguments, "gpuclust", standalone_mode=False) or 0)
    except click.UsageError as error:
        command = error.ctx.command_path if error.ctx else "gpuclust"
        _stop(f"{error.format_message().rstrip('.')}. See '{command} --help'.", 2)
    except click.Abort:
        _stop("interrupted", 130)
    except MemoryError as error:
        _stop(f"out of memory ({error}); use fewer rows or columns, or another --device", 1)
    except (ValueError, RuntimeError, OSError) as error:
        _stop(str(error), 1)


def _stop(message: str, status: int) -> NoReturn:
    complain("Error", message)
    sys.exit(status)
