import json
import os
from pathlib import Path

import pytest

from experiments import jax_setup
from experiments.run import main

# Says how many programs came from the cache, and what they computed.
COUNTING = """
    import jax
    events = []
    jax.monitoring.register_event_listener(lambda event, **_: events.append(event))
    values = [jax.jit(function)(2.0).item() for function in (jax.lax.square, jax.lax.neg, jax.lax.abs)]
    report.summary |= {'values': values, 'found': events.count('/jax/compilation_cache/cache_hits')}
    """


@pytest.fixture
def found(probe, monkeypatch):
    monkeypatch.setenv("BLICKET_CACHE", "cache")

    def run(code=COUNTING, **options):
        assert probe(code, **options).end() == (0, [])
        summary = json.loads(Path("out/summary.json").read_text())
        assert (summary["values"], summary["warnings"]) == ([4, -2, 2], [])
        return summary["found"]

    return run


@pytest.mark.slow
def test_programs_are_found_again_and_broken_ones_are_replaced(found):
    assert found() == 0
    cut, changed, _ = sorted(Path("cache/jax").iterdir())
    cut.write_bytes(cut.read_bytes()[:100])
    changed.write_bytes(bytes(16) + changed.read_bytes()[16:])
    assert (found(), found()) == (1, 3)
    assert found("\n    import jax._src.cache_key as key; key.jaxlib_version_str = 'another'" + COUNTING) == 0


@pytest.mark.slow
def test_a_cache_that_cannot_be_written_costs_nothing(found):
    assert found("\n    Path('cache/jax').rmdir(); Path('cache/jax').touch()" + COUNTING) == 0
    assert found() == 0


@pytest.mark.slow
def test_workers_use_the_cache_mend_it_and_share_a_gpu(found):
    script = "if 1:\n    class report: summary = {}" + COUNTING
    work = f"exec({script!r}, globals()) or report.summary"
    code = f"""
        from experiments.study.workers import workers
        del os.environ['XLA_PYTHON_CLIENT_PREALLOCATE']
        with workers(2, None) as pool:
            report.summary |= pool.submit(eval, {work!r}, {{}}).result()
            assert pool.submit(os.getenv, 'XLA_PYTHON_CLIENT_PREALLOCATE').result() == 'false'
        """
    assert found(code) == 0
    (broken := min(Path("cache/jax").iterdir())).write_bytes(b"")
    assert found(code) == 2
    assert broken.stat().st_size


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
