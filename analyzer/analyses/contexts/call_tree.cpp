#include "analyzer/analyses/contexts/call_tree.hpp"

#include "analyzer/base/ranking.hpp"

namespace analyzer {
namespace {

using Kind = CallTree::Kind;

/// Parts of the whole time: a major part, and that of a function such as the time loop, which explains nothing.
constexpr double major_share = 0.1;
constexpr double trunk_share = 0.9;
/// A function only passes through to a callee that has this part of its time.
constexpr double passing_share = 0.99;
/// A helper has this part of its time in other contexts.
constexpr double helper_share = 0.2;

class BranchChooser {
public:
    BranchChooser(const CallTree& tree, const CallTree::Times& times, const CallTree::Times& usual)
        : tree_(tree), times_(times), usual_(usual), whole_(tree.time_in_code(times)) {
        for (std::uint32_t id = 0; id < tree.size(); ++id)
            by_function_[tree[FrameId{id}].function] += usual[FrameId{id}];
    }

    std::vector<Branch> choose(std::vector<FrameId> pending, bool keeps_phases) {
        while (!pending.empty()) {
            const FrameId node = pending.back();
            pending.pop_back();
            if (times_[node] <= 0) continue;
            if (!gives_way(node, keeps_phases)) {
                const FrameId named = past_wrappers(node);
                add(named, false, times_[named]);
                continue;
            }
            for (const FrameId child : tree_[node].children) {
                if (tree_.stands_alone(child)) pending.push_back(child);
            }
            if (node != CallTree::root) add(node, true, callees_of(node).own);
        }
        std::vector<Branch> branches;
        for (auto& [name, parts] : chosen_) {
            std::ranges::stable_sort(parts, std::greater(), &std::pair<FrameId, double>::second);
            Branch& branch = branches.emplace_back(Branch{{}, name.second, 0});
            for (const auto& [node, time] : parts) {
                branch.nodes.push_back(node);
                branch.time += time;
            }
        }
        sort_descending(branches, &Branch::time);
        return branches;
    }

private:
    struct Callees {
        FrameId largest = none<FrameId>;
        double most = 0;
        int major = 0;   // how many are
        double own = 0;  // the time in none of them
    };

    Callees callees_of(FrameId node) const {
        Callees callees{.own = tree_.own_time(times_, node)};
        for (const FrameId child : tree_[node].children) {
            if (!tree_.stands_alone(child)) continue;
            callees.major += is_major(times_[child]) ? 1 : 0;
            if (times_[child] > callees.most) callees.largest = child;
            callees.most = std::max(callees.most, times_[child]);
        }
        return callees;
    }

    bool is_major(double time) const { return time > 0 && time >= major_share * whole_; }
    bool has_callees(FrameId node) const { return tree_[node].kind <= Kind::nameless; }

    bool is_helper(FrameId node) const {
        const double everywhere = by_function_.at(tree_[node].function);
        return everywhere - usual_[node] > helper_share * everywhere;
    }

    /// Whether it, or its main callee at any depth, has several major parts.
    bool divides(FrameId node) const {
        while (has_callees(node)) {
            const Callees callees = callees_of(node);
            if (callees.major + (is_major(callees.own) ? 1 : 0) > 1) return true;
            if (callees.major == 0) break;
            node = callees.largest;
        }
        return false;
    }

    bool gives_way(FrameId node, bool keeps_phases) const {
        if (!has_callees(node)) return false;
        if (tree_[node].kind == Kind::nameless) return true;
        if (keeps_phases && tree_[node].is_phase && times_[node] < trunk_share * whole_) return false;
        if (divides(node)) return true;
        const Callees callees = callees_of(node);
        return times_[node] >= trunk_share * whole_ && callees.major > 0 &&
               (!is_helper(callees.largest) || usual_[node] >= trunk_share * tree_.time_in_code(usual_));
    }

