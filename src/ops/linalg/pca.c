/* Randomised principal components (Halko, Martinsson and Tropp, 2011).
 *
 * Every tall matrix here is factored through its small Gram matrix, in double precision, so the
 * only factorisation is a small eigenproblem, and the whole has a gradient. Components below about
 * 1e-7 of the largest are lost to rounding, and come out as zeros. */
#include "ops/sparse/sparse.h"

static wh_tensor *adjoint(wh_tensor *x)
{
    return wh_matrix_transpose(wh_conjugate(x));
}

static wh_status infer_eigenvectors(wh_call *call)
{
    const wh_tensor *x = call->in[0];
    if (x->rank < 2 || !wh_may_equal(x->shape[x->rank - 1], x->shape[x->rank - 2]) ||
        wh_real_dtype(x->dtype) != WH_FLOAT64)
        return wh_fail(WH_ERR_VALUE, "%s of shape %s is not a square matrix of doubles",
                       wh_dtype_name(x->dtype), WH_SHAPE(x));
    return wh_infer_same(call);
}

/* The eigenvectors. It leaves the eigenvalues on its operand's diagonal, so that must be a copy. */
WH_PRIVATE_PRIMITIVE(jacobi, .inputs = 1, .infer = wh_infer_same, .kernel = WH_KERNEL_jacobi);

static wh_tensor *compose_eigenvectors(const wh_call *call)
{
    wh_tensor *matrix = wh_cast(call->in[0], WH_COMPLEX128);
    wh_tensor *vectors = WH_MAP(jacobi, matrix);
    wh_tensor *order = wh_argsort(wh_real(wh_diagonal(matrix, 0, -2, -1)), -1, true);
    return wh_as_dtype(wh_take_along_axis(vectors, wh_unsqueeze(order, -2), -1, true),
                       call->out[0]->dtype);
}

/* A rotation within an eigenspace changes nothing used here, so equal eigenvalues give 0. */
static wh_tensor *eigenvectors_grad(const wh_call *call, wh_tensor *g, int arg)
{
    wh_tensor *v = call->out[0];
    wh_tensor *values = wh_real(wh_sum(wh_multiply(wh_conjugate(v), wh_matmul(call->in[arg], v)), 1,
                                       (int64_t[]){-2}, true));
    wh_tensor *gaps = wh_subtract(values, wh_matrix_transpose(values));
    wh_tensor *apart = wh_greater_than(
        wh_abs(gaps), wh_multiply(wh_max(values, 1, (int64_t[]){-1}, true), wh_scalar(1e-13)));
    wh_tensor *rotations =
        WH_MAP(where, apart,
               wh_divide(wh_matmul(adjoint(v), g), WH_MAP(where, apart, gaps, wh_scalar_int(1))),
               wh_scalar_int(0));
    wh_tensor *slope = wh_matmul(wh_matmul(v, rotations), adjoint(v));
    return wh_multiply(wh_add(slope, adjoint(slope)), wh_scalar(0.5));
}

/* Saved: `eigenvectors` | Hermitian x | | as columns, by falling eigenvalue */
WH_PRIMITIVE(eigenvectors, .inputs = 1, .infer = infer_eigenvectors,
             .compose = compose_eigenvectors, .grads = WH_0, .saves = {WH_0 | WH_OUT},
             .grad = eigenvectors_grad);

/* tall = u diag(s) v^H. */
static wh_tensor *left_vectors(wh_tensor *tall, wh_tensor **s, wh_tensor **v)
{
    wh_tensor *gram = wh_matmul(adjoint(tall), tall);
    *v = WH_MAP(eigenvectors, gram);
    wh_tensor *squares = wh_real(
        wh_sum(wh_multiply(wh_conjugate(*v), wh_matmul(gram, *v)), 1, (int64_t[]){-2}, true));
    wh_tensor *lost = wh_less_equal(
        squares, wh_multiply(wh_narrow(squares, wh_rank(tall) - 1, 0, 1), wh_scalar(1e-14)));
    wh_tensor *roots = wh_sqrt(WH_MAP(where, lost, wh_scalar_int(1), squares));
    *s = WH_MAP(where, lost, wh_scalar_int(0), roots);
    return wh_matmul(tall, WH_MAP(where, lost, wh_scalar_int(0), wh_divide(*v, roots)));
}

typedef struct {
    wh_tensor *x;
    bool center;
} problem;

/* Starts `scope` anew with only `tall` in it, so that at most two tall matrices live at once. */
static wh_tensor *keep_only(wh_scope *scope, wh_tensor *tall)
{
    wh_retain(tall);
    wh_scope_end(*scope, NULL);
    *scope = wh_scope_begin();
    return wh_adopt(tall);
}

