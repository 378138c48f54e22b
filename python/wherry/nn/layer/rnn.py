"""Recurrent layers: cells run over time."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ... import _C
from ..._core.parameter import AttrLike
from ..._core.tensor import Tensor
from .. import functional
from .base import Layer
from .container import LayerList
from .rnn_cells import GRUCell, LSTMCell, SimpleRNNCell, _GatedCell


def _mapped(function: Callable[..., Any], *trees: Any) -> Any:
    """Apply `function` to the matching leaves of nested lists, tuples and dicts."""
    first = trees[0]
    if isinstance(first, dict):
        return {key: _mapped(function, *(tree[key] for tree in trees)) for key in first}
    if not isinstance(first, list | tuple):
        return function(*trees)
    items = [_mapped(function, *parts) for parts in zip(*trees, strict=True)]
    return getattr(first, "_make", type(first))(items)


def _stacked(trees: list[Any], axis: int) -> Any:
    return _mapped(lambda *parts: _C.stack(parts, axis), *trees)


def _joined(forward: Any, backward: Any) -> Any:
    return _mapped(lambda *parts: _C.concat(parts, -1), forward, backward)


def _where_rows(rows: Tensor, chosen: Any, others: Any) -> Any:
    def choose(x: Tensor, y: Tensor) -> Tensor:
        return _C.where(rows[(..., *[None] * (x.ndim - 1))], x, y)

    return _mapped(choose, chosen, others)


def _unroll(
    cell: Any,
    reverse: bool,
    time_major: bool,
    inputs: Any,
    states: Any,
    lengths: Tensor | None,
    zeroed: bool,
    kwargs: dict[str, Any],
) -> tuple[Any, Any]:
    """Run a cell over time: a stock one in one call, and a user's a step at a time."""
    if type(cell) in (SimpleRNNCell, GRUCell, LSTMCell) and not (kwargs or cell._hooks):
        return _GatedCell._scan(cell, inputs, states, lengths, reverse, time_major, zeroed)
    axis = int(not time_major)
    sizes: list[int] = []
    _mapped(lambda x: sizes.append(_C.shape(x)[axis]), inputs)
    if min(sizes) < 1 or min(sizes) != max(sizes):
        raise ValueError(
            f"RNN: inputs must have one known, positive number of steps on axis {axis}, not "
            f"{sizes}; in a program, pad to a fixed length and give sequence_length"
        )
    if states is None:
        states = cell.get_initial_states(batch_ref=inputs, batch_dim_idx=1 - axis)
    outputs = []
    for t in range(sizes[0])[:: -1 if reverse else 1]:
        step = _mapped(lambda x, t=t: x[:, t] if axis else x[t], inputs)
        output, new = cell(step, states, **kwargs)
        if lengths is not None:
            new = _where_rows(lengths > t, new, states)
            if zeroed:
                output = _where_rows(lengths > t, output, 0)
        outputs.append(output)
        states = new
    return _stacked(outputs[::-1] if reverse else outputs, axis), states


class RNN(Layer):
    """Runs a cell over the steps of a batch of sequences.

    Called as `layer(inputs, initial_states=None, sequence_length=None)`, with `inputs` of
    [batch, steps, ...]. It returns the outputs, [batch, steps, ...], and the last states. A program
    must know the number of steps, though not the batch size.

    Args:
        cell: Such as a `GRUCell`, or a subclass of `RNNCellBase`.
        is_reverse: Whether to go from the last step to the first. The outputs keep the inputs'
            order.
        time_major: Whether the inputs and the outputs are [steps, batch, ...].

    Examples:
        >>> adder = wherry.nn.SimpleRNNCell(1, 1, "relu", False, False, False, False)  # h + x
        >>> outputs, last = wherry.nn.RNN(adder)(wherry.to_tensor([[[1.0], [2.0], [3.0]]]))
        >>> outputs.tolist(), last.tolist()
        ([[[1.0], [3.0], [6.0]]], [[6.0]])
    """

    def __init__(self, cell: Layer, is_reverse: bool = False, time_major: bool = False) -> None:
        super().__init__()
        self.cell, self.is_reverse, self.time_major = cell, is_reverse, time_major

    def forward(
        self,
        inputs: Any,
        initial_states: Any = None,
        sequence_length: Tensor | None = None,
        **kwargs: Any,
    ) -> tuple[Any, Any]:
        """Return each step's output, and the last states.

        Args:
            inputs: [batch, steps, ...], or with `time_major` [steps, batch, ...]. A cell of your
                own may take nested lists, tuples and dicts of such.
            initial_states: By default, the cell's `get_initial_states`.
            sequence_length: Integers [batch]. A later step keeps the states, and still gives an
                output.
            **kwargs: These go to the cell.
        """
        return self._run(inputs, initial_states, sequence_length, False, kwargs)

    def _run(
        self, inputs: Any, states: Any, lengths: Tensor | None, zeroed: bool, kwargs: dict[str, Any]
    ) -> tuple[Any, Any]:
        return _unroll(
            self.cell, self.is_reverse, self.time_major, inputs, states, lengths, zeroed, kwargs
        )


