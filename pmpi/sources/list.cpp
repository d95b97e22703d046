// The one list of the recorder's sources. They are told of each step in this order.
#include "pmpi/counters/counters.hpp"
#include "pmpi/gpu/gpu.hpp"
#include "pmpi/io/file_io.hpp"
#include "pmpi/job/job.hpp"
#include "pmpi/kernel/kernel_events.hpp"
#include "pmpi/logs/printed_text.hpp"
#include "pmpi/mpit/mpi_variables.hpp"
#include "pmpi/names/keeper_link.hpp"
#include "pmpi/openmp/tool.hpp"
#include "pmpi/plugins/plugins.hpp"
#include "pmpi/probing/probes.hpp"
#include "pmpi/processes/processes.hpp"
#include "pmpi/python/python_frames.hpp"
#include "pmpi/regions/regions.hpp"
#include "pmpi/stacks/stacks.hpp"
#include "pmpi/summary/summaries.hpp"
#include "pmpi/waits/blocking_calls.hpp"
#include "pmpi/watch/publisher.hpp"

namespace pmpi {

std::vector<std::unique_ptr<Source>> all_sources(Recorder& recorder) {
    return make_sources<Summaries, KeeperLink, Stacks, FileIo, PrintedText, KernelEvents, python::PythonFrames, Probes,
                        Counters, BlockingCalls, ProgramRegions, Job, MpiVariables, openmp::Tool, gpu::Gpu, Publisher,
                        Plugins, Processes>(recorder);
}

}  // namespace pmpi
