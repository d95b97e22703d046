#include "kernelbridge/daemon/thread_sources.hpp"

#include <netinet/in.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include <algorithm>
#include <cerrno>

#include "kernelbridge/tcp_streams.hpp"

namespace kernelbridge::daemon {
namespace {

/// A waiting rank makes a million of the polls a second. The last three never return under their own number.
constexpr std::int64_t unrecorded_calls[] = {
#ifdef SYS_poll
    SYS_poll,        SYS_epoll_wait,  SYS_select,
#endif
    SYS_sched_yield, SYS_epoll_pwait, SYS_ppoll,  SYS_pselect6, SYS_rt_sigreturn, SYS_exit, SYS_exit_group,
};

struct Wanted {
    std::string tracepoint;
    Role role;
    std::string name = {};
    std::string first = {};
    std::string second = {};
    std::string filter = pass_everything;
    bool optional = false;
};

std::string system_call_filter(const Classes& classes) {
    std::string filter;
    if (classes.has(Class::syscalls)) {
        for (const std::int64_t number : unrecorded_calls) filter += "id != " + std::to_string(number) + " && ";
        return filter + "id >= 0";
    }
    for (const std::int64_t number : tcp_system_calls())
        filter += (filter.empty() ? "id == " : " || id == ") + std::to_string(number);
    return filter;
}

/// A thread that sends often runs the network's soft interrupt itself, inside its system call. That interrupts nobody,
/// and recording it would add a tenth to a small message. It differs from a real one by its preemption count, whose
/// value depends on the kernel, so we send ourselves a datagram and look. Without an answer, nothing is dropped.
std::string softirq_filter(const Tracepoint& entry) {
    constexpr std::int64_t net_rx = 3;
    constexpr std::size_t data_start = sizeof(perf_event_header) + 2 * sizeof(std::uint64_t) + sizeof(std::uint32_t);
    perf_event_attr attributes = event_attributes(PERF_TYPE_TRACEPOINT, entry.id);
    attributes.sample_type |= PERF_SAMPLE_RAW;
    Ring ring(attributes, 0, -1, 4096);
    const support::Descriptor self(socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
    sockaddr_in address{AF_INET, 0, {htonl(INADDR_LOOPBACK)}, {}};
    auto* generic = reinterpret_cast<sockaddr*>(&address);
    socklen_t size = sizeof address;
    if (bind(self.get(), generic, size) != 0 || getsockname(self.get(), generic, &size) != 0) return pass_everything;

    // A real interrupt may come in between, but hardly three times.
    std::int64_t own_count = INT64_MAX;
    for (int attempt = 0; attempt < 3; ++attempt) {
        sendto(self.get(), "", 1, 0, generic, size);
        std::int64_t highest = 0;
        ring.drain([&](Bytes record) {
            const Bytes data = record.subspan(std::min(data_start, record.size()));
            if (entry.field("vec").number(data) != net_rx) return;
            highest = std::max(highest, entry.field("common_preempt_count").number(data));
        });
        own_count = std::min(own_count, highest);
    }
    if (own_count == 0) return pass_everything;
    return "vec != " + std::to_string(net_rx) + " || common_preempt_count < " + std::to_string(own_count);
}

std::vector<Wanted> wanted_for(const Classes& classes, const std::string& softirqs = pass_everything) {
    std::vector<Wanted> wanted;
    if (classes.has(Class::syscalls) || classes.has(Class::tcp)) {
        const std::string filter = system_call_filter(classes);
        wanted.push_back({"raw_syscalls:sys_exit", Role::syscall_exit, "", "id", "ret", filter});
        wanted.push_back({"raw_syscalls:sys_enter", Role::syscall_enter, "", "id", "args", filter});
    }
    if (classes.has(Class::irq)) {
        wanted.push_back({"irq:softirq_exit", Role::softirq_exit, "", "", "", softirqs});
        wanted.push_back({"irq:softirq_entry", Role::softirq_enter, "", "vec", "", softirqs});
        wanted.push_back({"irq:irq_handler_exit", Role::irq_exit});
        wanted.push_back({"irq:irq_handler_entry", Role::irq_enter, "", "name"});
        // On x86 these bypass the handlers.
        for (const std::string vector : {"local_timer", "reschedule", "call_function", "call_function_single"}) {
            wanted.emplace_back(Wanted{"irq_vectors:" + vector + "_exit", Role::irq_exit}).optional = true;
            wanted.emplace_back(Wanted{"irq_vectors:" + vector + "_entry", Role::irq_enter, vector}).optional = true;
        }
    }
    for (const std::string& name : classes.tracepoints()) wanted.push_back({name, Role::tracepoint, name});
    return wanted;
}

}  // namespace

std::vector<std::string> thread_tracepoints(const Classes& classes) {
    std::vector<std::string> names;
    for (const Wanted& wanted : wanted_for(classes)) names.push_back(wanted.tracepoint);
    return names;
}

void ThreadSources::hold(const Tracepoint& tracepoint) {
    support::Descriptor& ours = last_to_close_[tracepoint.id];
    if (!ours) ours = open_event(event_attributes(PERF_TYPE_TRACEPOINT, tracepoint.id), 0, -1);
}

std::string ThreadSources::open(const Classes& classes, pid_t thread, Sources& sources) {
    const Tracepoint* softirq = classes.has(Class::irq) ? tracepoints_.find("irq:softirq_entry") : nullptr;
    if (softirq != nullptr && softirq_filter_.empty()) {
        hold(*softirq);
        softirq_filter_ = softirq_filter(*softirq);
    }
    Sources opened;
    for (const Wanted& wanted : wanted_for(classes, softirq_filter_)) {
        const Tracepoint* tracepoint = tracepoints_.find(wanted.tracepoint);
        if (tracepoint == nullptr && wanted.optional) continue;
        if (tracepoint == nullptr) return tracepoints_.explain_absence(wanted.tracepoint);

        perf_event_attr attributes = event_attributes(PERF_TYPE_TRACEPOINT, tracepoint->id);
        hold(*tracepoint);
        // Only tracepoints whose fields we know to be harmless come with them.
        if (!wanted.first.empty()) attributes.sample_type |= PERF_SAMPLE_RAW;
        support::Descriptor event = open_event(attributes, thread, -1);
        if (!event || ioctl(event.get(), PERF_EVENT_IOC_SET_FILTER, wanted.filter.c_str()) != 0)
            return explain_failure(errno);

        Source source{wanted.role, 0, tracepoint->field(wanted.first), tracepoint->field(wanted.second)};
        set_text(source.name, wanted.name);
        opened.emplace_back(source, std::move(event));
    }
    std::move(opened.begin(), opened.end(), std::back_inserter(sources));
    return {};
}

}  // namespace kernelbridge::daemon