class BiRNN(Layer):
    """Runs one cell forward in time and another backward, and joins their outputs' last axes.

    It is called as `RNN` is. Its initial and last states are pairs, with the forward cell's first.

    Args:
        cell_fw, cell_bw: The forward and the backward cell, which have the same `input_size`.
        time_major: Whether the inputs and the outputs are [steps, batch, ...].

    Examples:
        >>> adder = wherry.nn.SimpleRNNCell(1, 1, "relu", False, False, False, False)  # h + x
        >>> outputs, _ = wherry.nn.BiRNN(adder, adder)(wherry.to_tensor([[[1.0], [2.0], [3.0]]]))
        >>> outputs.tolist()
        [[[1.0, 6.0], [3.0, 5.0], [6.0, 3.0]]]
    """

    def __init__(self, cell_fw: Layer, cell_bw: Layer, time_major: bool = False) -> None:
        super().__init__()
        sizes = [getattr(cell, "input_size", None) for cell in (cell_fw, cell_bw)]
        if sizes[0] != sizes[1]:
            raise ValueError(f"BiRNN: the cells must have one input_size, not {sizes}")
        self.cell_fw, self.cell_bw, self.time_major = cell_fw, cell_bw, time_major

    def forward(
        self,
        inputs: Any,
        initial_states: Any = None,
        sequence_length: Tensor | None = None,
        **kwargs: Any,
    ) -> tuple[Any, Any]:
        """As `RNN.forward`, with a pair of states: the forward cell's and the backward one's."""
        return self._run(inputs, initial_states, sequence_length, False, kwargs)

    def _run(
        self, inputs: Any, states: Any, lengths: Tensor | None, zeroed: bool, kwargs: dict[str, Any]
    ) -> tuple[Any, Any]:
        states = (None, None) if states is None else states
        if len(states) != 2:
            raise ValueError(f"BiRNN: initial_states must be a pair, not {len(states)} items")
        (forward, last), (backward, first) = (
            _unroll(
                cell, reverse, self.time_major, inputs, states[reverse], lengths, zeroed, kwargs
            )
            for cell, reverse in ((self.cell_fw, False), (self.cell_bw, True))
        )
        return _joined(forward, backward), (last, first)


