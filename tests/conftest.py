import gc
import os
import re
import shlex
from importlib import metadata
from pathlib import Path

import pytest
from hypothesis import HealthCheck, Phase, settings

ROOT = Path(__file__).parent.parent

# The tests compile hundreds of small programs and run most of them once, so compiling quickly beats running quickly.
# `JAX_DISABLE_MOST_OPTIMIZATIONS=0 XLA_FLAGS= make test` compiles as users do.
os.environ.setdefault("JAX_DISABLE_MOST_OPTIMIZATIONS", "1")
if metadata.version("jaxlib").startswith("0.10."):  # XLA aborts on a flag that it does not know.
    os.environ.setdefault("XLA_FLAGS", "--xla_cpu_use_fusion_emitters=false")
# Each worker has one core, on which further threads would only wait.
for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
    os.environ.setdefault(name, "1")
# JAX, PyMC and torch make millions of lasting objects, which the collector would otherwise search again and again.
gc.set_threshold(200_000, 20, 20)

# The cases grow from seeds, which shrinking cannot simplify.
settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=30,
    phases=[Phase.explicit, Phase.generate],
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def _cache_apart_from_the_users(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("BLICKET_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def data():
    """The folder of third-party data."""
    if not os.environ.get("BLICKET_DATA"):
        pytest.skip("BLICKET_DATA does not name the folder of third-party data")
    return Path(os.environ["BLICKET_DATA"]).resolve()


@pytest.fixture
def run_examples():
    """Runs a page's Python blocks, and the `blicket` lines of its shell blocks, in the current folder."""

    def run(page, but=()):
        from experiments.run import main

        text = (ROOT / page).read_text(encoding="utf-8")
        namespace, ran = {"__name__": "example"}, 0
        for language, block in re.findall(r"^```(\w*)\n(.*?)^```", text, re.DOTALL | re.MULTILINE):
            if language == "python":
                exec(compile(block, page, "exec"), namespace)
                ran += 1
            elif language == "sh":
                for line in block.replace("\\\n", " ").splitlines():
                    if line.startswith("blicket ") and not line.startswith(but):
                        assert main(shlex.split(line, comments=True)[1:]) == 0, line
                        ran += 1
        assert ran, f"{page} has no example"
        return namespace

    return run
