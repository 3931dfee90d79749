import base64
import re
import signal
from pathlib import Path

import pytest

from bayes.plots.parameters import histograms
from experiments.interrupts import MESSAGE
from experiments.report.figures import to_svg

pytestmark = pytest.mark.slow

DRAWS = {"sigma": [[1, 2, 2, 5], [2, 3, 3, 4]]}
PAINTING = f"""
    import sys, psutil
    from experiments.report import painter
    painter._n_cores = lambda: 2
    with painter.painter():
        (child,) = psutil.Process().children()
        painting = painter.paint('parameters.histograms', {DRAWS})
    """


def without_ids(svg):
    return re.sub(rb'(id="|#)[mp][0-9a-f]{10}', b"", svg)


def test_the_second_process_draws_the_same_figure_without_jax_or_a_users_folder(probe):
    code = """
        report.figure('posterior', painting, 'A caption')
        painting()
        assert not psutil.LINUX or not any('jaxlib' in part.path for part in child.memory_maps())
    assert 'matplotlib' not in sys.modules and not child.is_running()
    """
    hide = """
    import sys
    sys.path.remove('')  # As under `blicket`.
    Path('experiments.py').write_text('raise SystemExit')"""
    assert probe(hide + PAINTING + code).end() == (0, [])
    svg = Path("out/posterior.svg").read_bytes()
    assert without_ids(svg) == without_ids(to_svg(histograms(DRAWS)))
    assert base64.b64encode(svg) in Path("out/report.html").read_bytes()


def test_what_it_fails_to_draw_is_drawn_here_and_gives_its_own_message(probe, earlier, contents):
    code = """
        child.kill()
        assert b'<svg' in painting()
        report.figure('bad', painter.paint('parameters.histograms', {'sigma': [[float('nan')]]}), '')
    """
    status, (line,) = probe(PAINTING + code).end()
    assert (status, "not finite" in line, contents()) == (2, True, earlier)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_it_ends_with_the_command(number, probe):
    run = probe(PAINTING + "    Path('ready').touch(); time.sleep(9999)").until(Path("ready").exists)
    assert len(run.alive()) == 2
    run.process.send_signal(number)
    assert run.end() == ((130, [MESSAGE]) if number == signal.SIGINT else (-number, []))
