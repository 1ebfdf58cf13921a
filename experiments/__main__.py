"""Run experiments, print each claim beside its measurement, and save the figures."""

import importlib
import traceback
from pathlib import Path
from typing import Annotated

import jax
import typer
from matplotlib.figure import Figure

from experiments import NAMES

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)


@app.command()
def main(
    names: Annotated[
        list[str] | None, typer.Argument(help=f"By default, all: {', '.join(NAMES)}.")
    ] = None,
    out: Annotated[Path, typer.Option(help="The folder for figures.", file_okay=False)] = Path(
        "results/experiments"
    ),
    tntp: Annotated[
        Path | None,
        typer.Option(
            help="A folder with SiouxFalls_net.tntp and SiouxFalls_trips.tntp, for `roads`.",
            exists=True,
            file_okay=False,
        ),
    ] = None,
    dpi: Annotated[int, typer.Option(help="The figures' dots per inch.", min=10, max=1200)] = 200,
) -> None:
    """Check the results of the two sources. The exit code is 1 if any claim fails."""
    if unknown := [name for name in names or () if name not in NAMES]:
        raise typer.BadParameter(f"No experiment is called {unknown[0]!r}: {', '.join(NAMES)}.")
    out.mkdir(parents=True, exist_ok=True)
    chosen, options = names or NAMES, {"roads": {"tntp": tntp}}
    with jax.enable_x64(True):
        failed = [x for x in chosen if not _run(x, out / f"{x}.png", dpi, **options.get(x, {}))]
    if failed:
        print(f"{len(failed)} of {len(chosen)} experiments failed: {', '.join(failed)}.")
        raise typer.Exit(1)
    print("Every claim holds.")


def _run(name: str, picture: Path, dpi: int, **options: Path | None) -> bool:
    """Whether the experiment ran, and all its claims hold."""
    experiment = importlib.import_module(f"experiments.{name}")
    print(f"{name}: {str(experiment.__doc__).splitlines()[0]}", flush=True)
    figure = Figure(figsize=(11, 4), layout="constrained")
    try:
        claims = experiment.run(figure, **options)
        figure.savefig(picture, dpi=dpi, bbox_inches="tight")
    except Exception:  # the other experiments still run
        traceback.print_exc()
        return False
    finally:
        jax.clear_caches()
    print(*claims, f"  figure: {picture}\n", sep="\n", flush=True)
    return all(claim.holds for claim in claims)


if __name__ == "__main__":
    app()
