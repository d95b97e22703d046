#include "pmpi/job/clock_exchange.hpp"

#include <bit>
#include <ctime>
#include <unordered_set>

#include "pmpi/core/clock.hpp"

namespace pmpi {
namespace {

constexpr std::uint64_t time_for_all_rounds = 12'000'000;
constexpr int fewest_trips = 4;
constexpr int trips_per_batch = 16;
constexpr int most_trips = 32 * trips_per_batch;

/// Both directions carry this, so that they take equally long.
struct Ping {
    std::uint64_t arrived = 0;
    std::uint64_t left = 0;  // from the server: 0 if this is the last
};

struct Message {
    std::uint64_t sent = 0;
    std::uint64_t received = INT64_MAX;

    std::int64_t flight() const { return static_cast<std::int64_t>(received - sent); }
    void keep_if_faster(const Message& other) {
        if (other.flight() < flight()) *this = other;
    }
    std::string text(std::uint32_t from, std::uint32_t to) const {
        return std::to_string(from) + "," + std::to_string(to) + "," + std::to_string(sent) + "," +
               std::to_string(received);
    }
};

void answer_pings(Peers& peers, std::uint32_t server) {
    peers.doze_until_message(server);
    for (bool more = true; more;) {
        Ping ping;
        peers.receive(server, &ping, sizeof ping);
        more = ping.left != 0;
        ping.arrived = ping.left = read_clock();
        peers.send(server, &ping, sizeof ping);
    }
}

/// The fastest message each way, of some trips in a row. Those were made under the same conditions.
struct Batch {
    Message out, back;

    /// Huge for a batch without trips.
    std::uint64_t round_trip() const { return out.received - out.sent + back.received - back.sent; }
};

/// Adds the two messages of the best batch to `pairs`. Returns the other clock minus this one.
std::int64_t serve(Peers& peers, std::uint32_t other, std::uint64_t duration, std::string& pairs) {
    Batch batch, best;
    std::uint64_t deadline = UINT64_MAX;
    for (int trip = 1;; ++trip) {
        const std::uint64_t sent = read_clock();
        // A busy node gets longer, as long as it has made few trips.
        const std::uint64_t grace = trip < 4 * trips_per_batch ? duration : 0;
        const bool last = trip == most_trips || (trip >= fewest_trips && sent - grace > deadline);
        Ping ping{0, last ? 0U : 1U};
        peers.send(other, &ping, sizeof ping);
        if (trip == 1) peers.doze_until_message(other);
        peers.receive(other, &ping, sizeof ping);
        const std::uint64_t received = read_clock();
        if (trip == 1) deadline = received + duration;  // the first trip may have to open a connection
        batch.out.keep_if_faster({sent, ping.arrived});
        batch.back.keep_if_faster({ping.left, received});
        if (!last && trip % trips_per_batch != 0) continue;
        if (batch.round_trip() < best.round_trip()) best = batch;
        if (last) break;
        batch = {};
        // Partners that take turns on one core are slow and lopsided. One that wakes up is given an idle core.
        constexpr timespec nap{0, 1000};
        nanosleep(&nap, nullptr);
    }
    pairs +=
        (pairs.empty() ? "" : " ") + best.out.text(peers.rank(), other) + " " + best.back.text(other, peers.rank());
    return (best.out.flight() - best.back.flight()) / 2;
}

}  // namespace

ClockExchange::ClockExchange(Peers& peers, std::int64_t clock) {
    const std::vector<std::int64_t> clocks = peers.gather_to_all(clock);
    std::unordered_set<std::int64_t> seen;
    for (std::uint32_t rank = 0; rank < clocks.size(); ++rank) {
        if (!seen.insert(clocks[rank]).second) continue;
        if (clocks[rank] == clock) own_clock_ = leaders_.size();
        leaders_.push_back(rank);
    }
}

ClockExchange::Result ClockExchange::run(Peers& peers) const {
    Result result{"", 0};
    if (leaders_.size() <= 1) return result;

    // A clock's parent is its number without the highest bit, which is the last partner that it serves.
    std::int64_t to_parent = 0;
    const std::uint64_t duration = time_for_all_rounds / std::bit_width(leaders_.size() - 1);
    for (std::size_t bit = 1; bit < leaders_.size() && leaders_[own_clock_] == peers.rank(); bit *= 2) {
        const std::size_t partner = own_clock_ ^ bit;
        if (partner < own_clock_) {
            to_parent = serve(peers, leaders_[partner], duration, result.pairs);
        } else if (partner < leaders_.size()) {
            answer_pings(peers, leaders_[partner]);
        }
    }
    peers.doze_until_all();
    const std::vector<std::int64_t> steps = peers.gather_to_all(to_parent);
    for (std::size_t clock = own_clock_; clock != 0; clock -= std::bit_floor(clock)) {
        result.offset += steps[leaders_[clock]];
    }
    return result;
}

}  // namespace pmpi
