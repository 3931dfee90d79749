import pytest


@pytest.mark.filterwarnings("ignore:These files hold")
def test_the_examples_run(run_examples, lewis_frank_folder, tmp_path, monkeypatch):
    lewis_frank_folder.rename(tmp_path / "XTMEM")
    monkeypatch.chdir(tmp_path)
    names = run_examples("docs/datasets.md")
    assert names["study"].trials.n_answers == 576
    assert names["simulated"].n_answers == 800
