#include "analyzer/analyses/plugins/reader.hpp"

#include "analyzer/base/ranking.hpp"

namespace analyzer::plugins {
namespace {

/// A shorter batch is the last.
constexpr std::size_t batch_records = 8192;

struct Stopped {};

}  // namespace

/// Collective. The leader's order.
Reader::Order Reader::share(const Order& order) const {
    return trace_.team.leaders(std::vector{order})[0];
}

/// Collective. What process `from` passed, on the leader.
Bytes Reader::pass_batch(Bytes batch, std::size_t from) const {
    std::vector<Bytes> parts = trace_.team.gather_bytes(std::move(batch));
    return parts.empty() ? Bytes() : std::move(parts[from]);
}

/// Returns false if `visit` has stopped it.
bool Reader::read_own(const Order& order, const std::function<bool(void*)>& visit) const {
    const Team::Share mine = trace_.team.share(trace_.rank_count());
    const Emit emit = [&](void* record) {
        if (!visit(record)) throw Stopped();
    };
    try {
        for (std::size_t rank = std::max<std::size_t>(order.first, mine.first);
             rank < std::min<std::size_t>(order.end, mine.end); ++rank) {
            emit_records(trace_, matching_ ? &*matching_ : nullptr, trace_.ranks[rank - mine.first], order.kind, emit);
        }
    } catch (const Stopped&) {
        return false;
    }
    return true;
}

bool Reader::read_other(Order order, const Visit& visit) const {
    const std::size_t size = size_of(order.kind);
    std::vector<std::max_align_t> record(size / sizeof(std::max_align_t) + 1);
    for (;; order.verb = Order::go_on) {
        share(order);
        const Bytes batch = pass_batch({}, order.process);
        const bool is_last = batch.size() < batch_records * size;
        for (std::size_t at = 0; at < batch.size(); at += size) {
            std::memcpy(record.data(), batch.data() + at, size);
            complete_record(order.kind, record.data());
            if (visit(record.data())) continue;
            if (!is_last) share({Order::stop, order.kind, order.process});
            return false;
        }
        if (is_last) return true;
    }
}

void Reader::read(RecordKind kind, std::uint32_t first, std::uint32_t end, const Visit& visit) {
    if (first >= end) return;
    if (kind == RecordKind::message && !matching_) {
        share({Order::match});
        matching_.emplace(trace_);
    }
    const auto visit_own = [&](void* record) {
        complete_record(kind, record);
        return visit(record);
    };
    const std::size_t last_process = trace_.team.owner(end - 1, trace_.rank_count());
    for (std::size_t process = trace_.team.owner(first, trace_.rank_count()); process <= last_process; ++process) {
        const Order order{Order::start, kind, process, first, end};
        if (!(process == 0 ? read_own(order, visit_own) : read_other(order, visit))) return;
    }
}

void Reader::finish() {
    share({Order::leave});
}

/// Returns whether this process is to go on with the reading that it has under way.
bool Reader::obey() {
    for (;;) {
        const Order order = share({});
        const bool for_us = order.process == trace_.team.process();
        if (order.verb == Order::leave) return false;
        if (order.verb == Order::match) {
            matching_.emplace(trace_);
        } else if (for_us && order.verb == Order::start) {
            send(order);
        } else if (for_us) {
            return order.verb == Order::go_on;
        } else if (order.verb != Order::stop) {
            pass_batch({}, order.process);
        }
    }
}

void Reader::send(const Order& order) {
    const std::size_t size = size_of(order.kind);
    Bytes batch;
    const bool whole = read_own(order, [&](void* record) {
        batch.append(static_cast<const char*>(record), size);
        if (batch.size() < batch_records * size) return true;
        pass_batch(std::exchange(batch, {}), order.process);
        return obey();
    });
    if (whole) pass_batch(std::move(batch), order.process);
}

}  // namespace analyzer::plugins
