// What a running rank publishes about itself. docs/watch.md describes the file.
#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "otf2writer/journal.hpp"

namespace otf2writer {

/// What a rank did in some stretch of time. Times are nanoseconds.
struct Activity {
    std::uint64_t length = 0;
    std::uint64_t in_mpi = 0;            // on the CPU or not
    std::uint64_t preempted = 0;         // inside MPI or not
    std::uint64_t preempted_in_mpi = 0;  // part of both
    std::uint64_t asleep = 0;            // outside MPI
    std::uint64_t calls = 0;             // that ended, without failed polls
    std::uint64_t failed_polls = 0;
    std::uint64_t sent = 0;
    std::uint64_t sent_bytes = 0;
    std::uint64_t received = 0;
    std::uint64_t received_bytes = 0;

    Activity& operator+=(const Activity& other);
    /// Each amount less the earlier one, or 0.
    Activity since(const Activity& earlier) const;
    bool operator==(const Activity&) const = default;
};

/// It holds lengths of time and no instants, since its reader has another clock.
struct Status {
    enum class Recording : std::uint32_t { on, paused, stopped };
    enum class Doing : std::uint32_t { computing, calling, polling };

    struct Function {
        std::string name;
        std::uint64_t count = 0;
        std::uint64_t time = 0;
    };

    std::uint32_t rank = 0;
    std::uint32_t ranks = 0;
    std::uint64_t sequence = 0;  // changes with every publication
    std::uint64_t interval = 0;  // the longest that the next should take
    Ending ending = Ending::unknown;
    Recording recording = Recording::on;
    bool sees_switches = false;         // otherwise nothing counts as preempted or asleep
    std::uint32_t threads_outside = 0;  // that have called MPI, and are now neither in a call nor asleep
    std::string program;
    std::string host;
    std::string boot_id;

    Activity total;   // since MPI started
    Activity recent;  // in the last few seconds

    Doing doing = Doing::computing;
    std::uint64_t doing_for = 0;
    std::uint64_t idle_for = 0;  // since any thread's last call ended, other than a failed poll
    std::string call;            // the current one, or else the last
    // Of a current call, with the ids of the rank's definition log.
    std::uint32_t site = no_id;
    std::vector<Awaited> awaited;

    std::vector<Function> functions;  // over all threads, with calls that are under way
};

std::string format_status(const Status& status);

/// A reader can meet a file that is half rewritten, and should read it again.
struct TornStatus : std::runtime_error {
    using std::runtime_error::runtime_error;
};

/// Ignores what follows the status. Throws TornStatus, or std::runtime_error for a later version or false values.
Status parse_status(std::string_view bytes);

}  // namespace otf2writer
