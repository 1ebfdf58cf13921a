import pytest

CONFIG = """
[game]
kind = "matching_pennies"
[mirror]
kind = "entropy"
[flow]
times = 1
"""
GAME, MIRROR = 'kind = "matching_pennies"', 'kind = "entropy"'


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CONFIG + "rte = 2", "`flow.rte` is not a known key. Did you mean `rate`?"),
        (CONFIG.replace("times", "time"), "Did you mean `times`?"),
        (CONFIG.replace("[mirror]", "[miror]"), "Did you mean `mirror`?"),
        (CONFIG.replace("entropy", "entrpy"), "Did you mean `entropy`?"),
        (CONFIG.replace(MIRROR, 'knd = "entropy"'), "Did you mean `kind`?"),
        (CONFIG.replace("entropy", "tsallis"), "`mirror.q` is missing"),
        (CONFIG.replace("entropy", "regularizer"), "`mirror.kind` cannot be 'regularizer'"),
        (CONFIG.replace("matching_pennies", "continuous"), "`game.kind` cannot be"),
        (CONFIG + 'solver = "tsit"', "Did you mean `tsit5`?"),
        (CONFIG + 'record = ["gaps"]', "Did you mean 'gap'?"),
        (CONFIG + 'rate = "fast"', "`flow.rate` cannot be the text 'fast'"),
        (CONFIG + "rate = true", "`flow.rate` cannot be true or false"),
        (CONFIG + "rate = [1, 2]\n[sweep]\nstarts = 2", "an extra axis"),
        (CONFIG + "start = [0.5, 0.5, 1]", "`start` has shape (3,)"),
        (CONFIG + "start = [0.9, 0.9, 0.5, 0.5]", "outside the domain"),
        (CONFIG + 'noise = { kind = "additive", sigma = 1 }', "`noise` needs a step"),
        (CONFIG.replace("= 1", "= { log = [0, 1, 5] }"), "needs positive ends"),
        (CONFIG.replace("= 1", "= { linear = [0, 1] }"), "[first, last, count]"),
        (
            CONFIG.replace(MIRROR, 'kind = "quadratic"\nmatrix = [[1, 2], [2, 1]]'),
            "In `mirror`: `matrix` must be positive definite",
        ),
        (CONFIG.replace(GAME, 'file = "absent.csv"'), "absent.csv: No such file"),
        (CONFIG + "rate = ", "not valid TOML"),
        ("seed = 1.5" + CONFIG, "`seed` should be a valid integer"),
        (CONFIG.partition("[flow]")[0], "[flow]"),
        (CONFIG + "[sweep]\nstart = 4", "Did you mean `starts`?"),
        (CONFIG + "[sweep]\nrate = [1, 2]", "Did you mean `flow.rate`?"),
        (CONFIG + "[sweep]\nflow.rte = [1, 2]", "Did you mean `rate`?"),
        (CONFIG + '[sweep]\n"flow.solver" = ["heun"]', "must list numbers"),
        (CONFIG + '[sweep]\n"flow.noise.eps" = [0, 1]', "no `noise` to hold it"),
        (CONFIG + '[sweep]\n"flow.times" = [1, 2]', "a dimension already"),
        (CONFIG + "start = [1, 0, 1, 0]\n[sweep]\nstarts = 2", "not both"),
        (CONFIG + "[sweep]\nstarts = 1_000_000_000", "the limit is 2 GB"),
        (CONFIG + "[sweep]\nseeds = 1_000_000_000_000", "can be at most"),
        (CONFIG + "[sweep]\nflow.max_steps = [10, 20]", "cannot be swept"),
    ],
)
def test_a_mistake_gives_one_line(command, tmp_path, text, message):
    result = command(text)
    [line] = result.stderr.splitlines()
    assert message in line
    assert result.exit_code == 2
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("name", ["results.nc", "report.html", "paths.png"])
def test_other_peoples_files_are_kept(command, tmp_path, name):
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / name).write_text("mine")
    result = command(CONFIG)
    assert result.exit_code == 2
    assert "not part of an earlier run" in result.stderr
    assert [path.read_text() for path in (tmp_path / "out").iterdir()] == ["mine"]
