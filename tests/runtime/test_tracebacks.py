import shutil
import signal
import traceback

import jax.numpy as jnp
import pytest
from jax import lax
from jax.interpreters import ad

import facade
from facade.runtime.tracebacks import trim


def functions_in(error):
    return [frame.name for frame in traceback.extract_tb(error.__traceback__)][1:]


def raised_by(action):
    with pytest.raises(Exception) as caught:
        action()
    return caught.value


def test_an_operator_has_no_frames_of_its_own():
    error = raised_by(lambda: facade.ones(2, 3).mm(facade.ones(2, 3)))
    assert functions_in(error) == ["<lambda>"] and "".join(traceback.format_exception(error)).count("Traceback") == 1


def test_a_wrapped_jax_function_fails_at_its_own_line():
    def mine(x):
        return jnp.dot(x, x)

    assert functions_in(raised_by(lambda: facade.wrap_jax(mine)(facade.ones(2, 3))))[-1] == "mine"


def test_trimming_keeps_the_users_callbacks_and_causes():
    def hook(grad):
        try:
            {}["missing"]
        except KeyError as error:
            raise ValueError("mine") from error

    x = facade.ones(1, requires_grad=True)
    x.register_hook(hook)
    error = raised_by(lambda: (x * 2).sum().backward())
    trim(error)
    assert functions_in(error) == ["<lambda>", "hook"] and "KeyError" in "".join(traceback.format_exception(error))


def test_an_interrupt_during_a_derivative_shows_none_of_jaxs_frames(monkeypatch):
    loss = facade.ones(7, 13, 3, requires_grad=True).softmax(1).sum()
    monkeypatch.setitem(ad.primitive_transposes, lax.reduce_sum_p, lambda *_, **__: signal.raise_signal(signal.SIGINT))
    with pytest.raises(KeyboardInterrupt) as caught:
        loss.backward()
    trim(caught.value)
    assert "/jax/" not in "".join(traceback.format_exception(caught.value))


def test_an_error_that_a_helper_was_handling_beneath_the_library_is_not_shown(tmp_path):
    def interrupt(*problem):
        raise KeyboardInterrupt

    def hook(grad):
        shutil.rmtree(tmp_path / "missing", onerror=interrupt)

    x = facade.ones(1, requires_grad=True)
    x.register_hook(hook)
    with pytest.raises(KeyboardInterrupt) as caught:
        x.sum().backward()
    trim(caught.value)
    assert caught.value.__context__ and "FileNotFoundError" not in "".join(traceback.format_exception(caught.value))


def test_an_error_that_never_entered_the_library_is_left_alone():
    error = raised_by(lambda: jnp.dot(jnp.ones((2, 3)), jnp.ones((2, 3))))
    before = functions_in(error)
    trim(error)
    assert functions_in(error) == before and len(before) > 1


def test_the_environment_can_ask_for_every_frame(monkeypatch):
    monkeypatch.setenv("FACADE_FULL_TRACEBACKS", "1")
    assert "make_plan" in functions_in(raised_by(lambda: facade.ones(2, 3).mm(facade.ones(2, 3))))
