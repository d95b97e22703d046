#include "analyzer/import/otf2/limits.hpp"

#include <fmt/core.h>

#include "analyzer/base/text/wording.hpp"
#include "analyzer/model/records.hpp"

namespace analyzer::limits {

std::string explain(Limit limit) {
    constexpr std::int64_t day = 86'400'000'000'000;
    constexpr const char* fewer_functions =
        "Record fewer functions, above all recursive ones: use the compiler's "
        "-finstrument-functions-exclude-function-list, or the tracer's filter.";
    constexpr const char* wrong_timer =
        "Check that the file is whole, and that the trace gives its timer's resolution.";
    switch (limit) {
    case Limit::most_ranks: return fmt::format("The limit is {}. Record a smaller job.", count_text(ranks, "rank"));
    case Limit::most_threads:
        return fmt::format("The limit is {} a rank. Use a pool of threads, or let the tracer reuse their locations.",
                           count_text(most_threads_per_rank, "thread"));
    case Limit::deepest_nesting:
        return fmt::format("A thread nests regions past the limit of {} levels, so its later events are left out. {}",
                           count_text(nesting), fewer_functions);
    case Limit::most_call_paths:
        return fmt::format("A thread passes the limit of {}, so its later events are left out. {}",
                           count_text(call_paths_per_thread, "call path"), fewer_functions);
    case Limit::most_steps:
        return fmt::format(
            "A thread passes the limit of {} Enter and Leave events, so its later events are left out. "
            "Record less: leave calls out with mpirecord --exclude, or pause with MPI_Pcontrol.",
            count_text(steps_per_thread));
    case Limit::last_time:
        return fmt::format("A thread's clock passes the limit of {} years, so its later events are left out. {}",
                           time / day / 365, wrong_timer);
    case Limit::longest_run:
        return fmt::format("A thread runs past the limit of {} days, so its later events are left out. {}",
                           (run_length + day / 2) / day, wrong_timer);
    case Limit::most_open_requests:
        return fmt::format(
            "A rank passes the limit of {}, so their completions could not be followed. "
            "Complete requests sooner, and record the calls that complete them.",
            count_text(open_requests_per_rank, "open request"));
    case Limit::largest_message:
        return fmt::format("Messages pass the limit of {}, and count as that. Send them in parts to have exact sums.",
                           size_text(static_cast<double>(most_message_bytes + 1)));
    }
    return {};
}

void throw_exceeded(Limit limit) {
    throw Exceeded(explain(limit));
}

}  // namespace analyzer::limits
