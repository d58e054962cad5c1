import math

import pytest

import facade
from tests.oracle import agree, both_raise, sample


def with_grads(lib, scale=1.0, dtype="float32"):
    params = [lib.nn.Parameter(lib.zeros(shape, dtype=getattr(lib, dtype))) for shape in [(3, 4), (5,), (2,)]]
    for seed, param in enumerate(params[:2]):
        param.grad = (sample(lib, *param.shape, seed=seed) * scale).to(param.dtype)
    return params


@pytest.mark.parametrize("norm_type", [2, 1, 0, 0.5, 3.5, "inf", -math.inf])
@pytest.mark.parametrize("max_norm", [0.01, 1e4])
def test_clipping_by_norm_is_pytorchs(norm_type, max_norm):
    def program(lib):
        params = with_grads(lib)
        total = lib.nn.utils.get_total_norm([param.grad for param in params[:2]], norm_type)
        return total, lib.nn.utils.clip_grad_norm_(params, max_norm, norm_type), [param.grad for param in params]

    agree(program)


def test_clipping_by_value_and_clipping_nothing():
    def program(lib):
        params = with_grads(lib)
        lib.nn.utils.clip_grad_value_(params, 0.3)
        return [param.grad for param in params], lib.nn.utils.clip_grad_norm_(params[2], 1.0)

    agree(program)


def test_half_precision_norms_do_not_overflow():
    params = with_grads(facade, scale=2e4, dtype="float16")
    facade.nn.utils.clip_grad_norm_(params, 1.0)
    assert facade.nn.utils.get_total_norm([p.grad.float() for p in params[:2]]).item() == pytest.approx(1, rel=1e-3)


def test_a_norm_that_is_not_finite_can_be_an_error():
    both_raise(lambda lib: lib.nn.utils.clip_grad_norm_(with_grads(lib, math.inf), 1.0, error_if_nonfinite=True))


def test_clipping_joining_comparing_and_zeroing_run_nothing():
    params = with_grads(facade)
    before = facade.stats()
    facade.nn.utils.clip_grad_norm_(params, 1.0)
    facade.nn.utils.clip_grad_value_(params, 1.0)
    assert (facade.cat([params[1].grad, params[2]]) > 0).shape == (7,)
    facade.nn.ParameterList(params).zero_grad(set_to_none=False)
    assert facade.stats() == before
