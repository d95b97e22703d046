// The names that the recorder writes and the analyzer reads. docs/trace-format.md gives their meaning.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace otf2writer::names {

inline constexpr const char* creator = "mpirecord";
inline constexpr const char* archive = "trace";

/// The version of these conventions, stored in the archive property `format_property`.
inline constexpr int format_version = 1;
inline constexpr const char* format_property = "MPIRECORD::FORMAT";

/// A region's source file says what kind of region it is.
namespace source_file {
inline constexpr std::string_view mpi = "MPI";
inline constexpr std::string_view kernel = "KERNEL";
inline constexpr std::string_view section = "SECTION";
inline constexpr std::string_view probe = "PROBE";
inline constexpr std::string_view program = "PROGRAM";  // its description and canonical name are the whole path
}  // namespace source_file

/// Stands between an OpenMP construct and its place, in the name of its region.
inline constexpr std::string_view construct_place = " @";

namespace attribute {
inline constexpr std::string_view call_site = "CALL_SITE";        // STRING: a CodeAddress, on Enter
inline constexpr std::string_view call_count = "CALL_COUNT";      // UINT64: failed polls in the region, on Leave
inline constexpr std::string_view call_time = "CALL_TIME";        // UINT64: nanoseconds inside them, on Leave
inline constexpr std::string_view unfinished = "UNFINISHED";      // UINT8: on a Leave that the program never reached
inline constexpr std::string_view peer = "PEER";                  // UINT32: rank in the communicator, or `any`
inline constexpr std::string_view tag = "TAG";                    // UINT32: or `any`
inline constexpr std::string_view communicator = "COMMUNICATOR";  // COMM
inline constexpr std::string_view duration = "DURATION";          // UINT64: nanoseconds that a kernel note tells of
inline constexpr std::string_view age = "AGE";        // UINT64: nanoseconds from their end to the note; 0 if absent
inline constexpr std::string_view cpu = "CPU";        // UINT64
inline constexpr std::string_view bytes = "BYTES";    // UINT64
inline constexpr std::string_view offset = "OFFSET";  // UINT64: of the first byte, in its TCP stream
inline constexpr std::string_view action = "ACTION";  // UINT64: of a probe: 0 counts, 1 times, 2 reads counters
inline constexpr std::string_view call_stack = "CALL_STACK";          // CALLING_CONTEXT: on Enter, and on a sample
inline constexpr std::string_view stack_has_leaf = "STACK_HAS_LEAF";  // UINT64: 1 if it includes the sampled frame
inline constexpr std::uint32_t any = UINT32_MAX;
}  // namespace attribute

/// A call stack is a chain of calling contexts.
namespace stack {
inline constexpr std::string_view code_address = "CODE_ADDRESS";  // STRING: the property of a native frame
inline constexpr std::string_view truncated = "[truncated]";      // the outermost region, if the rest is not known
inline constexpr std::string_view recorder = "(recorder)";  // the only one, in the recorder's work outside any call
inline constexpr std::string_view python = "python";        // the description of a Python function's region
}  // namespace stack

/// Parameters mark instants.
namespace parameter {
inline constexpr std::string_view sample = "kernel:sample";            // STRING: a CodeAddress
inline constexpr std::string_view page_fault = "kernel:page_fault";    // STRING: a CodeAddress
inline constexpr std::string_view major_fault = "kernel:major_fault";  // STRING: a CodeAddress
inline constexpr std::string_view lost = "kernel:lost";                // UINT64: records that a ring dropped
inline constexpr std::string_view cpu = "kernel:cpu";                  // UINT64: where the thread runs from now on
inline constexpr std::string_view tracepoint = "kernel:tracepoint";    // STRING: "SYSTEM:EVENT"
// Kernel notes are STRING, with the attributes duration and age.
inline constexpr std::string_view tcp_send = "kernel:tcp_send";        // "SENDER>RECEIVER", with offset and bytes
inline constexpr std::string_view tcp_receive = "kernel:tcp_receive";  // the same
inline constexpr std::string_view retransmit = "kernel:retransmit";    // "SENDER>RECEIVER"
inline constexpr std::string_view ran_instead = "kernel:ran_instead";  // a process, with cpu
inline constexpr std::string_view woken_by = "kernel:woken_by";        // a process, or "interrupt"
inline constexpr std::string_view blocked_in = "kernel:blocked_in";    // a system call
inline constexpr std::string_view block_io = "kernel:block_io";        // "DEVICE OPERATION", with bytes
/// STRING: "send", "receive" or "collective", with the attributes peer, tag and communicator.
inline constexpr std::string_view awaits = "mpirecord:awaits";
/// STRING: "receive", with the attributes peer, tag and communicator of the message that a probe found.
inline constexpr std::string_view probed = "mpirecord:probed";
/// STRING: the ranks of the communicator, separated by spaces, that the neighbourhood collective just begun reads from.
inline constexpr std::string_view sources = "mpirecord:sources";
// These are STRING: the name of a dynamic probe.
inline constexpr std::string_view probe_added = "probe:added";  // with action
inline constexpr std::string_view probe_call = "probe:call";    // with call_count, unless that is 1
inline constexpr std::string_view probe_time = "probe:time";    // with duration, and an attribute for each counter
inline constexpr std::string_view probe_cut = "probe:cut";      // the call was timed only up to its tail jump
inline constexpr std::string_view probe_removed = "probe:removed";
inline constexpr std::string_view probe_too_hot = "probe:too_hot";  // why it has just been removed
}  // namespace parameter

