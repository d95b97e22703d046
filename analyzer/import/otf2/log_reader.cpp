// Joins the bytes that a rank printed into lines.
#include <array>

#include "analyzer/import/logs/line_splitter.hpp"
#include "analyzer/import/otf2/subject_reader.hpp"
#include "otf2writer/log_names.hpp"

namespace analyzer {
namespace {

constexpr AnomalyKind lost_output{
    "lost_output", Severity::note,
    "The log lacks bytes that a signal handler printed, or that came past the first MiB before MPI_Init."};

class LogReader : public SubjectReader {
public:
    LogReader(const Definitions& definitions, Rank& rank)
        : rank_(rank), lost_(definitions.parameter(otf2writer::names::log_parameter::lost)) {
        for (std::size_t source = 0; source < outputs_.size(); ++source) {
            outputs_[source].parameter = definitions.parameter(otf2writer::names::log_parameter::printed[source]);
            outputs_[source].line = {0, 0, 0, rank.id, 0, static_cast<std::uint16_t>(source)};
        }
    }

    bool read_parameter(EventAtHand& event, ParameterId parameter, std::uint64_t value) override {
        if (parameter == none<ParameterId>) return false;
        if (parameter == lost_) rank_.anomalies.add(lost_output, value);
        for (Output& output : outputs_) {
            if (parameter != output.parameter) continue;
            for (; value != 0; value >>= 8U) add(output, static_cast<char>(value), event.time());
            return true;
        }
        return parameter == lost_;
    }

    void finish() override {
        for (Output& output : outputs_) {
            add(output, '\n', 0);
            rank_.anomalies.add(long_log_lines, output.splitter.cut_lines());
        }
        printed_.lines.seal();
        printed_.text.seal();
    }

private:
    struct Output {
        ParameterId parameter{};
        LineSplitter splitter;
        LogLine line{};
    };

    void add(Output& output, char byte, Time time) {
        if (output.splitter.is_between_lines()) output.line.time = time;
        const auto keep = [&](std::string_view text) {
            printed_.lines.push_back(printed_.with_text(output.line, text));
        };
        if (output.splitter.add(byte, keep)) output.line.end = time;
    }

    Rank& rank_;
    PrintedLines& printed_ = rank_.parts.get<PrintedLines>();
    ParameterId lost_;
    std::array<Output, 2> outputs_;
};

}  // namespace

std::unique_ptr<SubjectReader> log_reader(const ReadPlan& plan, Rank& rank) {
    if (plan.definitions.parameter(otf2writer::names::log_parameter::printed[0]) == none<ParameterId>) return nullptr;
    return std::make_unique<LogReader>(plan.definitions, rank);
}

}  // namespace analyzer
