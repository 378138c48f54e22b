"""Shapes, parts and contractions give Paddle's results and gradients."""

from comparison import same_as_paddle

WRITES_THROUGH = """
    a = paddle.zeros([2, 4])
    {}.fill_(1.0)
    a.sum()
"""

test_axes = same_as_paddle(
    "x(2, 3, 4).permute(2, 0, 1), paddle.permute(x(2, 3), dims=[1, 0])",
    "x(2, 3, 4).moveaxis([0, 1], [-1, 0]), x(2, 3, 4).moveaxis(2, 0)",
    "x(2, 3, 4).swapaxes(0, -1), paddle.swapdims(x(2, 3), dim0=0, dim1=1)",
    "paddle.swapaxes(x(2, 3), axis0=0, axis1=1), x(2, 3, 4).matrix_transpose(), x(2, 3).ravel()",
    "x(2, 6).unflatten(1, [-1, 3]), x(4, 2).unflatten(dim=0, sizes=(2, 2))",
    "x(2, 6).view(3, -1), x(2, 6).view([12]), x(2, 6).view_as(data(4, 3))",
    "x(3, 5).narrow(1, -3, 2), x(3, 5).narrow(0, paddle.to_tensor(1), 2)",
    "paddle.crop(x(3, 4), [2, -1], [1, 1]), paddle.crop(x(3, 4), paddle.to_tensor([1, 2]))",
    "x(2, 3).flip(1), paddle.flip(x(2, 3), [0, -1]), paddle.reverse(x(3), [0])",
    "x(2, 3).roll(2), x(2, 3).roll([-1, 7], [0, 1]), paddle.roll(x(2, 3), shifts=1, dims=1)",
    "[x(2, 3, 2).rot90(k, [1, 0]) for k in range(-1, 5)]",
    "x(2, 3).tile([2, 1, 2]), x(2, 3).tile([2]), x().tile([3]), x(2).tile([1]), x(2).repeat(2, 2)",
    "data(2, 3).tile([0, 1]), ints(5, 2).tile(paddle.to_tensor([2, 2]))",
    "x(2, 3).repeat_interleave(2), x(2, 3).repeat_interleave(3, -1), x(2, 5).unfold(1, 2, 2)",
    "x(2, 3).repeat_interleave(paddle.to_tensor([2, 0, 3]), dim=1, output_size=5)",
    "x(3, 1).expand_as(data(2, 3, 2)), x(3, 1).broadcast_to([2, -1, 2])",
    "paddle.broadcast_tensors([x(3, 1), x(2, 1, 2), x(1)])",
    "paddle.broadcast_shape([-1, 1, 1], [3, 1]), paddle.broadcast_shapes([2, 1], [0], [])",
    "paddle.meshgrid(x(2), x(3), x(1)), paddle.meshgrid([x(2), x(3), x(4)], indexing='xy')",
    "paddle.atleast_1d(x(), 2.0), paddle.atleast_2d(x(2)), paddle.atleast_3d(x(), x(2), x(2, 3))",
)

test_parts = same_as_paddle(
    "x(2, 6).chunk(3, 1), paddle.chunk(input=x(4), chunks=2, dim=0)",
    "x(2, 3).unbind(1), x(2, 3).unstack(), paddle.unstack(x(2, 3), -1, 3)",
    "x(7, 2).tensor_split(3), x(2, 5).tensor_split([1, 3], axis=1), x(5).split_with_sizes([2, 3])",
    "x(4).hsplit(2), x(2, 4).hsplit([1]), x(3, 2).vsplit(2), x(1, 2, 4).dsplit(2)",
    "paddle.hstack([x(2), x()]), paddle.hstack([x(2, 1), x(2, 2)]), paddle.vstack([x(2), x(3, 2)])",
    "paddle.dstack([x(2), x(2)]), paddle.column_stack([x(2), x(2, 3)]), paddle.row_stack([x(2)])",
    "paddle.block_diag([x(2, 2), x(3), x()]), paddle.cartesian_prod([x(2), x(3)])",
    "paddle.add_n([x(2, 3), x(2, 3), x(2, 3)]), paddle.add_n(x(2))",
    "paddle.cat([x(2, 1), x(2, 2)], dim=1), paddle.concatenate([x(1), x(2)])",
    *map(
        WRITES_THROUGH.format,
        """a.chunk(2)[0] a.unbind()[0] a.unstack()[0] a.broadcast_to([2,4]) a.expand_as(a)
        a.tile([1]) a.flip(0) a.moveaxis(0,1) a.narrow(0,0,1) a.unflatten(1,[2,2]) a.view([8])
        a.tensor_split(2)[0] a.tensor_split([1])[0] paddle.atleast_3d(a) paddle.crop(a,[1,1])
        a.ravel() paddle.add_n([a]) a.split_with_sizes([1,1])[0] a.roll(0)""".split(),  # noqa: SIM905
    ),
)

