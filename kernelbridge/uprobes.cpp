#include "kernelbridge/uprobes.hpp"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <stdexcept>
#include <system_error>

#include "kernelbridge/daemon_client.hpp"

namespace kernelbridge {
namespace {

using support::Descriptor;

constexpr std::uint64_t stack_pointer_and_flags = 1U << 7U | 1U << 9U;  // as perf numbers x86's registers
constexpr std::size_t word_size = sizeof(std::uint64_t);

std::uint32_t uprobe_type() {
    return std::strtoul(support::read_file("/sys/bus/event_source/devices/uprobe/type").c_str(), nullptr, 10);
}

constexpr std::uint64_t group_format = PERF_FORMAT_GROUP | PERF_FORMAT_ID;

}  // namespace

std::vector<Descriptor> open_uprobes(const UprobeRequest& request) {
    const std::string path = "/proc/self/fd/" + std::to_string(request.file);
    perf_event_attr attributes = event_attributes(uprobe_type(), 0);
    attributes.uprobe_path = reinterpret_cast<std::uintptr_t>(path.c_str());
    attributes.sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
    attributes.sample_regs_user = stack_pointer_and_flags;
    attributes.sample_stack_user = word_size;
    if (request.group >= 0) {
        attributes.sample_type |= PERF_SAMPLE_READ;
        attributes.read_format = group_format;
    }
    std::vector<Descriptor> events;
    for (const std::uint64_t offset : request.offsets) {
        attributes.probe_offset = offset;
        if (!events.emplace_back(open_event(attributes, request.thread, -1, request.group)))
            support::throw_errno("uprobe");
    }
    return events;
}

std::vector<Descriptor> get_uprobes(const UprobeRequest& request, const std::string& daemon_socket) {
    try {
        return open_uprobes(request);
    } catch (const std::system_error& failure) {
        const int error = failure.code().value();
        if (error != EACCES && error != EPERM) throw std::runtime_error(explain_uprobe_failure(error));
    }
    std::vector<Descriptor> events;
    for (std::size_t done = 0; done < request.offsets.size(); done += UprobeRequest::most_offsets) {
        UprobeRequest part = request;
        part.offsets = part.offsets.subspan(done, std::min(UprobeRequest::most_offsets, part.offsets.size() - done));
        const std::string failure = DaemonClient().place_uprobes(daemon_socket, part, events);
        if (!failure.empty()) throw std::runtime_error(failure);
    }
    return events;
}

std::string explain_uprobe_failure(int error) {
    constexpr int not_supported = 524;  // the kernel's own ENOTSUPP
    switch (error) {
    case ENOENT: return "this kernel has no uprobe PMU; use Linux 4.17 or later, built with CONFIG_UPROBE_EVENTS";
    case ENOEXEC:
    case not_supported: return "the kernel cannot trap one of its instructions";
    case EIO: return "the kernel cannot trap code in that file system; copy the program to another";
    case ESRCH: return "the thread has ended";
    default: return explain_failure(error);
    }
}

std::uint64_t count_hits(int event, bool in_group) {
    constexpr std::size_t largest_group = 2048;  // in words, by the kernel's limit
    std::vector<std::uint64_t> words(in_group ? largest_group + 1 : 1);
    if (read(event, words.data(), words.size() * word_size) <= 0 || !in_group) return words[0];
    const std::uint64_t id = event_id(event);
    for (std::size_t at = 1; at + 1 < words.size(); at += 2) {
        if (words[at + 1] == id) return words[at];
    }
    return 0;
}

ProbeCounters::ProbeCounters(pid_t thread) {
    for (const auto& [type, config] : std::initializer_list<std::pair<std::uint32_t, std::uint64_t>>{
             {PERF_TYPE_SOFTWARE, PERF_COUNT_SW_TASK_CLOCK},
             {PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS},
             {PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES},
             {PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS}}) {
        perf_event_attr attributes = event_attributes(type, config);
        attributes.sample_period = 0;
        attributes.disabled = events_.empty();
        // A group that took turns with others would miss hits.
        attributes.pinned = events_.empty();
        Descriptor event = open_event(attributes, thread, -1, events_.empty() ? -1 : group());
        if (!event) break;
        events_.push_back(std::move(event));
    }
    if (events_.empty()) throw std::runtime_error(explain_failure(errno));
    ioctl(group(), PERF_EVENT_IOC_ENABLE, 0);
}

void wake_counter_group(pid_t thread) {
    perf_event_attr attributes = event_attributes(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_TASK_CLOCK);
    attributes.sample_period = 0;
    attributes.disabled = 0;
    attributes.pinned = 1;
    open_event(attributes, thread, -1);
}

HitRing::HitRing(pid_t thread, std::size_t size)
    : ring_(event_attributes(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY), thread, -1, size) {
    if (!ring_) throw std::runtime_error(explain_uprobe_failure(errno));
}

std::uint64_t HitRing::drain(const std::function<bool(std::uint64_t)>& in_group,
                             const std::function<void(std::uint64_t, const probes::Hit&)>& visit) {
    std::uint64_t lost = 0;
    ring_.drain([&](Bytes record) {
        std::size_t at = 0;
        const auto next = [&] { return load<std::uint64_t>(record, at += word_size); };
        const std::uint32_t type = load<perf_event_header>(record, 0).type;
        const std::uint64_t id = next();
        if (type == PERF_RECORD_LOST) lost += next();
        if (type != PERF_RECORD_SAMPLE) return;

        probes::Hit hit{next() + time_offset_};
        if (in_group(id)) {
            // The counters are the group's first members, and uprobes follow.
            const std::uint64_t members = std::min<std::uint64_t>(next(), record.size());
            hit.counts.emplace();
            for (std::size_t member = 0; member < std::min(members, hit.counts->size()); ++member)
                (*hit.counts)[member] = load<std::uint64_t>(record, at + (2 * member + 1) * word_size);
            at += 2 * members * word_size;
        }
        if (next() == PERF_SAMPLE_REGS_ABI_NONE) return;
        hit.stack = next();
        hit.flags = next();
        if (next() != 0) hit.top = next();
        visit(id, hit);
    });
    return lost;
}

}  // namespace kernelbridge
