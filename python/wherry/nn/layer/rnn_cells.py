"""Single steps of recurrent networks."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ... import _C
from ..._core import constants, modes
from ..._core.dtypes import DTypeLike
from ..._core.parameter import AttrLike, Parameter
from ..._core.tensor import Tensor
from ..._ops.creation import full
from ..initializer import Constant, Uniform
from .base import Layer


class RNNCellBase(Layer):
    """The base of the cells that `RNN` runs over time.

    A subclass defines `forward(inputs, states)`, which returns a step's output and the new states.
    It also gives `state_shape`, and perhaps `state_dtype`, unless it is always given its states.

    Args:
        name_scope, dtype: As in `Layer`.

    Examples:
        >>> class RunningSum(wherry.nn.RNNCellBase):
        ...     state_shape = (1,)
        ...     def forward(self, inputs, states):
        ...         return states + inputs, states + inputs
        >>> outputs, last = wherry.nn.RNN(RunningSum())(wherry.to_tensor([[[1.0], [2.0], [3.0]]]))
        >>> outputs.tolist(), last.tolist()
        ([[[1.0], [3.0], [6.0]]], [[6.0]])
    """

    @property
    def state_shape(self) -> Any:
        """The shape of a state without the batch axis, or nested lists and tuples of such."""
        raise NotImplementedError(f"{type(self).__name__} must define state_shape")

    @property
    def state_dtype(self) -> Any:
        """The dtype of all the states, or one for each; None for the default dtype."""
        return None

    def get_initial_states(
        self,
        batch_ref: Any,
        shape: Any = None,
        dtype: Any = None,
        init_value: float = 0.0,
        batch_dim_idx: int = 0,
    ) -> Any:
        """Return the states from which a batch starts.

        Args:
            batch_ref: A tensor, or nested ones, whose batch size and device the states take.
            shape: By default, `state_shape`. A shape may begin with -1, for the batch axis.
            dtype: By default, `state_dtype`.
            init_value: What fills the states.
            batch_dim_idx: The batch axis of `batch_ref`.
        """
        while not isinstance(batch_ref, Tensor):
            batch_ref = batch_ref[min(batch_ref) if isinstance(batch_ref, dict) else 0]

        def filled(shape: Any, dtype: Any) -> Any:
            if isinstance(shape, dict):
                each = dtype if isinstance(dtype, dict) else dict.fromkeys(shape, dtype)
                return {key: filled(shape[key], each[key]) for key in shape}
            if shape and isinstance(shape[0], Sequence | dict):
                dtypes = dtype if isinstance(dtype, list | tuple) else [dtype] * len(shape)
                parts = [filled(*pair) for pair in zip(shape, dtypes, strict=True)]
                return parts if isinstance(shape, list) else tuple(parts)
            sizes = shape[1:] if shape and shape[0] == -1 else shape
            state = full([batch_ref.shape[batch_dim_idx], *sizes], init_value, dtype)
            return state if _C.is_symbolic(state) else state.to(batch_ref.place)

        dtype = self.state_dtype if dtype is None else dtype
        return filled(self.state_shape if shape is None else shape, dtype)


class _GatedCell(RNNCellBase):
    """A cell that the C library runs. Its weights are uniform within `1 / sqrt(hidden_size)`.

    An attribute that is False gives a frozen parameter: ones for a weight, zeros for a bias.
    """

    _kind: int

    def __init__(
        self, input_size: int, hidden_size: int, gates: int, width: int, attrs: Sequence[AttrLike]
    ) -> None:
        super().__init__()
        if hidden_size <= 0:
            raise ValueError(
                f"{type(self).__name__}: hidden_size must be positive, not {hidden_size}"
            )
        self.input_size, self.hidden_size = input_size, hidden_size
        rows = gates * hidden_size
        self.weight_ih = self._create([rows, input_size], attrs[0])
        self.weight_hh = self._create([rows, width], attrs[1])
        self.bias_ih = self._create([rows], attrs[2])
        self.bias_hh = self._create([rows], attrs[3])

    def _create(self, shape: list[int], attr: AttrLike) -> Parameter:
        is_bias, bound = len(shape) == 1, self.hidden_size**-0.5
        if attr is not False:
            return self.create_parameter(shape, attr, None, is_bias, Uniform(-bound, bound))
        frozen = self.create_parameter(shape, None, None, is_bias, Constant(float(not is_bias)))
        frozen.stop_gradient = True
        return frozen

    @property
    def state_shape(self) -> Any:
        """The shape of the state, without the batch axis."""
        return (self.hidden_size,)

    @property
    def state_dtype(self) -> DTypeLike:
        """The dtype of the weights."""
        return self.weight_hh.dtype

    def _weights(self) -> list[Any]:
        return [self.weight_ih, self.weight_hh, self.bias_ih, self.bias_hh]

    def _unpack(self, states: Any) -> tuple[Tensor | None, Tensor | None]:
        return states, None

    def _pack(self, h: Tensor, c: Tensor) -> Any:
        return h

    def forward(self, inputs: Tensor, states: Any = None) -> tuple[Tensor, Any]:
        """Return the output and the new states, for `inputs` of shape [batch, input_size]."""
        h, c = _C.rnn_cell(self._kind, self._weights(), inputs, *self._unpack(states))
        return h, self._pack(h, c)

    def _scan(
        self, inputs: Tensor, states: Any, lengths: Tensor | None, *flags: bool
    ) -> tuple[Tensor, Any]:
        """Run all the steps in one call. The flags are those of `_C.rnn`."""
        if (watch := modes.state.watch_layer) is not None:
            watch(self)
        y, h, c = _C.rnn(
            self._kind, self._weights(), inputs, *self._unpack(states), lengths, *flags
        )
        return y, self._pack(h, c)


class SimpleRNNCell(_GatedCell):
    """One step of Elman's network, `h = activation(x W_ih^T + b_ih + h W_hh^T + b_hh)`.

    Called as `cell(inputs, states=None)`, with [batch, input_size] and an `h` of
    [batch, hidden_size] that is zeros by default. It returns the new `h` twice, as the output and
    as the state. The parameters `weight_ih`, `weight_hh`, `bias_ih` and `bias_hh` start uniform
    within `1 / sqrt(hidden_size)` of zero.

    Args:
        input_size: The width of `x`.
        hidden_size: The width of `h`.
        activation: "tanh" or "relu".
        weight_ih_attr, weight_hh_attr, bias_ih_attr, bias_hh_attr: A `ParamAttr` or an initializer
            for each. False gives a frozen parameter, of ones for a weight and zeros for a bias.

    Examples:
        >>> cell = wherry.nn.SimpleRNNCell(1, 1, "relu", False, False, False, False)
        >>> output, h = cell(wherry.to_tensor([[2.0]]), wherry.to_tensor([[10.0]]))
        >>> h.tolist()
        [[12.0]]
    """

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        activation: str = "tanh",
        weight_ih_attr: AttrLike = None,
        weight_hh_attr: AttrLike = None,
        bias_ih_attr: AttrLike = None,
        bias_hh_attr: AttrLike = None,
        name: str | None = None,
    ) -> None:
        if activation not in ("tanh", "relu"):
            raise ValueError(
                f"SimpleRNNCell: activation must be 'tanh' or 'relu', not {activation!r}"
            )
        attrs = weight_ih_attr, weight_hh_attr, bias_ih_attr, bias_hh_attr
        super().__init__(input_size, hidden_size, 1, hidden_size, attrs)
        self.activation = activation
        self._kind = constants.CELL_TANH if activation == "tanh" else constants.CELL_RELU


class GRUCell(_GatedCell):
    """One step of the gated recurrent unit of Cho et al. (2014).

    With `a = x W_ih^T + b_ih` and `b = h W_hh^T + b_hh`, each cut into parts for r, z and n::

        r = sigmoid(a_r + b_r)
        z = sigmoid(a_z + b_z)
        n = tanh(a_n + r * b_n)
        h = z * h + (1 - z) * n

    Called as `cell(inputs, states=None)`, with [batch, input_size] and an `h` of
    [batch, hidden_size] that is zeros by default. It returns the new `h` twice, as the output and
    as the state.

    Args:
        input_size: The width of `x`.
        hidden_size: The width of `h`. Each parameter has three times as many rows.
        weight_ih_attr, weight_hh_attr, bias_ih_attr, bias_hh_attr: As in `SimpleRNNCell`.

    Examples:
        >>> zeros = wherry.nn.initializer.Constant(0.0)  # so z is 1/2 and n is 0
        >>> cell = wherry.nn.GRUCell(1, 1, zeros, zeros, zeros, zeros)
        >>> output, h = cell(wherry.ones([1, 1]), wherry.to_tensor([[8.0]]))
        >>> round(h.item(), 2)
        4.0
    """

    _kind = constants.CELL_GRU

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        weight_ih_attr: AttrLike = None,
        weight_hh_attr: AttrLike = None,
        bias_ih_attr: AttrLike = None,
        bias_hh_attr: AttrLike = None,
        name: str | None = None,
    ) -> None:
        attrs = weight_ih_attr, weight_hh_attr, bias_ih_attr, bias_hh_attr
        super().__init__(input_size, hidden_size, 3, hidden_size, attrs)


class LSTMCell(_GatedCell):
    """One step of long short-term memory, whose states are the pair `(h, c)`.

    With `x W_ih^T + b_ih + h W_hh^T + b_hh` cut into the parts i, f, g and o::

        c = sigmoid(f) * c + sigmoid(i) * tanh(g)
        h = sigmoid(o) * tanh(c)

    Called as `cell(inputs, states=None)`, with [batch, input_size] and two states of
    [batch, hidden_size] that are zeros by default. It returns `h, (h, c)`.

    Args:
        input_size: The width of `x`.
        hidden_size: The width of `c`. Each of the four parameters has four times as many rows.
        weight_ih_attr, weight_hh_attr, bias_ih_attr, bias_hh_attr: As in `SimpleRNNCell`.
        proj_size: Unless 0, the width of `h`, which is then multiplied by `weight_ho`,
            [hidden_size, proj_size]. It must be below `hidden_size`.

    Examples:
        >>> zeros = wherry.nn.initializer.Constant(0.0)  # so each gate is 1/2 and g is 0
        >>> cell = wherry.nn.LSTMCell(1, 1, zeros, zeros, zeros, zeros)
        >>> states = wherry.zeros([1, 1]), wherry.to_tensor([[8.0]])
        >>> output, (h, c) = cell(wherry.ones([1, 1]), states)
        >>> round(c.item(), 2), round(h.item(), 2)
        (4.0, 0.5)
    """

    _kind = constants.CELL_LSTM

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        weight_ih_attr: AttrLike = None,
        weight_hh_attr: AttrLike = None,
        bias_ih_attr: AttrLike = None,
        bias_hh_attr: AttrLike = None,
        proj_size: int = 0,
        name: str | None = None,
    ) -> None:
        if proj_size and not 0 < proj_size < hidden_size:
            raise ValueError(
                f"LSTMCell: proj_size must be from 0 to below hidden_size ({hidden_size}), not "
                f"{proj_size}"
            )
        attrs = weight_ih_attr, weight_hh_attr, bias_ih_attr, bias_hh_attr
        super().__init__(input_size, hidden_size, 4, proj_size or hidden_size, attrs)
        self.proj_size = proj_size
        if proj_size:
            self.weight_ho = self._create([hidden_size, proj_size], weight_hh_attr)

    @property
    def state_shape(self) -> Any:
        """The shapes of `h` and `c`, without the batch axis."""
        return (self.proj_size or self.hidden_size,), (self.hidden_size,)

    def _weights(self) -> list[Any]:
        return [*super()._weights(), self.weight_ho if self.proj_size else None]

    def _unpack(self, states: Any) -> tuple[Tensor | None, Tensor | None]:
        if states is not None and len(states) != 2:
            raise ValueError(f"LSTMCell: states must be the pair (h, c), not {len(states)} items")
        h, c = (None, None) if states is None else states
        return h, c

    def _pack(self, h: Tensor, c: Tensor) -> Any:
        return h, c
