// The chain of work that made the run as long as it was.
#pragma once

#include "analyzer/model/trace.hpp"

namespace analyzer {

/// Collective. Walks back from where the last rank enters MPI_Finalize, or from the last event if not all ranks get
/// there. At the end of a wait it moves to the thread that ended the wait, at a fork from the worker to the
/// master, and it stops at the end of MPI_Init.
///
/// Fills Thread::critical_path with the part inside the trace's window, and returns the interval which that tiles.
Interval find_critical_path(Trace& trace);

}  // namespace analyzer
