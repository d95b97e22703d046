#include "otf2writer/merger.hpp"

#include <otf2/OTF2_Events.h>

#include <algorithm>
#include <cstring>

#include "otf2writer/definitions.hpp"

namespace otf2writer {

namespace {

template <Type type>
[[gnu::always_inline]] inline void count_message(const Record& record, Tally& tally) {
    constexpr bool sends = type == Type::send || type == Type::isend;
    if constexpr (sends || type == Type::recv || type == Type::irecv) {
        Tally::Messages& messages = sends ? tally.sent : tally.received;
        ++messages.count;
        messages.bytes += field<type, 3>(record);
    }
}

[[gnu::always_inline]] inline void count_visit(Tally::Total& total, std::uint64_t enter, std::uint64_t leave) {
    ++total.count;
    total.time += leave - enter;
    total.last_leave = leave;
}

[[gnu::always_inline]] inline void write_enter(Encoder& encoder, std::uint32_t region, std::uint32_t site,
                                               std::uint32_t stack) {
    if (site != no_id && stack != no_id) {
        encoder.string_and_context(standard::call_site, site, standard::call_stack, stack);
    } else if (site != no_id) {
        encoder.string_attribute(standard::call_site, site);
    }
    encoder.enter(region);
}

/// From now on the place stands for several stacks. The first keeps its own, since its Enter is written.
void share(PollRun& run, std::size_t slot) {
    if (slot > 0) run.calls[slot].stack = no_id;
}

/// Where a poll is counted. Past the last place if each is taken by a different function, and none by this one.
std::size_t place_in(PollRun& run, std::uint32_t region, std::uint32_t stack) {
    auto& calls = run.calls;
    std::size_t slot = 0;
    while (slot < run.functions && (calls[slot].region != region || calls[slot].stack != stack)) ++slot;
    if (slot < calls.size()) {
        if (slot == run.functions) calls[run.functions++] = {region, stack, 0};
        return slot;
    }
    // The stacks of a function that come late share a place.
    while (slot-- > 0) {
        if (calls[slot].region != region) continue;
        share(run, slot);
        return slot;
    }
    for (std::size_t kept = calls.size() - 1; kept-- > 0;) {
        for (std::size_t freed = kept + 1; freed < calls.size(); ++freed) {
            if (calls[freed].region != calls[kept].region) continue;
            calls[kept].count += std::exchange(calls[freed], {region, stack, 0}).count;
            share(run, kept);
            return freed;
        }
    }
    return calls.size();
}

/// Writes a record whose layout has an OTF2 code, through the encoder that `begin` returns. False for any other.
template <class Begin>
[[gnu::always_inline]] inline bool write_plain(const Record& record, Tally& tally, Begin begin) {
    switch (record.type) {
#define OTF2WRITER_CASE(name, code, fields)                                                 \
    case Type::name:                                                                        \
        count_message<Type::name>(record, tally);                                           \
        if constexpr ((code) != Layout::custom) begin().template plain<Type::name>(record); \
        return (code) != Layout::custom;
        OTF2WRITER_RECORD_TYPES(OTF2WRITER_CASE)  // NOLINT(bugprone-branch-clone): the custom types are alike here
#undef OTF2WRITER_CASE
    }
    return false;
}

}  // namespace

Merger::Merger(EventFile::Sink sink, EventFile::Chunk& chunk, const MergeState& state)
    : file_(std::move(sink), chunk, state.file), state_(state) {}

Encoder& Merger::begin(std::uint64_t time) {
    Encoder& encoder = file_.begin(time);
    if (attribute_count_ > 0) encoder.attributes({attributes_.data(), std::exchange(attribute_count_, 0)});
    return encoder;
}

void Merger::enter(std::uint64_t time, std::uint32_t region, std::uint32_t site, std::uint32_t stack) {
    if (state_.depth == MergeState::max_depth) return;
    Encoder& encoder = begin(time);
    tally_.open[state_.depth] = {encoder.last_time, site, stack};
    state_.open_regions[state_.depth++] = region;
    write_enter(encoder, region, site, stack);
}

void Merger::leave(std::uint64_t time) {
    if (state_.depth == 0) return;
    std::uint32_t& region = state_.open_regions[--state_.depth];
    region &= ~(MergeState::of_probe | MergeState::ended);
    begin(time).leave(region);
    count_leave();
}

/// For the region that has just been left.
void Merger::count_leave() {
    Tally::Total* total = tally_.total(state_.open_regions[state_.depth]);
    if (total == nullptr) return;
    const std::uint64_t enter = tally_.open[state_.depth].enter, leave = file_.encoder().last_time;
    count_visit(*total, enter, leave);
    if (std::any_of(tally_.open.begin(), tally_.open.begin() + state_.depth,
                    [&](const Tally::Visit& visit) { return visit.site != no_id && visit.enter <= enter; })) {
        total->time_in_call += leave - enter;
    }
}

[[gnu::always_inline]] inline void Merger::write_call(Encoder& encoder, const Record& record) {
    const auto [region, site, stack] = record.words;
    EncodedCall& known = encoded_calls_[stack % encoded_calls_.size()];
    std::uint8_t* const start = encoder.cursor;
    if (known.ids[0] == region && known.ids[1] == site && known.ids[2] == stack) [[likely]] {
        encoder.cursor += known.size;
        std::memcpy(start, known.bytes.data(), known.bytes.size());
        return;
    }
    write_enter(encoder, region, site, stack);
    known.ids = {region, site, stack};
    known.size = encoder.cursor - start;
    std::memcpy(known.bytes.data(), start, known.bytes.size());
}

/// The same as `write`, for the records that make up nearly all of a journal. A store of a byte may change any
/// member as far as the compiler knows, so this loop works on copies. Returns the index at which it stopped.
[[gnu::flatten, gnu::noinline]] std::uint64_t Merger::write_common(std::span<const Record> ring, std::uint64_t index,
                                                                   std::uint64_t head, std::uint64_t until) {
    Encoder encoder = file_.encoder();
    const std::uint8_t* const limit = file_.limit();
    const TickScale to_time = state_.scale;
    const std::span<const Record> unwrapped = ring.subspan(index & (ring.size() - 1));
    const Record* record = unwrapped.data();
    const Record* const end = record + std::min<std::uint64_t>(unwrapped.size(), head - index);
    std::uint32_t depth = state_.depth;
    std::uint64_t time = 0;
    const auto is_due = [&] {
        return record != end && encoder.cursor < limit && (time = to_time(record->time)) < until;
    };
    const auto begun = [&]() -> Encoder& {
        encoder.begin(time);
        return encoder;
    };
    // Most calls are an Enter, one other record and a Leave. A branch for each is predicted better than one for all.
    while (is_due()) {
        if (record->type == Type::enter) {
            if (depth == MergeState::max_depth) break;
            const auto [region, site, stack] = record->words;
            state_.last_enter = time;
            tally_.open[depth] = {begun().last_time, site, stack};
            state_.open_regions[depth++] = region;
            stack != no_id ? write_call(encoder, *record) : write_enter(encoder, region, site, stack);
            if (++record; !is_due()) break;
        }
        if (record->type != Type::enter && record->type != Type::leave) {
            if (!write_plain(*record, tally_, begun)) break;
            if (++record; !is_due()) break;
        }
        if (record->type == Type::leave) {
            if (depth == 0 || state_.open_regions[depth - 1] >= tally_.regions.size()) break;
            const std::uint32_t region = state_.open_regions[--depth];
            begun().leave(region);
            count_visit(tally_.regions[region], tally_.open[depth].enter, encoder.last_time);
            ++record;
        }
    }
    state_.depth = depth;
    file_.encoder() = encoder;
    return index + (record - unwrapped.data());
}

void Merger::write(const Record& record, std::uint64_t time) {
    switch (record.type) {
    case Type::enter:
        state_.last_enter = time;
        enter(time, record.words[0], record.words[1], record.words[2]);
        break;
    case Type::leave: leave(time); break;
    case Type::failed_poll:
        if (state_.depth == 0) break;
        extend_run(state_.open_regions[state_.depth - 1], tally_.open[state_.depth - 1].stack, state_.last_enter, time);
        break;
    case Type::probed:
        write_envelope(time, standard::probed, {Awaited::receive, record.words[1], record.words[0], record.words[2]});
        break;
    case Type::flush: {
        // Scalasca moves an event that is not later than the end into the flush, and the next Enter has the same ticks.
        constexpr std::uint64_t margin = 2;
        begin(time).flush(std::max({state_.scale(record.longs[0]) - margin, time, file_.encoder().last_time}));
        break;
    }
    case Type::measurement:
        state_.paused = record.bytes[0] == OTF2_MEASUREMENT_OFF ? 1 : 0;
        begin(time).measurement(record.bytes[0]);
        break;
    case Type::program_begin:
        state_.in_program = 1;
        begin(time).program_begin(record.words[0]);
        break;
    case Type::implicit_task_end: end_implicit_task(record, time); break;
    case Type::counter: begin(time).counter(record.words[0], record.bytes[0], record.longs[0]); break;
    case Type::attribute: add_attribute(record.words[0], record.bytes[0], record.longs[0]); break;
    case Type::parameter_with:
        add_attribute(record.words[1], OTF2_TYPE_UINT64, record.longs[1]);
        begin(time).plain<Type::parameter_unsigned>(record);
        break;
    case Type::parameter_signed:
        begin(time).parameter(record.words[0], static_cast<std::int64_t>(record.longs[0]));
        break;
    default: write_plain(record, tally_, [&]() -> Encoder& { return begin(time); });
    }
}

void Merger::write_kernel(const Record& record) {
    const bool opens = record.type == Type::enter;
    const bool closes = record.type == Type::leave;
    if (record.type == Type::implicit_task_end) return end_implicit_task(record, record.time);
    if (state_.paused != 0 || (closes && state_.kernel_depth == 0) ||
        (opens && state_.depth == MergeState::max_depth)) {
        attribute_count_ = 0;
    } else if (opens) {
        ++state_.kernel_depth;
        enter(record.time, record.words[0], no_id);
    } else {
        if (closes) --state_.kernel_depth;
        write(record, record.time);
    }
}

/// The recorder takes its slow paths inside a call, or just before its Enter, which is then next in the ring.
std::uint32_t Merger::stack_at_hand(std::span<const Record> ring, std::uint64_t index, std::uint64_t head,
                                    std::uint64_t time) const {
    constexpr std::uint64_t longest_slow_path = 5'000'000;
    for (std::uint32_t depth = state_.depth; depth-- > 0;) {
        if (tally_.open[depth].stack != no_id) return tally_.open[depth].stack;
    }
    for (; index != head; ++index) {
        const Record& record = ring[index & (ring.size() - 1)];
        if (state_.scale(record.time) > time + longest_slow_path) break;
        if (record.type == Type::enter) return record.words[2];
        if (record.type != Type::flush && record.type != Type::counter) break;
    }
    return no_id;
}

void Merger::merge(std::span<const Record> ring, std::uint64_t head, const TickScale& scale,
                   std::span<const Record> kernel, bool take_later_records) {
    state_.scale = scale;
    const TickScale& to_time = scale;
    const std::uint64_t mask = ring.size() - 1;
    const std::uint64_t until = take_later_records ? UINT64_MAX : scale.ticks;
    auto next = kernel.begin();
    const auto next_time = [&] { return next == kernel.end() ? UINT64_MAX : next->time; };
    std::uint64_t kernel_due = state_.kernel_depth > 0 ? 0 : next_time();
    std::uint64_t index = state_.consumed;
    const auto write_next = [&] {
        const Record& record = *next++;
        if (record.type != Type::stack_of_call) return write_kernel(record);
        const std::uint32_t stack = stack_at_hand(ring, index, head, record.time);
        add_attribute(standard::call_stack, OTF2_TYPE_CALLING_CONTEXT, stack != no_id ? stack : record.words[0]);
    };
    const auto catch_up = [&](std::uint64_t time) {
        while (next != kernel.end() && (next->time < time || state_.kernel_depth > 0)) write_next();
        leave_kernel(time);
        kernel_due = next_time();
    };

    for (; index != head; ++index) {
        if (state_.run.functions == 0 && attribute_count_ == 0) {
            index = write_common(ring, index, head, std::min(kernel_due, scale.time));
            if (index == head) break;
        }
        const Record& record = ring[index & mask];
        if (record.time > until) break;
        const std::uint64_t time = to_time(record.time);
        if (state_.run.functions > 0) [[unlikely]] {
            if (record.type == Type::flush) continue;
            const Record& following = ring[(index + 1) & mask];
            if (record.type != Type::enter || index + 1 == head || following.type != Type::failed_poll ||
                following.time > until) {
                patience_ = PollRun::longest_gap;
            } else if (extend_run(record.words[0], record.words[2], time, to_time(following.time))) {
                if (kernel_due < state_.run.end) catch_up(state_.run.end);
                ++index;
                continue;
            }
            end_run();
        }
        if (record.type == Type::implicit_task_end) [[unlikely]] {
            while (next_time() < time) write_next();
            end_implicit_task(record, time);
            kernel_due = state_.kernel_depth > 0 ? 0 : next_time();
            continue;
        }
        if (kernel_due < time) [[unlikely]] {
            catch_up(time);
        }
        write(record, time);
    }
    state_.consumed = index;

    if (next != kernel.end()) end_run();
    while (next != kernel.end()) write_next();
    state_.file = file_.state();
}

bool Merger::extend_run(std::uint32_t region, std::uint32_t stack, std::uint64_t enter, std::uint64_t leave) {
    PollRun& run = state_.run;
    if (enter > tally_.last_poll + PollRun::longest_gap) patience_ = PollRun::longest_gap;
    if (run.functions > 0 && enter > run.end + PollRun::longest_gap) return false;
    if (run.functions == 0 || stack == run.calls[0].stack) first_polled_ = leave;
    if (enter > first_polled_ + patience_) {
        patience_ *= 2;
        return false;
    }
    const std::size_t slot = place_in(run, region, stack);
    if (slot == run.calls.size()) return false;
    ++run.calls[slot].count;
    const std::uint64_t inside = leave - std::min(enter, leave);
    run.time_inside += inside;
    run.end = leave;
    if (Tally::Total* total = tally_.total(region)) {
        ++total->count;
        total->time += inside;
    }
    // The run's region spans the gaps too, but what the kernel did before this poll was not inside a call.
    if (state_.depth > state_.kernel_depth) tally_.open[state_.depth - state_.kernel_depth - 1].enter = enter;
    ++tally_.failed_polls;
    tally_.last_poll = leave;
    tally_.polled_region = region;
    return true;
}

void Merger::end_run() {
    const PollRun run = std::exchange(state_.run, {});
    for (std::size_t slot = 0; slot < run.functions; ++slot) {
        if (slot > 0) {
            const PollRun::Calls& calls = run.calls[slot];
            if (calls.stack != no_id) add_attribute(standard::call_stack, OTF2_TYPE_CALLING_CONTEXT, calls.stack);
            enter(run.end, calls.region, no_id);
        }
        add_attribute(standard::call_count, OTF2_TYPE_UINT64, run.calls[slot].count);
        add_attribute(standard::call_time, OTF2_TYPE_UINT64, slot == 0 ? run.time_inside : 0);
        // Not `leave`, since the tally has these calls already.
        if (state_.depth > 0) begin(run.end).leave(state_.open_regions[--state_.depth]);
    }
}

void Merger::leave_kernel(std::uint64_t time) {
    for (; state_.kernel_depth > 0; --state_.kernel_depth) leave(time);
}

/// Only this record can lie inside a kernel interval, since the thread may sleep through it. The interval is split.
void Merger::end_implicit_task(const Record& record, std::uint64_t time) {
    const std::span<const std::uint32_t> open(state_.open_regions.data(), state_.depth);
    const auto own = open.first(state_.depth - state_.kernel_depth);
    const auto parallel = std::find(own.rbegin(), own.rend(), record.words[1]);
    if (parallel == own.rend() || own.back() != record.words[0]) return;
    const std::vector<std::uint32_t> kernel(own.end(), open.end());
    leave_kernel(time);
    for (auto left = parallel - own.rbegin(); left >= 0; --left) leave(time);
    begin(time).plain<Type::team_end>(make_record<Type::team_end>(time, record.words[2]));
    for (const std::uint32_t region : kernel) enter(time, region, no_id);
    state_.kernel_depth = kernel.size();
}

void Merger::add_attribute(std::uint32_t id, std::uint8_t type, std::uint64_t value) {
    if (attribute_count_ < attributes_.size()) attributes_[attribute_count_++] = {id, type, value};
}

void Merger::write_envelope(std::uint64_t time, std::uint32_t parameter, const Awaited& envelope) {
    add_attribute(standard::peer, OTF2_TYPE_UINT32, envelope.peer);
    add_attribute(standard::tag, OTF2_TYPE_UINT32, envelope.tag);
    add_attribute(standard::communicator, OTF2_TYPE_COMM, envelope.communicator);
    begin(time).plain<Type::parameter_string>(
        make_record<Type::parameter_string>(time, parameter, standard::awaited_words + envelope.kind));
}

void Merger::mark_awaited(std::span<const Awaited> awaited) {
    end_run();
    leave_kernel(state_.scale.time);
    if (state_.depth == 0) return;
    for (const Awaited& operation : awaited) write_envelope(state_.scale.time, standard::awaits, operation);
}

void Merger::leave_all(bool unfinished) {
    end_run();
    leave_kernel(state_.scale.time);
    while (state_.depth > 0) {
        if (unfinished) add_attribute(standard::unfinished, OTF2_TYPE_UINT8, 1);
        leave(state_.scale.time);
    }
    state_.file = file_.state();
}

void Merger::close() {
    if (state_.in_program != 0) {
        begin(state_.scale.time).program_end();
    }
    state_.file = file_.close();
    state_.closed = 1;
}

}  // namespace otf2writer
