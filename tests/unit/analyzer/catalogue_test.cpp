#include <fmt/core.h>
#include <gtest/gtest.h>

#include <cstdlib>
#include <fstream>
#include <set>

#include "support/file.hpp"
#include "synthetic.hpp"

namespace analyzer::catalogue_test {
namespace {

using Log = std::string;
struct Left {};
struct Right {};
struct Both {};
struct Circular {};

Stages logging_stages() {
    Stages stages;
    stages.add(
        +[](Log& log, const Right&, const Left&) { return log += "both ", Both{}; }, "last");
    stages.add(+[](Log& log) { return log += "left ", Left{}; });
    stages.add(+[](Log& log) { return log += "right ", Right{}; });
    stages.add(+[](const Circular&) { return Circular{}; });
    return stages;
}

TEST(Stages, RunOnDemandOnceAndInTheOrderOfTheParameters) {
    const Stages stages = logging_stages();
    Log log;
    Results results(stages, [&](const char* phase) { log += std::string(phase) + ": "; });
    results.provide(log);
    results.get<Both>();
    results.get<Left>();
    EXPECT_EQ(log, "right left last: both ");
}

TEST(Stages, AResultThatCannotBeMadeIsAnError) {
    const Stages stages = logging_stages();
    Results results(stages, [](const char*) {});
    EXPECT_THROW(results.get<Circular>(), std::logic_error);
    EXPECT_THROW(results.get<Left>(), std::logic_error);
}

TEST(Stages, TheCriticalPathNeedsNoDelayCosts) {
    synthetic::TraceWriter writer(1);
    writer[0].region("solve", 0, 100);
    std::string last_phase;
    const Team team(1);
    const auto results = begin_analysis(
        team, writer.finish(),
        {.clocks = {}, .window = {}, .progress = [&](std::string_view phase, double) { last_phase = phase; }});
    EXPECT_EQ(results->get<CriticalPath>().interval.length(), 100);
    EXPECT_EQ(last_phase, "following the critical path");
}

std::string reference_of_tables() {
    constexpr std::array units{"id", "text", "count", "bytes", "seconds", "fraction", ""};
    std::map<std::string, std::string> sections;
    for (const auto* list : {&catalogue().tables, &catalogue().query_tables}) {
        const char* only = list == &catalogue().tables ? "" : " (SQL only)";
        for (const auto& [schemas, write] : *list) {
            for (const TableSchema* table : schemas) {
                std::string& text = sections[table->name + std::string(only)];
                EXPECT_EQ(text, "") << "two tables are named " << table->name;
                text = fmt::format("\n### `{}`{}\n\n{}\n\n| Column | Unit | Meaning |\n|---|---|---|\n", table->name,
                                   only, table->rows);
                for (const Field& field : table->fields)
                    text += fmt::format("| `{}` | {} | {} |\n", field.name,
                                        units.at(static_cast<std::size_t>(field.unit)), field.meaning);
            }
        }
    }
    std::string all;
    for (const auto& [name, text] : sections) all += text;
    return all;
}

TEST(Tables, TheReferenceOfOutputsIsCurrent) {
    const std::string path = SOURCE_DIRECTORY "/docs/outputs.md";
    const std::string mark = "<!-- The rest is generated from the tables' declarations: see analyzer.md. -->\n";
    const std::string page = support::read_file(path);
    ASSERT_NE(page.find(mark), std::string::npos);
    const std::string wanted = page.substr(0, page.find(mark)) + mark + reference_of_tables();
    if (std::getenv("MPIANALYZE_UPDATE_DOCS") != nullptr) std::ofstream(path) << wanted;
    EXPECT_EQ(support::read_file(path), wanted) << "Run this test with MPIANALYZE_UPDATE_DOCS=1.";
}

class NameCollector final : public TableSink {
public:
    std::set<std::string> written;

private:
    void take(const TableSchema& table, const void*, const std::function<void(const AddRow&)>&) override {
        written.insert(table.name);
    }
};

TEST(Tables, EachSubjectListsTheTablesThatItWrites) {
    synthetic::TraceWriter writer(1);
    writer[0].region("solve", 0, 100);
    const auto analysis = writer.analyze();
    for (const auto& [schemas, write] : catalogue().tables) {
        NameCollector sink;
        write(sink, *analysis->all);
        for (const TableSchema* table : schemas) sink.written.erase(table->name);
        EXPECT_EQ(sink.written, std::set<std::string>());
    }
}

}  // namespace
}  // namespace analyzer::catalogue_test
