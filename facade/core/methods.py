"""The home of Tensor's operator methods. Declarations fill it, so Tensor imports no operator."""


class TensorMethods:
    __slots__ = ()