    FrameId past_wrappers(FrameId node) const {
        while (has_callees(node)) {
            const Callees callees = callees_of(node);
            if (callees.most < passing_share * times_[node] || tree_[callees.largest].kind != Kind::program ||
                is_helper(callees.largest))
                break;
            node = callees.largest;
        }
        return node;
    }

    void add(FrameId node, bool own_code_only, double time) {
        constexpr double rounding = 1e-10;
        if (time <= rounding) return;
        chosen_[{tree_[node].function, own_code_only}].emplace_back(node, time);
    }

    const CallTree& tree_;
    const CallTree::Times& times_;
    const CallTree::Times& usual_;
    double whole_;
    std::map<std::string_view, double> by_function_;
    std::map<std::pair<std::string_view, bool>, std::vector<std::pair<FrameId, double>>> chosen_;
};

}  // namespace

FrameId CallTree::add(FrameId parent, const std::string& function, Kind kind) {
    if (parent != root && nodes_[parent].function == function) return parent;
    const auto [place, is_new] = known_.try_emplace({parent, function}, nodes_.next_id());
    if (is_new) {
        nodes_.add({parent, function, kind});
        nodes_[parent].children.push_back(place->second);
    }
    return place->second;
}

void CallTree::add_callees(Times& times) const {
    for (std::uint32_t id = size(); --id > 0;) times[nodes_[FrameId{id}].parent] += times[FrameId{id}];
}

void CallTree::raise_callers(Times& times) const {
    for (std::uint32_t id = size(); --id > 0;) {
        double& caller = times[nodes_[FrameId{id}].parent];
        caller = std::max(caller, times[FrameId{id}]);
    }
}

bool CallTree::stands_alone(FrameId node) const {
    const Node& callee = nodes_[node];
    if (nodes_[callee.parent].kind == Kind::nameless) return true;
    return callee.kind <= Kind::call && (callee.kind != Kind::nameless || !callee.children.empty());
}

double CallTree::time_in_code(const Times& times) const {
    double sum = 0;
    for (const FrameId child : nodes_[root].children) sum += nodes_[child].kind == Kind::state ? 0 : times[child];
    return sum;
}

double CallTree::own_time(const Times& times, FrameId node) const {
    double own = times[node];
    for (const FrameId child : nodes_[node].children) own -= stands_alone(child) ? times[child] : 0;
    return own;
}

std::vector<Branch> choose_branches(const CallTree& tree, const CallTree::Times& times, const CallTree::Times& usual) {
    return BranchChooser(tree, times, usual).choose({CallTree::root}, true);
}

std::vector<Branch> parts_of(const CallTree& tree, const CallTree::Times& times, const Branch& branch) {
    return BranchChooser(tree, times, times).choose(branch.nodes, false);
}

std::vector<FrameId> trunk_of(const CallTree& tree, const CallTree::Times& times) {
    const double least = trunk_share * tree.time_in_code(times);
    std::vector<FrameId> trunk;
    for (FrameId node{1}; number(node) < tree.size() && least > 0; node = FrameId{number(node) + 1}) {
        if (tree[node].kind == Kind::program && times[node] >= least) trunk.push_back(node);
    }
    return trunk;
}

IdVector<FrameId, std::uint32_t> branch_of_nodes(const CallTree& tree, const std::vector<Branch>& branches) {
    IdVector<FrameId, std::uint32_t> owners(tree.size(), no_branch);
    for (std::uint32_t at = 0; at < branches.size(); ++at) {
        for (const FrameId node : branches[at].nodes) owners[node] = at;
    }
    for (FrameId node{1}; number(node) < tree.size(); node = FrameId{number(node) + 1}) {
        const std::uint32_t outer = owners[tree[node].parent];
        if (owners[node] != no_branch || outer == no_branch) continue;
        const bool is_chosen = std::ranges::count(branches[outer].nodes, tree[node].parent) > 0;
        if (!is_chosen || !branches[outer].own_code_only || !tree.stands_alone(node)) owners[node] = outer;
    }
    return owners;
}

}  // namespace analyzer
