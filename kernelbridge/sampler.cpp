#include "kernelbridge/sampler.hpp"

#include <sys/ioctl.h>
#include <sys/resource.h>

#include <algorithm>
#include <atomic>
#include <bit>
#include <cerrno>
#include <utility>
#include "kernelbridge/daemon_client.hpp"

namespace kernelbridge {
namespace {

#if defined(__x86_64__)
/// The kernel's order is ax, bx, cx, dx, si, di, bp, sp, ip, and after the flags and segments r8 to r15.
constexpr std::uint64_t wanted_registers = 0xff01ff;
constexpr std::array<std::size_t, register_count> dwarf_numbers{0, 3, 2,  1,  4,  5,  6,  7, 16,
                                                                8, 9, 10, 11, 12, 13, 14, 15};
constexpr std::size_t dwarf_number(std::size_t position) {
    return dwarf_numbers[position];
}
#else
constexpr std::uint64_t wanted_registers = 0xffffffff;
constexpr std::size_t dwarf_number(std::size_t position) {
    return position;
}
#endif

constexpr std::size_t smallest_copy = 4 << 10;
constexpr std::size_t largest_copy = 60 << 10;  // a record's size has 16 bits
constexpr std::size_t room_beside_copy = 512;
/// A ring holds at least this many samples, and those of this much time, for a reader that has to wait for a CPU.
constexpr std::size_t fewest_in_ring = 8;
constexpr std::int64_t shortest_time_in_ring = 32'000'000;
/// Waking the reader takes some 20 us from the thread, which is too much for each of more frequent samples.
constexpr std::int64_t shortest_period_to_wake = 1'000'000;
/// Copies are made smaller after this many samples, and larger as soon as this many have been cut short.
constexpr std::size_t samples_to_judge_by = 256;
constexpr std::size_t too_many_cut = 2;

std::atomic<std::size_t> locked_by_samplers = 0;

}  // namespace

std::optional<StackSample> parse_stack_sample(Bytes record, std::int64_t time_offset) {
    if (load<perf_event_header>(record, 0).type != PERF_RECORD_SAMPLE) return std::nullopt;
    std::size_t at = sizeof(perf_event_header) + sizeof(std::uint64_t);  // past the identifier
    const auto next = [&] { return load<std::uint64_t>(record, std::exchange(at, at + sizeof(std::uint64_t))); };
    StackSample sample;
    sample.address = next();
    sample.time = static_cast<std::int64_t>(next() + static_cast<std::uint64_t>(time_offset));
    if (next() != PERF_SAMPLE_REGS_ABI_64) return sample;
    for (std::size_t position = 0; position < register_count; ++position)
        sample.registers[dwarf_number(position)] = next();
    const std::uint64_t room = next();
    if (at <= record.size() && room <= record.size() - at)
        sample.stack = record.subspan(at, std::min(room, load<std::uint64_t>(record, at + room)));
    return sample;
}

std::size_t Sampler::affordable_ring_size(std::int64_t period, bool is_first_thread, std::size_t requested) {
    constexpr std::size_t smallest = 256 << 10, usual = 1 << 20, largest = 4 << 20, ample_copy = 32 << 10;
    const auto for_period = std::bit_ceil<std::size_t>(shortest_time_in_ring / period * ample_copy);
    rlimit limit{};
    getrlimit(RLIMIT_MEMLOCK, &limit);
    std::size_t size = std::clamp(for_period, usual, largest) / (is_first_thread ? 1 : 2);
    size = std::max(size, std::bit_floor(requested));
    while (size >= smallest && locked_by_samplers + size > limit.rlim_cur / 2) size /= 2;
    return size >= smallest ? size : 0;
}

Sampler::~Sampler() {
    locked_by_samplers -= ring_.size();
}

Sampler::Sampler(StackReader& reader, pid_t thread, std::int64_t period, std::size_t ring_size,
                 std::int64_t time_offset)
    : reader_(reader),
      thread_(thread),
      period_(period),
      time_offset_(time_offset),
      ring_(event_attributes(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY), thread, -1, ring_size) {
    locked_by_samplers += ring_.size();
    if (!ring_) return;
    if (ring_.size() < fewest_in_ring * smallest_copy) {
        errno = ENOMEM;
        return;
    }
    const std::size_t count = std::max<std::size_t>(fewest_in_ring, shortest_time_in_ring / period);
    largest_copy_ = std::clamp(ring_.size() / count, smallest_copy, largest_copy + room_beside_copy) / 8 * 8;
    largest_copy_ -= room_beside_copy;
    ask_for({largest_copy_, false});
}

/// After a failure the samples stay as they were.
void Sampler::ask_for(Copies copies) {
    is_urgent_ = copies.wake;
    copies.wake |= wakes_always_;
    if (copies == copies_) return;
    perf_event_attr attributes = event_attributes(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK);
    attributes.sample_type |= PERF_SAMPLE_IP | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
    attributes.sample_period = static_cast<std::uint64_t>(period_);
    attributes.sample_regs_user = wanted_registers;
    attributes.sample_stack_user = static_cast<std::uint32_t>(copies.size);
    attributes.wakeup_events = copies.wake ? 1 : 0;
    support::Descriptor event = DaemonClient::open_or_borrow(attributes, thread_);
    if (!event || !ring_.attach(event.get())) return;
    event_ = std::move(event);
    copies_ = copies;
}

void Sampler::wake_always() {
    wakes_always_ = true;
    ask_for({copies_.size, is_urgent_});
}

bool Sampler::stop() {
    return !wakes_always_ && ioctl(event_.get(), PERF_EVENT_IOC_DISABLE, 0) == 0;
}

void Sampler::take(int count, std::int64_t period) {
    if (ioctl(event_.get(), PERF_EVENT_IOC_PERIOD, &period) == 0) ioctl(event_.get(), PERF_EVENT_IOC_REFRESH, count);
}

/// Only a new event forgets a count that has not run out.
void Sampler::restart() {
    const Copies copies = std::exchange(copies_, {});
    ask_for({copies.size, is_urgent_});
}

void Sampler::read(std::vector<Event>& events) {
    const auto keep = [&](Bytes record) {
        if (const std::optional<StackSample> sample = parse_stack_sample(record, time_offset_)) {
            const StackReader::Result result = reader_.read(*sample);
            events.push_back({sample->time, Kind::sample, 0, sample->address, result.stack});
            ++samples_;
            cut_ += result.needed > copies_.size ? 1 : 0;
            most_needed_ = std::max(most_needed_, result.needed);
        } else if (load<perf_event_header>(record, 0).type == PERF_RECORD_LOST) {
            const auto field = [&](std::size_t index) { return load<std::uint64_t>(record, index * 8); };
            events.push_back({static_cast<std::int64_t>(field(3)) + time_offset_, Kind::lost, 0, field(2)});
        }
    };
    ring_.drain(keep, copies_.size + room_beside_copy);
    adapt();
}

void Sampler::adapt() {
    if (cut_ < too_many_cut && samples_ < samples_to_judge_by) return;
    const std::size_t enough = std::bit_ceil(std::clamp(most_needed_, smallest_copy, largest_copy) * 2);
    if (cut_ >= too_many_cut) {
        ask_for({largest_copy_, most_needed_ > largest_copy_ && period_ >= shortest_period_to_wake});
    } else if (cut_ == 0) {
        ask_for({std::min(enough, copies_.size), false});
    }
    samples_ = cut_ = most_needed_ = 0;
}

}  // namespace kernelbridge
