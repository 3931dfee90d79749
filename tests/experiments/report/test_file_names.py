import ast
import pkgutil
from fnmatch import fnmatch
from pathlib import Path

import experiments
from experiments import commands
from experiments.report.file_names import written_by

COMMANDS = [found.name.replace("_", "-") for found in pkgutil.iter_modules(commands.__path__)]
ENDINGS = {"table": ".csv", "figure": ".svg", "file": "", "store_first": ""}


def test_every_command_lists_its_files():
    assert not [command for command in COMMANDS if written_by(command) == written_by("")]


def test_every_file_that_the_source_names_is_listed():
    named = {
        call.args[0].value + ENDINGS[call.func.attr]
        for path in Path(experiments.__file__).parent.rglob("*.py")
        for call in ast.walk(ast.parse(path.read_text(encoding="utf-8")))
        if isinstance(call, ast.Call) and getattr(call.func, "attr", None) in ENDINGS
        if len(call.args) > 1 and isinstance(call.args[0], ast.Constant)
    }
    patterns = [pattern for command in COMMANDS for pattern in written_by(command)]
    assert "parameters.csv" in named
    assert not {name for name in named if not any(fnmatch(name, pattern) for pattern in patterns)}
