// Pairs from TCP: a read cannot return a byte before the write that holds it has begun.
#include <mutex>
#include <tuple>

#include "analyzer/core/clocks/evidence.hpp"
#include "analyzer/core/match/channels.hpp"
#include "otf2writer/names.hpp"

namespace analyzer {
namespace {

namespace names = otf2writer::names;
using clocksync::PairSet;

/// The entry of a write and its first byte, or the exit of a read and its last.
struct StreamMark {
    StringId connection;
    ClockId domain;
    std::uint64_t byte;
    Time time;
    bool is_read;
};

/// Every node has these addresses, so two such connections of one name need not be one.
bool is_loopback(std::string_view connection) {
    return connection.starts_with("127.") || connection.starts_with("[::1]") || connection.starts_with("[::ffff:127.");
}

class MarkReader {
public:
    explicit MarkReader(const Definitions& definitions) : definitions_(definitions) {}

    bool has_both_ends() const { return send_ != none<ParameterId> && receive_ != none<ParameterId>; }

    template <class Visit>
    void each_mark(const Thread& thread, ClockId domain, Visit visit) const {
        Cursor<InstantAttribute> attributes = thread.instant_attributes.cursor();
        for (const Instant& note : thread.instants) {
            const bool is_read = note.parameter == receive_;
            if ((!is_read && note.parameter != send_) || !note.is_string || note.string() == none<StringId>) continue;
            const auto value = [&](AttributeId wanted) -> std::uint64_t {
                for (std::uint64_t at = note.first_attribute;
                     at < std::uint64_t{note.first_attribute} + note.attributes; ++at) {
                    if (attributes[at].attribute == wanted)
                        return std::min<std::uint64_t>(attributes[at].value, clocksync::time_limit);
                }
                return 0;
            };
            if (value(bytes_) == 0 || is_loopback(definitions_.strings[note.string()])) continue;
            const Time exit = note.time - static_cast<Duration>(value(age_));
            visit(is_read ? StreamMark{note.string(), domain, value(offset_) + value(bytes_) - 1, exit, true}
                          : StreamMark{note.string(), domain, value(offset_),
                                       exit - static_cast<Duration>(value(duration_)), false});
        }
    }

private:
    const Definitions& definitions_;
    ParameterId send_ = definitions_.parameter(names::parameter::tcp_send);
    ParameterId receive_ = definitions_.parameter(names::parameter::tcp_receive);
    AttributeId age_ = definitions_.attribute(names::attribute::age);
    AttributeId duration_ = definitions_.attribute(names::attribute::duration);
    AttributeId offset_ = definitions_.attribute(names::attribute::offset);
    AttributeId bytes_ = definitions_.attribute(names::attribute::bytes);
};

/// Takes one connection's marks in the order of their bytes, and pairs each read with the latest write that it saw.
class Connection {
public:
    explicit Connection(int windows) : traffic_(windows) {}

    void add(const StreamMark& mark) {
        std::optional<StreamMark>& previous = mark.is_read ? read_ : write_;
        // Addresses and ports can be used again, and then the offsets start again while time goes on.
        reused_ = reused_ || (previous && (previous->domain != mark.domain || previous->time > mark.time ||
                                           previous->byte == mark.byte));
        previous = mark;
        if (!mark.is_read) {
            seen_ = false;
        } else if (write_ && !std::exchange(seen_, true)) {
            traffic_.add({write_->time, mark.time});
        }
    }

    void add_to(PairSet& pairs) const {
        if (write_ && read_ && !reused_ && write_->domain != read_->domain)
            pairs.between(write_->domain, read_->domain).merge(traffic_);
    }

private:
    clocksync::Traffic traffic_;
    std::optional<StreamMark> write_;
    std::optional<StreamMark> read_;
    bool seen_ = false;
    bool reused_ = false;
};

/// `find(rank, pairs)` adds those of the connections that went to the rank.
template <class Find>
PairSet collect_pairs(const Trace& trace, const Domains& domains, Find find) {
    std::mutex mutex;
    PairCollector all(trace.team, domains);
    do {
        each_rank(trace, [&](const Rank& rank) {
            PairSet pairs = no_pairs(domains);
            find(rank, pairs);
            const std::lock_guard lock(mutex);
            all.add(pairs);
        });
    } while (all.needs_another_pass());
    return all.take();
}

/// From the program's own calls on sockets, which need no privilege.
PairSet pairs_of_calls(const Trace& trace, const Domains& domains) {
    if (!trace.definitions.has_blocking_calls) return no_pairs(domains);
    const ChannelMatching channels(trace);
    return collect_pairs(trace, domains, [&](const Rank& rank, PairSet& pairs) {
        channels.each_tcp_pair(rank, [&](const TcpPair& pair) {
            const ClockId from = domains.of(pair.sender), to = domains.of(pair.receiver);
            if (from != to) pairs.between(from, to).add({pair.sent, pair.received});
        });
    });
}

PairSet pairs_of_kernel(const Trace& trace, const Domains& domains) {
    const MarkReader reader(trace.definitions);
    if (!reader.has_both_ends()) return no_pairs(domains);

    // Both ends of a connection go to one rank, whichever its name picks.
    Mail<StreamMark> mail(trace.team, trace.rank_count());
    send_from_each_rank(trace, mail, [&](const Rank& rank, auto& outbox) {
        for (const Thread& thread : rank.threads) {
            reader.each_mark(thread, domains.of(thread.id), [&](const StreamMark& mark) {
                outbox.post(number(mark.connection) % trace.rank_count(), mark);
            });
        }
    });

    return collect_pairs(trace, domains, [&](const Rank& rank, PairSet& pairs) {
        const auto in_order = [](const StreamMark& a) {
            return std::tie(a.connection, a.byte, a.is_read, a.time, a.domain);
        };
        Connection connection(pairs.windows());
        StringId name = none<StringId>;
        mail.each_sorted(rank.id, in_order, [&](const StreamMark& mark) {
            if (std::exchange(name, mark.connection) != mark.connection)
                std::exchange(connection, Connection(pairs.windows())).add_to(pairs);
            connection.add(mark);
        });
        connection.add_to(pairs);
    });
}

}  // namespace

PairSet tcp_pairs(const Trace& trace, const Domains& domains) {
    PairSet pairs = pairs_of_kernel(trace, domains);
    pairs.merge(pairs_of_calls(trace, domains));
    return pairs;
}

}  // namespace analyzer
