/* Elementwise work and copies. Small work runs on the general kernel of its compute dtype, which
 * keeps the number of compilations low; large work gets a kernel of its own form. */
#include "accel/content.h"

enum { SPECIALISED_FROM = 1 << 15 };

/* The axes of the result, with those merged that every operand steps evenly across. */
typedef struct {
    int rank;
    int64_t shape[WH_MAX_RANK];
    int64_t strides[WH_MAP_OPERANDS][WH_MAX_RANK];
} axes;

static void merge_axes(axes *a, int count, const wh_tensor *const *operands)
{
    const wh_tensor *out = operands[count - 1];
    a->rank = 0;
    for (int d = 0; d < out->rank; d++) {
        if (out->shape[d] == 1)
            continue;
        bool even = a->rank > 0;
        for (int i = 0; i < count; i++) {
            int own = d + operands[i]->rank - out->rank;
            int64_t stride =
                own >= 0 && operands[i]->shape[own] != 1 ? operands[i]->strides[own] : 0;
            even = even && a->strides[i][a->rank - 1] == stride * out->shape[d];
            a->strides[i][a->rank] = stride;
        }
        for (int i = 0; even && i < count; i++)
            a->strides[i][a->rank - 1] = a->strides[i][a->rank];
        if (even)
            a->shape[a->rank - 1] *= out->shape[d];
        else
            a->shape[a->rank++] = out->shape[d];
    }
}

static int mode_of(const wh_tensor *x, const wh_tensor *out, bool written)
{
    if (!written && wh_is_immediate(x))
        return WH_IMMEDIATE;
    return wh_elements(x) == wh_elements(out) && wh_is_contiguous(x) ? WH_CONTIGUOUS : WH_STRIDED;
}

/* Fills the operands' part of the form and the words, if there is room. */
static wh_status describe(wh_map_arguments *m, const wh_tensor *const *operands, wh_dtype compute,
                          bool *fits)
{
    wh_map_form *form = &m->form;
    int count = form->input_count + 1;
    int strided = 0;
    int immediate = 0;
    for (int i = 0; i < count; i++) {
        form->modes[i] = (uint8_t)mode_of(operands[i], operands[count - 1], i == count - 1);
        form->dtypes[i] = (uint8_t)(form->modes[i] == WH_IMMEDIATE ? compute : operands[i]->dtype);
        strided += form->modes[i] == WH_STRIDED;
        immediate += form->modes[i] == WH_IMMEDIATE;
    }
    axes a;
    a.rank = 0;
    if (strided)
        merge_axes(&a, count, operands);
    *fits = (3 + strided) * a.rank + 2 * immediate <= WH_MAP_WORDS;
    form->rank = (uint8_t)a.rank;
    int64_t *word = m->words;
    for (int d = 0; *fits && d < a.rank; d++, word += 3) {
        wh_divisor divisor = wh_divisor_of(a.shape[d]);
        memcpy(word, &divisor, sizeof divisor);
    }
    for (int i = 0; *fits && i < count; i++) {
        form->starts[i] = (uint8_t)(word - m->words);
        for (int d = 0; form->modes[i] == WH_STRIDED && d < a.rank; d++)
            *word++ = a.strides[i][d];
        if (form->modes[i] == WH_IMMEDIATE) {
            wh_bits bits;
            WH_TRY(wh_bits_of(operands[i], compute, &bits));
            memcpy(word, &bits, sizeof bits);
            word += 2;
        }
    }
    return WH_OK;
}

/* Packs the strided inputs in the shape of the result, for a call with too many strides. */
static wh_status pack_inputs(const wh_device *device, const wh_map_form *form,
                             const wh_tensor **operands)
{
    const wh_tensor *out = operands[form->input_count];
    for (int i = 0; i < form->input_count; i++) {
        if (form->modes[i] != WH_STRIDED)
            continue;
        wh_tensor *contiguous =
            wh_adopt(wh_tensor_new_on(device, operands[i]->dtype, out->rank, out->shape));
        WH_TRY(contiguous ? wh_copy_on(device, contiguous, operands[i]) : wh_failure());
        operands[i] = contiguous;
    }
    return WH_OK;
}

static bool may_be_zero(const wh_call *call, int operand)
{
    wh_bits bits;
    return operand >= call->in_count || !wh_is_immediate(call->in[operand]) ||
           wh_bits_of(call->in[operand], WH_INT64, &bits) || !bits.low;
}

