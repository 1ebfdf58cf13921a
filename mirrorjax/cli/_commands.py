"""The commands."""

import json
import shlex
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer
from typer import Argument, Option

from mirrorjax.cli._starter import write_starter
from mirrorjax.cli._terminal import console, one_line_errors, progress, say, show, show_facts

if TYPE_CHECKING:
    from mirrorjax.experiment import Experiment, Shard
    from mirrorjax.mdg import Report

ConfigPath = Annotated[Path, Argument(metavar="CONFIG", help="A TOML file.")]
Out = Annotated[
    Path | None, Option(metavar="DIR", help="Where to write; by default, in results/CONFIG.")
]
Overrides = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="Change an entry, as in play.step_size=0.1."),
]

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    help="Differentiable game dynamics in JAX.",
)


@app.command()
def init(config: ConfigPath = Path("experiment.toml")) -> None:
    """Write a config to start from."""
    with one_line_errors():
        write_starter(config)
    say(f"Wrote {config}. Next: mirrorjax run {shlex.quote(str(config))}")


@app.command()
def run(
    config: ConfigPath,
    out: Out = None,
    overrides: Overrides = None,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Check the config, and show members, memory and disk.")
    ] = False,
    shard: Annotated[
        str | None, Option(metavar="I/N", help="Compute one of N shares, to merge later.")
    ] = None,
    distributed: Annotated[
        bool, Option("--distributed", help="Share the work among the tasks of SLURM or MPI.")
    ] = False,
    coordinator: Annotated[
        str | None,
        Option(metavar="HOST:PORT", help="With --shard, share the work among hosts named by hand."),
    ] = None,
    patience: Annotated[
        int, Option(min=1, metavar="SECONDS", help="The silence after which a host counts as dead.")
    ] = 100,
) -> None:
    """Run or resume a config; write results.nc, figures and report.html."""
    from mirrorjax.experiment import Experiment, Shard, join_hosts, wait_for_hosts

    with one_line_errors(resumable=True):
        share = None if shard is None else Shard.parse(shard)
        together = (distributed or coordinator is not None) and not dry_run
        share = join_hosts(coordinator, share, patience) if together else share
        experiment = Experiment.prepare(config, _folder(config, out), overrides or [])
        if dry_run:
            show_facts(experiment.describe())
            return
        if share is not None:
            _compute_share(experiment, share)
            if together:
                wait_for_hosts()
            if not together or share.number:
                return
        with progress() as watch:
            experiment.complete(watch)
        _publish(experiment)


@app.command()
def merge(
    config: ConfigPath,
    out: Out = None,
    overrides: Overrides = None,
    sources: Annotated[
        list[Path] | None,
        Option("--from", metavar="DIR", help="Another folder that shards wrote to."),
    ] = None,
) -> None:
    """Join the shards of a run; write its results, figures and report."""
    from mirrorjax.experiment import Experiment

    with one_line_errors(resumable=True):
        experiment = Experiment.prepare(config, _folder(config, out), overrides or [])
        experiment.merge(sources or [])
        _publish(experiment)


@app.command()
def solve(
    game: Annotated[
        Path, Argument(metavar="GAME", help="A .nfg file, a table, a TNTP network or a config.")
    ],
    as_json: Annotated[bool, Option("--json", help="Print one JSON object.")] = False,
    trips: Annotated[
        Path | None, Option(metavar="FILE", help="A network's demand; by default, X_trips.tntp.")
    ] = None,
    tol: Annotated[float | None, Option(help="The residual, or a network's relative gap.")] = None,
    precision: Literal["float64", "float32"] = "float64",
    cells: Annotated[
        Literal["numbers", "pairs"] | None,
        Option(help="Whether a table's 3,3 is a number with a decimal comma or two payoffs."),
    ] = None,
) -> None:
    """Find an equilibrium of a game or a road network."""
    from mirrorjax.experiment import solve_file

    with one_line_errors(), console(stderr=True).status("Solving"):
        solution = solve_file(game, trips, tol, float64=precision == "float64", cells=cells)
    if as_json:
        print(json.dumps(solution.data, allow_nan=False))
    else:
        show(solution.summary)
    if not solution.data["converged"]:
        say("Error: the solver did not converge.", stderr=True)
        raise typer.Exit(1)


@app.command()
def tune(config: ConfigPath, out: Out = None, overrides: Overrides = None) -> None:
    """Learn a mirror map for a config's games; write tuned.json and report.html."""
    from mirrorjax.experiment import TUNING, Tuning

    with one_line_errors(resumable=True):
        job = Tuning.prepare(config, out or _folder(config, None) / TUNING, overrides or [])
        job.complete(progress=sys.stderr.isatty())
        section, files, kept = job.publish()
    show(section.summary)
    _list_files(job.store.folder, files, kept)


@app.command()
def verify(config: ConfigPath, overrides: Overrides = None) -> None:
    """Check every claim of the mirror differential game for a config."""
    from mirrorjax.experiment import verify_config

    with one_line_errors(), console(stderr=True).status("Verifying"):
        claims = verify_config(config, overrides or [])
    _judge(claims)


def _folder(config: Path, out: Path | None) -> Path:
    return out or Path("results", config.stem)


def _compute_share(experiment: "Experiment", share: "Shard") -> None:
    with progress() as watch:
        own, count = experiment.compute(share, watch)
    say(f"Shard {share.number}/{share.total} is done: {own:,} of {count:,} chunks.")
    if count < share.total:
        say("There are more shards than chunks. To use them all, set a smaller `chunk_size`.")


def _publish(experiment: "Experiment") -> None:
    if sys.stderr.isatty():
        say("The results are stored. Making the report.", stderr=True)
    outcome = experiment.publish(progress=sys.stderr.isatty())
    outcome.results.close()
    show(outcome.summary)
    if outcome.tuning is not None:
        show(outcome.tuning)
    _list_files(experiment.store.folder, outcome.files, outcome.kept)
    if outcome.summary.all_failed:
        say("Error: every member failed.", stderr=True)
        raise typer.Exit(1)
    if outcome.claims is not None:
        _judge(outcome.claims)


def _list_files(folder: Path, files: Sequence[str], kept: Sequence[str]) -> None:
    say(f"Wrote {', '.join(files)} in {folder}")
    if kept:
        say(
            f"Kept {', '.join(kept)}: not written by this run, edited since, or from an earlier "
            "release. To get this run's, move them away and give the same command again.",
            stderr=True,
        )


def _judge(claims: "Report") -> None:
    say(str(claims))
    if not claims.passed:
        raise typer.Exit(1)
