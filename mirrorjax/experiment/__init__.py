"""From a config to stored results and a report."""

from mirrorjax.experiment._run import Outcome, run_config
from mirrorjax.experiment._summary import Summary
from mirrorjax.experiment._verify import verify_config

__all__ = ["Outcome", "Summary", "run_config", "verify_config"]
