"""Values that identify people stay out of what is stored and shared."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bayes.trials import privacy

IDS = [
    "5f8a9b2c3d4e5f6a7b8c9d0e",
    "A2XK3J9QZ1LMN0",
    "kim@example.org",
    "192.0.2.17",
    "2001:db8::7",
    "R_1a2B3c4D5e6F7g8",
]


@pytest.mark.parametrize("value", IDS)
def test_an_id_is_hidden_wherever_it_stands(value):
    assert privacy.redacted(f"see answers_{value} (row 2)").count("[hidden]") == 1
    assert value not in privacy.redacted(f"'{value}', {value}.")
    assert privacy.pseudonyms(["s03", value], "participant") == {value: "anon2"}


def test_a_researchers_own_codes_stay_unless_the_column_is_a_platforms():
    own = ["17", "s03", "pilot-12", "ANIMALS", "1.2.3", "child_A_07", "12:30:45"]
    assert privacy.pseudonyms(own, "participant") == {}
    assert privacy.pseudonyms(["90210", "31337"], "the column sona_id") == {"90210": "anon1", "31337": "anon2"}


@given(st.lists(st.sampled_from([*IDS, "anon1", "anon2", "anon_2", "s1"]), min_size=1))
def test_two_people_never_share_a_code(values):
    codes = privacy.pseudonyms(values, "participant")
    assert len({codes.get(value, value) for value in values}) == len(set(values))
    assert set(codes) == set(values) & set(IDS)
