import json
import shlex
import shutil

from click.testing import CliRunner

from tallygram.cli import COMMANDS, app
from tallygram.cli.examples import EXAMPLES
from tallygram.lab import SAMPLE_FILES


def test_every_commands_help_has_examples_that_run(cli, tmp_path):
    for file in SAMPLE_FILES:
        shutil.copy(file, tmp_path)
    lines = (tmp_path / "test.txt").read_text("utf-8").splitlines()
    rows = [json.dumps({"text": line}) + "\n" for line in lines]
    (tmp_path / "crawl.jsonl").write_text("".join(rows), "utf-8")

    assert set(EXAMPLES) == set(COMMANDS)
    for command, examples in EXAMPLES.items():
        if command == "warm":  # It takes minutes, so only .ci/linux runs it.
            continue
        for arguments in examples:
            shown = CliRunner().invoke(app, [command, "--help"]).output
            assert f"tallygram {command} {arguments}\n" in shown
            cli(command, *shlex.split(arguments), status=0)
