/* A call from the program to the recorder's trigger plugins, with a name and a number.
 *
 *     MPIRECORD_TRIGGER("residual", norm);
 *
 * The macro needs no library to link, and does nothing unless a plugin asks for that name. It always evaluates its
 * arguments. The name is copied. */
#ifndef MPIRECORD_TRIGGER_H
#define MPIRECORD_TRIGGER_H

#ifdef __cplusplus
extern "C" {
#endif

/* For programs that link -lmpirecord, and for other languages. A null `value` is 0. */
void mpirecord_trigger(const char* name, const double* value);

static void mpirecord_trigger_if_loaded(const char* name, const double* value)
    __attribute__((weakref("mpirecord_trigger"), unused));

__attribute__((unused, no_instrument_function)) static void mpirecord_trigger_with(const char* name, double value) {
    if (mpirecord_trigger_if_loaded) mpirecord_trigger_if_loaded(name, &value);
}

#define MPIRECORD_TRIGGER(name, value) mpirecord_trigger_with(name, value)

#ifdef __cplusplus
}
#endif

#endif