/* True if a step may divide an integer by 0. */
static bool set_steps(wh_map_form *form, const wh_call *call)
{
    const int64_t single[] = {call->variant, call->out[0]->dtype, 0, call->in_count > 1,
                              call->in_count - 1};
    const int64_t *attr = call->variant == WH_F_NONE ? call->attr : single;
    bool divides = false;
    form->step_count = (uint8_t)(call->variant == WH_F_NONE ? call->attr_count / WH_STEP_ATTRS : 1);
    for (int s = 0; s < form->step_count; s++) {
        for (int i = 0; i < WH_STEP_ATTRS; i++)
            form->steps[s][i] = (uint8_t)*attr++;
        divides |=
            call->compute == WH_INT64 &&
            (form->steps[s][0] == WH_F_remainder || form->steps[s][0] == WH_F_floor_divide) &&
            may_be_zero(call, form->steps[s][3]);
    }
    return divides;
}

static wh_status map(const wh_call *call)
{
    const wh_tensor *out = call->out[0];
    wh_map_arguments m = {.count = wh_elements(out), .form.input_count = (uint8_t)call->in_count};
    if (m.count == 0)
        return WH_OK;
    const wh_tensor *operands[WH_MAP_OPERANDS];
    for (int i = 0; i <= call->in_count; i++)
        operands[i] = i < call->in_count ? call->in[i] : out;
    bool fits = false;
    WH_TRY(describe(&m, operands, call->compute, &fits));
    if (!fits) {
        WH_TRY(pack_inputs(call->place, &m.form, operands));
        WH_TRY(describe(&m, operands, call->compute, &fits));
    }
    const wh_tensor *buffers[WH_MAX_POINTERS] = {out};
    wh_check check = {.has_passed = true};
    WH_TRY(set_steps(&m.form, call) ? wh_begin_check(WH_KERNEL_map, call, &check) : WH_OK);
    buffers[1] = check.flag;
    for (int i = 0; i < call->in_count; i++) {
        WH_TRY(wh_need_dtype_on(call->place, (wh_dtype)m.form.dtypes[i]));
        buffers[2 + i] = m.form.modes[i] == WH_IMMEDIATE ? NULL : operands[i];
    }
    wh_variant variant = {WH_SOURCE_map, call->compute, 1,
                          m.count >= SPECIALISED_FROM ? &m.form : NULL};
    WH_TRY(WH_RUN(call->place, &variant, variant.form ? wh_streaming_threads(m.count) : m.count,
                  ((wh_buffers){2, buffers, WH_MAX_POINTERS}), m));
    bool failed = false;
    WH_TRY(wh_end_check(&check, &failed));
    return failed ? wh_fail_division() : WH_OK;
}

wh_status wh_accel_map(const wh_call *call)
{
    const wh_tensor *x = call->in[0];
    const wh_tensor *out = call->out[0];
    if (call->variant == WH_F_cast && x->dtype == out->dtype)
        return x->storage == out->storage ? WH_OK : wh_accel_copy(call);
    if (call->variant != WH_F_cast || !wh_is_immediate(x) || wh_elements(x) == 0)
        return map(call);
    /* The host casts a number, which may be a double that the device cannot hold. */
    wh_bits bits;
    WH_TRY(wh_bits_of(x, out->dtype, &bits));
    return wh_copy_on(call->place, out, WH_AROUND(out->dtype, &bits));
}

static wh_dtype raw_dtype(wh_dtype dtype)
{
    static const wh_dtype by_size[] = {
        [1] = WH_UINT8, [2] = WH_INT16, [4] = WH_INT32, [8] = WH_INT64, [16] = WH_COMPLEX128};
    return by_size[wh_dtype_size(dtype)];
}

wh_status wh_map_bits(const wh_device *device, wh_formula formula, const wh_tensor *out, int count,
                      const wh_tensor *const *operands)
{
    wh_tensor views[4];
    wh_tensor *pointers[4];
    for (int i = 0; i <= count; i++) {
        const wh_tensor *x = i < count ? operands[i] : out;
        pointers[i] = memcpy(&views[i], x, sizeof *x);
        views[i].dtype = raw_dtype(x->dtype);
    }
    return map(&(wh_call){.in = pointers,
                          .in_count = count,
                          .out = pointers + count,
                          .variant = (int)formula,
                          .compute = wh_compute_dtype(raw_dtype(out->dtype)),
                          .place = device});
}

wh_status wh_accel_copy(const wh_call *call)
{
    const wh_tensor *x = call->in[0];
    const wh_tensor *out = call->out[0];
    int64_t count = wh_elements(out);
    if (count == 0 || mode_of(x, out, false) != WH_CONTIGUOUS || !wh_is_contiguous(out))
        return wh_map_bits(call->place, WH_F_cast, out, 1, &x);
    wh_accelerator *a = wh_accelerator_of(call->place);
    wh_pointer pointers[2];
    WH_TRY(wh_find_pointers(call->place, WH_BUFFERS(1, out, x), pointers));
    return a->driver->copy(a, pointers[0], pointers[1], (size_t)count * wh_dtype_size(x->dtype));
}
