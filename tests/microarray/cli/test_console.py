import click
from click.testing import CliRunner

from microarray.cli import info, main


def test_signs_that_the_console_lacks_are_spelled_out(monkeypatch):
    say = click.Command("info", callback=lambda: click.echo("Zoë: p ≤ 0.05 in 肝"))
    monkeypatch.setattr(info, "command", say)
    done = CliRunner(charset="cp1252").invoke(main, ["info"])
    assert done.output == "Zoë: p <= 0.05 in \\u809d\n"
