/* Named sections: parts of a program that the report treats as regions of their own.
 *
 *     MPIRECORD_SECTION_BEGIN("solve");
 *     ...
 *     MPIRECORD_SECTION_END("solve");
 *
 * The macros need no library to link, and do nothing unless the recorder is loaded. A section ends on the thread
 * that began it. Sections may nest, overlap and outlive the function that began them. The name is copied. */
#ifndef MPIRECORD_SECTIONS_H
#define MPIRECORD_SECTIONS_H

#ifdef __cplusplus
extern "C" {
#endif

/* For programs that link -lmpirecord, and for other languages. */
void mpirecord_section_begin(const char* name);
void mpirecord_section_end(const char* name);

static void mpirecord_begin_if_loaded(const char* name) __attribute__((weakref("mpirecord_section_begin"), unused));
static void mpirecord_end_if_loaded(const char* name) __attribute__((weakref("mpirecord_section_end"), unused));

#define MPIRECORD_SECTION_BEGIN(name) (mpirecord_begin_if_loaded ? mpirecord_begin_if_loaded(name) : (void)0)
#define MPIRECORD_SECTION_END(name) (mpirecord_end_if_loaded ? mpirecord_end_if_loaded(name) : (void)0)

#ifdef __cplusplus
}
#endif

#endif
