from collections import Counter

import pytest

from sequences import random_contexts, read_contexts, shuffle_contexts


def read(tmp_path, name, text):
    (tmp_path / name).write_text(text, encoding="utf-8")
    return read_contexts(tmp_path / name)


def test_csv_and_json_agree_and_labels_stay_text(tmp_path):
    expected = {"007": "Kitchen", "NA": "Kitchen", "17": "null"}
    text = "\ufeff Context ,Category\nKitchen, 007\n,\nKitchen,NA\nnull,17\nUncertain,4\n"
    for separator in ",;\t":
        assert read(tmp_path, "a.csv", text.replace(",", separator)) == expected
    assert (
        read(tmp_path, "a.json", '{"Kitchen": ["007"], "null": [17], "Uncertain": [4], "Kitchen": ["NA"]}') == expected
    )


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.csv", "category,context\nmug,A\nmug,B\n", "both 'A' and 'B'"),
        ("a.csv", "category,context\nmug,A\nsoap,\n", "Fill in both"),
        ("a.csv", "category,context\nmug,A\nsoap,A\n", "at least two"),
        ("a.csv", "category,context\nmug,Hall\nsoap,hall\n", "one way"),
        ("a.csv", "category,context\nmug,big,A\nsoap,small,B\n", "cannot be read"),
        ("a.csv", "thing,room\nmug,A\n", "first row must name"),
        ("a.csv", "", "cannot be read"),
        ("a.json", '{"mug": "A"}', "list of categories"),
        ("a.json", '[["A", ["mug"]]]', "list of categories"),
        ("a.json", "{", "not JSON"),
    ],
)
def test_bad_tables_are_refused_by_name(tmp_path, name, text, cause):
    with pytest.raises(ValueError, match=f"{name}.*{cause}"):
        read(tmp_path, name, text)


def test_random_contexts_are_balanced_and_seeded():
    names = [f"c{n}" for n in range(20)]
    contexts = random_contexts(names, 3, 5, seed=1)
    assert sorted(Counter(contexts.values()).values()) == [5, 5, 5]
    assert contexts == random_contexts(names[::-1] * 2, 3, 5, seed=1) != random_contexts(names, 3, 5, seed=2)
    with pytest.raises(ValueError, match="20 categories cannot fill"):
        random_contexts(names, 3, 7)


def test_shuffling_keeps_categories_and_sizes():
    contexts = dict(zip("abcdefghijkl", "AAAAAABBBBCC", strict=True))
    shuffled = shuffle_contexts(contexts)
    assert shuffled != contexts
    assert (shuffled.keys(), Counter(shuffled.values())) == (contexts.keys(), Counter(contexts.values()))


def test_the_authors_table_has_the_papers_shape(data):
    contexts = read_contexts(data / "mvimgnet/room_assignment_balanced.json")
    assert list(Counter(contexts.values()).values()) == [10] * 8
    assert contexts["17"] == "Kitchen"  # mug
