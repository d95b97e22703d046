#include "analyzer/export/html/flames.hpp"

#include <cmath>
#include <numeric>

#include "analyzer/analyses/contexts/rank_samples.hpp"
#include "analyzer/base/store/flat_map.hpp"
#include "analyzer/export/html/places.hpp"
#include "analyzer/export/html/tracks.hpp"

namespace analyzer::html {
namespace {

constexpr std::size_t bytes_per_flame = 70;  // beside its name
constexpr std::size_t most_sampled_per_path = 4;
constexpr std::uint32_t no_node = UINT32_MAX;

const char* flame_kind(const Region& region) {
    if (region.kind == RegionKind::artificial) return "state";
    return region.does == Does::file_io ? "file_io" : region.does == Does::on_device ? "device" : "call";
}

}  // namespace

Flames::Amounts& Flames::Amounts::operator+=(const Amounts& more) {
    on_path += more.on_path;
    time += more.time;
    waiting += more.waiting;
    return *this;
}

class Flames::Builder {
public:
    Builder(Flames& flames, const Trace& trace, Symbols& symbols, const ContextProfile& contexts)
        : flames_(flames),
          trace_(trace),
          symbols_(symbols),
          contexts_(contexts),
          node_of_path_(trace.paths.size(), no_node),
          running_(trace.rank_count()) {}

    /// Each group is a node. It comes first, so that a node gets the line of its largest sample.
    std::vector<GroupedSamples> group_samples() {
        std::vector<GroupedSamples> groups;
        double sampled_on_path = 0;
        double on_path = 0;
        for (const ContextProfile::Piece& piece : contexts_.pieces) {
            const CallTree::Node& last = contexts_.tree[piece.node];
            if (piece.path == none<PathId>) unsampled_name_ = last.function;
            if (!piece.samples) continue;
            const std::uint32_t node =
                last.kind == CallTree::Kind::state ? below(0, last.function, "state") : node_of(*piece.samples);
            groups.push_back({piece.path, piece.samples->code, node});
            flames_.sampled_.push_back({piece.path, node, piece.samples->time});
            sampled_on_path += seconds(piece.samples->on_path);
            on_path += piece.on_path;
        }
        has_samples_ = !groups.empty();
        path_scale_ = sampled_on_path > 0 ? on_path / sampled_on_path : 0;
        return groups;
    }

    void add_measured(const Profile& profile, const KernelResult& kernel) {
        for (const ProfileRow& row : profile.rows) {
            const double counts = row.takes_part && trace_.region_of(row.path).does != Does::idle ? 1 : 0;
            add_to_path(row.rank, row.path,
                        {static_cast<double>(row.on_path), counts * static_cast<double>(row.time),
                         counts * static_cast<double>(row.waiting)});
        }
        for (const WaitRow& row : profile.waits) {
            const auto time = static_cast<double>(row.time);
            if (row.kind == WaitKind::idle) add_to_path(row.rank, row.path, {0, -time, -time});
        }
        for (const KernelLoss& loss : kernel.losses) {
            const bool preempted = loss.state == KernelState::preempted;
            if (!preempted && (!computes(loss.path) || loss.state != KernelState::blocked)) continue;
            const Amounts lost{static_cast<double>(loss.on_path),
                               computes(loss.path) ? static_cast<double>(loss.time) : 0};
            add_to_path(loss.rank, loss.path, {-lost.on_path, -lost.time});
            add(loss.rank,
                preempted ? below(0, preempted_state, "state")
                          : below(node_of(symbols_.instrumented_stack(loss.path)), asleep_state, "state"),
                lost);
        }
    }

    void add_sampled(const std::vector<RankSamples>& rows) {
        IdVector<RankId, Amounts> sampled(trace_.rank_count());
        for (const RankSamples& row : rows) sampled[row.rank].time += static_cast<double>(row.time);
        IdVector<RankId, Amounts> rest = running_;
        for (const RankSamples& row : rows) {
            const double scale = std::clamp(running_[row.rank].time / std::max(1.0, sampled[row.rank].time), 0.0, 1.0);
            const Amounts own{path_scale_ * static_cast<double>(row.on_path), scale * static_cast<double>(row.time)};
            add(row.rank, row.group, own);
            rest[row.rank] += {-own.on_path, -own.time};
        }
        // The samples on the path have one scale for all ranks, so some ranks have too many and some too few.
        double missing = 0;
        double lacking = 0;
        for (const Amounts& one : rest) {
            missing += one.on_path;
            lacking += std::max(0.0, one.on_path);
        }
        for (RankId rank{}; number(rank) < rest.size(); rank = RankId{number(rank) + 1}) {
            if (rest[rank].time >= 1) add(rank, below(0, unsampled_state, "state"), {0, rest[rank].time});
            if (missing >= 1 && rest[rank].on_path > 0)
                add(rank, below(0, unsampled_name_, "state"), {rest[rank].on_path * missing / lacking});
        }
    }

