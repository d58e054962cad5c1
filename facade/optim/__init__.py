"""Optimizers and learning-rate schedulers."""

from facade.optim import lr_scheduler, swa_utils
from facade.optim.adadelta import Adadelta
from facade.optim.adagrad import Adagrad
from facade.optim.adam import Adam
from facade.optim.adamax import Adamax
from facade.optim.adamw import AdamW
from facade.optim.asgd import ASGD
from facade.optim.lbfgs import LBFGS
from facade.optim.nadam import NAdam
from facade.optim.optimizer import Optimizer
from facade.optim.radam import RAdam
from facade.optim.rmsprop import RMSprop
from facade.optim.rprop import Rprop
from facade.optim.sgd import SGD

__all__ = [
    "ASGD",
    "Adadelta",
    "Adagrad",
    "Adam",
    "AdamW",
    "Adamax",
    "LBFGS",
    "NAdam",
    "Optimizer",
    "RAdam",
    "RMSprop",
    "Rprop",
    "SGD",
    "lr_scheduler",
    "swa_utils",
]
