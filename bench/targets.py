"""How many times as fast as which peers Wherry aims to be, as geometric means in float32."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Target:
    """At least `ratio` against the best of `peers`, or of all; no single input below `floor`.

    Without a `ratio` the figure is only reported.
    """

    ratio: float | None = None
    peers: tuple[str, ...] = ()
    floor: float = 0


Targets = dict[str, list[Target]]

TORCH, VALUES, TUNED = ("PyTorch",), ("PyTorch on values",), ("tuned PyTorch",)
DGL, PYG = ("DGL",), ("PyG",)

CPU: Targets = {
    "SpMV": [Target(1)],
    "SpMM": [Target(1.5, floor=1)],
    "SpMM, narrower than 16": [Target()],
    "SpMM on COO": [Target(1.5, floor=1)],
    "SpMM with both gradients": [Target(2.5), Target(None, TORCH)],
    "SDDMM": [Target(2)],
    "sparse unary": [Target(2, VALUES)],
    "indexing, with backward": [Target(2)],
    "mask_as": [Target(2, TORCH), Target()],
    "mask_as, with backward": [Target(10, TORCH), Target()],
    "dense to sparse": [Target(5, TORCH), Target()],
    "coalesce": [Target(2)],
    "add": [Target(1.3)],
    "transpose": [Target(1.1)],
    "SpGEMM": [Target(1)],
    "COO to CSR": [Target(1)],
    "sparse softmax": [Target(10, TORCH), Target()],
    "send_u_recv": [Target(3)],
    "send_ue_recv": [Target(0.8, ("Wherry's SpMM",))],
    "send_ue_recv, with backward": [Target(0.8, ("Wherry's SpMM",))],
    "tiny tensors": [Target(4, TORCH)],
    "tiny tensors, with backward": [Target(10, TORCH)],
    **{
        work + backward: [Target(1 / 3, TORCH, floor=1 / 3)]
        for work in ("convolution", "pooling")
        for backward in ("", ", with backward")
    },
    "sparse convolutional network": [Target(1.5, ("spconv",))],
    "GCN epoch, small graph": [Target(10, TORCH), Target(3, TUNED)],
    "GCN epoch, large graph": [Target(2, TORCH), Target(None, TUNED)],
    "GAT epoch": [Target(4, TORCH)],
    "GCNConv epoch": [Target(2, DGL), Target(None, PYG)],
    "GCNConv epoch with batch norm": [Target(2, DGL)],
    "SAGEConv epoch": [Target(1.8, DGL), Target(None, PYG)],
    "GATConv epoch": [Target(6, DGL)],
    "GATv2Conv layer, with backward": [Target(15, PYG)],
    "GATv2Conv layer's peak memory": [Target(8, PYG)],
    "GCNConv epoch's peak memory": [Target(2, DGL)],
    "GATConv epoch's peak memory": [Target(2, DGL)],
    "neighbour sampling": [Target(2, DGL)],
    "sampled SAGEConv epoch": [Target(2, DGL)],
    **{
        work + backward: [Target(1 / 3, TORCH, 1 / 3)]
        for work in (
            "SimpleRNN",
            "GRU",
            "LSTM",
            "multi-head attention",
            "SimpleRNNCell",
            "scaled_dot_product_attention",
        )
        for backward in ("", ", with backward")
    },
    "topk": [Target(1.5, TORCH)],
    "topk, with backward": [Target(1.5, TORCH)],
    "rows, columns and subgraphs": [Target(1, ("SciPy",), floor=1)],
    "ordinary operations": [Target(1.5, floor=0.9)],
    "ordinary operations, with backward": [Target(1.5, floor=0.9)],
    **{
        work + backward: [Target(1.2, TORCH)]
        for work in ("batch norm", "layer norm")
        for backward in ("", ", with backward")
    },
    "optimizer steps": [Target(1.2, TORCH, floor=0.9)],
    "a formula under to_static, with backward": [Target(2.5)],
    "SpMM in bfloat16": [Target(1, ("float32",))],
    "threads on large work": [Target(1.6, ("one thread",))],
    "threads on small work": [Target(0.95, ("one thread",), floor=0.9)],  # level, but for noise
    "time an entry at ten times the entries": [Target(10 / 12, ("the smaller matrix",), 10 / 12)],
    "GCN peak memory": [Target(1 / 0.6, TORCH)],
    "import time": [Target(1, ("30 ms",))],
    "import memory": [Target(1, ("10 MB",))],
    "GCN epoch on two ranks": [Target(1.6, ("one process",))],
    "peak memory of four ranks": [Target(1 / 0.4, ("one process",))],
}

GPU: Targets = {
    **{work: [Target(1, ("cuSPARSE",)), Target(None, TORCH)] for work in ("SpMV", "SpMM", "SDDMM")},
    **{
        work + index + backward: [Target(1.5, TORCH)]
        for work in ("tiny tensors", "indexing")
        for index in ("", " with a new index")
        for backward in ("", ", with backward")
    },
    "sparse unary": [Target(1.5, TORCH), Target(None, VALUES)],
    "sparse unary, with backward": [Target(1.5, VALUES)],
    "mask_as": [Target(1.5, TORCH), Target(None, VALUES)],
    "mask_as, with backward": [Target(1.5, TORCH), Target(None, VALUES)],
    "sparse softmax": [Target(None, TORCH), Target(None, TUNED)],
    "GCN epoch, small graph": [Target(1.5, TORCH), Target(None, TUNED)],
    "GCN epoch, large graph": [Target(1.5, TORCH), Target(None, TUNED)],
}
