"""Running a config from beginning to end."""

from pathlib import Path
from typing import NamedTuple

import xarray

from mirrorjax.experiment._batch import MEASURED_FROM, Batch, check_size
from mirrorjax.experiment._config import read_config
from mirrorjax.experiment._figures import FILES, draw, trace_paths
from mirrorjax.experiment._measures import measure
from mirrorjax.experiment._report import REPORT, render
from mirrorjax.experiment._store import RESULTS, check_folder, provenance, save_files, save_results
from mirrorjax.experiment._summary import Summary, summarise
from mirrorjax.experiment._sweep import Sweep
from mirrorjax.experiment._verify import prepare_verification
from mirrorjax.mdg import Report


class Outcome(NamedTuple):
    """What an experiment found, and the names of the files that it wrote."""

    results: xarray.Dataset
    summary: Summary
    files: list[str]
    claims: Report | None  # if the config has a `[verify]` table


def run_config(path: Path, folder: Path) -> Outcome:
    """Run the config at `path`, and write its results, figures and report into `folder`.

    Raises:
        ValueError: The config or its game is wrong, or `folder` holds files that would be lost.
        OSError: A file cannot be read or written.
    """
    config = read_config(path)
    sweep = Sweep.from_table(config.settings.sweep, list(config.tables))
    with config.settings.arithmetic():
        check_size(config, sweep)
        batch = Batch.build(config, sweep)
        verification = None if config.settings.verify is None else prepare_verification(config)
        check_folder(folder, config, [REPORT, *FILES])
        folder.mkdir(parents=True, exist_ok=True)
        results = _simulate(batch).assign_attrs(provenance(config))
        check_folder(folder, config, [REPORT, *FILES])  # another run may have finished meanwhile
        save_results(folder, results)
        paths = trace_paths(config, sweep, results["time"].max().item())
        claims = None if verification is None else verification()

    summary, pictures = summarise(results), draw(results, paths)
    others = {picture.file: picture.png for picture in pictures}
    others[REPORT] = render(config.name, results, summary, pictures, claims)
    save_files(folder, others)
    return Outcome(results, summary, [RESULTS, *others], claims)


def _simulate(batch: Batch) -> xarray.Dataset:
    run = batch.run()
    measures, notes = measure(batch, run)
    records = batch.label(run).drop_vars(set(MEASURED_FROM) - set(batch.record))
    return records.assign(measures).assign_attrs(notes="\n".join(notes))
