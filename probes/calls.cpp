#include "probes/calls.hpp"

#include <algorithm>
#include <utility>

namespace probes {
namespace {

/// x86's conditions come in pairs, of which the odd one is the opposite.
bool is_taken(std::uint32_t condition, std::uint64_t flags) {
    if (condition >= Site::always) return true;
    const auto flag = [&](unsigned bit) { return (flags >> bit & 1U) != 0; };
    const bool carry = flag(0), parity = flag(2), zero = flag(6), sign = flag(7), overflow = flag(11);
    const std::array holds{
        overflow, carry, zero, carry || zero, sign, parity, sign != overflow, zero || sign != overflow};
    return holds.at(condition / 2) != (condition % 2 != 0);
}

}  // namespace

void Calls::add(ProbeId probe, bool timed, const Site& site, const Hit& hit, Notes& notes) {
    const std::uint64_t stack = hit.stack + site.depth;
    close_below((site.roles & (Site::entry | Site::landing)) != 0 ? stack : hit.stack, hit, notes);
    if ((site.roles & Site::entry) != 0 && std::exchange(repeating_, {}) != probe) {
        enter(probe, timed, stack, hit, notes);
    }
    if ((site.roles & Site::exit) != 0) close_below(hit.stack + 1, hit, notes);
    if (!is_taken(site.condition, hit.flags)) return;
    if ((site.roles & Site::repeat) != 0) repeating_ = probe;
    if ((site.roles & Site::tail) != 0) jump_away(probe, hit, notes);
}

void Calls::enter(ProbeId probe, bool timed, std::uint64_t stack, const Hit& hit, Notes& notes) {
    // An open call with this same stack pointer was left by an exception or longjmp, unless this is its tail call.
    if (!frames_.empty() && !frames_.back().in_tail) close_below(stack + 1, hit, notes);
    notes.push_back({Note::called, probe, hit.time});
    if (!timed) return;
    frames_.push_back({probe, stack, hit.time, hit.counts, frames_.size() < deepest_region, open_[probe]++ == 0});
    if (frames_.back().has_region) notes.push_back({Note::entered, probe, hit.time});
}

void Calls::jump_away(ProbeId probe, const Hit& hit, Notes& notes) {
    if (frames_.empty() || frames_.back().probe != probe || frames_.back().stack != hit.stack) return;
    const bool follows_tail = frames_.size() > 1 && frames_.end()[-2].stack == hit.stack;
    if (follows_tail || returns_.contains({probe, hit.top})) {
        frames_.back().in_tail = true;
        return;
    }
    notes.push_back({Note::cut, probe, hit.time, hit.top});
    close_below(hit.stack + 1, hit, notes);
}

void Calls::close_below(std::uint64_t stack, const Hit& hit, Notes& notes) {
    for (; !frames_.empty() && frames_.back().stack < stack; frames_.pop_back()) close(frames_.back(), hit, notes);
}

void Calls::close(const Frame& frame, const Hit& hit, Notes& notes) {
    --open_[frame.probe];
    if (frame.outermost) {
        std::optional<Counts> counts = frame.counts ? hit.counts : std::nullopt;
        for (std::size_t at = 0; counts && at < counts->size(); ++at) (*counts)[at] -= (*frame.counts)[at];
        notes.push_back({Note::spent, frame.probe, hit.time, hit.time - std::min(hit.time, frame.since), counts});
    }
    if (frame.has_region) notes.push_back({Note::left, frame.probe, hit.time});
}

void Calls::catch_up(std::uint64_t time, Notes& notes) {
    constexpr std::uint64_t long_call = 100'000'000;
    for (Frame& frame : frames_) {
        if (!frame.outermost || time < frame.since + long_call) continue;
        notes.push_back({Note::spent, frame.probe, time, time - std::exchange(frame.since, time)});
    }
}

void Calls::forget(ProbeId probe, std::uint64_t time, Notes& notes) {
    std::for_each(frames_.rbegin(), frames_.rend(), [&](const Frame& frame) {
        if (frame.probe == probe) close(frame, {time}, notes);
    });
    std::erase_if(frames_, [&](const Frame& frame) { return frame.probe == probe; });
    std::erase_if(returns_, [&](const auto& entry) { return entry.first == probe; });
    open_.erase(probe);
}

std::optional<ProbeId> TrapBudget::spend(ProbeId probe, std::uint64_t time, std::uint64_t traps) {
    if (rate_ == 0 || named_.contains(probe)) return std::nullopt;
    const double whole = rate_ * burst_seconds;
    left_ += rate_ * 1e-9 * static_cast<double>(time - std::min(time, time_));
    time_ = std::max(time_, time);
    if (left_ >= whole) {
        left_ = whole;
        spent_.clear();
    }
    left_ -= static_cast<double>(traps);
    spent_[probe] += traps;
    if (left_ >= 0) return std::nullopt;

    const auto most = std::max_element(spent_.begin(), spent_.end(),
                                       [](const auto& a, const auto& b) { return a.second < b.second; });
    const ProbeId culprit = most->first;
    named_.insert(culprit);
    spent_.erase(most);
    left_ = rate_;
    return culprit;
}

}  // namespace probes
