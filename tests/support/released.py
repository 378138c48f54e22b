"""What tests/fixtures/write_release.py and test_released_files.py share.

The archives' pickles name this module's classes and functions, so those keep their names.
"""

import numpy as np

import wherry
from wherry import jit, nn, optimizer, regularizer, sparse

# The suffixes of a layer's state and of its optimizer's, by format.
FORMATS = {
    "safetensors": (".safetensors", "-optimizer.safetensors"),
    "npz": (".npz", "-optimizer.npz"),
    "paddle": (".pdparams", ".pdopt"),
}
STEPS = 2


def describe(x):
    """Return a tensor as data for JSON, with its elements' bytes in hexadecimal."""
    dtype = x.dtype.name.lower()
    if x.is_dense():
        return {"dtype": dtype, "shape": list(x.shape), "bytes": x.numpy().tobytes().hex()}
    indices = [x.indices()] if x.is_sparse_coo() else [x.crows(), x.cols()]
    return {"shape": list(x.shape), "parts": [describe(part) for part in (*indices, x.values())]}


def elements(described):
    """Return a described dense tensor's elements; those of bfloat16 as float32."""
    content, dtype = bytes.fromhex(described["bytes"]), described["dtype"]
    if dtype == "bfloat16":
        flat = (np.frombuffer(content, np.uint16).astype(np.uint32) << 16).view(np.float32)
    else:
        flat = np.frombuffer(content, dtype)
    return flat.reshape(described["shape"])


def tensor_from(described):
    if "parts" not in described:
        return wherry.to_tensor(elements(described), described["dtype"])
    parts = [tensor_from(part) for part in described["parts"]]
    make = sparse.sparse_coo_tensor if len(parts) == 2 else sparse.sparse_csr_tensor
    return make(*parts, described["shape"])


def numbers(*shape, dtype="float32"):
    """Return numbers in (-1, 1) that depend on the shape alone."""
    return wherry.to_tensor(np.sin(1.7 * np.arange(np.prod(shape)) + 1).reshape(shape), dtype)


def sites(*shape):
    """Return a COO tensor with a dense last axis, which stores two sites in three."""
    where = np.stack(np.nonzero(np.arange(np.prod(shape[:-1])).reshape(shape[:-1]) % 3))
    return sparse.sparse_coo_tensor(where, numbers(where.shape[1], shape[-1]), shape)


def matrix():
    return sparse.sparse_csr_tensor([0, 2, 2, 3, 5], [0, 2, 1, 0, 3], numbers(5), [4, 4])


def ids():
    return wherry.to_tensor([[4, 0, 1], [1, 5, 1]])


class Handwritten(nn.Layer):
    """Has a sparse parameter, a frozen one, a buffer and a list of layers."""

    def __init__(self):
        super().__init__()
        self.edges = nn.Parameter(matrix())
        self.frozen = self.create_parameter([3], wherry.ParamAttr(trainable=False))
        self.register_buffer("shift", numbers(3))
        self.hops = nn.LayerList([nn.Linear(3, 3), nn.Linear(3, 3, bias_attr=False)])

    def forward(self, x):
        for hop in self.hops:
            x = (self.edges @ hop(x)).tanh() + self.shift * self.frozen
        return x


class Decorated(nn.Layer):
    def __init__(self):
        super().__init__()
        self.linear = nn.Linear(3, 2)

    @jit.to_static
    def forward(self, x):
        return self.linear(x).tanh()


class Classifier(nn.Layer):
    def __init__(self, **options):
        super().__init__()
        self.linear = nn.Linear(3, 3)
        self.loss = nn.CrossEntropyLoss(**options)

    def forward(self, x):
        return self.loss(self.linear(x), wherry.to_tensor([2, 0, 1, 1]))


def is_decayed(name):
    return name == "decayed"


def mlp(*middle, **options):
    return nn.Sequential(nn.Linear(3, 4, **options), *middle, nn.Linear(4, 2))


def with_attributes():
    weight = wherry.ParamAttr("decayed", learning_rate=0.5, regularizer=regularizer.L2Decay(0.3))
    return mlp(weight_attr=weight, bias_attr=wherry.ParamAttr("spared", need_clip=False))


def sgd(layer, **options):
    return optimizer.SGD(0.1, layer.parameters(), **options)


def adam(layer, **options):
    return optimizer.Adam(0.1, 0.8, 0.9, parameters=layer.parameters(), **options)


def adamw(layer, **options):
    return optimizer.AdamW(0.1, 0.8, 0.9, 1e-3, layer.parameters(), 0.2, **options)


def lazy_adam(layer):
    return adam(layer, lazy_mode=True)


def clipped(rule):
    return lambda layer: rule(layer, weight_decay=0.1, grad_clip=nn.ClipGradByGlobalNorm(0.5))


def in_groups(layer):
    first = {"params": layer[0].parameters(), "learning_rate": 0.5, "beta1": 0.5}
    last = {"params": layer[-1].parameters(), "weight_decay": 0.3}
    return optimizer.Adam(0.1, parameters=[first, last])


def rows(dtype="float32"):
    return lambda: numbers(4, 3, dtype=dtype)


