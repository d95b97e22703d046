// usage: stress-trace DIRECTORY SHAPE RANKS COUNT
// Writes DIRECTORY/trace.otf2 in a shape whose analysis could cost the product of two of its dimensions.
//
// In these, rank 0 runs COUNT functions in each of ten rounds, and the other ranks work a little in the first of them:
//   bcast, allreduce   The others wait for rank 0 in that collective.
//   fan-out            They wait for a message from rank 0, which sends in another order in each round.
//   fan-in             Rank 0 waits for a message from each of them in turn.
// In these, each rank has a node and a clock of its own, and there are COUNT rounds:
//   all-to-all         Each rank exchanges a message with every other.
//   each-root          Each rank in turn is the root of a broadcast.
// In these, each rank but 0 makes COUNT successful calls of MPI_Iprobe:
//   probes             All find the same message, which is received at the end.
//   probe-and-receive  Each finds another, which is received at once.
#include <cstdio>
#include <cstdlib>
#include <map>
#include <memory>

#include "generated_trace.hpp"

namespace {

using generated::world;
using Time = std::uint64_t;

enum Region : OTF2_RegionRef { bcast, allreduce, send, recv, sendrecv, iprobe, first_function };
constexpr std::uint32_t rounds = 10;

class RankWriter {
public:
    RankWriter(OTF2_EvtWriter* out, std::uint32_t rank, std::uint32_t ranks, std::uint32_t count)
        : out_(out), rank_(rank), ranks_(ranks), count_(count) {}

    void late_bcast() { late_collective(bcast); }
    void late_allreduce() { late_collective(allreduce); }

    void fan_out() {
        const std::uint32_t others = ranks_ - 1;
        for (std::uint32_t round = 0; round < rounds; ++round) {
            // A prime above the number of ranks permutes them.
            const auto turn_of = [&](Time rank) { return (rank * 1'000'003 + Time{round} * 7919) % others; };
            const Time now = work(round);
            if (rank_ > 0) {
                receive(now, work_end(round) + 100 * turn_of(rank_) + 50, 0);
                continue;
            }
            std::vector<std::uint32_t> order(others);
            for (std::uint32_t rank = 1; rank < ranks_; ++rank) order[turn_of(rank)] = rank;
            for (Time turn = 0; turn < others; ++turn) send_to(now + 100 * turn, order[turn]);
        }
    }

    void fan_in() {
        for (std::uint32_t round = 0; round < rounds; ++round) {
            work(round);
            const auto sent = [&](Time rank) { return work_end(round) + 100 * rank - 50; };
            if (rank_ > 0) send_to(sent(rank_), 0);
            for (std::uint32_t from = 1; rank_ == 0 && from < ranks_; ++from)
                receive(sent(from) - 50, sent(from) + 50, from);
        }
    }

