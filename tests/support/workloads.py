"""A small sparse GCN, trained in each of the three ways."""

from programs import building

import wherry
from wherry import jit, nn, sparse, static
from wherry.nn import functional

WIDTH = 3


class GCN(nn.Layer):
    def __init__(self):
        super().__init__()
        self.first, self.second = nn.Linear(WIDTH, 4), nn.Linear(4, WIDTH, bias_attr=False)

    def forward(self, a, x):
        hidden = functional.dropout(functional.relu(a @ self.first(x)))
        return (a @ self.second(hidden) - x).square().mean()


def graph(nodes, entries):
    """Return the edges, their weights and the features of a new graph."""
    edges = wherry.randint(0, nodes, [2, entries])
    return edges, wherry.rand([entries]), wherry.rand([nodes, WIDTH])


class Training:
    """`way` is "eager", "to_static" or "executor"; the last takes graphs of `nodes` nodes only."""

    def __init__(self, way, nodes=6):
        wherry.seed(1)
        self.model = GCN()
        self.optimizer = wherry.optimizer.Adam(0.01, parameters=self.model.parameters())
        self.loss_of = jit.to_static(self.model.forward) if way == "to_static" else self.model
        self.graph = graph(nodes, 2 * nodes)
        self.program = None
        if way == "executor":
            with building() as self.program:
                edges = static.data("edges", [2, -1], "int64")
                a = sparse.sparse_coo_tensor(edges, static.data("weights", [-1]), [nodes, nodes])
                self.loss = self.model(a, static.data("x", [nodes, WIDTH]))
                self.optimizer.minimize(self.loss)

    def step(self):
        edges, weights, x = self.graph
        if self.program is not None:
            feed = {"edges": edges, "weights": weights, "x": x}
            static.Executor().run(self.program, feed, [self.loss])
            return
        self.optimizer.clear_grad()
        a = sparse.sparse_coo_tensor(edges, weights, [len(x), len(x)])
        self.loss_of(a, x).backward()
        self.optimizer.step()

    def state(self):
        return {"model": self.model.state_dict(), "optimizer": self.optimizer.state_dict()}

    def bits(self):
        return [x.numpy().tobytes() for part in self.state().values() for x in part.values()]


WAYS = ("eager", "to_static", "executor")