class _Stack(LayerList):
    """Layers of cells, in one direction or both, with dropout between them."""

    proj_size = 0
    state_components = 1

    def __init__(
        self,
        make_cell: Callable[[int], _GatedCell],
        input_size: int,
        num_layers: int,
        direction: str,
        time_major: bool,
        dropout: float,
        attrs: tuple[AttrLike, ...],
    ) -> None:
        super().__init__()
        name = type(self).__name__
        if direction not in ("forward", "bidirect", "bidirectional"):
            raise ValueError(
                f"{name}: direction must be 'forward', 'bidirect' or 'bidirectional', not "
                f"{direction!r}"
            )
        if num_layers < 1:
            raise ValueError(f"{name}: num_layers must be positive, not {num_layers}")
        if not 0 <= dropout <= 1:
            raise ValueError(f"{name}: dropout must be from 0 to 1, not {dropout}")
        self.input_size, self.num_layers = input_size, num_layers
        self.time_major, self.dropout = time_major, dropout
        self.num_directions = 1 if direction == "forward" else 2
        for _ in range(num_layers):
            cell = make_cell(input_size)
            if direction == "forward":
                self.append(RNN(cell, False, time_major))
            else:
                self.append(BiRNN(cell, make_cell(input_size), time_major))
            input_size = self.num_directions * cell.weight_hh.shape[1]
        self.hidden_size = cell.hidden_size
        # Paddle's checkpoints hold these second names too. It deals them out in order, even where
        # a frozen parameter or a projection has none and so shifts the rest.
        kinds = ["weight_ih", "weight_hh", "bias_ih", "bias_hh"]
        names = [
            f"{kind}_l{layer}{suffix}"
            for layer in range(num_layers)
            for suffix in ("", "_reverse")[: self.num_directions]
            for kind, attr in zip(kinds, attrs, strict=True)
            if attr is not False or kind.startswith("weight")
        ]
        for alias, parameter in zip(names, self.parameters(), strict=False):
            setattr(self, alias, parameter)

    def flatten_parameters(self) -> None:
        """Do nothing: the weights need no common buffer."""

    def _split(self, states: Any) -> list[Any]:
        """Return the initial states of each layer."""
        if states is None:
            return [None] * self.num_layers
        count = self.num_layers * self.num_directions
        parts = [states] if isinstance(states, Tensor) else list(states)
        if len(parts) != self.state_components or any(
            part.ndim != 3 or part.shape[0] not in (count, -1) for part in parts
        ):
            raise ValueError(
                f"{type(self).__name__}: initial_states must be {self.state_components} of shape "
                f"[{count}, batch, width], not {[list(part.shape) for part in parts]}"
            )
        each = [(parts[0][i], parts[1][i]) if parts[1:] else parts[0][i] for i in range(count)]
        return each if self.num_directions == 1 else list(zip(each[::2], each[1::2], strict=True))

    def forward(
        self, inputs: Tensor, initial_states: Any = None, sequence_length: Tensor | None = None
    ) -> tuple[Tensor, Any]:
        """Return the last layer's output at each step, and every cell's last state.

        Args:
            inputs: [batch, steps, input_size], or with `time_major` [steps, batch, input_size].
            initial_states: `[layers * directions, batch, width]`, or an LSTM's pair of such. By
                default, zeros.
            sequence_length: Integers [batch]. A later step keeps the state, and its output is
                zeros, except with `proj_size`.
        """
        finals: list[Any] = []
        for depth, states in enumerate(self._split(initial_states)):
            if depth:
                inputs = functional.dropout(inputs, self.dropout, training=self.training)
            inputs, last = self[depth]._run(inputs, states, sequence_length, not self.proj_size, {})
            finals += [last] if self.num_directions == 1 else last
        return inputs, _stacked(finals, 0)


class SimpleRNN(_Stack):
    """Layers of `SimpleRNNCell`, run over a batch of sequences.

    Each step computes `h = activation(x W_ih^T + b_ih + h W_hh^T + b_hh)`. Called as
    `layer(inputs, initial_states=None, sequence_length=None)`, with `inputs` of
    [batch, steps, input_size]. It returns the last layer's outputs,
    `[batch, steps, directions * hidden_size]`, and every cell's last `h`,
    `[num_layers * directions, batch, hidden_size]`.

    Args:
        input_size, hidden_size: The widths of a step's input and of a cell's state.
        num_layers: The number of layers, each of which reads the outputs of the one before.
        direction: "forward"; or "bidirect" or "bidirectional", for a backward cell in each layer
            too.
        time_major: Whether the inputs and the outputs are [steps, batch, width].
        dropout: The rate of dropout between the layers, while training.
        activation: "tanh" or "relu".
        weight_ih_attr, weight_hh_attr, bias_ih_attr, bias_hh_attr: As in `SimpleRNNCell`.

    Examples:
        >>> outputs, h = wherry.nn.SimpleRNN(4, 8, num_layers=2)(wherry.ones([3, 5, 4]))
        >>> outputs.shape, h.shape
        ([3, 5, 8], [2, 3, 8])
        >>> outputs[:, -1].tolist() == h[-1].tolist()
        True
    """

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        direction: str = "forward",
        time_major: bool = False,
        dropout: float = 0.0,
        activation: str = "tanh",
        weight_ih_attr: AttrLike = None,
        weight_hh_attr: AttrLike = None,
        bias_ih_attr: AttrLike = None,
        bias_hh_attr: AttrLike = None,
        name: str | None = None,
    ) -> None:
        attrs = weight_ih_attr, weight_hh_attr, bias_ih_attr, bias_hh_attr
        super().__init__(
            lambda size: SimpleRNNCell(size, hidden_size, activation, *attrs),
            input_size,
            num_layers,
            direction,
            time_major,
            dropout,
            attrs,
        )
        self.activation = activation


