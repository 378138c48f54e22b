"""What a user assigns to a tensor, a layer or an optimizer takes effect, or raises."""

import copy
import operator
import re
import threading

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracle import sample, tensor

import wherry
from wherry import ParamAttr, nn, sparse, static
from wherry.nn.initializer import Constant
from wherry.optimizer import SGD, Adam, AdamW
from wherry.regularizer import L2Decay


def weight(*values):
    return nn.Parameter(wherry.to_tensor(values, "float32"))


# Tensors


def test_requires_grad_freezes_and_thaws():
    layer = nn.Linear(1, 1, Constant(1))
    optimizer = SGD(1.0, layer.parameters())
    layer.weight.requires_grad = False
    layer(wherry.ones([1])).backward()
    optimizer.step()
    assert (layer.weight.item(), layer.bias.item(), layer.weight.trainable) == (1, -1, False)
    assert layer.requires_grad_() is layer and not layer.weight.stop_gradient
    x = wherry.ones([1]).requires_grad_()
    (x * 3).backward()
    assert x.requires_grad and x.grad.item() == 3


def test_data_shares_the_new_memory_and_leaves_the_old():
    w, new = weight(1, 2), wherry.to_tensor([5.0, 6.0])
    optimizer = SGD(1.0, [w])
    w.sum().backward()
    old = w.data
    w.data = new
    optimizer.step()
    assert (w.tolist(), new.tolist(), old.tolist()) == ([4, 5], [4, 5], [1, 2])
    assert old.stop_gradient and new.stop_gradient and w.is_leaf and not w.stop_gradient
    w.data = old
    w.data[0] = 7
    w.data -= 1
    w.grad.data *= 3
    assert (w.tolist(), w.grad.tolist()) == ([6, 1], [3, 3])


def test_data_does_not_change_what_the_tape_saved():
    w = weight(3)
    y = w * w
    w.data = wherry.ones([1])
    y.backward()
    assert w.grad.item() == 6


@pytest.mark.parametrize(
    "new",
    [
        lambda: wherry.ones([3]),
        lambda: wherry.ones([2], "float64"),
        lambda: wherry.to_tensor([0.0, 1.0]).to_sparse_coo(),
    ],
)
def test_data_of_another_form_goes_on_training(new):
    w = weight(1, 2)
    optimizer = SGD(0.25, [w])
    w.sum().backward()
    w.data = new()
    assert w.grad is None
    (w * w).to_dense().sum().backward()
    optimizer.step()
    assert_array_equal(w.to_dense().numpy(), new().to_dense().numpy() / 2, strict=True)


@pytest.mark.parametrize("layout", ["to_sparse_coo", "to_sparse_csr"])
def test_data_of_a_sparse_parameter_and_of_sparse_gradients(layout):
    w = nn.Parameter(getattr(wherry.eye(2), layout)())
    table = nn.Embedding(3, 1, sparse=True)
    (w.to_dense().sum() + table(wherry.to_tensor([1])).sum()).backward()
    w.data = w.data * 3
    w.grad.data *= 2
    table.weight.grad.data *= 2
    assert (w.values().tolist(), w.grad.values().tolist()) == ([3, 3], [2, 2])
    assert table.weight.grad.to_dense().tolist() == [[0], [2], [0]]


def test_a_sparse_tensors_earlier_handles_keep_the_old_data():
    a = wherry.eye(2).to_sparse_coo()
    old, csr = a.data, a.to_sparse_csr()
    a.data = a * 3
    a.scale_(2)
    assert [x.values().tolist() for x in (a, old, csr)] == [[6, 6], [1, 1], [1, 1]]


