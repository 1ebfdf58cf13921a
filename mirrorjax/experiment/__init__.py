"""From a config to stored results and a report."""

from mirrorjax.experiment._results import open_results
from mirrorjax.experiment._run import Experiment, Outcome, run_config
from mirrorjax.experiment._shards import Shard, join_hosts, wait_for_hosts
from mirrorjax.experiment._solve import solve_file
from mirrorjax.experiment._summary import Summary
from mirrorjax.experiment._toml import in_toml
from mirrorjax.experiment._tune import TUNING, Tuning
from mirrorjax.experiment._verify import verify_config

__all__ = [
    "TUNING",
    "Experiment",
    "Outcome",
    "Shard",
    "Summary",
    "Tuning",
    "in_toml",
    "join_hosts",
    "open_results",
    "run_config",
    "solve_file",
    "verify_config",
    "wait_for_hosts",
]
