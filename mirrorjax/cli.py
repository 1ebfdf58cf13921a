"""The command line: arguments in, exit code out."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich import box
from rich.console import Console
from rich.table import Column, Table

if TYPE_CHECKING:
    from mirrorjax.experiment import Summary
    from mirrorjax.mdg import Report

ConfigPath = Annotated[Path, typer.Argument(metavar="CONFIG", help="A TOML file.")]

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)


@app.callback()
def _commands() -> None:
    """Differentiable game dynamics in JAX."""


@app.command()
def run(
    config: ConfigPath,
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Where to write.", show_default="results/<config's name>"),
    ] = None,
) -> None:
    """Run a config, and write results.nc, figures and report.html."""
    from mirrorjax.experiment import run_config

    folder = out or Path("results", config.stem)
    with _one_line_errors(), _console(stderr=True).status("Running"):
        outcome = run_config(config, folder)
    _show(outcome.summary)
    _console().print(f"Wrote {', '.join(outcome.files)} in {folder}", soft_wrap=True)
    if not outcome.results["ok"].any():
        _console(stderr=True).print("Error: every member failed.")
        raise typer.Exit(1)
    if outcome.claims is not None:
        _judge(outcome.claims)


@app.command()
def verify(config: ConfigPath) -> None:
    """Check every claim of the mirror differential game for a config's game and mirror map."""
    from mirrorjax.experiment import verify_config

    with _one_line_errors(), _console(stderr=True).status("Verifying"):
        claims = verify_config(config)
    _judge(claims)


def main() -> None:
    """The entry point of `mirrorjax`."""
    app(prog_name="mirrorjax")


def _console(stderr: bool = False) -> Console:
    # Users' names and values stay text.
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


@contextlib.contextmanager
def _one_line_errors() -> Iterator[None]:
    try:
        yield
    except (ValueError, OSError) as error:
        message = str(error)
        if isinstance(error, OSError) and error.filename:
            message = f"{error.filename}: {error.strerror}."
        _console(stderr=True).print(f"Error: {' '.join(message.split())}", soft_wrap=True)
        raise typer.Exit(2) from None


def _judge(claims: "Report") -> None:
    _console().print(str(claims), soft_wrap=True)
    if not claims.passed:
        raise typer.Exit(1)


def _show(summary: "Summary") -> None:
    console = _console()
    for fact, value in summary.facts.items():
        console.print(f"{fact}: {value}", soft_wrap=True)
    columns = (
        Column(heading, justify="right", overflow="fold", min_width=max(map(len, heading.split())))
        for heading in summary.header
    )
    table = Table(*columns, box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for row in summary.rows:
        table.add_row(*row)
    console.print(f"\n{summary.caption}", table, *summary.notes, sep="\n")
