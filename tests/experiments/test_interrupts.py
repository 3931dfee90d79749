import os
import select
import signal
import termios
from pathlib import Path

import numpy as np
import psutil
import pytest

from experiments.interrupts import MESSAGE

pytestmark = pytest.mark.slow

READY = Path("ready").exists


@pytest.mark.parametrize("moment", ["starting", "importing", "compiling"])
def test_ctrl_c_during_a_fit_leaves_all_as_it_was(moment, blicket, study, earlier, contents, monkeypatch):
    monkeypatch.setenv("BLICKET_CACHE", "cache")
    run = blicket("fit", *study, "--draws", "1000000")
    moments = {
        "starting": Path("out/.blicket.lock").exists,
        "importing": lambda: any("jaxlib" in part.path for part in psutil.Process(run.process.pid).memory_maps()),
        "compiling": lambda: any(Path("cache").glob("jax/*")),
    }
    if moment == "importing" and not psutil.LINUX:
        pytest.skip("only Linux shows which libraries a process has loaded")
    assert run.until(moments[moment]).send(signal.SIGINT).end() == (130, [MESSAGE])
    assert contents() == earlier


def test_ctrl_c_during_the_report_keeps_the_new_fit_beside_the_earlier_results(probe, earlier, contents):
    code = "args.output.store_first('fit.nc', lambda x: x.write_text('new')); Path('ready').touch(); time.sleep(9999)"
    status, (line,) = probe(code).until(READY).send(signal.SIGINT).end()
    assert (status, line) == (130, f"{MESSAGE} This run's fit is kept in out/fit.unreported.nc.")
    assert contents() == earlier | {"out/fit.unreported.nc": b"new"}


STATES = {
    "a finaliser": "type('Slow', (), {'__del__': lambda _: (Path('ready').touch(), time.sleep(9999))})()",
    "code that catches everything": """
        while True:
            try: Path('ready').touch(); time.sleep(9999)
            except BaseException: pass
        """,
    "compiled code": "import hashlib; Path('ready').touch(); hashlib.pbkdf2_hmac('sha512', b'', b'', 2**31 - 1, 4096)",
    "another thread": """
        from concurrent.futures import ThreadPoolExecutor
        with ThreadPoolExecutor() as pool: pool.submit(lambda: (Path('ready').touch(), time.sleep(9999))).result()
        """,
    "writing": "report.file('x', lambda path: (path.touch(), Path('ready').touch(), time.sleep(9999)))",
}


@pytest.mark.parametrize(("state", "number"), [*((x, signal.SIGINT) for x in STATES), ("writing", signal.SIGTERM)])
def test_nothing_holds_up_or_swallows_a_signal(state, number, probe, earlier, contents):
    assert probe(STATES[state]).until(READY).send(number).end() == (128 + number, [MESSAGE])
    assert contents() == earlier


def test_a_signal_while_the_files_are_moved_lets_the_run_finish(probe, earlier):
    code = """
        replace = Path.replace
        Path.replace = lambda *paths: (os.kill(os.getpid(), 2), time.sleep(0.1), replace(*paths))
        """
    assert probe(code).end() == (0, [])
    assert ["earlier" in Path("out", name).read_text() for name in ("report.html", "summary.json")] == [False, False]


def test_ctrl_c_ends_a_recoverys_workers(blicket, study, earlier, contents):
    run = blicket("recover", *study, "--jobs", "2", "--draws", "1000000", "--sets", "2")
    # A worker has threads once it has started. Before that it is a bare Python, which prints KeyboardInterrupt.
    run.until(lambda: sum(process.num_threads() > 1 for process in run.alive()) == 3)
    assert run.send(signal.SIGINT).end() == (130, [MESSAGE])
    assert contents() == earlier


BUSY = {
    "spawned": """
        from experiments.study.workers import workers
        with workers(2, None) as pool:
            pool.submit(time.sleep, 9999)
            pool.submit(Path('ready').touch).result()
            pool.submit(time.sleep, 9999).result()
        """,
    "forked": """
        if not os.fork(): Path('ready').touch()
        time.sleep(9999)
        """,
}


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
@pytest.mark.parametrize("kind", BUSY)
def test_busy_workers_end_with_their_parent(kind, number, probe):
    run = probe(BUSY[kind]).until(READY)
    assert len(run.alive()) > 1
    run.process.send_signal(number)
    assert run.end() == ((130, [MESSAGE]) if number == signal.SIGINT else (-number, []))


def test_ending_a_forked_chain_does_not_end_the_run(probe):
    code = """
        import multiprocessing, warnings
        warnings.simplefilter('ignore')
        chain = multiprocessing.get_context('fork').Process(target=lambda: (Path('ready').touch(), time.sleep(9999)))
        chain.start()
        while not Path('ready').exists(): time.sleep(0.01)
        chain.terminate(); chain.join()
        """
    assert probe(code).end() == (0, [])


def test_an_error_does_not_wait_for_the_other_workers(probe):
    code = """
        from experiments.study.workers import workers
        with workers(2, None) as pool:
            pool.submit(time.sleep, 9999)
            pool.submit(int, 'x').result()
        """
    status, (line,) = probe(code).end()
    assert (status, "invalid literal" in line) == (2, True)


def test_ssltt_saves_a_checkpoint_first(blicket, earlier, contents):
    checkpoint = pytest.importorskip("perception.ssltt.checkpoint")
    from PIL import Image

    rng = np.random.default_rng(0)
    for path in (Path(f"clips/{kind}/{thing}/images/{at}.png") for kind in "abcd" for thing in "wxyz" for at in "012"):
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(rng.integers(256, size=(16, 16, 3), dtype=np.uint8)).save(path)
    tiny = ["steps=10000000", "image_size=16", "hidden_size=16", "output_size=8", "batch_size=8"]
    screen, terminal = os.openpty()
    termios.tcsetwinsize(terminal, (24, 200))
    run, shown = blicket("ssltt", "clips", "--random-contexts", "2x2", "--set", *tiny, stderr=terminal), bytearray()

    def showing(text):
        while select.select([screen], [], [], 0)[0]:
            shown.extend(os.read(screen, 4096))
        return text.encode() in shown

    assert run.until(lambda: showing("temporal=")).send(signal.SIGINT).end()[0] == 130
    assert showing(MESSAGE)
    assert not showing("Traceback")
    os.close(screen)
    os.close(terminal)
    (saved,) = Path("out/checkpoints").iterdir()
    assert len(checkpoint.Checkpoint.read(saved).log) >= 25
    assert contents().items() > earlier.items()
