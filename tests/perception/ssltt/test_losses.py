import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from perception.ssltt import nt_xent


@pytest.fixture(scope="module")
def peer():
    with pytest.MonkeyPatch.context() as patch:
        # Older releases of lightly otherwise ask a server for the latest version when they are imported.
        patch.setenv("LIGHTLY_DID_VERSION_CHECK", "True")
        return pytest.importorskip("lightly.loss").NTXentLoss


def with_gradients(loss, first, second):
    first, second = first.clone().requires_grad_(), second.clone().requires_grad_()
    value = loss(first, second)
    return value, *torch.autograd.grad(value, [first, second])


@given(st.integers(2, 40), st.integers(2, 16), st.sampled_from([0.01, 0.07, 0.1, 0.5, 1.0]), st.integers(0, 99))
def test_value_and_gradient_equal_lightlys(peer, pairs, width, temperature, seed):
    first, second = torch.randn(2, pairs, width, dtype=torch.float64, generator=torch.Generator().manual_seed(seed))
    ours = with_gradients(lambda a, b: nt_xent(a, b, temperature), first, second)
    torch.testing.assert_close(ours, with_gradients(peer(temperature), first, second), rtol=1e-9, atol=1e-11)


def test_equation_1_by_hand():
    # Each of the four embeddings has its partner at cosine 1, and two others at cosine 0.
    loss = nt_xent(torch.eye(2), 3 * torch.eye(2), 0.5)
    assert float(loss) == pytest.approx(-math.log(math.exp(2) / (math.exp(2) + 2)))


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
@pytest.mark.parametrize("autocast", [False, True])
def test_half_precision_stays_finite_with_a_zero_embedding_at_a_low_temperature(dtype, autocast):
    first, second = (300 * torch.randn(2, 8, 32, generator=torch.Generator().manual_seed(0))).to(dtype)
    first[0] = 0
    with torch.autocast("cpu", dtype, enabled=autocast):
        value, *gradients = with_gradients(lambda a, b: nt_xent(a, b, 0.01), first, second)
    assert all(gradient.isfinite().all() for gradient in gradients)
    assert value.item() == pytest.approx(nt_xent(first.double(), second.double(), 0.01).item(), rel=1e-5)


def test_bad_input_is_refused():
    with pytest.raises(ValueError, match="one shape"):
        nt_xent(torch.eye(2), torch.eye(3), 0.5)
    with pytest.raises(ValueError, match="temperature"):
        nt_xent(torch.eye(2), torch.eye(2), 0)
