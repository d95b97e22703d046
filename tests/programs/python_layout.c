/* Prints the row of pmpi/python/layouts.cpp for the Python whose headers it is compiled with. */
#define Py_BUILD_CORE
#include <Python.h>
#include <frameobject.h>
#include <stddef.h>
#include <stdio.h>

#include "internal/pycore_interp.h"
#include "internal/pycore_runtime.h"
#if PY_MINOR_VERSION >= 14
#include "internal/pycore_interpframe.h"
#elif PY_MINOR_VERSION >= 11
#include "internal/pycore_frame.h"
#endif

#define AT(name, type, member) printf(".%s = %zu, ", name, offsetof(type, member))
#define SIZE(name, type) printf(".%s = %zu, ", name, sizeof(type))

int main(void) {
    printf("{.minor = %d, .threads = {", PY_MINOR_VERSION);
#if PY_MINOR_VERSION >= 13
    AT("interpreters", _Py_DebugOffsets, runtime_state.interpreters_head);
    AT("next_interpreter", _Py_DebugOffsets, interpreter_state.next);
    AT("first", _Py_DebugOffsets, interpreter_state.threads_head);
    AT("next", _Py_DebugOffsets, thread_state.next);
    AT("id", _Py_DebugOffsets, thread_state.native_thread_id);
    AT("frame", _Py_DebugOffsets, thread_state.current_frame);
#else
    AT("interpreters", _PyRuntimeState, interpreters.head);
    AT("next_interpreter", PyInterpreterState, next);
#if PY_MINOR_VERSION >= 11
    AT("first", PyInterpreterState, threads.head);
    AT("next", PyThreadState, next);
    AT("id", PyThreadState, native_thread_id);
    AT("frame", PyThreadState, cframe);
    printf("}, .cframe = {");
    AT("frame", _PyCFrame, current_frame);
    AT("previous", _PyCFrame, previous);
#else
    AT("first", PyInterpreterState, tstate_head);
    AT("next", PyThreadState, next);
    AT("id", PyThreadState, thread_id);
    AT("frame", PyThreadState, frame);
#endif
#endif

    printf("}, .frame = {");
#if PY_MINOR_VERSION <= 10
    AT("previous", PyFrameObject, f_back);
    AT("code", PyFrameObject, f_code);
    AT("instruction", PyFrameObject, f_lasti);
#else
    AT("previous", _PyInterpreterFrame, previous);
#if PY_MINOR_VERSION <= 12
    AT("code", _PyInterpreterFrame, f_code);
    AT("instruction", _PyInterpreterFrame, prev_instr);
#else
    AT("code", _PyInterpreterFrame, f_executable);
    AT("instruction", _PyInterpreterFrame, instr_ptr);
#endif
#if PY_MINOR_VERSION == 11
    AT("entry", _PyInterpreterFrame, is_entry);
#else
    AT("entry", _PyInterpreterFrame, owner);
#endif
#endif

    printf("}, .code = {");
    AT("file", PyCodeObject, co_filename);
    AT("first_line", PyCodeObject, co_firstlineno);
#if PY_MINOR_VERSION == 9
    AT("lines", PyCodeObject, co_lnotab);
#else
    AT("lines", PyCodeObject, co_linetable);
#endif
#if PY_MINOR_VERSION <= 10
    AT("name", PyCodeObject, co_name);
    SIZE("size", PyCodeObject);
#else
    AT("name", PyCodeObject, co_qualname);
    AT("size", PyCodeObject, co_code_adaptive);
    AT("first_traceable", PyCodeObject, _co_firsttraceable);
#endif

    printf("}, .text = {");
    SIZE("ascii", PyASCIIObject);
    SIZE("compact", PyCompactUnicodeObject);
    printf("}},\n");
    return 0;
}