class GRU(_Stack):
    """Layers of gated recurrent units, run over a batch of sequences.

    `GRUCell` has the formula of a step. Called as
    `layer(inputs, initial_states=None, sequence_length=None)`, with `inputs` of
    [batch, steps, input_size]. It returns the last layer's outputs,
    `[batch, steps, directions * hidden_size]`, and every cell's last `h`,
    `[num_layers * directions, batch, hidden_size]`.

    Args:
        input_size, hidden_size: The widths of a step's input and of a cell's state.
        num_layers: The number of layers, each of which reads the outputs of the one before.
        direction: "forward"; or "bidirect" or "bidirectional", for a backward cell in each layer
            too.
        time_major: Whether the inputs and the outputs are [steps, batch, width].
        dropout: The rate of dropout between the layers, while training.
        weight_ih_attr, weight_hh_attr, bias_ih_attr, bias_hh_attr: As in `SimpleRNNCell`.

    Examples:
        >>> gru, lengths = wherry.nn.GRU(4, 2), wherry.to_tensor([5, 3])
        >>> outputs, h = gru(wherry.ones([2, 5, 4]), sequence_length=lengths)
        >>> outputs[1, 3:].tolist()  # past the end of the shorter sequence
        [[0.0, 0.0], [0.0, 0.0]]
        >>> outputs[1, 2].tolist() == h[0, 1].tolist()
        True
    """

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        direction: str = "forward",
        time_major: bool = False,
        dropout: float = 0.0,
        weight_ih_attr: AttrLike = None,
        weight_hh_attr: AttrLike = None,
        bias_ih_attr: AttrLike = None,
        bias_hh_attr: AttrLike = None,
        name: str | None = None,
    ) -> None:
        attrs = weight_ih_attr, weight_hh_attr, bias_ih_attr, bias_hh_attr
        super().__init__(
            lambda size: GRUCell(size, hidden_size, *attrs),
            input_size,
            num_layers,
            direction,
            time_major,
            dropout,
            attrs,
        )


class LSTM(_Stack):
    """Layers of long short-term memory, run over a batch of sequences.

    `LSTMCell` has the formula of a step. Called as
    `layer(inputs, initial_states=None, sequence_length=None)`, with `inputs` of
    [batch, steps, input_size]. It returns the last layer's outputs,
    `[batch, steps, directions * hidden_size]`, and every cell's last `(h, c)`, each
    `[num_layers * directions, batch, hidden_size]`.

    Args:
        input_size, hidden_size: The widths of a step's input and of a cell's state.
        num_layers: The number of layers, each of which reads the outputs of the one before.
        direction: "forward"; or "bidirect" or "bidirectional", for a backward cell in each layer
            too.
        time_major: Whether the inputs and the outputs are [steps, batch, width].
        dropout: The rate of dropout between the layers, while training.
        weight_ih_attr, weight_hh_attr, bias_ih_attr, bias_hh_attr: As in `SimpleRNNCell`.
        proj_size: Unless 0, a width below `hidden_size` to which `h` and the outputs are projected.

    Examples:
        >>> lstm = wherry.nn.LSTM(4, 8, direction="bidirect")
        >>> outputs, (h, c) = lstm(wherry.ones([3, 5, 4]))
        >>> outputs.shape, h.shape, c.shape
        ([3, 5, 16], [2, 3, 8], [2, 3, 8])
    """

    state_components = 2

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        direction: str = "forward",
        time_major: bool = False,
        dropout: float = 0.0,
        weight_ih_attr: AttrLike = None,
        weight_hh_attr: AttrLike = None,
        bias_ih_attr: AttrLike = None,
        bias_hh_attr: AttrLike = None,
        proj_size: int = 0,
        name: str | None = None,
    ) -> None:
        attrs = weight_ih_attr, weight_hh_attr, bias_ih_attr, bias_hh_attr
        super().__init__(
            lambda size: LSTMCell(size, hidden_size, *attrs, proj_size),
            input_size,
            num_layers,
            direction,
            time_major,
            dropout,
            attrs,
        )
        self.proj_size = proj_size
