/* Programs: operations recorded once, then optimised, run many times, saved and loaded.
 *
 * While a thread has a current program, every operation checks its operands and is appended there
 * instead of running. Its result is a variable: a tensor with a dtype and a shape but no data. A
 * tensor made earlier, a parameter say, is captured by the program and read at each run.
 * wh_gradients and the optimizer steps append their operations like any other. */
#ifndef WHERRY_PROGRAM_H
#define WHERRY_PROGRAM_H

#include "tensor.h"

typedef struct wh_program wh_program;
typedef struct wh_function wh_function;

WH_API wh_program *wh_program_new(void);

/* A copy, in which the variables made so far are valid too. `for_test` leaves out dropout and every
 * update of a captured tensor. */
WH_API wh_program *wh_program_clone(const wh_program *program, bool for_test);

/* No thread may have it as its current program. Accepts NULL. */
WH_API void wh_program_release(wh_program *program);

/* Makes `program` this thread's current one, or with NULL none, and returns the previous one.
 * Only one thread at a time may append to a program. */
WH_API wh_program *wh_set_program(wh_program *program);

/* Variables of the current program that each run is given. A size of -1 may change from run to
 * run, and so may a sparse input's pattern. A later input hides an earlier one of its name. */
WH_API wh_tensor *wh_input(const char *name, wh_dtype dtype, int rank, const int64_t *shape);
WH_API wh_tensor *wh_sparse_input(const char *name, wh_layout layout, wh_dtype dtype,
                                  wh_dtype index_dtype, int sparse_rank, int rank,
                                  const int64_t *shape);

/* Writes a listing as snprintf does, and returns its whole length. */
WH_API size_t wh_program_text(const wh_program *program, char *text, size_t size);

enum { WH_UNOPTIMIZED = 1 };

/* The part of `program` that computes `outputs` or updates a captured tensor, as a function of the
 * named inputs. Later changes to the program do not reach it. */
WH_API wh_function *wh_compile(const wh_program *program, int input_count,
                               const char *const *input_names, int output_count,
                               wh_tensor *const *outputs, unsigned flags);
WH_API void wh_function_release(wh_function *function);

/* Runs it as if its operations were called one by one: they are recorded for gradients, or
 * appended to the current program. Outputs share memory with nothing. Many threads may run one
 * function at once. */
WH_API wh_status wh_function_run(wh_function *function, int input_count, wh_tensor *const *inputs,
                                 int output_count, wh_tensor **outputs);

WH_API int wh_function_input_count(const wh_function *function);
WH_API int wh_function_output_count(const wh_function *function);

/* An input's name, and a variable with its layout, dtype and shape. The function owns both.
 * NULL if there is no such input. */
WH_API const char *wh_function_input_name(const wh_function *function, int input);
WH_API const wh_tensor *wh_function_input(const wh_function *function, int input);

/* Saves the function with its captured tensors, and `notes`, any text or NULL. The file is replaced
 * atomically. A function that updates tensors cannot be saved. */
WH_API wh_status wh_function_save(const wh_function *function, const char *path, const char *notes);

/* Loads the program at `path`, or if that is none, the one at `path` + ".wherry". So it takes the
 * name that Python's jit.save was given. Fails with WH_ERR_IO if there is no such file, and with
 * WH_ERR_VALUE if it is damaged or of a later format. */
WH_API wh_function *wh_function_load(const char *path);

/* The notes that a loaded function was saved with; otherwise "". */
WH_API const char *wh_function_notes(const wh_function *function);

#endif
