#include "kernelbridge/perf.hpp"

#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cerrno>
#include <cstdio>
#include <ctime>
#include <system_error>

#include "kernelbridge/daemon_client.hpp"
#include "support/own_descriptors.hpp"
#include "support/text.hpp"

namespace kernelbridge {
namespace {

constexpr std::int64_t second = 1'000'000'000;

std::string read_if_present(const char* path) {
    try {
        return support::read_file(path);
    } catch (const std::system_error&) {
        return {};
    }
}

std::string explain_denial() {
    const std::string level(support::trim(read_if_present("/proc/sys/kernel/perf_event_paranoid")));
    if (std::strtol(level.c_str(), nullptr, 10) > 2) {
        return "perf_event_paranoid is " + level +
               ", which forbids users all of perf_event; ask the administrator for sysctl "
               "kernel.perf_event_paranoid=2, or for an mpirecordd with lend = yes";
    }
    return "perf_event_open is forbidden by a seccomp filter or security module; in a container, allow that call or "
           "add CAP_PERFMON";
}

}  // namespace

perf_event_attr event_attributes(std::uint32_t type, std::uint64_t config) {
    perf_event_attr attributes{};
    attributes.size = sizeof attributes;
    attributes.type = type;
    attributes.config = config;
    attributes.disabled = 1;
    attributes.sample_period = 1;
    attributes.sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TIME;
    attributes.sample_id_all = 1;
    attributes.use_clockid = 1;
    attributes.clockid = CLOCK_MONOTONIC_RAW;
    attributes.exclude_kernel = type != PERF_TYPE_TRACEPOINT;
    attributes.exclude_hv = 1;
    return attributes;
}

support::Descriptor open_event(const perf_event_attr& attributes, pid_t thread, int cpu, int group) {
    return support::open_aside([&] {
        return static_cast<int>(syscall(SYS_perf_event_open, &attributes, thread, cpu, group, PERF_FLAG_FD_CLOEXEC));
    });
}

std::uint64_t event_id(int event) {
    std::uint64_t id = 0;
    ioctl(event, PERF_EVENT_IOC_ID, &id);
    return id;
}

std::string explain_failure(int error) {
    switch (error) {
    case EACCES:
    case EPERM: return explain_denial();
    case ENOSYS:
    case ENODEV:
    case ENOENT: return "this kernel or sandbox has no perf_event; use a kernel built with CONFIG_PERF_EVENTS";
    case EINVAL:
    case E2BIG: return "this kernel rejects the event; use Linux 4.17 or later";
    case EMFILE:
    case ENFILE: return "no file descriptor is left; raise ulimit -n";
    case ENOMEM: return "no memory can be locked for the ring; raise ulimit -l or kernel.perf_event_mlock_kb";
    default: return "perf_event_open failed: " + std::generic_category().message(error);
    }
}

std::string perf_refusal() {
    return open_event(event_attributes(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY), 0, -1) ? "" : explain_failure(errno);
}

std::int64_t now() {
    timespec time{};
    clock_gettime(CLOCK_MONOTONIC_RAW, &time);
    return time.tv_sec * second + time.tv_nsec;
}

std::int64_t time_namespace_offset() {
    const std::string offsets = read_if_present("/proc/self/timens_offsets");
    long long seconds = 0;
    long long nanoseconds = 0;
    if (std::sscanf(offsets.c_str(), " monotonic %lld %lld", &seconds, &nanoseconds) != 2) return 0;
    return seconds * second + nanoseconds;
}

Ring::Ring(perf_event_attr attributes, pid_t thread, int cpu, std::size_t size) {
    const auto page = static_cast<std::size_t>(getpagesize());
    for (size = std::max(std::bit_floor(size), page); size >= page; size /= 2) {
        // The mark is part of the event, so each size needs an event of its own.
        attributes.watermark = 1;
        attributes.wakeup_watermark = static_cast<std::uint32_t>(size / 4);
        event_ = cpu < 0 ? DaemonClient::open_or_borrow(attributes, thread) : open_event(attributes, thread, cpu);
        if (!event_) return;
        mapping_ = support::Mapping(page + size, PROT_READ | PROT_WRITE, MAP_SHARED, event_.get());
        if (mapping_) {
            data_ = Bytes(mapping_.data() + page, size);
            ioctl(event_.get(), PERF_EVENT_IOC_ENABLE, 0);
            return;
        }
    }
    event_ = {};
    errno = ENOMEM;
}

bool Ring::attach(int event) const {
    return ioctl(event, PERF_EVENT_IOC_SET_OUTPUT, event_.get()) == 0 && ioctl(event, PERF_EVENT_IOC_ENABLE, 0) == 0;
}

bool Ring::is_quarter_full() const {
    const std::uint64_t tail = __atomic_load_n(&control()->data_tail, __ATOMIC_ACQUIRE);
    return __atomic_load_n(&control()->data_head, __ATOMIC_ACQUIRE) - tail >= data_.size() / 4;
}

std::array<std::uint64_t, 4> Ring::last_words() const {
    std::array<std::uint64_t, 4> words{};
    std::uint64_t at = __atomic_load_n(&control()->data_head, __ATOMIC_ACQUIRE) - sizeof words;
    for (std::uint64_t& word : words)
        word = load<std::uint64_t>(data_, std::exchange(at, at + sizeof word) % data_.size());
    return words;
}

Bytes Ring::unwrap(std::size_t start, std::size_t size) {
    if (size > data_.size()) return {};
    unwrapped_.assign(data_.begin() + static_cast<std::ptrdiff_t>(start), data_.end());
    const Bytes rest = data_.first(size - unwrapped_.size());
    unwrapped_.insert(unwrapped_.end(), rest.begin(), rest.end());
    return unwrapped_;
}

}  // namespace kernelbridge