def test_a_program_sees_new_data_and_keeps_its_shape():
    w, program = weight(1, 2), static.Program()
    wherry.enable_static()
    with static.program_guard(program):
        mean = w.mean()
    wherry.disable_static()
    assert static.Executor().run(program, {}, [mean]) == [1.5]
    w.data = wherry.to_tensor([4.0, 6.0])
    with pytest.raises(ValueError, match="data: .*held by a program"):
        w.data = wherry.ones([3])
    with pytest.raises(TypeError, match="data: .*ndarray; use set_value"):
        w.data = np.ones(2)
    assert static.Executor().run(program, {}, [mean]) == [5]


@pytest.mark.parametrize(
    "name", ["add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "matmul"]
)
def test_an_augmented_operator_writes_only_to_a_parameter_under_no_grad(name):
    augmented, start, other = (
        getattr(operator, f"i{name}"),
        sample((2, 2), low=1),
        sample((2, 2), low=1, seed=1),
    )
    w, plain = nn.Parameter(start), tensor(start, grad=True)
    assert augmented(w, tensor(other)) is not w
    with wherry.no_grad():
        assert augmented(plain, tensor(other)) is not plain
        assert augmented(w, tensor(other)) is w
    assert_allclose(w.numpy(), getattr(operator, name)(start, other))
    assert_array_equal(plain.numpy(), start)
    assert w.is_leaf and not w.stop_gradient


def test_descent_by_hand():
    layer = nn.Linear(1, 1, Constant(1)).to(dtype="bfloat16")
    layer.edges = nn.Parameter(wherry.eye(2).to_sparse_csr())
    layer.table = nn.Embedding(2, 1, sparse=True, weight_attr=Constant(1))
    for p in layer.parameters()[:3]:
        p.to_dense().sum().backward()
    layer.table(wherry.to_tensor([1])).backward()
    with wherry.no_grad():
        for p in layer.parameters():
            p -= 0.25 * p.grad
        layer.weight -= wherry.full([1], 0.25)
        layer.edges *= wherry.to_tensor([[2.0, 0.0], [0.0, 0.0]]).to_sparse_csr()
        with pytest.raises(ValueError, match="shape"):
            layer.bias += wherry.ones([3], "bfloat16")
    assert {name: x.to_dense().tolist() for name, x in layer.state_dict().items()} == {
        "weight": [[0.5]],
        "bias": [-0.25],
        "edges": [[1.5, 0], [0, 0]],
        "table.weight": [[1], [0.75]],
    }


# Layers


def test_nothing_leaves_a_layers_state_unseen():
    layer = nn.Sequential(nn.Linear(1, 1), nn.BatchNorm1D(1))
    linear, norm = layer
    keys = list(layer.state_dict())
    for owner, name, value in [
        (linear, "weight", wherry.ones([1, 1])),
        (linear, "weight", linear.weight - 1),
        (linear, "bias", nn.ReLU()),
        (norm, "_mean", np.ones(1)),
        (layer, "0", wherry.tanh),
    ]:
        with pytest.raises(TypeError, match=f"'{name}' must be a .* or None"):
            setattr(owner, name, value)
    with pytest.raises(TypeError, match="add_parameter"):
        linear.add_parameter("gain", wherry.ones([1]))
    with pytest.raises(TypeError, match="register_buffer"):
        linear.register_buffer("gain", np.ones(1))
    norm._mean.set_value(norm._mean + 1)
    layer[0] = nn.Linear(1, 1, Constant(2))
    assert list(layer.state_dict()) == keys
    assert [layer.state_dict()[key].item() for key in ("0.weight", "1._mean")] == [2, 1]

    linear.bias = None
    with pytest.raises(TypeError, match="Parameter or None"):
        linear.bias = wherry.ones([1])
    del linear.bias
    linear.bias = wherry.ones([1])
    assert list(linear.state_dict()) == ["weight"]


def rows():
    return (tensor(sample((4, 4), "float32")),)


def scores():
    return rows()[0].abs(), wherry.to_tensor([0, 1, 1, 3])


def ids():
    return (wherry.to_tensor([0, 1, 1]),)


def sites():
    return (tensor(sample((1, 5, 5, 5, 2), "float32")).to_sparse_coo(4),)


def batch_norm(**options):
    return nn.BatchNorm1D(4, **options)


def embedding(**options):
    return nn.Embedding(3, 2, **{"max_norm": 0.5, **options})


def conv(**options):
    return sparse.nn.Conv3D(2, 1, 2, **options)


def pool(**options):
    return sparse.nn.MaxPool3D(**{"kernel_size": 2, **options})


# What makes the layer and its inputs; its attribute, the argument for it, and a value.
SETTINGS = [
    (nn.CrossEntropyLoss, scores, "reduction", "reduction", "sum"),
    (nn.CrossEntropyLoss, scores, "ignore_index", "ignore_index", 1),
    (nn.CrossEntropyLoss, scores, "axis", "axis", 0),
    (nn.CrossEntropyLoss, scores, "use_softmax", "use_softmax", False),
    (nn.CrossEntropyLoss, scores, "label_smoothing", "label_smoothing", 0.5),
    (nn.Dropout, rows, "p", "p", 0.1),
    (nn.Dropout, rows, "axis", "axis", 0),
    (nn.LeakyReLU, rows, "_negative_slope", "negative_slope", 0.5),
    (nn.Softmax, rows, "_axis", "axis", 0),
    (batch_norm, rows, "_momentum", "momentum", 0.5),
    (batch_norm, rows, "_epsilon", "epsilon", 0.5),
    (batch_norm, rows, "_use_global_stats", "use_global_stats", True),
    (batch_norm, lambda: (rows()[0].unsqueeze(0),), "_data_format", "data_format", "NLC"),
    (embedding, ids, "padding_idx", "padding_idx", 1),
    (embedding, ids, "_padding_idx", "padding_idx", 1),
    (embedding, ids, "_max_norm", "max_norm", 0.1),
    (embedding, ids, "_norm_type", "norm_type", 1.0),
    (embedding, ids, "_sparse", "sparse", True),
    (embedding, ids, "_scale_grad_by_freq", "scale_grad_by_freq", True),
    (conv, sites, "_stride", "stride", 2),
    (conv, sites, "_dilation", "dilation", 2),
    (conv, sites, "_padding", "padding", 1),
    (conv, sites, "_updated_padding", "padding", 1),
    (pool, sites, "ksize", "kernel_size", 3),
    (pool, sites, "stride", "stride", 1),
    (pool, sites, "padding", "padding", 1),
    (pool, sites, "ceil_mode", "ceil_mode", True),
]


@pytest.mark.parametrize(("make", "inputs", "attribute", "argument", "value"), SETTINGS)
def test_a_layers_setting_acts_as_its_argument_does(make, inputs, attribute, argument, value):
    def observe(layer):
        wherry.seed(0)
        for p in layer.parameters():
            p.set_value(sample(p.shape) if p.trainable else p)
        out = layer(*inputs()).to_dense()
        if layer.parameters():
            out.sum().backward()
        grads = [
            (p.grad.is_sparse(), p.grad.to_dense().tolist())
            for p in layer.parameters()
            if p.trainable
        ]
        return out.tolist(), grads, [x.tolist() for x in layer.state_dict().values()]

    assigned = make()
    setattr(assigned, attribute, value)
    assert observe(assigned) == observe(make(**{argument: value})) != observe(make())


# Optimizers


def after_steps(optimizer, parameters):
    for count in range(3):
        for i, p in enumerate(parameters):
            p.grad = tensor(sample(p.shape, "float32", seed=count + i))
        optimizer.step()
    return [p.tolist() for p in parameters]


def test_a_parameters_settings_are_read_at_each_step():
    w = weight(8)
    optimizer = SGD(0.5, [w], 0.25, nn.ClipGradByGlobalNorm(1))
    w.grad = wherry.full([1], 4)
    found = []
    for change in (
        lambda: None,
        lambda: setattr(w, "need_clip", False),
        lambda: setattr(w, "regularizer", L2Decay(0)),
        lambda: setattr(w.regularizer, "_coeff", 1),
        lambda: w.optimize_attr.update(learning_rate=0.5),
        lambda: setattr(w, "optimize_attr", {"learning_rate": 0}),
    ):
        change()
        w.set_value([8.0])
        optimizer.step()
        found.append(8 - w.item())
    assert found == [1.5, 3, 2, 6, 3, 0]


def test_parameters_made_from_one_attr_have_settings_of_their_own():
    attr = ParamAttr(learning_rate=0.5, need_clip=False)
    layer = nn.Linear(1, 1, attr, attr)
    layer.weight.optimize_attr["learning_rate"] = 2
    layer = copy.deepcopy(layer).to(dtype="float64")
    assert [p.optimize_attr["learning_rate"] for p in layer.parameters()] == [2, 0.5]
    assert not layer.bias.need_clip


@pytest.mark.parametrize("grouped", [False, True])
@pytest.mark.parametrize(
    ("rule", "attribute", "argument", "value"),
    [
        (SGD, "_learning_rate", "learning_rate", 0.5),
        (SGD, "regularization", "weight_decay", L2Decay(0.5)),
        (SGD, "_grad_clip", "grad_clip", nn.ClipGradByGlobalNorm(0.1)),
        (Adam, "regularization", "weight_decay", L2Decay(0.5)),
        (Adam, "_beta1", "beta1", 0.5),
        (Adam, "_beta2", "beta2", 0.5),
        (Adam, "_epsilon", "epsilon", 0.5),
        (AdamW, "_weight_decay", "weight_decay", 0.5),
        (AdamW, "_apply_decay_param_fun", "apply_decay_param_fun", lambda name: False),
    ],
)
def test_an_optimizers_setting_acts_as_its_argument_does(rule, attribute, argument, value, grouped):
    def run(assign=False, **options):
        w = weight(1, 2)
        optimizer = rule(parameters=[{"params": [w]}] if grouped else [w], **options)
        if assign:
            setattr(optimizer, attribute, value)
            assert getattr(optimizer, attribute) == value
        return after_steps(optimizer, [w])

    assert run(assign=True) == run(**{argument: value}) != run()


def test_groups_can_change_between_steps():
    def moved():
        for p in (a, b, c):
            p.set_value([4.0])
            p.grad = wherry.ones([1])
        optimizer.step()
        return [4 - p.item() for p in (a, b, c)]

    a, b, c = weight(0), weight(0), weight(0)
    optimizer = SGD(1.0, [{"params": [a]}], 0.5)
    groups = optimizer._param_groups
    assert moved() == [3, 0, 0]
    groups[0]["weight_decay"] *= 0.5
    assert moved() == [2, 0, 0]
    groups[0]["params"].append(b)
    groups[0]["learning_rate"] = 0.5
    assert moved() == [1, 1, 0]
    optimizer._add_param_group({"params": c, "grad_clip": nn.ClipGradByGlobalNorm(0.25)})
    groups[0]["params"][0] = b
    assert moved() == [0, 1, 2.25]
    groups[1]["lr"] = 0.1
    with pytest.raises(ValueError, match=r"unknown keys \['lr'\].*learning_rate"):
        moved()
    optimizer._param_groups = [a]
    assert moved() == [3, 0, 0]
    optimizer.minimize(b.sum(), parameters=[b])
    assert (a.item(), b.item()) == (1, 1)
    with pytest.raises(NotImplementedError, match="_amsgrad"):
        Adam(parameters=[a])._amsgrad = True


def test_a_parameter_that_comes_back_has_its_state():
    a, b, unbroken = weight(1), weight(1), weight(1)
    optimizer, oracle = Adam(parameters=[a]), Adam(parameters=[unbroken])
    after_steps(optimizer, [a]), after_steps(oracle, [unbroken])
    optimizer._parameter_list = [b]
    after_steps(optimizer, [b])
    optimizer._parameter_list = [a]
    assert after_steps(optimizer, [a]) == after_steps(oracle, [unbroken])


def test_under_adamw_a_regularizer_joins_the_gradient_beside_the_decay():
    w = weight(2)
    optimizer = AdamW(0.5, parameters=[w], weight_decay=0.25)
    w.regularizer, w.grad = L2Decay(1), wherry.full([1], -1)
    optimizer.step()
    assert w.item() == pytest.approx(2 * (1 - 0.5 * 0.25) - 0.5)


# Names


@pytest.mark.parametrize(
    ("make", "stem", "ends"),
    [
        (lambda: nn.Linear(1, 1), "linear", "w_0 b_0"),
        (lambda: nn.Embedding(1, 1), "embedding", "w_0"),
        (lambda: nn.BatchNorm2D(1), "batch_norm2d", "w_0 b_0 w_1 w_2"),
        (lambda: sparse.nn.SubmConv3D(1, 1, 1), "subm_conv3d", "w_0 b_0"),
        (lambda: sparse.nn.SyncBatchNorm(1), "sync_batch_norm", "w_0 b_0 w_1 w_2"),
    ],
)
def test_names_count_the_layers_of_a_class(make, stem, ends):
    first, second = ([x.name for x in make().state_dict().values()] for _ in range(2))
    number = int(re.fullmatch(rf"{stem}_(\d+)\.w_0", first[0])[1])
    assert first + second == [f"{stem}_{number + i}.{end}" for i in (0, 1) for end in ends.split()]


def test_weight_decay_is_chosen_by_the_present_name():
    layer = nn.Linear(1, 1, Constant(1), Constant(1))
    optimizer = AdamW(
        1.0,
        parameters=layer.parameters(),
        weight_decay=0.5,
        apply_decay_param_fun=lambda name: ".b_" not in name,
    )
    (layer(wherry.ones([1])) * 0).backward()
    optimizer.step()
    layer.weight.name = "spared.b_0"
    optimizer.step()
    assert [p.item() for p in layer.parameters()] == [0.5, 1]


def tower(x, value=1, size=1):
    return static.nn.fc(x, size, weight_attr=ParamAttr("shared", Constant(value)), bias_attr=False)


def test_static_mode_shares_a_parameter_by_name():
    wherry.enable_static()
    main, startup, test = static.Program(), static.Program(), static.Program()
    with static.program_guard(main, startup):
        x = static.data("x", [1, 1])
        loss = (tower(x, 3) + tower(x * 2, 100)).sum()
        with pytest.raises(ValueError, match=r"'shared' is already .*\[1, 1\].*\[1, 2\]"):
            tower(x, size=2)
        with pytest.raises(ValueError, match="'shared' is already .*float64"):
            tower(x.astype("float64"))
        SGD(0.5).minimize(loss)
    with static.program_guard(test, static.Program()):
        y = tower(static.data("x", [1, 1]))
    executor = static.Executor()
    executor.run(startup)
    assert executor.run(main, {"x": [[1.0]]}, [loss]) == [9]
    assert executor.run(test, {"x": [[1.0]]}, [y])[0].item() == 1.5
    assert [p.name for p in main.all_parameters()] == ["shared"]
    with static.program_guard(static.Program(), static.Program()):
        assert tower(static.data("x", [1, 1]), size=2).shape == [1, 2]


def test_statistics_are_shared_too_but_nothing_across_threads_or_in_eager_mode():
    def make():
        return nn.BatchNorm1D(1, weight_attr="gain", name="norm")

    def make_static():
        wherry.enable_static()
        with static.program_guard(static.Program(), static.Program()):
            made.append(make())

    made = [make()]
    make_static(), make_static()
    thread = threading.Thread(target=make_static)
    thread.start()
    thread.join()
    for name in ("weight", "_mean"):
        assert [getattr(x, name) is getattr(made[1], name) for x in made] == [0, 1, 1, 0]
