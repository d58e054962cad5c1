from facade.modules.module import Module
from facade.modules.parameter import Parameter
from facade.nn import functional
