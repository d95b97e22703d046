#include "analyzer/analyses/contexts/call_tree.hpp"

#include <gtest/gtest.h>

#include <random>

#include "analyzer/import/symbols/libraries.hpp"

namespace analyzer {
namespace {

using Strings = std::vector<std::string>;

/// Each stack is from the outermost frame, with the time of its own code. "lib…" is a runtime, and "[…]" a state.
/// A function whose name ends in "phase" is one.
Strings chosen_in(const std::vector<std::pair<Strings, double>>& stacks) {
    CallTree tree;
    CallTree::Times times;
    for (const auto& [frames, time] : stacks) {
        FrameId node = CallTree::root;
        for (const std::string& name : frames) {
            using enum CallTree::Kind;
            node = tree.add(node, name, name.starts_with("lib") ? runtime : name.starts_with('[') ? state : program);
            if (name.ends_with("phase")) tree.mark_phase(node);
        }
        times.resize(tree.size());
        times[node] += time;
    }
    tree.add_callees(times);
    Strings names;
    for (const Branch& branch : choose_branches(tree, times, times))
        names.push_back((branch.own_code_only ? "own " : "") + tree[branch.nodes[0]].function);
    return names;
}

TEST(CallTree, NamesStandWhereTheTimeBranches) {
    EXPECT_EQ(chosen_in({{{"main", "loop", "output", "dump", "format", "libc"}, 70},
                         {{"main", "loop", "output", "dump", "pack"}, 3},
                         {{"main", "loop", "forces"}, 27}}),
              (Strings{"dump", "forces"}));
}

TEST(CallTree, AFunctionWithNearlyAllTheTimeExplainsNothing) {
    EXPECT_EQ(chosen_in({{{"main", "loop", "forces", "libm"}, 95}, {{"main", "loop", "output"}, 5}}),
              (Strings{"forces", "output"}));
}

TEST(CallTree, APhaseKeepsItsNameWhereALoopGivesWay) {
    EXPECT_EQ(chosen_in({{{"main", "setup"}, 20}, {{"main", "loop", "a"}, 50}, {{"main", "loop", "b"}, 30}}),
              (Strings{"a", "b", "setup"}));
    EXPECT_EQ(chosen_in({{{"main", "other"}, 20}, {{"main", "phase", "a"}, 50}, {{"main", "phase", "b"}, 30}}),
              (Strings{"phase", "other"}));
}

TEST(CallTree, ASharedHelperIsKnownByItsCallers) {
    EXPECT_EQ(chosen_in({{{"main", "advance", "kernel"}, 60}, {{"main", "refine", "kernel"}, 40}}),
              (Strings{"advance", "refine"}));
}

TEST(CallTree, RecursionIsOneFunctionAndOwnCodeIsAPart) {
    EXPECT_EQ(chosen_in({{{"main", "cycle", "cycle", "smooth"}, 35},
                         {{"main", "cycle", "smooth"}, 35},
                         {{"main", "cycle", "cycle", "cycle"}, 30}}),
              (Strings{"smooth", "own cycle"}));
}

TEST(CallTree, PreemptionDoesNotChangeTheNames) {
    EXPECT_EQ(chosen_in({{{"[preempted]"}, 900}, {{"main", "loop", "a"}, 70}, {{"main", "loop", "b"}, 30}}),
              (Strings{"[preempted]", "a", "b"}));
}

TEST(CallTree, BranchesDoNotOverlapAndHoldNearlyAllTime) {
    std::mt19937 random(1);
    for (int round = 0; round < 300; ++round) {
        CallTree tree;
        for (int at = 0; at < 30; ++at) {
            const FrameId parent{static_cast<std::uint32_t>(random() % tree.size())};
            tree.add(parent, std::string(1, static_cast<char>('a' + random() % 12)),
                     static_cast<CallTree::Kind>(random() % 6));
        }
        CallTree::Times own(1);
        while (own.size() < tree.size()) own.add(random() % 3 == 0 ? static_cast<double>(random() % 100) : 0);
        CallTree::Times times = own;
        tree.add_callees(times);
        const std::vector<Branch> branches = choose_branches(tree, times, times);
        const IdVector<FrameId, std::uint32_t> owners = branch_of_nodes(tree, branches);
        std::vector<double> held(branches.size());
        double all = 0;
        for (FrameId node{}; number(node) < tree.size(); node = FrameId{number(node) + 1}) {
            if (owners[node] == no_branch) continue;
            held[owners[node]] += own[node];
            all += own[node];
        }
        for (std::size_t at = 0; at < branches.size(); ++at) EXPECT_EQ(held[at], branches[at].time) << round;
        EXPECT_GE(all, 0.95 * times[CallTree::root]) << round;
    }
}

TEST(Libraries, AreKnownByFileAndFunction) {
    const auto name = [](const std::string& module, const std::string& function, const std::string& file = "") {
        const Library* library = library_of(module, function, file);
        return library ? std::string(library->name) : "";
    };
    EXPECT_EQ(name("/lib/libblas.so.3", "dgemm_"), "the reference BLAS");
    EXPECT_EQ(name("/home/app", "zgemm_"), "the reference BLAS");
    EXPECT_EQ(name("/x/numpy.libs/libscipy_openblas64_-ff651d7f.so", "dgemm_"), "OpenBLAS");
    EXPECT_EQ(library_of("/opt/libmkl_core.so.2", "", "")->threads, "MKL_NUM_THREADS");
    EXPECT_EQ(library_of("/lib64/libc-2.28.so", "__sprintf_chk", "")->does, "formatting numbers and text");
    EXPECT_EQ(name("", "mean", "/usr/lib/python3/dist-packages/numpy/core/fromnumeric.py"), "NumPy");
    EXPECT_EQ(name("", "dumps", "/usr/lib/python3.11/json/__init__.py"), "Python's standard library");
    EXPECT_EQ(name("", "run", "/env/lib/python3.12/site-packages/solver/run.py"), "");
    for (const char* own : {"/lib/libcfd.so", "/lib/libmesh.so.1", "/lib/libompute.so", "/home/mpiapp"})
        EXPECT_EQ(name(own, "printf_table"), "") << own;
}

}  // namespace
}  // namespace analyzer
