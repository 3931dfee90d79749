"""Fixtures that run `blicket` in a process of its own. They act on what it is seen to be doing, never on the clock."""

import os
import signal
import subprocess
import sys
import textwrap
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from experiments.report import Report
from experiments.report.ownership import RECORD

ROOT = Path(__file__).parents[2]
WITH_PROBE = "from experiments import commands, run; commands.__path__.append('probes'); run.program()"
# In place of preexec_fn, which would fork a process that has started JAX.
PREPARE = """
import os, resource, signal, sys
signal.signal(signal.SIGINT, signal.SIG_DFL)
if (size := {}) is not None: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))
os.execv(sys.argv[1], sys.argv[1:])
"""


class Run:
    """A command in a process group of its own, as a shell starts it."""

    def __init__(self, arguments, file_size=None, **streams):
        start = ["-c", WITH_PROBE] if arguments[0] == "probe" else ["-m", "experiments.run"]
        self.process = subprocess.Popen(
            [sys.executable, "-Sc", PREPARE.format(file_size), sys.executable, *start, *arguments, "--out", "out"],
            **{"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | streams,
            env=os.environ | {"PYTHONPATH": str(ROOT), "PYTHONDONTWRITEBYTECODE": "1"},
            text=True,
            start_new_session=True,
        )

    def until(self, moment):
        for _ in range(20_000):
            assert self.process.poll() is None, self.process.communicate()
            if moment():
                return self
            time.sleep(0.03)
        raise AssertionError("The moment never came.")

    def alive(self):
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error, OSError):
                if os.getsid(process.pid) == self.process.pid and process.status() != psutil.STATUS_ZOMBIE:
                    found.append(process)
        return found

    def send(self, number):
        """To the whole group, as a terminal sends Ctrl-C."""
        os.killpg(self.process.pid, number)
        return self

    def end(self):
        """The exit status and the lines of stderr, once no process is left."""
        self.stdout, stderr = self.process.communicate(timeout=600)
        for _ in range(600):
            if not self.alive():
                return self.process.returncode, (stderr or "").strip().splitlines()
            time.sleep(0.1)
        raise AssertionError(f"Left running: {self.alive()}")


@pytest.fixture
def blicket(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in [name for name in os.environ if name.startswith(("JAX_COMPILATION", "JAX_PERSISTENT", "XLA_PYTHON"))]:
        monkeypatch.delenv(name)
    runs = []

    def start(*arguments, **options):
        runs.append(Run(arguments, **options))
        return runs[-1]

    yield start
    for run in runs:
        if run.alive():
            run.send(signal.SIGKILL).end()


@pytest.fixture
def probe(blicket):
    """Runs a command whose work is the given code, to reach a state that no real one can be held in."""

    def start(code, **options):
        Path("probes").mkdir(exist_ok=True)
        Path("probes/probe.py").write_text(
            "import os, time\nfrom pathlib import Path\nfrom experiments.report import Report\n"
            "def add_arguments(parser): pass\ndef run(args):\n    report = Report('new', 'new')\n"
            + textwrap.indent(textwrap.dedent(code), "    ")
            + "\n    return report\n"
        )
        return blicket("probe", **options)

    return start


@pytest.fixture
def contents():
    """Reads all that is in the output folder, but for blicket's list of its files."""
    return lambda: {str(x): x.is_file() and x.read_bytes() for x in Path("out").rglob("*") if x.name != RECORD}


@pytest.fixture
def earlier(blicket, contents):
    """What an earlier run left in the output folder."""
    report = Report("earlier", "earlier")
    report.file("fit.nc", lambda path: path.write_text("an earlier fit"))
    report.write("out")
    return contents()


@pytest.fixture
def study(blicket):
    """The arguments that name a small study."""
    Path("taxonomy.csv").write_text("child,parent\npug,dog\ncollie,dog\ndog,animal\ntabby,animal\n")
    answers = (f"{n},pug,{query},{n % k and 1}\n" for n in range(20) for query, k in (("pug", 9), ("collie", 2)))
    Path("trials.csv").write_text("participant,examples,query,response\n" + "".join(answers))
    return ["trials.csv", "--taxonomy", "taxonomy.csv", "--fix", "noise=0", "guess=0.5"]


@pytest.fixture
def fixed_study(study):
    """With nothing to sample."""
    return [*study, "sigma=3", "lapse=0.1"]


@pytest.fixture
def lock(monkeypatch):
    """Simulates a file that Excel has open on Windows: it can be read, but not moved, replaced or removed."""

    def start(locked):
        def refusing(function):
            def call(*paths, **options):
                if Path(locked).absolute() in [Path(path).absolute() for path in paths]:
                    raise PermissionError(13, "The file is being used by another process", locked)
                return function(*paths, **options)

            return call

        for name in ("rename", "replace", "unlink"):
            monkeypatch.setattr(os, name, refusing(getattr(os, name)))

    return start
