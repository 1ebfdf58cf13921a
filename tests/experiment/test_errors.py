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
        (CONFIG + '[sweep]\n"flow.solver" = "heun"', "must list values"),
        (CONFIG + '[sweep]\n"flow.solver" = ["heun", "huen"]', "Did you mean `heun`?"),
        (CONFIG + "[sweep]\nflow.temperature = [1, 2, -1]", "`temperature` must be"),
        (CONFIG + "[sweep]\ngames = 2", "needs a random game"),
        (CONFIG + '[sweep]\n"flow.noise.eps" = [0, 1]', "no `noise` to hold it"),
        (CONFIG + '[sweep]\n"flow.times" = [1, 2]', "a dimension already"),
        (CONFIG + "start = [1, 0, 1, 0]\n[sweep]\nstarts = 2", "not both"),
        (CONFIG + "[sweep]\nstarts = 1_000_000_000\nseeds = 1_000_000", "the limit is 1,000,000"),
        ("memory_limit_gb = 1e-9" + CONFIG, "One member needs"),
        (CONFIG + "[sweep]\nseeds = 1_000_000_000_000", "can be at most"),
        (CONFIG + "[sweep]\nflow.max_steps = [10, 20.5]", "not 20.5"),
        (CONFIG + "rate = True", "true and false in lower case"),
        (CONFIG + "rate = 0,5", "decimals with a point"),
        (CONFIG + "solver = \u201cheun\u201d", "straight quotes"),
        (CONFIG + "solver = heun", "Put text in quotes"),
        (CONFIG + "rate = 2027-01-01", "reads as a date"),
        (CONFIG + "rate = 1\nRate = 2", "given twice"),
        (CONFIG + "noise = 3\ndt = 0.1", '`{ kind = "additive", ... }`, not 3'),
        (CONFIG.replace(GAME, 'file = "config.toml"\ntrips = 3'), "should be text"),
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
