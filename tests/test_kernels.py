import os
import platform
import subprocess
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType

import numpy as np
import pytest
import pywt
import torch
from helpers import ROOT, quick
from hypothesis import given
from hypothesis import strategies as st
from mambapy.mamba import MambaBlock, MambaConfig

from rul_nb.base.errors import InputError
from rul_nb.models import scan
from rul_nb.models.detail_encoder import Wavelet
from rul_nb.models.mamba import Mamba
from rul_nb.models.scan import reference_scan, scan_error, scan_inputs, selective_scan


@quick
@given(st.integers(1, 9), st.integers(1, 40), st.integers(1, 35), st.sampled_from([1, 7, 16, 32, 33, 70]))
def test_scan_and_its_gradients_match_the_reference_at_any_size(batch, length, channels, state):
    assert scan_error(selective_scan, scan_inputs(batch, length, channels, state)) < 2e-5


def test_the_check_can_fail():
    assert (
        scan_error(
            lambda u, delta, A, B, C: selective_scan(u, delta, A.detach() + 0 * A, B, C), scan_inputs(2, 9, 3, 4)
        )
        > 0.5
    )


def test_scan_takes_strided_tensors():
    strided = [x.detach().mT.contiguous().mT.requires_grad_() for x in scan_inputs(3, 17, 5, 32)]
    assert not strided[0].is_contiguous() and scan_error(selective_scan, strided) < 1e-5


def test_scan_survives_huge_steps_and_passes_nan_on():
    u, delta, A, B, C = (x.detach() for x in scan_inputs(2, 30, 3, 8))
    torch.testing.assert_close(
        selective_scan(u, 1e4 * delta, A, B, C), reference_scan(u, 1e4 * delta, A, B, C), rtol=1e-4, atol=1e-2
    )
    delta[0, 10, 1] = torch.nan
    assert torch.equal(selective_scan(u, delta, A, B, C).isnan(), reference_scan(u, delta, A, B, C).isnan())


def test_scan_refuses_shapes_that_do_not_fit():
    u, delta, A, B, C = scan_inputs(2, 5, 3, 4)
    with pytest.raises(InputError, match=r"\(2, 4, 4\)"):
        selective_scan(u, delta, A, B[:, :4], C)


@pytest.mark.parametrize(
    "width, state, conv, length", [(13, 32, 4, 128), (1, 3, 2, 1), (20, 16, 4, 7), (5, 70, 3, 33), (40, 33, 4, 2)]
)
def test_the_block_and_its_gradients_are_mambapys(width, state, conv, length):
    torch.manual_seed(0)
    ours, theirs = Mamba(width, state, conv), MambaBlock(MambaConfig(width, 1, d_state=state, d_conv=conv, pscan=False))
    with torch.no_grad():
        for parameter in ours.parameters():
            parameter += 0.1 * torch.randn_like(parameter)
    theirs.load_state_dict(ours.state_dict())
    x, upstream = torch.randn(9, width, length).mT.requires_grad_(), torch.randn(9, length, width)

    def results(block):
        parameters, y = [parameter for _, parameter in sorted(block.named_parameters())], block(x)
        return y, *torch.autograd.grad(y, [x, *parameters], upstream)

    for one, other in zip(results(ours), results(theirs), strict=True):
        torch.testing.assert_close(one, other, rtol=1e-3, atol=2e-5 * float(other.detach().abs().max()) + 1e-9)


@pytest.mark.parametrize("name", ["haar", "db4", "sym5"])
@pytest.mark.parametrize("length", [4, 15, 128])
def test_wavelets_are_pywavelets(name, length):
    x, transform = torch.randn(2, length, 3), Wavelet(length, name)
    bands = pywt.dwt(x.numpy(), name, "periodization", axis=1)
    np.testing.assert_allclose(torch.stack(transform(x)), np.stack(bands), atol=1e-5)
    torch.testing.assert_close(transform.inverse(*transform(x)), x)


@pytest.fixture
def mamba_ssm(monkeypatch):
    """A stand-in with the documented signature and channel-first layout of mamba-ssm's function."""

    def selective_scan_fn(u, delta, A, B, C, D=None, z=None, delta_bias=None, delta_softplus=False):
        (batch, channels, length), state = u.shape, A.shape[1]
        assert delta.shape == u.shape and A.shape == (channels, state) and B.shape == C.shape == (batch, state, length)
        assert (D, z, delta_bias, delta_softplus) == (None, None, None, False)
        h, outputs = 0, []
        for t in range(length):
            h = torch.exp(delta[..., t, None] * A) * h + (delta * u)[..., t, None] * B[:, None, :, t]
            outputs.append(torch.einsum("bdn,bn->bd", h, C[..., t]))
        return torch.stack(outputs, -1)

    for name in ("selective_scan_cuda", "mamba_ssm", "mamba_ssm.ops", "mamba_ssm.ops.selective_scan_interface"):
        module = ModuleType(name)
        module.__spec__, module.selective_scan_fn = ModuleSpec(name, None), selective_scan_fn
        monkeypatch.setitem(sys.modules, name, module)
    return module


def test_mamba_ssm_is_used_when_it_agrees(mamba_ssm):
    with torch.no_grad():
        assert scan._cuda_scan.__wrapped__("cpu") is scan.mamba_ssm_scan


@pytest.mark.parametrize(
    "broken", [lambda u, delta, A, B, C: u * delta + 0 * (A.sum() + B.sum() + C.sum()), lambda *_: 1 / 0]
)
def test_mamba_ssm_is_dropped_when_it_does_not(mamba_ssm, broken):
    mamba_ssm.selective_scan_fn = broken
    with pytest.warns(UserWarning, match="plain torch scan"):
        assert scan._cuda_scan.__wrapped__("cpu") is reference_scan


@pytest.mark.gpu
def test_the_scan_on_cuda():
    assert scan_error(selective_scan, scan_inputs(4, 128, 26, 32, "cuda")) < 1e-3


@pytest.mark.skipif(platform.machine() != "x86_64" or "NUMBA_CPU_NAME" in os.environ, reason="names x86 processors")
def test_the_kernels_are_right_without_wide_vectors(tmp_path):
    """Compile for the first x86-64 processors, which have neither AVX nor fused multiply-add, and test again."""
    chosen = "any_length or any_size or mambapys or numbers_are_pythons"
    environment = os.environ | {"NUMBA_CPU_NAME": "x86-64", "NUMBA_CPU_FEATURES": "", "NUMBA_CACHE_DIR": str(tmp_path)}
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "-k", chosen], cwd=ROOT, env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout[-3000:]
