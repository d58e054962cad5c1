# Generated from the operator declarations by `make generate`. Do not edit.
from builtins import float as _float
from builtins import str as _str
from facade import accelerator as accelerator
from facade import amp as amp
from facade import autograd as autograd
from facade import backends as backends
from facade import cpu as cpu
from facade import cuda as cuda
from facade import distributed as distributed
from facade import distributions as distributions
from facade import export as export
from facade import fft as fft
from facade import func as func
from facade import jit as jit
from facade import linalg as linalg
from facade import masked as masked
from facade import multiprocessing as multiprocessing
from facade import nn as nn
from facade import optim as optim
from facade import profiler as profiler
from facade import random as random
from facade import return_types as return_types
from facade import serialization as serialization
from facade import sharding as sharding
from facade import signal as signal
from facade import special as special
from facade import testing as testing
from facade import utils as utils
from facade import version as version
from facade import viz as viz
from facade._compile import compile as compile
from facade._operators import *
from facade.amp.autocast_mode import autocast as autocast
from facade.amp.autocast_mode import get_autocast_dtype as get_autocast_dtype
from facade.amp.autocast_mode import is_autocast_enabled as is_autocast_enabled
from facade.amp.autocast_mode import set_autocast_dtype as set_autocast_dtype
from facade.amp.autocast_mode import set_autocast_enabled as set_autocast_enabled
from facade.amp.grad_scaler import GradScaler as GradScaler
from facade.autograd.anomaly_mode import is_anomaly_enabled as is_anomaly_enabled
from facade.backends._execution import are_deterministic_algorithms_enabled as are_deterministic_algorithms_enabled
from facade.backends._execution import get_num_threads as get_num_threads
from facade.backends._execution import set_num_threads as set_num_threads
from facade.backends._execution import use_deterministic_algorithms as use_deterministic_algorithms
from facade.core.modes import enable_grad as enable_grad
from facade.core.modes import inference_mode as inference_mode
from facade.core.modes import is_grad_enabled as is_grad_enabled
from facade.core.modes import is_inference_mode_enabled as is_inference_mode_enabled
from facade.core.modes import no_grad as no_grad
from facade.core.modes import set_grad_enabled as set_grad_enabled
from facade.core.printing import set_printoptions as set_printoptions
from facade.core.tensor import Tensor as Tensor
from facade.core.tensor import Tensor as _Tensor
from facade.func._vmap import vmap as vmap
from facade.functions.generators import Generator as Generator
from facade.functions.generators import Generator as _Generator
from facade.interop.purifying import as_jax as as_jax
from facade.interop.wrapping import wrap_jax as wrap_jax
from facade.modules.evaluation import eval as eval
from facade.runtime.counters import stats as stats
from facade.runtime.devices import device as device
from facade.runtime.devices import get_default_device as get_default_device
from facade.runtime.devices import set_default_device as set_default_device
from facade.runtime.dtypes import can_cast as can_cast
from facade.runtime.dtypes import dtype as _dtype
from facade.runtime.dtypes import dtype as dtype
from facade.runtime.dtypes import get_default_dtype as get_default_dtype
from facade.runtime.dtypes import promote_types as promote_types
from facade.runtime.explanations import explain as explain
from facade.runtime.formats import layout as _layout
from facade.runtime.formats import layout as layout
from facade.runtime.formats import memory_format as _memory_format
from facade.runtime.formats import memory_format as memory_format
from facade.runtime.memory import OutOfMemoryError as OutOfMemoryError
from facade.runtime.recompiles import RecompileWarning as RecompileWarning
from facade.runtime.recording import eager as eager
from facade.runtime.recording import sync as sync
from facade.runtime.values import Size as Size
from facade.serialization._loading import load as load
from facade.serialization._saving import save as save
Variable = _Tensor
__version__: _str
bfloat16: _dtype
bool: _dtype
cdouble: _dtype
cfloat: _dtype
channels_last: _memory_format
channels_last_3d: _memory_format
complex128: _dtype
complex64: _dtype
contiguous_format: _memory_format
default_generator: _Generator
double: _dtype
e: _float
float16: _dtype
float32: _dtype
float64: _dtype
float: _dtype
half: _dtype
inf: _float
int16: _dtype
int32: _dtype
int64: _dtype
int8: _dtype
int: _dtype
long: _dtype
nan: _float
newaxis: None
pi: _float
preserve_format: _memory_format
short: _dtype
strided: _layout
uint16: _dtype
uint32: _dtype
uint64: _dtype
uint8: _dtype
