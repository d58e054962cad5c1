from concurrent.futures import ThreadPoolExecutor

import pytest

import facade
from tests.oracle import agree, both_raise


def test_modes_nest_as_in_pytorch():
    def program(lib):
        x, seen = lib.ones(1, requires_grad=True), []
        for outer in (lib.no_grad, lib.inference_mode, lib.enable_grad):
            for inner in (lib.enable_grad, lambda: lib.set_grad_enabled(False), lambda: lib.inference_mode(False)):
                with outer():
                    with inner():
                        seen.append((lib.is_grad_enabled(), (x * 2).requires_grad, (x * 2).is_inference()))
                    seen.append(lib.is_grad_enabled())
        return seen

    agree(program)


def test_modes_decorate_functions_without_leaking():
    decorators = [facade.no_grad, facade.no_grad(), facade.inference_mode, facade.inference_mode()]
    decorated = [decorate(facade.is_grad_enabled) for decorate in decorators]
    decorated.append(facade.set_grad_enabled(False)(facade.is_grad_enabled))
    assert facade.is_grad_enabled() and [function() for function in decorated] == [False] * 5


def test_a_generator_is_in_the_mode_only_while_it_runs():
    seen = []

    @facade.no_grad()
    def generate():
        try:
            seen.append((yield facade.is_grad_enabled()))
            yield
        except KeyError:
            yield facade.is_grad_enabled()
        finally:
            seen.append(facade.is_grad_enabled())

    generator = generate()
    assert next(generator) is False and facade.is_grad_enabled()
    generator.send("sent")
    assert generator.throw(KeyError()) is False
    generator.close()
    assert seen == ["sent", False] and facade.is_grad_enabled()


def test_a_mode_is_restored_after_an_exception():
    with pytest.raises(KeyError), facade.no_grad():
        raise KeyError
    assert facade.is_grad_enabled()


def test_each_thread_has_its_own_mode():
    with facade.no_grad(), ThreadPoolExecutor(1) as pool:
        assert pool.submit(facade.is_grad_enabled).result()


def test_inference_tensors_refuse_later_writes():
    both_raise(lambda lib: lib.inference_mode()(lib.ones)(2).add_(1))
