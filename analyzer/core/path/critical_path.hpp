// The chain of work that made the run as long as it was.
#pragma once

#include "analyzer/core/waits/waits.hpp"

namespace analyzer {

/// Its parts are in Thread::critical_path, and tile this interval.
struct CriticalPath {
    Interval interval;
};

/// Collective. Walks back from where the last rank enters MPI_Finalize, or from the last event if not all ranks get
/// there. At the end of a wait it moves to the thread that ended the wait, at a fork from the worker to the
/// master, and it stops at the end of MPI_Init.
///
/// Keeps the part inside the trace's window, and then cuts the waits to that window too.
CriticalPath find_critical_path(Trace& trace, const Waits& waits);

}  // namespace analyzer
