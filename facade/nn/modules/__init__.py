"""The layers, in files with PyTorch's names."""

from facade.nn.modules import lazy, utils
from facade.nn.modules.activation import *
from facade.nn.modules.batchnorm import *
from facade.nn.modules.channelshuffle import *
from facade.nn.modules.container import *
from facade.nn.modules.conv import *
from facade.nn.modules.distance import *
from facade.nn.modules.dropout import *
from facade.nn.modules.flatten import *
from facade.nn.modules.fold import *
from facade.nn.modules.instancenorm import *
from facade.nn.modules.linear import *
from facade.nn.modules.loss import *
from facade.nn.modules.module import Module
from facade.nn.modules.normalization import *
from facade.nn.modules.padding import *
from facade.nn.modules.pixelshuffle import *
from facade.nn.modules.pooling import *
from facade.nn.modules.rnn import *
from facade.nn.modules.sparse import *
from facade.nn.modules.transformer import *
from facade.nn.modules.upsampling import *

__all__ = sorted(name for name in dir() if name[0].isupper() and name != "NonDynamicallyQuantizableLinear")
