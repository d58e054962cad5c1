"""Rebuilds the database's functions and samples for either library."""

import inspect
from functools import partial, reduce
from types import CellType, FunctionType
from typing import Any, NamedTuple

import torch

import facade

_NAMESPACES = ("", "Tensor.", "nn.functional.", "linalg.", "special.", "fft.")


class Sample(NamedTuple):
    input: Any
    args: tuple
    kwargs: dict

    def feed(self, function, **extra):
        return function(self.input, *self.args, **self.kwargs, **extra)


def lookup(lib, path):
    """The object with this dotted name, or None."""
    return reduce(lambda owner, name: getattr(owner, name, None), path.split("."), lib)


def _is_helper(function):
    return inspect.isfunction(function) and function.__module__.startswith("torch.testing")


def _public_path(function):
    name = getattr(function, "__name__", "")
    paths = [prefix + name.removeprefix(prefix.replace(".", "_")) for prefix in _NAMESPACES]
    return next((path for path in paths if lookup(torch, path) is function), None)


def path_of(entry):
    """The public name that an entry tests."""
    names = (entry.name, f"Tensor.{entry.name}", f"Tensor.{entry.name}_")
    if entry.variant_test_name == "in_place":
        return names[-1]
    known = [name for name in names if callable(found := lookup(torch, name)) or inspect.isdatadescriptor(found)]
    exact = [name for name in known if lookup(torch, name) is entry.op]
    return (exact or known or names)[0]


def exists(entry):
    return lookup(facade, path_of(entry)) is not None


def operator_of(entry, lib):
    if lib is torch:
        return entry.op
    return rebuilt(entry.op, lib) if _is_helper(entry.op) else lookup(lib, path_of(entry))


def _seeded_call(function, *args, **kwargs):
    facade.manual_seed(42)
    return function(*args, **kwargs)


def rebuilt(function, lib):
    """One of the database's own functions, with `lib` wherever it says `torch`."""
    if lib is torch:
        return function
    if isinstance(function, partial):
        return partial(rebuilt(function.func, lib), *function.args, **function.keywords)
    if isinstance(function, torch.nn.Module):
        return getattr(lib.nn, type(function).__name__)()
    if not _is_helper(function):
        path = _public_path(function)
        return function if path is None else lookup(lib, path)
    scope = {**function.__globals__, "torch": lib, "Tensor": lib.Tensor, "wrapper_set_seed": _seeded_call}
    cells = tuple(CellType(convert(cell.cell_contents, lib)) for cell in function.__closure__ or ())
    copy = FunctionType(function.__code__, scope, function.__name__, function.__defaults__, cells)
    copy.__kwdefaults__ = function.__kwdefaults__
    return copy


def constant(value, lib):
    """The same dtype, layout or memory format in `lib`."""
    found = getattr(lib, str(value).removeprefix("torch."), None)
    if found is None:
        raise NotImplementedError(f"there is no {value}")
    return found


def _dtype(dtype, lib, widen):
    if widen and (dtype.is_floating_point or dtype.is_complex):
        return lib.complex128 if dtype.is_complex else lib.float64
    return constant(dtype, lib)


def _copy(tensor, lib, widen):
    constant(tensor.layout, lib)
    dtype = _dtype(tensor.dtype, lib, widen)
    tensor = tensor.detach().resolve_conj().resolve_neg().contiguous()
    return lib.tensor((tensor.float() if tensor.dtype is torch.bfloat16 else tensor).numpy(), dtype=dtype)


def convert(value, lib, *, strided=False, widen=False):
    """A private copy of nested arguments. `strided` keeps tensors' storage and strides; `widen` doubles precision."""
    again = partial(convert, lib=lib, strided=strided, widen=widen)
    if isinstance(value, torch.Tensor):
        if strided:
            storage = torch.empty(0, dtype=value.dtype).set_(value.untyped_storage())
            copy = _copy(storage, lib, widen).as_strided(tuple(value.shape), value.stride(), value.storage_offset())
        else:
            copy = _copy(value, lib, widen)
        return copy.requires_grad_() if value.requires_grad else copy
    if isinstance(value, torch.dtype):
        return _dtype(value, lib, widen)
    if isinstance(value, (torch.layout, torch.memory_format)):
        return constant(value, lib)
    if isinstance(value, torch.device):
        return lib.device(str(value))
    if isinstance(value, torch.Generator):
        return lib.Generator().manual_seed(value.initial_seed())
    if isinstance(value, torch.Size):
        return lib.Size(value)
    if isinstance(value, slice):
        return slice(again(value.start), again(value.stop), again(value.step))
    if isinstance(value, dict):
        return {key: again(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return (list if isinstance(value, list) else tuple)(map(again, value))
    return rebuilt(value, lib) if callable(value) and not isinstance(value, type) else value


def tensors_in(value):
    if isinstance(value, (torch.Tensor, facade.Tensor)):
        return [value]
    if isinstance(value, dict):
        value = list(value.values())
    return [tensor for item in value for tensor in tensors_in(item)] if isinstance(value, (list, tuple)) else []


def describe(value):
    """Arguments in brief, with the contents of small tensors."""
    if isinstance(value, torch.Tensor):
        small = value.layout is torch.strided and 0 < value.numel() <= 6
        contents = "=" + ",".join(f"{n:.5g}" for n in value.flatten().tolist()) if small else ""
        return f"{str(value.dtype).removeprefix('torch.')}{list(value.shape)}{contents}"
    if isinstance(value, Sample):
        named = [f"{key}={describe(item)}" for key, item in value.kwargs.items()]
        return f"({', '.join([*map(describe, (value.input, *value.args)), *named])})"
    if isinstance(value, (list, tuple)):
        return ("[{}]" if isinstance(value, list) else "({})").format(", ".join(map(describe, value)))
    return repr(value)
