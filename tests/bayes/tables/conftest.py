from pathlib import Path

import pytest


@pytest.fixture
def put(tmp_path, monkeypatch):
    """Writes text or a table under the current folder, which is empty, and gives its name."""
    monkeypatch.chdir(tmp_path)

    def put(content, name="trials.csv", **style):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        text = content if isinstance(content, str) else content.to_csv(index=False, **style)
        Path(name).write_bytes(text.encode())
        return name

    return put