# For each model, what makes its layer, its input and its optimizer.
MODELS = {
    "linear": (lambda: nn.Linear(3, 2), rows(), sgd),
    "linear-of-csr": (lambda: nn.Linear(4, 2), matrix, adam),
    "activations": (
        lambda: mlp(nn.LeakyReLU(0.2), nn.Softmax(0), nn.Linear(4, 4), nn.ReLU6(), nn.ReLU()),
        rows(),
        sgd,
    ),
    "dropout": (
        lambda: mlp(nn.Dropout(0.25), nn.Dropout(0.3, axis=1, mode="downscale_in_infer")),
        rows(),
        sgd,
    ),
    "batch-norm-1d": (lambda: nn.BatchNorm1D(3, 0.5, 0.01), rows(), adam),
    "batch-norm-2d": (
        lambda: nn.BatchNorm2D(3, data_format="NHWC", bias_attr=False),
        lambda: numbers(2, 2, 2, 3),
        sgd,
    ),
    "batch-norm-3d": (
        lambda: nn.BatchNorm3D(3, use_global_stats=True),
        lambda: numbers(2, 3, 1, 2, 2),
        adamw,
    ),
    "embedding": (lambda: nn.Embedding(6, 2, padding_idx=0, scale_grad_by_freq=True), ids, sgd),
    "embedding-max-norm": (lambda: nn.Embedding(6, 2, max_norm=0.5, norm_type=1.0), ids, sgd),
    "embedding-sparse-sgd": (lambda: nn.Embedding(6, 2, sparse=True), ids, sgd),
    "embedding-sparse-adam": (lambda: nn.Embedding(6, 2, sparse=True), ids, adam),
    "embedding-sparse-lazy": (lambda: nn.Embedding(6, 2, sparse=True), ids, lazy_adam),
    "cross-entropy": (lambda: Classifier(weight=numbers(3) + 1, ignore_index=0), rows(), sgd),
    "cross-entropy-smoothed": (
        lambda: Classifier(reduction="sum", label_smoothing=0.2),
        rows(),
        adam,
    ),
    "handwritten": (Handwritten, rows(), adam),
    "to-static": (lambda: jit.to_static(mlp(nn.LeakyReLU())), rows(), adam),
    "to-static-with-spec": (
        lambda: jit.to_static(mlp(), [wherry.static.InputSpec([None, 3])]),
        rows(),
        sgd,
    ),
    "to-static-method": (Decorated, rows(), adam),
    "sparse-conv-2d": (
        lambda: nn.Sequential(
            sparse.nn.Conv2D(2, 3, 2, stride=[1, 2], padding=1),
            sparse.nn.LeakyReLU(0.1),
            sparse.nn.SubmConv2D(3, 2, 3, padding=1, bias_attr=False),
            sparse.nn.BatchNorm(2, data_format="NHWC"),
            sparse.nn.ReLU6(),
        ),
        lambda: sites(1, 3, 3, 2),
        sgd,
    ),
    "sparse-conv-3d": (
        lambda: nn.Sequential(
            sparse.nn.SubmConv3D(2, 2, [1, 3, 1], padding=[0, 1, 0], bias_attr=False),
            sparse.nn.SyncBatchNorm(2, 0.5),
            sparse.nn.ReLU(),
            sparse.nn.Conv3D(2, 2, [1, 2, 2], dilation=[1, 1, 2]),
            sparse.nn.MaxPool3D(2, ceil_mode=True),
        ),
        lambda: sites(1, 2, 3, 5, 2),
        sgd,
    ),
    "sparse-softmax": (
        lambda: nn.Sequential(sparse.nn.Softmax(), sparse.nn.Dropout(0.2), nn.Linear(4, 2)),
        matrix,
        sgd,
    ),
    "sgd-with-attributes": (with_attributes, rows(), clipped(sgd)),
    "adam-with-attributes": (with_attributes, rows(), clipped(adam)),
    "adam-in-groups": (mlp, rows(), in_groups),
    "adamw-by-name": (
        with_attributes,
        rows(),
        lambda layer: adamw(layer, apply_decay_param_fun=is_decayed),
    ),
    **{
        f"{rule.__name__}-{dtype}": (
            lambda dtype=dtype: nn.Linear(3, 2).to(dtype=dtype),
            rows(dtype),
            rule,
        )
        for dtype in ("float16", "bfloat16", "float64")
        for rule in (sgd, adam, adamw)
    },
}


def train(layer, rule, x, first_step):
    """Take `STEPS` steps, each on a loss of its own, so that an optimizer's memory shows."""
    for step in range(first_step, first_step + STEPS):
        wherry.seed(step)
        out = layer(x).to_dense()
        weights = np.cos(2.3 * np.arange(out.size) + 1.1 * step).reshape(out.shape)
        (out * wherry.to_tensor(weights, out.dtype)).sum().backward()
        rule.step()
        rule.clear_grad(False)


def results_of(layer, rule, x):
    """Return a layer's output in eval mode, and its state after more steps of training."""
    results = {"output": describe(layer.eval()(x))}
    train(layer.train(), rule, x, STEPS)
    return results | {f"state {name}": describe(y) for name, y in layer.state_dict().items()}