    /// Parts that were taken off cancel here.
    void finish() {
        std::vector<RankShare>& shares = flames_.shares_;
        const auto key = [](const RankShare& one) { return joined(number(one.rank), one.node); };
        std::ranges::stable_sort(shares, {}, key);
        std::size_t count = 0;
        for (const RankShare& share : shares) {
            if (count > 0 && key(shares[count - 1]) == key(share)) {
                shares[count - 1].own += share.own;
            } else {
                shares[count++] = share;
            }
        }
        shares.resize(count);
        for (RankShare& share : shares) {
            for (double* amount : {&share.own.on_path, &share.own.time, &share.own.waiting})
                *amount = std::max(0.0, std::round(*amount));
        }
    }

private:
    bool computes(PathId path) const { return trace_.region_of(path).does == Does::compute; }

    void add(RankId rank, std::uint32_t node, const Amounts& own) {
        if (own.on_path != 0 || own.time != 0 || own.waiting != 0) flames_.shares_.push_back({rank, node, own});
    }

    void add_to_path(RankId rank, PathId path, Amounts own) {
        if (has_samples_ && computes(path)) {
            running_[rank] += {own.on_path, own.time - own.waiting};
            own = {0, own.waiting, own.waiting};
        }
        if (own.on_path == 0 && own.time == 0) return;
        if (node_of_path_[path] == no_node) node_of_path_[path] = node_of(path);
        add(rank, node_of_path_[path], own);
    }

    /// A function that calls itself stays in one node.
    std::uint32_t below(std::uint32_t parent, const std::string& name, const char* kind,
                        const SourceLocation* place = nullptr) {
        if (parent != 0 && flames_.nodes_[parent].name == name) return parent;
        const auto [known, is_new] = numbers_.try_emplace({parent, name}, flames_.nodes_.size());
        if (is_new) flames_.nodes_.push_back({parent, name, kind, place});
        return known->second;
    }

    std::uint32_t node_of(const CallStack& stack, std::uint32_t node = 0) {
        for (const SourceLocation* frame : stack.frames)
            node = below(node, frame->name(), frame->library ? "library" : "program", frame->library ? nullptr : frame);
        return node;
    }

    std::uint32_t node_of(const SampleSum& sum) {
        const bool has_stack = sum.code.stack != none<ContextId>;
        return node_of(symbols_.stack(sum.code), has_stack ? 0 : node_of(symbols_.instrumented_stack(sum.path)));
    }

    std::uint32_t node_of(PathId path) {
        const Region& region = trace_.region_of(path);
        if (!computes(path)) return below(node_of(symbols_.stack(path)), region.name, flame_kind(region));
        if (const std::uint32_t node = node_of(symbols_.instrumented_stack(path))) return node;
        const RegionId next = trace_.paths[path].leads_to;
        if (next == none<RegionId>) return below(0, unsampled_state, "state");
        return below(node_of(symbols_.stack(path)), "[code before " + trace_.definitions.regions[next].name + "]",
                     "program");
    }

