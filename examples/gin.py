"""Classify molecules with GIN-0, the graph isomorphism network of Xu et al. (2019).

    python examples/gin.py DIR [EPOCHS]

DIR holds a data set in TU Dortmund's format, such as MUTAG. As in the paper, the result is the mean
accuracy over ten stratified folds, at the epoch where that mean is best.
"""

import sys
from pathlib import Path

import numpy as np

import wherry
from wherry import Tensor, nn
from wherry.graph import Graph
from wherry.graph.nn import GINConv, global_add_pool
from wherry.io import DataLoader
from wherry.nn import functional


def read(folder: Path) -> list[Graph]:
    def numbers(name: str) -> np.ndarray:
        return np.loadtxt(folder / f"{folder.name.upper()}_{name}.txt", int, delimiter=",")

    atoms, owners = wherry.to_tensor(numbers("node_labels")), numbers("graph_indicator") - 1
    whole = Graph(numbers("A").T - 1, x=functional.one_hot(atoms, int(atoms.max()) + 1))
    graphs = []
    for i, label in enumerate(np.unique(numbers("graph_labels"), return_inverse=True)[1]):
        graphs.append(whole.subgraph(owners == i))
        graphs[i].y = int(label)
    return graphs


def dense(inputs: int, outputs: int) -> list[nn.Layer]:
    return [nn.Linear(inputs, outputs), nn.BatchNorm1D(outputs), nn.ReLU()]


class GIN(nn.Layer):
    """The input and each of four layers vote, with their sums over the graph."""

    def __init__(self, features: int, classes: int, hidden: int = 32) -> None:
        super().__init__()
        widths = [features, hidden, hidden, hidden, hidden]
        self.convs = nn.LayerList(
            GINConv(nn.Sequential(*dense(width, hidden), *dense(hidden, hidden)))
            for width in widths[:-1]
        )
        self.votes = nn.LayerList(nn.Linear(width, classes) for width in widths)
        self.dropout = nn.Dropout(0.5)

    def forward(self, graphs: Graph) -> Tensor:
        layers = [graphs.x]
        for conv in self.convs:
            layers.append(conv(layers[-1], graphs))
        sums = (global_add_pool(x, graphs.batch, graphs.num_graphs) for x in layers)
        return sum(self.dropout(vote(x)) for vote, x in zip(self.votes, sums, strict=True))


def curve(train: list[Graph], held: list[Graph], epochs: int) -> list[float]:
    """Return the accuracy on the held-out graphs after each epoch, in percent."""
    model = GIN(train[0].x.shape[1], 1 + max(graph.y for graph in train))
    rate = wherry.optimizer.lr.StepDecay(0.01, step_size=50, gamma=0.5)
    optimizer = wherry.optimizer.Adam(rate, parameters=model.parameters())
    loader = DataLoader(train, batch_size=32, shuffle=True, drop_last=True)
    test, accuracies = wherry.graph.batch(held), []
    for _ in range(epochs):
        model.train()
        for graphs in loader:
            functional.cross_entropy(model(graphs), graphs.y).backward()
            optimizer.step()
            optimizer.clear_grad()
        rate.step()
        with wherry.no_grad():
            accuracies.append(100 * float((model.eval()(test).argmax(axis=1) == test.y).mean()))
    return accuracies


def main(folder: str, epochs: str = "350") -> None:
    wherry.seed(0)
    np.random.seed(0)
    graphs = read(Path(folder).resolve())
    graphs.sort(key=lambda graph: (graph.y, np.random.rand()))  # so each fold has both classes
    curves = []
    for fold in range(10):
        train = [graph for i, graph in enumerate(graphs) if i % 10 != fold]
        curves.append(curve(train, graphs[fold::10], int(epochs)))
        print(f"fold {fold}: {curves[-1][-1]:.1f}% at the last epoch", flush=True)
    best = int(np.mean(curves, axis=0).argmax())
    folds = np.array(curves)[:, best]
    print(f"accuracy at epoch {best + 1}: {folds.mean():.1f} +- {folds.std():.1f}%")


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    main(*sys.argv[1:])
