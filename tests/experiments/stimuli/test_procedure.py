import re

import pytest

from experiments.stimuli.procedure import DATA, read_document, read_wording, read_words


def test_documents_and_words_are_read_as_windows_saves_them(tmp_path):
    for name in ("a.md", "a.txt", "a.HTML"):
        (tmp_path / name).write_bytes("\ufeff# Café <b>\r\n".encode())
    assert read_document(tmp_path / "a.md") == "<h1>Café &lt;b&gt;</h1>\n"
    assert read_document(tmp_path / "a.txt") == '<p class="plain"># Café &lt;b&gt;</p>'
    assert read_document(tmp_path / "a.HTML") == "# Café <b>\n"
    (tmp_path / "words").write_bytes("\ufeffdax \r\n\r\n fép\r\n".encode())
    assert read_words(tmp_path / "words", 2) == ["dax", "fép"]


@pytest.mark.parametrize("between", ["\n", "\n\n"])
def test_a_task_list_in_markdown_becomes_required_boxes_and_none_is_ticked(tmp_path, between):
    items = ["- [ ] I am *18*\n  or older", "- a point about [ ] brackets", "- [x] I agree\n  - to this"]
    (tmp_path / "a.md").write_text(between.join(items))
    page = read_document(tmp_path / "a.md")
    boxes = re.findall('<label><input type="checkbox" required> (.*?)</label>', page, re.DOTALL)
    assert boxes == ["I am <em>18</em>\nor older", "I agree"]
    assert "a point about [ ] brackets" in page


def test_a_translation_is_told_which_sentences_it_lacks(tmp_path):
    whole = (DATA / "wording.toml").read_text(encoding="utf-8").replace('"en"', '"de"')
    (tmp_path / "de.toml").write_text(whole, encoding="utf-8")
    assert read_wording(tmp_path / "de.toml")["language"] == "de"
    (tmp_path / "de.toml").write_text(re.sub("(?m)^(go_on|required) = .*", "", whole), encoding="utf-8")
    with pytest.warns(UserWarning, match="lacks 'required'.* 'go_on', so the page shows these sentences in English"):
        read_wording(tmp_path / "de.toml")
