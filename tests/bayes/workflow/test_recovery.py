"""Parameter and model recovery."""

import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import numpyro.distributions as dist
import pandas as pd
import pytest

import bayes
from bayes.workflow import recovery
from experiments.study.reports import report_recovery
from tests.bayes.enumeration import QUICK, people_who_differ, study


@pytest.fixture(scope="module")
def simple(model):
    return model.replace(sigma=3)


@pytest.mark.slow
def test_recovery_covers_the_truth_and_tells_models_apart(simple):
    models = {"average": simple, "sample": simple.replace(lapse=0.05, decision="sample")}
    result = bayes.recover(models, study(2), n_sets=25, participants=30, sampler=QUICK)
    assert (result.summary.loc[("average", "lapse")] > [0.8, 0.8, recovery.MIN_CONTRACTION]).all()
    assert np.diag(result.confusion).min() > 0.85
    # Pareto k is itself an estimate, so a few of 25 refits may be flagged. The design must draw no caution.
    assert [text for text in result.findings if "convergence check" not in text] == []


def test_recovery_says_what_a_design_cannot_identify(taxonomy):
    design = study(1).query("example_level == 'one' and query_level == 'basic'")
    model = bayes.GeneralizationModel(
        taxonomy, sigma=dist.LogNormal(1.0, 0.5), strength=dist.Normal(1.0, 0.4), lapse=0.02
    )
    result = bayes.recover(model, design, n_sets=5, participants=400, sampler=QUICK)
    assert any("sigma trades off against strength" in text and "number of examples" in text for text in result.findings)
    assert "recovers no parameter well" in report_recovery(result, {"model": model}, 5).answer


def test_an_effect_is_recovered_from_sorted_participants_and_is_no_trade_off_with_its_parameter(model):
    model = model.replace(sigma=dist.LogNormal(0.5, 1), lapse=0.1, effects={"sigma": "order"})
    design = study(400).sort_values("order", kind="stable")
    result = bayes.recover(model, design, n_sets=3, participants=200, sampler=QUICK)
    assert result.poorly_recovered == []
    answer = report_recovery(result, {"model": model}, 3).answer
    assert answer.startswith("Over 3 simulated studies, the design recovers every parameter well.")
    assert result.people in answer


def test_a_stopped_run_keeps_its_parts_and_workers_change_nothing(simple, tmp_path, monkeypatch):
    def run(model=simple, **how):
        return bayes.recover(model, study(30), n_sets=5, sampler=QUICK, **how).parameters

    serial, sample, calls = run(), recovery.sample_unattended, []

    def interrupted(*arguments):
        calls.append(arguments)
        if len(calls) == 4:
            raise KeyboardInterrupt
        return sample(*arguments)

    monkeypatch.setattr(recovery, "sample_unattended", interrupted)
    with pytest.raises(KeyboardInterrupt):
        run(store=tmp_path)
    with ThreadPoolExecutor(2) as pool:
        pd.testing.assert_frame_equal(run(store=tmp_path, executor=pool), serial)
    assert len(calls) == 4 + 2
    assert not run(simple.replace(guess=0.6), store=tmp_path).equals(serial)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning")
def test_dask_equals_serial_and_survives_the_loss_of_a_worker(simple, tmp_path):
    distributed = pytest.importorskip("distributed")
    from experiments.study.workers import workers

    arguments = {"models": simple, "design": study(30), "n_sets": 16, "sampler": QUICK}
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(**options) as cluster, workers(1, cluster.scheduler_address) as executor:
        victim, finished_then = cluster.workers[0].pid, []

        def kill_after_the_first_part():
            deadline = time.monotonic() + 600
            while not list(tmp_path.glob("*.nc")) and time.monotonic() < deadline:
                time.sleep(0.01)
            os.kill(victim, 9)
            finished_then.append(len(list(tmp_path.glob("*.nc"))))

        (killer := threading.Thread(target=kill_after_the_first_part, daemon=True)).start()
        result = bayes.recover(**arguments, executor=executor, store=tmp_path)
        killer.join()
    assert 0 < finished_then[0] < 16
    pd.testing.assert_frame_equal(result.parameters, bayes.recover(**arguments).parameters)


@pytest.mark.slow
def test_recovery_says_what_people_it_assumed_and_takes_them_from_the_responses(model, taxonomy):
    def run(design, **how):
        return bayes.recover(model, design, n_sets=4, sampler=QUICK, **how)

    varied = people_who_differ(taxonomy, 1.0, seed=0)
    observed, alike, stated = run(varied), run(varied, people="alike"), run(varied, people={"sigma": 1})
    assert observed.people.startswith("The simulated people differ as those in the trials do")
    assert repr(alike).startswith("The simulated people are all alike, which real people are not")
    assert run(study(30)).people == alike.people
    assert "no clear differences" in run(people_who_differ(taxonomy, 0, seed=0)).people

    def width(result):
        rows = result.parameters.query("parameter == 'sigma'")
        return np.log(rows.upper / rows.lower).median()

    assert min(width(observed), width(stated)) > 1.4 * width(alike)
    with pytest.raises(ValueError, match="no model infers"):
        run(varied, people={"sigmaa": 1})
