import math

from typer.testing import CliRunner

from experiments import claims, rates
from experiments.__main__ import app


def test_the_runner_reports_a_claim_that_fails(tmp_path, monkeypatch):
    def run(*names):
        return CliRunner().invoke(app, [*names, "--out", str(tmp_path), "--dpi", "20"])

    passing = run("rates")
    assert (passing.exit_code, passing.output.count("  pass  ")) == (0, 3)
    assert (tmp_path / "rates.png").read_bytes().startswith(b"\x89PNG")

    monkeypatch.setattr(rates, "STEP", 1e-3)  # too slow to show the late rates in time
    failing = run("rates")
    assert failing.exit_code == 1
    assert "FAIL  Entropy is geometric" in failing.output
    assert "1 of 1 experiments failed: rates" in failing.output
    assert run("nothing").exit_code == 2


def test_no_claim_holds_of_nan():
    assert not claims.at_most("", math.nan, 1).holds
    assert not claims.at_least("", math.nan, 1).holds
    assert not claims.near("", math.nan, 1, math.inf).holds