test_contractions = same_as_paddle(
    "paddle.einsum('bij,jk->bik', x(2, 3, 4), x(4, 2))",
    "paddle.einsum('bhqd, bhkd -> bhqk', x(2, 2, 3, 4), x(2, 2, 5, 4))",
    "paddle.einsum('ij,jk', x(2, 3), x(3, 4)), paddle.einsum('bA', x(2, 3))",
    "paddle.einsum('i,i', x(3), x(3)), paddle.einsum('i,j->ji', x(2), x(3))",
    "paddle.einsum('ii', x(3, 3)), paddle.einsum('iji->ji', x(3, 2, 3))",
    "paddle.einsum('ijk->j', x(2, 3, 4)), paddle.einsum('bi,bi->b', x(2, 3), x(2, 3))",
    "paddle.einsum('...ij,...jk->...ik', x(2, 1, 2, 3), x(3, 3, 2))",
    "paddle.einsum('i...,i->...', x(2, 3, 4), x(2)), paddle.einsum('...ij', x(2, 3, 4))",
    "paddle.einsum('bi,oij,bj->bo', x(2, 3), x(4, 3, 2), x(2, 2))",
    "paddle.einsum('abc,cd,de,b->ea', x(2, 3, 2), x(2, 4), x(4, 3), x(3))",
    "paddle.einsum('ij,ij->', data(3, 4), data(1, 4))",
    "paddle.tensordot(x(2, 3, 4), x(3, 4, 2)), paddle.tensordot(x(2), x(3), 0)",
    "paddle.tensordot(x(2, 3, 4), x(4, 2), [[0, 2], [1, 0]]), x(2, 3).tensordot(x(2, 4), [0])",
    "x(2, 3).tensordot(x(2, 3), [[0, 1], [0]]), x(2, 3).tensordot(x(1, 3), [[0]])",
    "x(2, 3).inner(x(4, 2, 3)), x(3).inner(x(3)), x(2).inner(x()), x(2, 2).outer(x(3))",
    "x(2, 3).kron(x(2, 2)), x(2).kron(x(2, 3)), paddle.vecdot(x(2, 3), x(3))",
    "x(2, 3).mm(x(3, 4)), paddle.mm(x(2, 2, 3), mat2=x(3))",
    "paddle.linalg.multi_dot([x(5, 2), x(2, 5), x(5, 3), x(3)])",
    "paddle.linalg.multi_dot([x(2), x(2, 3), x(3)])",
)

test_in_place = same_as_paddle(
    "a = x(2, 3) * 1; b = a.unsqueeze_(0); a, b is a",
    "a = x(2, 1, 3) * 1; a.squeeze_(1); a.reshape_([3, 2]); a.flatten_(); a.tanh_(); a",
    "a = data(2, 3); a.transpose_([1, 0]); a.t_(); a.cast_('float64'); a",
    "a = x(3, 3) * 1; a.clip_(-1, 1); a.tril_(); a.scale_(2.0, 1.0); a.sigmoid_(); a",
    "a = data(2, 3); a.abs_(); a.sqrt_(); a.cumsum_(1); a.pow_(2.0); paddle.neg_(a); a",
    "a = data(3); a.add_(data(3), alpha=2); a.sub_(data(3), alpha=3); a.mul_(data(3)); a",
    "a = ints(9, 4); a.remainder_(ints(2, 4) + 2); a.bitwise_not_(); a",
    "a = data(4); a.less_than_(data(4)); a",
    "a = data(4); a.logical_not_(); a",
    "x(3).sigmoid(), paddle.add(x(2), other=x(2), alpha=2), paddle.sub(x(2), x(2), alpha=0.5)",
    "paddle.clamp(x(5), -1, 1), paddle.mul(x(2), x(2)), paddle.div(x(2), x(2)), x(2).gt(x(2))",
)
