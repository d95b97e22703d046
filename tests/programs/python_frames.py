"""usage: python_frames.py MPI_LIBRARY calls|samples. It needs only the standard library, so any Python can run it."""
import ctypes
import json
import os
import random
import sys
import threading
import time

mpi = ctypes.CDLL(sys.argv[1], ctypes.RTLD_GLOBAL)
libc = ctypes.CDLL("libc.so.6")
WORLD, THREAD_SERIALIZED = 0x44000000, 2  # MPICH's
seen = []


def barrier():
    """Notes the stack as Python sees it, outermost first."""
    stack, frame = [], sys._getframe(1)
    while frame:
        code = frame.f_code
        file = code.co_filename if code.co_filename.startswith("<") else os.path.realpath(code.co_filename)
        stack.insert(0, (getattr(code, "co_qualname", code.co_name), file, frame.f_lineno, code.co_firstlineno))
        frame = frame.f_back
    seen.append(stack)
    mpi.MPI_Barrier(WORLD)
    return 0


class Gitter:
    def __init__(self):
        barrier()

    @property
    def größe(self):
        return barrier()

    def 步骤(self):
        for _ in range(2):
            yield barrier()


def recurse(depth):
    return recurse(depth - 1) if depth else barrier()


def sort_with(compare, count):
    numbers = (ctypes.c_int * count)()
    callback = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)(compare)
    libc.qsort(numbers, count, ctypes.sizeof(ctypes.c_int), callback)


def scattered_calls(chance):
    """Long gaps, long lines and jumps back take the rare forms of each line table."""
    statements = ["barrier()", "x = [" + "len(''), " * 70 + "barrier()]", "for _ in 'ab':\n\n        barrier()",
                  "max(barrier(),\n" + "\n" * 200 + "barrier())", "(barrier\n(\n))",
                  "try: 1 / 0\n    except Exception: barrier()\n    finally: barrier()"]
    body = ["\n" * chance.choice([0, 1, 2, 3, 40, 130, 5000]) + "    " + chance.choice(statements) for _ in range(60)]
    return "def scattered():\n" + "\n".join(body) + "\nscattered()"


def calls():
    for _ in range(100):  # until the interpreter has specialized it
        grid = Gitter()
    grid.größe
    sum(grid.步骤())
    [barrier() for _ in range(2)]
    sorted([1, 2], key=lambda _: barrier())
    recurse(300)
    sort_with(lambda *_: barrier(), 2)
    for name in "relative_ü.py", "🐍.py":
        open(name, "w").close()
        exec(compile(scattered_calls(random.Random(name)), name, "exec"))
    for number in range(100, 200):  # each gets the addresses of one before
        space = {"barrier": barrier}
        exec(f"def made_{number}(): barrier()\nmade_{number}()", space)
        space.clear()
    thread = threading.Thread(target=recurse, args=[2])
    thread.start()
    thread.join()
    with open("seen.json", "w") as file:
        json.dump(seen, file)


def interpret():
    return sum([number * number for number in range(2000)])


def fill(buffer=ctypes.create_string_buffer(1 << 20)):
    libc.memset(buffer, 1, len(buffer))


def compare(*_):
    return interpret() * 0


def repeat(seconds, *steps):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        for step in steps * 10:
            step()


def come_and_go():
    """Code, frames and thread states are freed under the reader."""
    exec("def deep(n): return n and deep(n - 1)\ndeep(500)", {})
    thread = threading.Thread(target=interpret)
    thread.start()
    thread.join()


def samples():
    repeat(0.3, interpret, fill)
    repeat(0.1, lambda: sort_with(compare, 8))
    repeat(0.1, come_and_go)
    thread = threading.Thread(target=repeat, args=[0.6, interpret])
    thread.start()
    thread.join()


mpi.MPI_Init_thread(None, None, THREAD_SERIALIZED, ctypes.byref(ctypes.c_int()))
globals()[sys.argv[2]]()
mpi.MPI_Finalize()
