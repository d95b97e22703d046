#include "pmpi/processes/origin.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include "pmpi/core/clock.hpp"
#include "support/file.hpp"
#include "support/text.hpp"

namespace pmpi {
namespace {

/// A start that is this much earlier than the process can account for was meant for another, or read from another
/// clock.
constexpr std::uint64_t longest_sleep_while_loading = 2'000'000'000;

/// 0 if there is no such field.
std::uint64_t numbered_field(std::string_view text, std::size_t index) {
    const std::vector<std::string> fields = support::split_list(text);
    return index < fields.size() ? support::parse_number<std::uint64_t>(fields[index]).value_or(0) : 0;
}

std::uint64_t birth_in_kernel_ticks() {
    constexpr std::size_t start_time_after_name = 19;
    const std::string status = support::read_if_present("/proc/self/stat");
    return numbered_field(std::string_view(status).substr(status.rfind(')') + 1), start_time_after_name);
}

}  // namespace

otf2writer::ProcessOrigin origin_of_process(pid_t parent, std::optional<std::uint64_t> start) {
    constexpr std::size_t time_in_run_queue = 1;
    const std::uint64_t now = read_clock();
    std::uint64_t age = read_clock(CLOCK_THREAD_CPUTIME_ID);
    if (!start || *start > now || now - *start > age + longest_sleep_while_loading) {
        age += numbered_field(support::read_if_present("/proc/self/schedstat"), time_in_run_queue);
        start = now - std::min(age, now);
    }
    struct stat pid_namespace {};
    stat("/proc/self/ns/pid", &pid_namespace);
    return {pid_namespace.st_ino, static_cast<std::uint64_t>(getpid()), birth_in_kernel_ticks(),
            static_cast<std::uint64_t>(parent), *start};
}

}  // namespace pmpi
