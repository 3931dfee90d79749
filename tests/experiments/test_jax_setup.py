import json
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

from experiments import jax_setup
from experiments.run import main

COUNTING = """
def found():
    'How many of three programs come from the disk.'
    import jax
    jax.clear_caches()
    events = []
    jax.monitoring.register_event_listener(lambda event, **_: events.append(event))
    assert [jax.jit(function)(2.0).item() for function in (jax.lax.square, jax.lax.neg, jax.lax.abs)] == [4, -2, 2]
    return events.count('/jax/compilation_cache/cache_hits')
"""


@pytest.fixture
def counts(probe, monkeypatch):
    monkeypatch.setenv("BLICKET_CACHE", "cache")

    def run(code):
        Path("counting.py").write_text(COUNTING)
        start = "from counting import found\ncounts = report.summary['counts'] = [found()]"
        assert probe(start + textwrap.dedent(code)).end() == (0, [])
        summary = json.loads(Path("out/summary.json").read_text())
        assert not summary["warnings"]
        return summary["counts"]

    return run


@pytest.mark.slow
def test_a_cache_that_is_broken_from_another_version_or_unwritable_costs_only_time(counts):
    code = """
        cut, changed, _ = sorted(Path('cache/jax').iterdir())
        cut.write_bytes(cut.read_bytes()[:100])
        changed.write_bytes(bytes(16) + changed.read_bytes()[16:])
        counts += [found(), found()]
        import jax._src.cache_key as key
        key.jaxlib_version_str = 'another'
        counts += [found()]
        Path('cache/jax').rename('moved'); Path('cache/jax').touch()
        counts += [found(), found()]
        """
    assert counts(code) == [0, 1, 3, 0, 0, 0]


@pytest.mark.slow
def test_workers_use_the_cache_mend_it_and_share_a_gpu(counts):
    code = """
        from experiments.study.workers import workers
        min(Path('cache/jax').iterdir()).write_bytes(b'')
        assert os.environ.pop('XLA_PYTHON_CLIENT_PREALLOCATE') == 'false'
        with workers(2, None) as pool:
            counts += [pool.submit(found).result(), found()]
            assert pool.submit(os.getenv, 'XLA_PYTHON_CLIENT_PREALLOCATE').result() == 'false'
        """
    assert counts(code) == [0, 2, 3]


@pytest.fixture
def environment(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "environ", {"BLICKET_CACHE": str(tmp_path)})
    (tmp_path / "jax").mkdir(mode=0o700)
    return os.environ


def test_the_oldest_programs_make_room(environment, tmp_path, monkeypatch):
    monkeypatch.setattr(jax_setup, "MAX_BYTES", 25)
    for age, name in enumerate("bca"):
        (tmp_path / "jax" / name).write_bytes(bytes(10))
        os.utime(tmp_path / "jax" / name, (0, 99 - age))
    jax_setup.use_cache()
    assert sorted(path.name for path in (tmp_path / "jax").iterdir()) == ["b", "c"]


def test_a_folder_that_cannot_be_made_means_no_cache(environment, tmp_path):
    (tmp_path / "jax").rmdir()
    (tmp_path / "jax").touch()
    jax_setup.use_cache()
    assert "JAX_COMPILATION_CACHE_DIR" not in environment


def test_no_code_is_loaded_from_a_folder_that_others_can_write(environment, tmp_path):
    (tmp_path / "jax").chmod(0o777)
    jax_setup.use_cache()
    assert "JAX_COMPILATION_CACHE_DIR" not in environment


def test_a_users_own_settings_stand_and_main_sets_none(environment, tmp_path):
    assert main(["fit", "--out", str(tmp_path / "out")]) == 2
    assert not [name for name in environment if name.startswith(("JAX", "XLA"))]
    environment |= (own := {"JAX_COMPILATION_CACHE_DIR": "mine", "XLA_PYTHON_CLIENT_PREALLOCATE": "true"})
    jax_setup.use_cache()
    jax_setup.share_gpu()
    assert environment.items() > own.items()


@pytest.mark.slow
def test_a_second_run_of_a_fit_compiles_nothing_whatever_the_hash_seed(tmp_path):
    (tmp_path / "trials.csv").write_text("examples,query,response\ndalmatian,pug,0\ndalmatian,dalmatian,1\n")
    line, programs = "-m experiments.run fit trials.csv --taxonomy imagenet --draws 25", []
    for seed in "12":
        own = os.environ | {"BLICKET_CACHE": str(tmp_path), "PYTHONHASHSEED": seed}
        subprocess.run([sys.executable, *line.split()], cwd=tmp_path, env=own, check=True, capture_output=True)
        programs.append(set((tmp_path / "jax").iterdir()))
    assert programs[0] == programs[1] != set()
