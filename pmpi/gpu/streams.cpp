#include "pmpi/gpu/streams.hpp"

#include <otf2/OTF2_Definitions.h>

#include <algorithm>

#include "otf2writer/gpu_names.hpp"
#include "pmpi/core/recorder.hpp"
#include "pmpi/core/thread.hpp"

namespace pmpi::gpu {
namespace {

namespace names = otf2writer::names;
using otf2writer::Kind;
using otf2writer::Type;

Ticks ticks_at(std::uint64_t time, const otf2writer::TickScale& scale) {
    const auto since = static_cast<__int128>(static_cast<std::int64_t>(time - scale.time));
    return scale.ticks + static_cast<Ticks>(since * (std::int64_t{1} << 32) / static_cast<__int128>(scale.slope));
}

/// Has no records. It defines its location as a stream, once that has a number.
class StreamLabel final : public Feed {
public:
    StreamLabel(otf2writer::DefinitionLog& log, std::string name) : log_(log), name_(std::move(name)) {}

    std::span<const otf2writer::Record> read(const otf2writer::TickScale& /*now*/, bool /*last*/) override {
        return {};
    }
    void assign(otf2writer::Location location) override {
        log_.intern({Kind::property,
                     {log_.string(names::gpu::stream_property), log_.string(name_)},
                     {location.rank, location.thread}});
    }

private:
    otf2writer::DefinitionLog& log_;
    std::string name_;
};

}  // namespace

std::uint32_t Streams::named(const std::string& name) {
    const std::lock_guard lock(mutex_);
    const auto known = std::ranges::find(streams_, name, &DeviceStream::name);
    if (known != streams_.end()) return known - streams_.begin();
    if (streams_.size() <= most_streams) streams_.push_back({streams_.size() < most_streams ? name : "other streams"});
    return streams_.size() - 1;
}

void Streams::expect(Launch launch, std::uint64_t time) {
    const std::lock_guard lock(mutex_);
    if (expected_.size() == most_waiting) expected_.erase(expected_.begin());
    expected_.emplace_hint(expected_.end(), launch, time);
}

void Streams::cancel(Launch launch) {
    const std::lock_guard lock(mutex_);
    expected_.erase(launch);
}

void Streams::count_dropped(std::uint64_t count) {
    const std::lock_guard lock(mutex_);
    dropped_ += count;
}

void Streams::deliver(std::span<const Operation> operations) {
    const std::lock_guard lock(mutex_);
    const std::uint64_t now = read_clock();
    for (Operation operation : operations) {
        const auto launched = expected_.find(operation.launch);
        const std::uint64_t length = operation.end - std::min(operation.begin, operation.end);
        if (launched != expected_.end()) operation.begin = std::max(operation.begin, launched->second);
        operation.end = std::min(operation.begin + length, now);
        operation.begin = std::min(operation.begin, operation.end);
        held_.emplace(operation.launch, Held{operation, now});
    }
    // Only now, since a graph has many operations.
    for (const Operation& operation : operations) expected_.erase(operation.launch);
    write_released(held_.size() > most_waiting ? UINT64_MAX : 0);
}

void Streams::release(bool all) {
    const std::lock_guard lock(mutex_);
    write_released(all ? UINT64_MAX : read_clock() - longest_hold);
    if (all && dropped_ > 0) {
        recorder_.note(names::rank_property::loss,
                       std::to_string(std::exchange(dropped_, 0)) + " records of kernels and copies were lost.");
    }
}

void Streams::write_released(std::uint64_t held_before) {
    for (auto held = held_.rbegin(); held_before > 0 && held != held_.rend(); ++held) {
        if (held->second.since >= held_before) continue;
        given_up_ = std::max(given_up_, held->first);
        break;
    }
    const auto outstanding = expected_.upper_bound(given_up_);
    const auto end = outstanding == expected_.end() ? held_.end() : held_.lower_bound(outstanding->first);
    std::vector<Operation> released;
    for (auto held = held_.begin(); held != end; ++held) released.push_back(held->second.operation);
    held_.erase(held_.begin(), end);
    if (released.empty() && dropped_ == 0) return;
    std::sort(released.begin(), released.end(), [](const auto& a, const auto& b) { return a.begin < b.begin; });
    const otf2writer::TickScale scale = current_scale();
    for (const Operation& operation : released) write(operation, scale);
    write_dropped(scale);
}

Streams::Lane* Streams::lane_for(const Operation& operation) {
    DeviceStream& stream = streams_[operation.stream];
    for (Lane& lane : stream.lanes) {
        if (lane.end <= operation.begin + clock_jitter) return &lane;
    }
    Thread* const location = stream.lanes.size() < most_lanes ? recorder_.add_device_location() : nullptr;
    if (location == nullptr) return nullptr;
    otf2writer::DefinitionLog& log = recorder_.log();
    launch_attribute_ = log.intern({Kind::attribute, {log.string(names::gpu::launch_attribute)}, {OTF2_TYPE_UINT64}});
    bytes_attribute_ = log.intern({Kind::attribute, {log.string(names::attribute::bytes)}, {OTF2_TYPE_UINT64}});
    const std::string lane = stream.lanes.empty() ? "" : " lane " + std::to_string(stream.lanes.size() + 1);
    location->stream().add_feed(std::make_shared<StreamLabel>(log, stream.name + lane));
    return &stream.lanes.emplace_back(Lane{location});
}

void Streams::write(Operation operation, const otf2writer::TickScale& scale) {
    Lane* const lane = lane_for(operation);
    if (lane == nullptr) {
        ++dropped_;
        return;
    }
    const Ticks begin = ticks_at(std::max(operation.begin, lane->end), scale);
    lane->end = std::max(lane->end, operation.end);
    Thread& location = *lane->location;
    location.append<Type::attribute>(begin, launch_attribute_, OTF2_TYPE_UINT64, operation.launch);
    if (operation.bytes > 0)
        location.append<Type::attribute>(begin, bytes_attribute_, OTF2_TYPE_UINT64, operation.bytes);
    location.append<Type::enter>(begin, operation.region, otf2writer::no_id, otf2writer::no_id);
    location.append<Type::leave>(ticks_at(lane->end, scale));
}

void Streams::write_dropped(const otf2writer::TickScale& scale) {
    const auto used = std::ranges::find_if(streams_, [](const DeviceStream& one) { return !one.lanes.empty(); });
    if (dropped_ == 0 || used == streams_.end()) return;
    otf2writer::DefinitionLog& log = recorder_.log();
    const std::uint32_t parameter =
        log.intern({Kind::parameter, {log.string(names::gpu::dropped)}, {OTF2_PARAMETER_TYPE_UINT64}});
    const Lane& lane = used->lanes[0];
    lane.location->append<Type::parameter_unsigned>(ticks_at(lane.end, scale), parameter, std::exchange(dropped_, 0));
}

}  // namespace pmpi::gpu
