// The rules for the MPI library's variables, and how a performance variable becomes one number.
#include <gtest/gtest.h>
#include <sys/mman.h>

#include <cstring>
#include <random>

#include "otf2writer/library_variables.hpp"
#include "pmpi/mpit/control_rules.hpp"
#include "pmpi/mpit/doubtful_memory.hpp"
#include "pmpi/mpit/variable_choice.hpp"
#include "pmpi/mpit/variable_series.hpp"

namespace pmpi {
namespace {

using Scope = ControlVariable::Scope;
using Kind = PerformanceVariable::Kind;

TEST(Variables, AnyTextSurvivesAsWords) {
    std::mt19937 random(1);
    const auto text = [&](std::size_t least) {
        std::string made(least + random() % 6, '\0');
        for (char& letter : made) letter = random() % 2 == 0 ? "% =20"[random() % 5] : static_cast<char>(random());
        return made;
    };
    for (int round = 0; round < 500; ++round) {
        std::vector<otf2writer::NamedValue> list(random() % 4);
        for (otf2writer::NamedValue& entry : list) entry = {text(1), text(0)};
        ASSERT_TRUE(otf2writer::from_words(otf2writer::to_words(list)) == list);
    }
    EXPECT_TRUE(otf2writer::from_words("  =x a=%4 b=%zz%") ==
                (std::vector<otf2writer::NamedValue>{{"a", "%4"}, {"b", "%zz%"}}));
}

TEST(Variables, SecretsAreHiddenByNameOrByValue) {
    for (const char* name : {"orte_precondition_transports", "mca_base_env_list", "plm_rsh_args", "site_API_TOKEN"})
        EXPECT_EQ(storable_text(name, "hunter2"), "(hidden)") << name;
    for (const char* value : {"a=1;AWS_SECRET=x", "--password=x", "https://me:x@host/rules"})
        EXPECT_EQ(storable_text("coll_rules", value), "(hidden)") << value;
    EXPECT_EQ(storable_text("mca_base_env_list", ""), "");
    EXPECT_EQ(storable_text("mca_base_env_list_delimiter", ";"), ";");
    EXPECT_EQ(storable_text("btl", "^openib"), "^openib");
    EXPECT_EQ(storable_text("path", std::string(5000, 'x')).size(), 1027);
}

TEST(Variables, TheLibrarysScopeIsNotTrusted) {
    const auto when = [](const char* name, Scope scope) { return write_rule({0, name, false, scope}).when; };
    EXPECT_EQ(when("btl_vader_eager_limit", Scope::nobody), WriteRule::never);
    EXPECT_EQ(when("MPIR_CVAR_REQUEST_POLL_FREQ", Scope::each_rank), WriteRule::at_any_time);
    EXPECT_EQ(when("btl_vader_memcpy_limit", Scope::each_rank), WriteRule::at_any_time);
    EXPECT_EQ(when("btl_vader_fbox_size", Scope::each_rank), WriteRule::never);
    EXPECT_EQ(when("MPIR_CVAR_CH4_NUM_VCIS", Scope::each_rank), WriteRule::never);
    EXPECT_EQ(when("MPIR_CVAR_ALLTOALLV_PAIRWISE_NEW", Scope::each_rank), WriteRule::if_ranks_agree);
    EXPECT_EQ(when("MPIR_CVAR_BCAST_INTRA_ALGORITHM", Scope::all_ranks), WriteRule::if_ranks_agree);
    EXPECT_EQ(when("MPIR_CVAR_ALLREDUCE_INTRA_ALGORITHM", Scope::all_ranks), WriteRule::never);
    EXPECT_EQ(when("MPIR_CVAR_CH3_EAGER_MAX_MSG_SIZE", Scope::all_ranks), WriteRule::never);
    EXPECT_EQ(when("MPIR_CVAR_NOLOCAL", Scope::all_ranks), WriteRule::never);
    EXPECT_EQ(write_rule({0, "opal_signal", true, Scope::each_rank}).when, WriteRule::never);
}

TEST(Variables, ChoiceTakesWildcardsAndNamesTheNearest) {
    const std::vector<PerformanceVariable> offered{
        {0, "pml_unexpected_length"}, {1, "pml_posted_length"}, {.index = 2, .name = "flush", .obstacle = "is text"}};
    EXPECT_EQ(choose_variables("PML_*, pml_posted_length", offered).sampled.size(), 2);
    EXPECT_TRUE(choose_variables("*", offered).problems.empty());
    EXPECT_TRUE(choose_variables("list", offered).list);
    const auto problem = [&](const char* wanted, const auto& list) {
        return choose_variables(wanted, list).problems.at(0);
    };
    EXPECT_NE(problem("unexpected", offered).find("nearest is pml_unexpected_length"), std::string::npos);
    EXPECT_NE(problem("pml_postd_lenght", offered).find("nearest is pml_posted_length"), std::string::npos);
    EXPECT_NE(problem("flush", offered).find("because it is text"), std::string::npos);
    EXPECT_NE(problem("all", std::vector<PerformanceVariable>()).find("offers no"), std::string::npos);
}

/// On communicator c, every variable is the array {c, 10 c}.
class TwoElements final : public ToolInterface {
public:
    struct Bound final : Reading {
        explicit Bound(double number) : value(number) {}
        void read(std::vector<double>& values) override { values.insert(values.end(), {value, 10 * value}); }
        double value;
    };

    bool open() override { return true; }
    void close() override {}
    std::vector<ControlVariable> control_variables() override { return {}; }
    std::optional<std::string> read(const ControlVariable& /*variable*/) override { return {}; }
    bool fits(const ControlVariable& /*variable*/, const std::string& /*value*/) override { return false; }
    bool write(const ControlVariable& /*variable*/, const std::string& /*value*/) override { return false; }
    std::vector<PerformanceVariable> performance_variables() override { return {}; }
    std::unique_ptr<Reading> bind(const PerformanceVariable& /*variable*/, std::uint64_t communicator) override {
        return std::make_unique<Bound>(communicator);
    }
};

TEST(Variables, ElementsAndCommunicatorsCombineByKind) {
    TwoElements tools;
    for (const auto& [kind, of_both, of_second] : {std::tuple(Kind::level, 33, 22), std::tuple(Kind::total, 33, 33),
                                                   std::tuple(Kind::highest, 20, 20), std::tuple(Kind::lowest, 1, 2)}) {
        VariableSeries series(tools, {.name = "v", .kind = kind, .per_communicator = true});
        EXPECT_EQ(series.read(), std::nullopt);
        series.add_communicator(1);
        series.add_communicator(2);
        EXPECT_EQ(series.read(), of_both);
        series.remove_communicator(1);
        EXPECT_EQ(series.read(), of_second);
    }
}

TEST(Variables, TextThatRunsIntoUnmappedMemoryIsRefused) {
    const std::size_t page = sysconf(_SC_PAGESIZE);
    const support::Mapping pages(2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1);
    char* const text = reinterpret_cast<char*>(pages.data());
    std::memset(text, 'x', page);
    ASSERT_EQ(mprotect(text + page, page, PROT_NONE), 0);
    const DoubtfulMemory memory;
    EXPECT_EQ(memory.room_for(text + 3), std::nullopt);
    text[page - 1] = '\0';
    EXPECT_EQ(memory.room_for(text + 3), page - 3);
}

}  // namespace
}  // namespace pmpi
