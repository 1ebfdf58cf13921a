import pytest
from typer.testing import CliRunner

from mirrorjax.cli import app


@pytest.fixture
def command(tmp_path):
    """`mirrorjax run` on the text of a config, writing to `tmp_path / "out"`."""

    def command(text):
        (tmp_path / "config.toml").write_text(text, encoding="utf-8")
        arguments = ["run", str(tmp_path / "config.toml"), "--out", str(tmp_path / "out")]
        return CliRunner().invoke(app, arguments, catch_exceptions=False)

    return command