static wh_tensor *orthonormal(wh_scope *scope, wh_tensor *tall)
{
    wh_tensor *s = NULL;
    wh_tensor *v = NULL;
    tall = keep_only(scope, tall);
    return keep_only(scope, tall ? left_vectors(tall, &s, &v) : NULL);
}

/* x^H basis. The basis is already centred, so `x` need not be. */
static wh_tensor *adjoint_times(const problem *p, wh_tensor *basis)
{
    return adjoint(wh_matmul(adjoint(basis), p->x));
}

static wh_tensor *range_of(const problem *p, int64_t q, int64_t niter)
{
    wh_scope scope = wh_scope_begin();
    wh_tensor *rows =
        wh_zero_rows(wh_broadcast(wh_on_device_of(wh_scalar(0), p->x), 2, (int64_t[]){1, q}),
                     wh_axes_size(wh_shape_view(p->x), WH_AXIS(p->x->rank - 1)));
    wh_tensor *tall = wh_as_dtype(wh_random_normal_like(rows), p->x->dtype);
    for (int64_t i = 0; tall && i <= niter; i++) {
        if (i > 0)
            tall = orthonormal(&scope, adjoint_times(p, tall));
        tall = keep_only(&scope, wh_matmul(p->x, tall));
        if (p->center)
            tall = wh_subtract(tall, wh_mean(tall, 1, (int64_t[]){-2}, true));
        tall = orthonormal(&scope, tall);
    }
    return wh_scope_end(scope, tall);
}

enum { BASIS, RIGHT, SINGULAR, ROTATION, FACTORS };

/* The centred matrix is about BASIS TURN diag(SIZES) RIGHT^H, with the basis in `dtype`. Each scope
 * ends as soon as its tall matrices are no longer needed. */
static wh_status factor(const problem *p, int64_t q, int64_t niter, wh_dtype dtype,
                        wh_tensor *factors[FACTORS])
{
    wh_scope outer = wh_scope_begin();
    wh_scope inner = wh_scope_begin();
    wh_tensor *basis = range_of(p, q, niter);
    wh_tensor *parts[] = {wh_as_dtype(basis, dtype), basis ? adjoint_times(p, basis) : NULL};
    wh_status status = wh_leave_with(inner, parts[0] && parts[1] ? WH_OK : wh_failure(), 2, parts);
    factors[BASIS] = parts[0];
    if (status == WH_OK)
        factors[RIGHT] = left_vectors(parts[1], &factors[SINGULAR], &factors[ROTATION]);
    return wh_leave_with(outer, factors[RIGHT] ? WH_OK : wh_failure(), FACTORS, factors);
}

static wh_status pca(wh_tensor *x, int64_t q, bool center, int64_t niter, wh_tensor **results)
{
    if (!x)
        return wh_failure();
    if (x->rank < 2)
        return wh_fail(WH_ERR_VALUE, "x must be a matrix, but has shape %s", WH_SHAPE(x));
    int64_t most = wh_min64(wh_size(x, -1), wh_size(x, -2));
    if (q < 0 || (most >= 0 && q > most) || niter < 0)
        return wh_fail(WH_ERR_VALUE,
                       "q (%" PRId64
                       ") must be from 0 to the smaller size of shape %s, and niter (%" PRId64
                       ") not negative",
                       q, WH_SHAPE(x), niter);
    wh_dtype dtype = wh_kind_of(x->dtype) < WH_KIND_FLOAT ? WH_FLOAT32 : x->dtype;
    problem p = {wh_cast(x, wh_promote(dtype, WH_FLOAT64)), center};
    wh_tensor *f[FACTORS] = {NULL};
    wh_dtype compute = wh_compute_dtype(dtype);
    WH_TRY(p.x ? factor(&p, q, niter, compute, f) : wh_failure());
    results[0] = wh_as_dtype(wh_matmul(f[BASIS], wh_as_dtype(f[ROTATION], compute)), dtype);
    results[1] = wh_as_dtype(wh_drop_axes(f[SINGULAR], WH_AXIS(x->rank - 2)), wh_real_dtype(dtype));
    results[2] = wh_as_dtype(f[RIGHT], dtype);
    return results[0] && results[1] && results[2] ? WH_OK : wh_failure();
}

wh_status wh_pca_lowrank(wh_tensor *x, int64_t q, bool center, int64_t niter, wh_tensor *results[3])
{
    WH_OPERATION_INTO("pca_lowrank", 3, results, pca(x, q, center, niter, results));
}