    void all_to_all() {
        for (Time step = 0; step < Time{count_} * ranks_; ++step) {
            const auto shift = static_cast<std::uint32_t>(step % ranks_);
            if (shift == 0) continue;
            const Time begin = own_clock(10'000 * step);
            const Time end = own_clock(10'000 * step + 3000);
            region(sendrecv, begin, end, [&] {
                OTF2_EvtWriter_MpiSend(out_, nullptr, begin, (rank_ + shift) % ranks_, world, 0, 8);
                OTF2_EvtWriter_MpiRecv(out_, nullptr, end, (rank_ + ranks_ - shift) % ranks_, world, 0, 8);
            });
        }
    }

    void each_root() {
        for (Time step = 0; step < Time{count_} * ranks_; ++step)
            collective(bcast, own_clock(10'000 * step), own_clock(10'000 * step + 3000), step % ranks_);
    }

    void probes() { probe_messages(1, count_); }
    void probe_and_receive() { probe_messages(count_, 1); }

private:
    template <class Records>
    void region(OTF2_RegionRef id, Time begin, Time end, Records records) {
        OTF2_EvtWriter_Enter(out_, nullptr, begin, id);
        records();
        OTF2_EvtWriter_Leave(out_, nullptr, end, id);
    }

    void send_to(Time time, std::uint32_t to) {
        region(send, time, time + 50, [&] { OTF2_EvtWriter_MpiSend(out_, nullptr, time, to, world, 0, 8); });
    }

    void receive(Time begin, Time end, std::uint32_t from) {
        region(recv, begin, end, [&] { OTF2_EvtWriter_MpiRecv(out_, nullptr, end, from, world, 0, 8); });
    }

    void collective(Region id, Time begin, Time end, std::uint32_t root) {
        const bool all = id == allreduce;
        region(id, begin, end, [&] {
            OTF2_EvtWriter_MpiCollectiveBegin(out_, nullptr, begin);
            OTF2_EvtWriter_MpiCollectiveEnd(
                out_, nullptr, end, all ? OTF2_COLLECTIVE_OP_ALLREDUCE : OTF2_COLLECTIVE_OP_BCAST, world,
                all ? OTF2_COLLECTIVE_ROOT_NONE : root, all || rank_ == root ? 8 : 0, all || rank_ != root ? 8 : 0);
        });
    }

    Time round_begin(Time round) const { return 100 * round * (count_ + ranks_); }
    Time work_end(Time round) const { return round_begin(round) + Time{100} * count_; }

    /// Returns when it ends.
    Time work(std::uint32_t round) {
        Time now = round_begin(round);
        const Time each = rank_ == 0 ? 100 : 1 + (rank_ + round) % 97;
        for (std::uint32_t function = 0; function < (rank_ == 0 ? count_ : 1); ++function, now += each)
            region(first_function + function, now, now + each, [] {});
        return now;
    }

    void late_collective(Region id) {
        for (std::uint32_t round = 0; round < rounds; ++round) collective(id, work(round), round_begin(round + 1), 0);
    }

    /// Rank r's clock is r % 100 milliseconds ahead, and gains r % 50 parts per million.
    Time own_clock(Time time) const { return time + Time{1'000'000} * (rank_ % 100) + time * (rank_ % 50) / 1'000'000; }

    void probe_messages(std::uint32_t messages, std::uint32_t probes_each) {
        const std::unique_ptr<OTF2_AttributeList, decltype(&OTF2_AttributeList_Delete)> attributes(
            OTF2_AttributeList_New(), &OTF2_AttributeList_Delete);
        for (Time message = 0; message < messages; ++message) {
            Time now = 100 * message * (ranks_ + probes_each + 1);
            for (std::uint32_t to = 1; to < ranks_; ++to, now += 100) {
                if (rank_ == 0) send_to(now, to);
            }
            if (rank_ == 0) continue;
            for (std::uint32_t probe = 0; probe < probes_each; ++probe, now += 100) {
                OTF2_AttributeList_AddUint32(attributes.get(), 0, 0);
                OTF2_AttributeList_AddUint32(attributes.get(), 1, 0);
                OTF2_AttributeList_AddCommRef(attributes.get(), 2, world);
                region(iprobe, now, now + 50,
                       [&] { OTF2_EvtWriter_ParameterString(out_, attributes.get(), now + 50, 0, 0); });
            }
            receive(now, now + 50, 0);
        }
    }

    OTF2_EvtWriter* out_;
    std::uint32_t rank_;
    std::uint32_t ranks_;
    std::uint32_t count_;
};

}  // namespace

int main(int argc, char** argv) {
    enum class Kind : std::uint8_t { functions, nodes, probes };
    const std::map<std::string, std::pair<void (RankWriter::*)(), Kind>> shapes{
        {"bcast", {&RankWriter::late_bcast, Kind::functions}},
        {"allreduce", {&RankWriter::late_allreduce, Kind::functions}},
        {"fan-out", {&RankWriter::fan_out, Kind::functions}},
        {"fan-in", {&RankWriter::fan_in, Kind::functions}},
        {"all-to-all", {&RankWriter::all_to_all, Kind::nodes}},
        {"each-root", {&RankWriter::each_root, Kind::nodes}},
        {"probes", {&RankWriter::probes, Kind::probes}},
        {"probe-and-receive", {&RankWriter::probe_and_receive, Kind::probes}}};
    if (argc != 5 || !shapes.contains(argv[2]) || std::atoi(argv[3]) < 2 || std::atoi(argv[4]) < 1) {
        std::fputs("usage: stress-trace DIRECTORY SHAPE RANKS COUNT\n", stderr);
        return 2;
    }
    const auto write_rank = shapes.at(argv[2]).first;
    const Kind kind = shapes.at(argv[2]).second;
    const auto ranks = static_cast<std::uint32_t>(std::atoi(argv[3]));
    const auto count = static_cast<std::uint32_t>(std::atoi(argv[4]));
    generated::Trace trace{ranks,
                           kind == Kind::nodes ? ranks : 1,
                           Time{20'000} * ranks * count + 100'000'000,
                           {"MPI_Bcast", "MPI_Allreduce", "MPI_Send", "MPI_Recv", "MPI_Sendrecv", "MPI_Iprobe"},
                           kind == Kind::probes};
    for (std::uint32_t function = 0; kind == Kind::functions && function < count; ++function)
        trace.regions.push_back("f" + std::to_string(function));
    const bool written = generated::write(argv[1], trace, [&](OTF2_EvtWriter* out, std::uint32_t rank) {
        (RankWriter(out, rank, ranks, count).*write_rank)();
    });
    return written ? 0 : 1;
}
