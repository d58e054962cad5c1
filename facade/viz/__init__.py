"""Pictures of the tape and of modules. In a notebook, a `grad_fn` and a Module display through these."""

from facade.viz._graph import Graph, graph
from facade.viz._modules import module_html

__all__ = ["Graph", "graph", "module_html"]
