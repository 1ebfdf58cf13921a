"""What commands print."""

import contextlib
import datetime
import errno
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING

import typer

if TYPE_CHECKING:
    from rich.console import Console

    from mirrorjax.experiment import Summary

_RESUME = "The same command resumes from what was finished."
_SECONDS_BETWEEN_LINES = 30


def console(stderr: bool = False) -> "Console":
    """A console on which users' names and values stay text."""
    from rich.console import Console

    return Console(stderr=stderr, markup=False, emoji=False, highlight=False, soft_wrap=True)


def say(text: str, stderr: bool = False) -> None:
    """Print a line."""
    console(stderr).print(_printable(text))


def _printable(text: str) -> str:
    """A name from a file cannot move the cursor or colour the terminal."""
    return "".join(x if x.isprintable() or x == "\n" else "\ufffd" for x in text)


@contextlib.contextmanager
def one_line_errors(resumable: bool = False) -> Iterator[None]:
    """Turn a refusal into one line and exit code 2, and Ctrl-C into 130."""
    try:
        yield
    except (ValueError, OSError) as error:
        from mirrorjax.experiment import in_toml

        message = in_toml(str(error))
        if isinstance(error, OSError) and error.filename:
            message = f"{error.filename}: {error.strerror}."
            if resumable and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
                message += f" Make room. {_RESUME}"
        say(f"Error: {' '.join(message.split())}", stderr=True)
        raise typer.Exit(2) from None
    except KeyboardInterrupt:
        say(f"Interrupted. {_RESUME if resumable else ''}".strip(), stderr=True)
        raise typer.Exit(130) from None


@contextlib.contextmanager
def progress() -> Iterator[Callable[[float, int], None]]:
    """A bar of members with the time left, or a line now and then in a log."""
    from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn

    columns = SpinnerColumn(), BarColumn(), TextColumn("{task.description}")
    drawn = sys.stderr.isatty()
    bar = Progress(*columns, console=console(stderr=True), transient=True, disable=not drawn)
    task, marks, logged = bar.add_task("", total=None), [], time.monotonic()

    def watch(done: float, total: int) -> None:
        nonlocal logged
        now, text = time.monotonic(), f"{int(done):,} of {total:,} members"
        if not marks and done:
            say(f"Resuming after {text}.", stderr=True)
        if len(marks) < 2:
            marks.append((now, done))
        elif done > marks[1][1]:  # the first chunk also compiled, so the pace is taken from its end
            began, first = marks[1]
            left = (now - began) * (total - done) / (done - first)
            text += f", {datetime.timedelta(seconds=round(left))} left"
        bar.update(task, completed=done, total=total, description=text)
        if not drawn and now - logged > _SECONDS_BETWEEN_LINES:
            logged = now
            say(text, stderr=True)

    with bar if drawn else contextlib.nullcontext():
        yield watch


def show_facts(facts: Mapping[str, str]) -> None:
    """Print one line for each."""
    for fact, value in facts.items():
        say(f"{fact}: {value}")


def show(summary: "Summary") -> None:
    """Print the facts, the table and its notes."""
    from rich import box
    from rich.cells import cell_len
    from rich.table import Column, Table

    show_facts(summary.facts)
    if not summary.rows:
        return
    rows = [list(map(_printable, row)) for row in summary.rows]
    widths = [
        max(map(cell_len, [*heading.split(), *cells]))
        for heading, *cells in zip(summary.header, *rows, strict=True)
    ]
    columns = (
        Column(x, justify="right", width=n) for x, n in zip(summary.header, widths, strict=True)
    )
    table = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, padding=(0, 0, 0, 1))
    for row in rows:
        table.add_row(*row)
    say(f"\n{summary.caption}")
    wide = console()
    wide.size = (sum(widths) + 3 * len(widths), wide.height)  # a number is never cut to fit
    wide.print(table, "", soft_wrap=False)
    for note in [*(finding.text for finding in summary.findings), *summary.notes]:
        say(note)