    Flames& flames_;
    const Trace& trace_;
    Symbols& symbols_;
    const ContextProfile& contexts_;
    std::map<std::pair<std::uint32_t, std::string>, std::uint32_t> numbers_;
    IdVector<PathId, std::uint32_t> node_of_path_;
    IdVector<RankId, Amounts> running_;  // in the program's code, for the samples to share
    std::string unsampled_name_ = unsampled_state;
    double path_scale_ = 0;
    bool has_samples_ = false;
};

Flames::Flames(const Trace& trace, Symbols& symbols, const Profile& profile, const CriticalPath& path,
               const ContextProfile& contexts, const KernelResult& kernel)
    : ranks_(trace.rank_count()) {
    Builder builder(*this, trace, symbols, contexts);
    const std::vector<RankSamples> samples = samples_by_rank(trace, path.interval, builder.group_samples());
    builder.add_measured(profile, kernel);
    builder.add_sampled(samples);
    builder.finish();
}

std::vector<std::uint32_t> Flames::ranking(const std::vector<Amounts>& amounts) const {
    Amounts all{1, 1, 1};
    for (const Amounts& own : amounts) all += own;
    std::vector<double> weights(nodes_.size());
    for (std::size_t node = nodes_.size(); --node > 0;) {
        const Amounts& own = amounts[node];
        weights[node] += own.on_path / all.on_path + own.time / all.time + own.waiting / all.waiting;
        weights[nodes_[node].parent] += weights[node];
    }
    std::vector<std::uint32_t> order(nodes_.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, std::greater(), [&](std::uint32_t node) { return weights[node]; });
    return order;
}

std::vector<std::uint32_t> Flames::folding(const std::vector<std::uint32_t>& ranking, std::size_t count) const {
    std::vector<std::uint32_t> kept(nodes_.size(), no_node);
    for (const std::uint32_t node : first_few(ranking, std::max<std::size_t>(1, count))) kept[node] = node;
    for (std::size_t node = 1; node < nodes_.size(); ++node) {
        if (kept[node] == no_node) kept[node] = kept[nodes_[node].parent];
    }
    return kept;
}

Bytes Flames::encode_ranks(const std::vector<std::uint32_t>& numbers, std::size_t most_bytes) const {
    Bytes bytes;
    auto share = shares_.begin();
    for (std::size_t rank = 0; rank < ranks_ && bytes.size() <= most_bytes; ++rank) {
        std::map<std::uint32_t, Amounts> sums;
        for (; share != shares_.end() && number(share->rank) == rank; ++share) sums[numbers[share->node]] += share->own;
        put(bytes, sums.size());
        std::uint32_t last = 0;
        for (const auto& [node, own] : sums) {
            put(bytes, node - std::exchange(last, node));
            for (const double amount : {own.on_path, own.time, own.waiting}) put(bytes, std::llround(amount));
        }
    }
    return bytes;
}

/// For each call path with samples: their nanoseconds, and then the node and the nanoseconds of the largest functions.
void Flames::write_sampled(JsonWriter& json, const std::vector<std::uint32_t>& numbers,
                           const IdVector<PathId, std::uint32_t>& page_paths) const {
    std::map<std::uint32_t, std::map<std::uint32_t, Duration>> by_path;
    for (const Sampled& one : sampled_) {
        std::uint32_t node = one.node;
        while (nodes_[node].kind == std::string_view("library") && nodes_[node].parent != 0) node = nodes_[node].parent;
        by_path[page_paths[one.path]][numbers[node]] += one.time;
    }
    json.key("sampled_in_paths").object([&] {
        for (const auto& entry : by_path) {
            std::vector<std::pair<std::uint32_t, Duration>> times(entry.second.begin(), entry.second.end());
            sort_descending(times, &std::pair<std::uint32_t, Duration>::second);
            std::vector<Duration> values{0};
            for (const auto& one : times) values[0] += one.second;
            for (const auto& one : first_few(times, most_sampled_per_path))
                values.insert(values.end(), {one.first, one.second});
            json.key(std::to_string(entry.first)).values(values);
        }
    });
}

Bytes Flames::write(JsonWriter& json, SourceFiles& files, const IdVector<PathId, std::uint32_t>& page_paths,
                    std::size_t most_bytes) const {
    // A node counts by its sum and by its largest rank, so that what only one rank does is kept.
    std::vector<Amounts> sums(nodes_.size());
    std::vector<Amounts> weights(nodes_.size());
    for (const RankShare& share : shares_) {
        sums[share.node] += share.own;
        weights[share.node] = {sums[share.node].on_path, std::max(weights[share.node].time, share.own.time),
                               sums[share.node].waiting};
    }
    const std::vector<std::uint32_t> order = ranking(weights);
    std::size_t count = 0;
    for (std::size_t bytes = 0; count < order.size() && bytes <= most_bytes / 5 * 2; ++count)
        bytes += bytes_per_flame + shortened(nodes_[order[count]].name).size();

    std::vector<std::uint32_t> places(nodes_.size());
    for (std::uint32_t at = 0; at < order.size(); ++at) places[order[at]] = at;
    const auto numbers_with = [&](std::size_t kept) {
        std::vector<std::uint32_t> numbers = folding(order, kept);
        for (std::uint32_t& node : numbers) node = places[node];
        return numbers;
    };
    const std::vector<std::uint32_t> numbers = numbers_with(count);
    std::size_t count_by_rank = count;
    const std::size_t room = most_bytes / 5 * 3 / 4 * 3;  // base64 takes 4 bytes for 3
    Bytes by_rank;
    for (;; count_by_rank = count_by_rank * 2 / 3) {
        by_rank = encode_ranks(numbers_with(count_by_rank), count_by_rank > 1 ? room : SIZE_MAX);
        if (by_rank.size() <= room || count_by_rank == 1) break;
    }

    std::vector<Amounts> shown(count);
    for (std::size_t node = 0; node < nodes_.size(); ++node) shown[numbers[node]] += sums[node];
    json.key("flames").array([&] {
        for (std::size_t at = 0; at < count; ++at) {
            const Node& node = nodes_[order[at]];
            json.array([&] {
                json.value(numbers[node.parent]);
                json.value(shortened(node.name));
                json.value(node.kind);
                node.place ? files.write_number(json, *node.place) : json.null();
                json.value(node.place ? node.place->line : 0);
                for (const double amount : {shown[at].on_path, shown[at].time, shown[at].waiting})
                    json.value(std::llround(amount));
            });
        }
    });
    json.key("flames_by_rank").value(count_by_rank);
    json.key("folded_flames").value(nodes_.size() - count);
    write_sampled(json, numbers, page_paths);
    return by_rank;
}

}  // namespace analyzer::html
