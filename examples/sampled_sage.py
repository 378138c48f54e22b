"""Train GraphSAGE (Hamilton et al., 2017) on sampled neighbourhoods.

    python examples/sampled_sage.py DIR [EPOCHS]

DIR is a graph as the demo reads it, such as Pubmed. Every node that is not for validation or
testing is trained on. The scores come from all the edges, layer by layer.
"""

import sys

import wherry
from wherry import Tensor, nn
from wherry.graph import Graph, NeighborLoader, infer_layerwise
from wherry.graph.nn import SAGEConv
from wherry.nn import functional


class SAGE(nn.Layer):
    def __init__(self, features: int, width: int, classes: int) -> None:
        super().__init__()
        self.first = SAGEConv(features, width, activation="relu")
        self.second = SAGEConv(width, classes)
        self.dropout = nn.Dropout(0.5)

    def forward(self, x: Tensor, blocks: list[Graph]) -> Tensor:
        return self.second(self.dropout(self.first(x, blocks[0])), blocks[1])


def main(folder: str, epochs: str = "8") -> None:
    wherry.seed(0)
    graph = Graph.from_folder(folder)
    seeds = ~(graph.val_mask | graph.test_mask)
    loader = NeighborLoader(graph, [25, 10], seeds, batch_size=512, shuffle=True)
    model = SAGE(graph.x.shape[1], 128, int(graph.y.max()) + 1)
    optimizer = wherry.optimizer.Adam(0.01, parameters=model.parameters())
    results = []
    for epoch in range(int(epochs)):
        for batch in loader:
            scores = model(batch.x, batch.blocks)
            functional.cross_entropy(scores, batch.y[: batch.batch_size]).backward()
            optimizer.step()
            optimizer.clear_grad()
        right = infer_layerwise([model.first, model.second], graph.x, graph).argmax(1) == graph.y
        results.append([float(right[mask].mean()) for mask in (graph.val_mask, graph.test_mask)])
        print(f"epoch {epoch}: validation accuracy {results[-1][0]:.1%}", flush=True)
    print(f"test accuracy of the best epoch: {max(results, key=lambda pair: pair[0])[1]:.1%}")


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    main(*sys.argv[1:])
