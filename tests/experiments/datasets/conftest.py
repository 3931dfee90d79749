"""Small made-up files in the authors' formats, and a loopback server that stands in for their repositories."""

import json
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pandas as pd
import pytest

from experiments.datasets import source


@pytest.fixture(autouse=True)
def server(tmp_path, monkeypatch):
    """Every test's downloads go here, so that none can reach the network."""
    root, requests = tmp_path / "served", []
    root.mkdir()

    class Handler(SimpleHTTPRequestHandler):
        def log_request(self, *args):
            requests.append(self.path)

        def log_error(self, *args):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=root)) as httpd:
        threading.Thread(target=httpd.serve_forever, args=(0.01,)).start()
        monkeypatch.setattr(source, "HOST", f"http://127.0.0.1:{httpd.server_port}")
        monkeypatch.delenv("BLICKET_DATA", raising=False)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("BLICKET_CACHE", str(tmp_path / "cache"))
        yield SimpleNamespace(root=root, requests=requests, cache=tmp_path / "cache")
        httpd.shutdown()


@pytest.fixture
def lewis_frank_folder(tmp_path):
    """One person in two experiments, who picks the subordinate matches, and after one example a basic match too."""
    folder = tmp_path / "lewis-frank"
    folder.mkdir()
    (folder / "experiment_key.csv").write_text(
        "exp,exp_recoded,one_3sub_label,blocking,order,timing\n"
        '1,1,same,random,"""1-3""",simultaneous\n'
        '4,10,different,blocked,"""3-1""",sequential\n'
        'earlier,earlier,same,random,"""1-3""",simultaneous\n'
    )
    pictures = [["sub3"], ["sub5", "sub3", "sub4"], ["sub3", "bas4", "bas3"], ["sup5", "sub3", "sup6"]]
    spellings = {
        "1": ["one", "three_subordinate", "three_basic", "three_superordinate"],
        "4": ["one", "3sub", "3bas", "3sup"],
    }
    rows = []
    for exp, conditions in spellings.items():
        row = {"subids": "7", "exp": exp, "age": "private", "comments": "private"}
        for n in range(12):
            domain, level = f"c{n % 3 + 1}", n // 3
            row[f"condition_T{n + 1}"] = conditions[level]
            row[f"trainPics_T{n + 1}"] = "-".join(f"{domain}_{kind}" for kind in pictures[level])
            row[f"selected_T{n + 1}"] = f"{domain}_sub2,{domain}_sub1" + (f",{domain}_bas2" if level == 0 else "")
        rows.append(row)
    pd.DataFrame(rows).to_csv(folder / "all_raw_A.csv", index=False)
    return folder


@pytest.fixture
def grant_folder(tmp_path):
    """Five people who see every concept of one domain and pick each trial's first photo; trees are the distractors."""
    folder = tmp_path / "grant"
    folder.mkdir()
    bird, tree = "n01503061", "n13104059"
    kinds = {"n01621127": ["n01625562", "n01622779"], "n01613294": ["n01614925", "n01614343"]}  # owls, eagles
    trials = []
    for (basic, leaves), cousin in zip(kinds.items(), reversed(kinds), strict=True):
        for leaf, sibling in (leaves, leaves[::-1]):
            labels = [sibling, leaf, sibling, leaf, *[cousin] * 4, *[tree] * 16]
            photos = [f"{label}/{label}_{i}.JPEG" for i, label in enumerate(labels)]
            trials += [
                {
                    "sample_node": concept,
                    "condition": f"{condition}_condition",
                    "train_images": [f"{label}/{label}_99.JPEG" for label in (concept, leaf, concept)],
                    "test_images": photos,
                    "responses": photos[:1],
                }
                for concept, condition in ((leaf, "subordinate"), (basic, "basic-level"), (bird, "superordinate"))
            ]
    for n in (5, 11, 12, 13, 15):
        records = [{"_id": "private", "data": []}, {"_id": "private", "data": trials}]
        (folder / f"dataset{n}_full_data.json").write_text("".join(json.dumps(record) + "\n" for record in records))
    return folder