/// Kernel regions are named "kernel:KIND" or "kernel:KIND:DETAIL".
namespace kernel_region {
inline constexpr std::string_view prefix = "kernel:";
inline constexpr std::string_view preempted = "kernel:preempted";
inline constexpr std::string_view blocked = "kernel:blocked";
inline constexpr std::string_view fault = "kernel:fault";
inline constexpr std::string_view syscall = "kernel:syscall";
inline constexpr std::string_view irq = "kernel:irq";
inline constexpr std::string_view softirq = "kernel:softirq";
}  // namespace kernel_region

/// String properties of a rank's location group.
namespace rank_property {
inline constexpr std::string_view ending = "MPIRECORD::ENDING";                // one of `names::ending`
inline constexpr std::string_view clock = "MPIRECORD::CLOCK";                  // equal for ranks that share a clock
inline constexpr std::string_view clock_pairs = "MPIRECORD::CLOCK_PAIRS";      // "FROM,TO,SENT,RECEIVED ..."
inline constexpr std::string_view kernel = "MPIRECORD::KERNEL";                // classes recorded, comma-separated
inline constexpr std::string_view sample_period = "MPIRECORD::SAMPLE_PERIOD";  // nanoseconds of CPU time
inline constexpr std::string_view excluded = "MPIRECORD::EXCLUDED";            // the user's call filter
inline constexpr std::string_view warning = "MPIRECORD::WARNING";              // something asked for was not had
inline constexpr std::string_view loss = "MPIRECORD::LOSS";                    // events are missing, and why
inline constexpr std::string_view command = "MPIRECORD::COMMAND";
inline constexpr std::string_view mpi_library = "MPIRECORD::MPI_LIBRARY";
inline constexpr std::string_view openmp_runtime = "MPIRECORD::OPENMP_RUNTIME";
inline constexpr std::string_view job = "MPIRECORD::JOB";
inline constexpr std::string_view step = "MPIRECORD::STEP";
}  // namespace rank_property

namespace ending {
inline constexpr std::string_view finalized = "finalized";
inline constexpr std::string_view aborted = "aborted";  // called MPI_Abort
inline constexpr std::string_view exited = "exited";    // called exit without MPI_Finalize
inline constexpr std::string_view killed = "killed";    // by a signal, or left with _exit
inline constexpr std::string_view running = "running";  // the trace is a snapshot
inline constexpr std::string_view missing = "missing";  // left no journal
inline constexpr std::string_view unknown = "unknown";  // its first thread's journal was not made, or is damaged
}  // namespace ending

/// A place in the program, which is resolved offline. Its text is "MODULE+0xADDRESS#BUILD_ID".
/// It also names a region from -finstrument-functions, as the region's description.
struct CodeAddress {
    std::string module;         // absolute path; "?" if unknown
    std::uint64_t address = 0;  // as in the ELF file; for a call site, inside the call instruction
    std::string build_id;       // hexadecimal; empty if the module has none

    std::string text() const;
    static std::optional<CodeAddress> parse(std::string_view text);
};

}  // namespace otf2writer::names
