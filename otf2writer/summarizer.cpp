#include "otf2writer/summarizer.hpp"

#include <otf2/OTF2_Events.h>

#include <algorithm>
#include <atomic>
#include <bit>
#include <new>

#include "otf2writer/definitions.hpp"

namespace otf2writer {
namespace {

using Of = Sums::Of;

/// Row 0 takes whatever finds no room at all.
constexpr std::uint32_t rest_row = 0;

constexpr Of transfer_of(std::uint8_t mode) {
    return mode == OTF2_IO_OPERATION_MODE_READ    ? Of::reads
           : mode == OTF2_IO_OPERATION_MODE_WRITE ? Of::writes
                                                  : Of::syncs;
}

std::uint64_t elapsed(std::uint64_t begin, std::uint64_t end) {
    return end - std::min(begin, end);
}

std::uint64_t digest_of(const Sums::Sample& sample) {
    return std::uint64_t{sample.stack} << 32 | sample.leaf;
}

/// Each two neighbouring bits become one.
std::uint64_t halved(std::uint64_t slots) {
    std::uint64_t result = 0;
    for (; slots != 0; slots &= slots - 1) result |= std::uint64_t{1} << std::countr_zero(slots) / 2;
    return result;
}

}  // namespace

Summarizer::Summarizer(Sums& sums) : sums_(sums) {
    index_rows();
    index_samples();
}

Sums& Summarizer::begin(EventFile::Chunk& chunk, const MergeState& state, const Tally& tally,
                        const Vocabulary& vocabulary, bool follows_trace) {
    Sums& sums = *new (chunk.data()) Sums{};
    sums.consumed = state.consumed;
    sums.scale = state.scale;
    sums.vocabulary = vocabulary;
    sums.follows_trace = follows_trace ? 1 : 0;
    sums.begin = sums.end = sums.last_leave = sums.kernel_since = state.scale.time;
    sums.paused_since = state.paused != 0 ? sums.begin : 0;
    sums.last_call = sums.file_row = no_id;
    sums.slot_length = Sums::first_slot_length;
    sums.rows[sums.row_count++].key = {Of::rest, no_id, no_id, no_id};

    // The journal has had the Leave of a run of polls already, and has none for probes.
    Summarizer summarizer(sums);
    const std::uint32_t own = state.depth - state.kernel_depth;
    for (std::uint32_t depth = 0; depth + (state.run.functions > 0 ? 1 : 0) < own; ++depth) {
        if ((state.open_regions[depth] & MergeState::of_probe) != 0) continue;
        const Tally::Visit& visit = tally.open[depth];
        if (!follows_trace) sums.begin = sums.last_leave = std::min(sums.begin, visit.enter);
        summarizer.enter(follows_trace ? sums.begin : visit.enter, state.open_regions[depth], visit.site, visit.stack);
        if (follows_trace) --sums.rows[sums.open[sums.depth - 1].row].count;
    }
    for (std::uint32_t depth = own; depth < state.depth; ++depth)
        summarizer.add_fed(make_record<Type::enter>(sums.end, state.open_regions[depth], no_id, no_id));
    std::atomic_ref(sums.magic).store(Sums::current_magic, std::memory_order_release);
    return sums;
}

[[gnu::always_inline]] inline std::uint32_t Summarizer::row_of(Sums::Key key) {
    const std::uint32_t known = row_index_[first_place_of(key)];
    if (known != 0 && sums_.rows[known - 1].key == key) [[likely]] {
        return known - 1;
    }
    return find_or_add(key);
}

void Summarizer::index_samples() {
    sample_index_.fill(0);
    for (std::uint32_t row = 0; row < sums_.sample_count; ++row) {
        std::size_t place = place_among(sample_index_.size(), digest_of(sums_.samples[row]));
        while (sample_index_[place] != 0) place = (place + 1) % sample_index_.size();
        sample_index_[place] = row + 1;
    }
}

[[gnu::always_inline]] inline void Summarizer::enter(std::uint64_t time, std::uint32_t region, std::uint32_t site,
                                                     std::uint32_t stack) {
    Sums& sums = sums_;
    const std::uint32_t depth = sums.depth++;
    if (depth >= sums.open.size()) [[unlikely]] {
        return;
    }
    const bool is_call = site != no_id;
    const std::uint32_t at = row_of({is_call ? Of::call : Of::region, region, site, stack});
    Sums::Row& row = sums.rows[at];
    ++row.count;
    sums.open[depth] = {time, at, region};
    if (!is_call || sums.call_depth != 0) [[unlikely]] {
        return;
    }
    row.before += elapsed(sums.last_leave, time);
    sums.last_call = at;
    std::atomic_signal_fence(std::memory_order_release);
    sums.call_depth = depth + 1;
    ++sums.totals.calls;
}

/// A call inside another is counted, and its time stays with the outer one.
[[gnu::always_inline]] inline void Summarizer::leave(std::uint64_t time) {
    Sums& sums = sums_;
    const std::uint32_t depth = sums.depth;
    if (depth == 0) [[unlikely]] {
        return;
    }
    if (depth <= sums.open.size()) [[likely]] {
        const Sums::Visit& visit = sums.open[depth - 1];
        Sums::Row& row = sums.rows[visit.row];
        const std::uint64_t length = elapsed(visit.enter, time);
        if (depth == sums.call_depth) [[likely]] {
            sums.call_depth = 0;
            row.time += length;
            sums.totals.in_calls += length;
            sums.last_leave = time;
            if (sums.file_row != no_id) [[unlikely]] {
                sums.rows[std::exchange(sums.file_row, no_id)].time += length;
                sums.totals.in_files += length;
                in_transfer_ = false;
            }
        } else if (row.key.of == Of::region) {
            row.time += length;
        }
    }
    std::atomic_signal_fence(std::memory_order_release);
    sums.depth = depth - 1;
}

[[gnu::always_inline]] inline void Summarizer::send(const Record& record) {
    const std::uint64_t bytes = field<Type::send, 3>(record);
    Sums::Row& peer = sums_.rows[row_of({Of::peer, field<Type::send, 1>(record), field<Type::send, 0>(record), no_id})];
    ++peer.count;
    peer.bytes += bytes;
    Tally::Messages& size = sums_.sizes[std::bit_width(bytes)];
    ++size.count;
    size.bytes += bytes;
    sums_.totals.bytes += bytes;
    if (sums_.call_depth != 0) sums_.rows[sums_.last_call].bytes += bytes;
}

/// A short cut for the calls that programs make by the million: an Enter and a Leave before `until`, with at most one
/// record of a message between them. Returns the index of the first record that is none of these.
[[gnu::noinline]] std::uint64_t Summarizer::add_plain_calls(std::span<const Record> ring, std::uint64_t index,
                                                            std::uint64_t head, std::uint64_t until) {
    Sums& sums = sums_;
    const TickScale to_time = sums.scale;
    const Record* const first = &ring[index & (ring.size() - 1)];
    const Record* const end = first + std::min<std::uint64_t>(head - index, ring.data() + ring.size() - first);
    for (const Record* entered = first; end - entered >= 3 && entered->type == Type::enter;) {
        const Record& inside = entered[1];
        const Type type = inside.type;
        const Record* const left = type == Type::leave ? &inside : &entered[2];
        const std::uint64_t time = to_time(left->time);
        const bool is_message = type >= Type::send && type <= Type::irecv;
        if (left->type != Type::leave || time >= until || entered->words[1] == no_id ||
            (!is_message && left != &inside)) [[unlikely]] {
            break;
        }
        const std::uint32_t at = row_of({Of::call, entered->words[0], entered->words[1], entered->words[2]});
        Sums::Row& row = sums.rows[at];
        const std::uint64_t start = to_time(entered->time), length = elapsed(start, time);
        ++row.count;
        row.time += length;
        row.before += elapsed(std::exchange(sums.last_leave, time), start);
        sums.last_call = at;
        ++sums.totals.calls;
        sums.totals.in_calls += length;
        if (type == Type::send || type == Type::isend) {
            send(inside);
            row.bytes += field<Type::send, 3>(inside);
        } else if (type == Type::recv || type == Type::irecv) {
            ++received_.count;
            received_.bytes += field<Type::recv, 3>(inside);
        }
        index += type == Type::leave ? 2 : 3;
        entered = left + 1;
        std::atomic_ref(sums.consumed).store(index, std::memory_order_release);
    }
    return index;
}

void Summarizer::merge(std::span<const Record> ring, std::uint64_t head, const TickScale& scale,
                       std::span<const Record> fed, bool take_later_records) {
    const TickScale to_time = sums_.scale = scale;
    const std::uint64_t until = take_later_records ? UINT64_MAX : scale.ticks;
    const std::uint64_t mask = ring.size() - 1;
    auto next = fed.begin();
    const auto catch_up = [&](std::uint64_t time) __attribute__((noinline)) {
        for (; next != fed.end() && next->time < time; ++next) {
            end_slots(next->time);
            add_fed(*next);
        }
        if (time != UINT64_MAX) end_slots(time);
        return std::min(slot_end(), next == fed.end() ? UINT64_MAX : next->time);
    };
    std::uint64_t due = 0, latest = 0;
    const auto time_of = [&](const Record& record) __attribute__((always_inline)) {
        latest = to_time(record.time);
        if (latest >= due) [[unlikely]] {
            due = catch_up(latest);
        }
        return latest;
    };

    for (std::uint64_t index = sums_.consumed; index != head;) {
        const Record& record = ring[index & mask];
        if (record.time > until) break;
        // Compared in turn, since a jump through a table is predicted worse.
        const Type type = record.type;
        if (type == Type::enter) {
            const std::uint64_t from = index;
            if (sums_.call_depth == 0) index = add_plain_calls(ring, index, head, std::min(due, scale.time));
            if (index != from) continue;
            enter(time_of(record), record.words[0], record.words[1], record.words[2]);
        } else if (type == Type::leave) {
            leave(time_of(record));
        } else if (type == Type::send || type == Type::isend) {
            send(record);
        } else if (type == Type::recv || type == Type::irecv) {
            ++received_.count;
            received_.bytes += field<Type::recv, 3>(record);
        } else if (type != Type::irecv_request && type != Type::isend_complete) {
            add_rare(record, time_of(record));
        }
        std::atomic_ref(sums_.consumed).store(++index, std::memory_order_release);
    }
    catch_up(UINT64_MAX);
    sums_.end = std::max({sums_.end, scale.time, latest});
    end_slots(sums_.end);
}

void Summarizer::add_rare(const Record& record, std::uint64_t time) {
    const auto add_to_call = [&](std::uint64_t bytes) {
        if (sums_.call_depth != 0) sums_.rows[sums_.last_call].bytes += bytes;
    };
    switch (record.type) {
    case Type::failed_poll:
        ++failed_polls_;
        last_poll_ = time;
        return leave(time);
    case Type::collective_end:
    case Type::icollective_end: return add_to_call(field<Type::collective_end, 3>(record));
    case Type::rma_put:
    case Type::rma_get: return add_to_call(field<Type::rma_put, 2>(record));
    case Type::flush:
        if (sums_.call_depth == 0) sums_.in_recorder += elapsed(time, sums_.scale(record.longs[0]));
        return;
    case Type::measurement:
        if (sums_.paused_since != 0) sums_.paused += elapsed(sums_.paused_since, time);
        sums_.paused_since = record.bytes[0] == OTF2_MEASUREMENT_OFF ? time : 0;
        sums_.last_leave = std::max(sums_.last_leave, time);
        return;
    case Type::implicit_task_end:
        for (std::uint32_t depth = std::min<std::uint32_t>(sums_.depth, sums_.open.size()); depth > 0; --depth) {
            if (sums_.open[depth - 1].region != record.words[1]) continue;
            for (sums_.depth = std::min<std::uint32_t>(sums_.depth, sums_.open.size()); sums_.depth >= depth;)
                leave(time);
            return;
        }
        return;
    case Type::io_open: return use_file(Of::opens, record.words[0]);
    case Type::io_close: return use_file(Of::closes, record.words[0]);
    case Type::parameter_string:
        if (std::ranges::count(sums_.vocabulary.files, record.words[0]) > 0 && sums_.file_row == no_id)
            use_file(record.words[0] == sums_.vocabulary.files[0] ? Of::lookups : Of::changes, record.words[1]);
        return;
    case Type::io_begin:
        if (in_transfer_) return;  // the C library's part in a call of MPI-IO
        use_file(transfer_of(field<Type::io_begin, 1>(record)), record.words[0]);
        in_transfer_ = sums_.file_row != no_id;
        transfer_ = {record.words[0], field<Type::io_begin, 4>(record)};
        // Another call completes it, which does not say in which direction.
        if (in_transfer_ && (field<Type::io_begin, 2>(record) & OTF2_IO_OPERATION_FLAG_NON_BLOCKING) != 0)
            sums_.rows[sums_.file_row].bytes += field<Type::io_begin, 3>(record);
        return;
    case Type::io_complete:
        if (!in_transfer_ || transfer_ != Transfer{record.words[0], field<Type::io_complete, 2>(record)}) return;
        sums_.rows[sums_.file_row].bytes += field<Type::io_complete, 1>(record);
        in_transfer_ = false;
        return;
    default: return;
    }
}

void Summarizer::use_file(Of of, std::uint32_t file) {
    if (sums_.call_depth == 0 || in_transfer_) return;
    const Sums::Key call = sums_.rows[sums_.last_call].key;
    sums_.file_row = row_of({of, file, call.site, call.stack});
    ++sums_.rows[sums_.file_row].count;
}

/// Those before the run come while MPI starts.
void Summarizer::add_summed_calls(Of of, std::uint32_t file, std::uint64_t bytes) {
    const bool is_early = sums_.follows_trace == 0 && sums_.totals.calls == 1 && sums_.call_depth != 0;
    Sums::Row& row = sums_.rows[row_of({of, file, is_early ? Sums::early_site : Sums::summed_site, no_id})];
    row.count += attributes_.calls;
    row.time += attributes_.duration;
    row.bytes += bytes;
}

void Summarizer::add_fed(const Record& record) {
    const Vocabulary& words = sums_.vocabulary;
    const std::uint32_t id = record.words[0];
    const bool paused = sums_.paused_since != 0;
    switch (record.type) {
    case Type::attribute:
        if (id == standard::call_stack) attributes_.stack = record.longs[0];
        if (id == words.has_leaf) attributes_.has_leaf = true;
        if (id == words.duration || id == standard::call_time) attributes_.duration = record.longs[0];
        if (id == standard::call_count) attributes_.calls = record.longs[0];
        return;
    case Type::stack_of_call: attributes_.in_recorder = true; return;
    case Type::enter:
        charge_kernel(record.time);
        if (sums_.kernel_depth < sums_.open_kernel.size()) {
            const std::uint32_t row = paused ? rest_row : row_of({Of::kernel, id, sums_.call_depth != 0, no_id});
            ++sums_.rows[row].count;
            sums_.open_kernel[sums_.kernel_depth] = row;
        }
        ++sums_.kernel_depth;
        break;
    case Type::leave:
        charge_kernel(record.time);
        if (sums_.kernel_depth > 0) --sums_.kernel_depth;
        break;
    case Type::parameter_string:
        if (id == words.sample && !paused) add_sample(record);
        if (id == words.ran_instead && !paused)
            sums_.rows[row_of({Of::rival, record.words[1], no_id, no_id})].time += attributes_.duration;
        if (std::ranges::count(words.files, id) > 0)
            add_summed_calls(id == words.files[0] ? Of::lookups : Of::changes, record.words[1], 0);
        break;
    case Type::io_open: add_summed_calls(Of::opens, id, 0); break;
    case Type::io_close: add_summed_calls(Of::closes, id, 0); break;
    case Type::io_begin: summed_transfer_ = transfer_of(field<Type::io_begin, 1>(record)); break;
    case Type::io_complete: add_summed_calls(summed_transfer_, id, field<Type::io_complete, 1>(record)); break;
    case Type::parameter_unsigned:
        if (id == words.lost) sums_.lost += record.longs[0];
        if (id == words.cpu) ++sums_.rows[row_of({Of::cpu, std::uint32_t(record.longs[0]), no_id, no_id})].count;
        break;
    case Type::implicit_task_end: add_rare(record, record.time); break;
    default: break;
    }
    attributes_ = {};
}

/// The innermost of the kernel's regions gets the time since they last changed.
void Summarizer::charge_kernel(std::uint64_t time) {
    const std::uint64_t length = elapsed(std::exchange(sums_.kernel_since, time), time);
    if (sums_.kernel_depth == 0) return;
    Sums::Row& row = sums_.rows[sums_.open_kernel[innermost_kernel()]];
    row.time += length;
    if (row.key.id == sums_.vocabulary.preempted && row.key.site == 0) sums_.totals.preempted += length;
}

void Summarizer::add_sample(const Record& record) {
    if (sums_.call_depth != 0) ++sums_.rows[sums_.last_call].samples;
    if (sums_.call_depth != 0 || attributes_.in_recorder) return;
    if (sums_.sample_count == Sums::max_samples) {
        sums_.sample_count = thin_samples(sums_.samples, Sums::max_samples * 3 / 4);
        index_samples();
    }
    const bool has_leaf = attributes_.has_leaf;
    const Sums::Sample key{attributes_.stack, has_leaf ? no_id : record.words[1], has_leaf ? 0 : record.longs[0], 0, 0};
    std::size_t place = place_among(sample_index_.size(), digest_of(key));
    while (sample_index_[place] != 0 && digest_of(sums_.samples[sample_index_[place] - 1]) != digest_of(key))
        place = (place + 1) % sample_index_.size();
    if (sample_index_[place] == 0) {
        sums_.samples[sums_.sample_count] = key;
        sample_index_[place] = ++sums_.sample_count;
    }
    Sums::Sample& sample = sums_.samples[sample_index_[place] - 1];
    ++sample.count;
    sample.slots |= std::uint64_t{1} << sums_.slot_count;
}

void Summarizer::end_slots(std::uint64_t time) {
    // Only a damaged journal has a time that is so late.
    constexpr std::uint64_t longest_slot = std::uint64_t{1} << 52;
    while (sums_.slot_length < longest_slot && elapsed(sums_.begin, time) / sums_.slot_length > sums_.slot_count) {
        Sums::Totals& totals = sums_.series[sums_.slot_count] = sums_.totals;
        if (sums_.call_depth != 0) {
            const std::uint64_t so_far = elapsed(sums_.open[sums_.call_depth - 1].enter, slot_end());
            totals.in_calls += so_far;
            totals.in_files += sums_.file_row != no_id ? so_far : 0;
        }
        if (sums_.slot_count + 1 < Sums::max_slots) {
            ++sums_.slot_count;
            continue;
        }
        for (std::size_t slot = 0; slot < Sums::max_slots / 2; ++slot) sums_.series[slot] = sums_.series[2 * slot + 1];
        sums_.slot_count = Sums::max_slots / 2;
        sums_.slot_length *= 2;
        for (Sums::Sample& sample : std::span(sums_.samples).first(sums_.sample_count))
            sample.slots = halved(sample.slots);
    }
}

void Summarizer::leave_all() {
    charge_kernel(sums_.end);
    sums_.kernel_depth = 0;
    for (sums_.depth = std::min<std::uint32_t>(sums_.depth, sums_.open.size()); sums_.depth > 0;) leave(sums_.end);
    if (sums_.paused_since != 0) sums_.paused += elapsed(std::exchange(sums_.paused_since, sums_.end), sums_.end);
}

void Summarizer::describe(MergeState& state, Tally& tally) const {
    state = {};
    state.scale = sums_.scale;
    const auto push = [&](std::uint32_t row, std::uint64_t enter) {
        if (state.depth == MergeState::max_depth) return;
        const Sums::Key& key = sums_.rows[row].key;
        tally.open[state.depth] = {enter, key.of == Of::call ? key.site : no_id, key.stack};
        state.open_regions[state.depth++] = key.id;
    };
    for (const Sums::Row& row : sums_.used_rows()) {
        const bool is_call = row.key.of == Of::call;
        if (row.key.of == Of::peer) tally.sent = {tally.sent.count + row.count, tally.sent.bytes + row.bytes};
        Tally::Total* total = is_call || row.key.of == Of::kernel ? tally.total(row.key.id) : nullptr;
        if (total == nullptr) continue;
        total->count += row.count;
        total->time += row.time;
        if (!is_call && row.key.site == 1) total->time_in_call += row.time;
    }
    for (std::uint32_t depth = 0; depth < std::min<std::size_t>(sums_.depth, sums_.open.size()); ++depth) {
        push(sums_.open[depth].row, sums_.open[depth].enter);
        // A tally counts the visits that have ended.
        Tally::Total* total = tally.total(sums_.open[depth].region);
        if (total != nullptr && total->count > 0) --total->count;
    }
    if (sums_.kernel_depth > 0 && state.depth < MergeState::max_depth) {
        push(sums_.open_kernel[innermost_kernel()], sums_.kernel_since);
        state.kernel_depth = 1;
    }
    tally.received = {tally.received.count + received_.count, tally.received.bytes + received_.bytes};
    tally.failed_polls += failed_polls_;
    tally.last_poll = std::max(tally.last_poll, last_poll_);
    if (sums_.last_call == no_id) return;
    const std::uint32_t region = sums_.rows[sums_.last_call].key.id;
    if (sums_.last_leave == last_poll_) {
        tally.polled_region = region;
    } else if (Tally::Total* total = tally.total(region)) {
        total->last_leave = sums_.last_leave;
    }
}

}  // namespace otf2writer
