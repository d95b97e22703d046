#include "support/own_descriptors.hpp"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <ctime>

namespace support {
namespace {

constexpr rlim_t usual_descriptor_limit = 1024;
constexpr int most_own_descriptors = 8192;

std::atomic<int> first_aside = -1;
std::atomic<int> used_aside = 0;  // no mark is set from here on
std::array<std::atomic<bool>, most_own_descriptors> own_marks;
std::array<std::atomic<int>, 2> turns_held;

std::atomic<bool>* mark_of(int fd) {
    const int first = first_aside.load(std::memory_order_relaxed);
    return first >= 0 && fd >= first && fd - first < most_own_descriptors ? &own_marks[fd - first] : nullptr;
}

}  // namespace

void keep_descriptors_aside() {
    rlimit limit{};
    if (first_aside >= 0 || getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
    first_aside = static_cast<int>(std::min(limit.rlim_cur, usual_descriptor_limit) / 4 * 3);
    open_aside([] { return open("/", O_PATH | O_CLOEXEC); });  // which enlarges the table
}

DescriptorTurn::DescriptorTurn(Side side) : side_(side), taken_(first_aside.load(std::memory_order_relaxed) >= 0) {
    if (!taken_) return;
    constexpr int most_pauses = 200;
    constexpr timespec pause{0, 50'000};
    ++turns_held[side];
    for (int pauses = 0; turns_held[side == recorder ? program : recorder] > 0 && pauses < most_pauses; ++pauses) {
        const int saved = errno;
        if (side == recorder) --turns_held[side];
        syscall(SYS_nanosleep, &pause, nullptr);  // the library's function is a cancellation point
        if (side == recorder) ++turns_held[side];
        errno = saved;
    }
}

DescriptorTurn::~DescriptorTurn() {
    if (taken_) --turns_held[side_];
}

int move_aside(int fd) {
    const int first = first_aside.load(std::memory_order_relaxed);
    if (fd < 0 || first < 0) return fd;
    const int saved = errno;
    if (const int moved = fd < first ? fcntl(fd, F_DUPFD_CLOEXEC, first) : -1; moved >= 0)
        close(std::exchange(fd, moved));
    errno = saved;
    if (std::atomic<bool>* mark = mark_of(fd)) {
        for (int used = used_aside; used <= fd - first && !used_aside.compare_exchange_weak(used, fd - first + 1);) {
        }
        *mark = true;
    }
    return fd;
}

bool is_own_descriptor(int fd) {
    const std::atomic<bool>* mark = mark_of(fd);
    return mark != nullptr && *mark;
}

int next_own_descriptor(unsigned fd) {
    const int first = first_aside;
    if (first < 0) return -1;
    for (fd = std::max<unsigned>(fd, first); fd < static_cast<unsigned>(first + used_aside); ++fd) {
        if (own_marks[fd - first]) return static_cast<int>(fd);
    }
    return -1;
}

void forget_own_descriptor(int fd) {
    if (std::atomic<bool>* mark = mark_of(fd)) *mark = false;
}

void close_inherited_descriptors() {
    for (std::atomic<int>& held : turns_held) held = 0;
    for (int fd = next_own_descriptor(0); fd >= 0; fd = next_own_descriptor(fd)) Descriptor{fd};
}

}  // namespace support
