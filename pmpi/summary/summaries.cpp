#include "pmpi/summary/summaries.hpp"

#include "otf2writer/condense.hpp"
#include "otf2writer/io_names.hpp"
#include "otf2writer/names.hpp"
#include "pmpi/core/constants.hpp"
#include "pmpi/core/recorder.hpp"
#include "pmpi/core/storage.hpp"
#include "pmpi/core/thread.hpp"
#include "support/text.hpp"

namespace pmpi {
namespace {

namespace names = otf2writer::names;

/// Equal definitions have one id, so these are the ids that the feeds use.
otf2writer::Vocabulary define_vocabulary(otf2writer::DefinitionLog& log) {
    Constants constants(log);
    return {.sample = constants.parameter(names::parameter::sample),
            .ran_instead = constants.parameter(names::parameter::ran_instead),
            .lost = constants.parameter(names::parameter::lost, OTF2_PARAMETER_TYPE_UINT64),
            .cpu = constants.parameter(names::parameter::cpu, OTF2_PARAMETER_TYPE_UINT64),
            .files = {constants.parameter(names::io::lookup), constants.parameter(names::io::change),
                      constants.parameter(names::io::remove), constants.parameter(names::io::rename)},
            .has_leaf = constants.attribute(names::attribute::stack_has_leaf),
            .duration = constants.attribute(names::attribute::duration),
            .preempted = log.region(names::kernel_region::preempted, "", names::source_file::kernel,
                                    OTF2_REGION_ROLE_ARTIFICIAL, OTF2_PARADIGM_MEASUREMENT_SYSTEM)};
}

/// Tells the limit of a location's last chunk.
class LastChunk final : public Sink {
public:
    explicit LastChunk(SizeLimit& limit) : limit_(limit) {}

    void assign(const otf2writer::Directory& /*directory*/, otf2writer::Location /*location*/,
                bool /*keep_open*/) override {}
    void write(std::span<const std::uint8_t> /*chunk*/, std::uint64_t /*offset*/) override {}
    void close() override { limit_.close_location(); }

private:
    SizeLimit& limit_;
};

/// The options that are given, and have only events to show.
std::string options_for_events(Recorder& recorder) {
    constexpr std::array<std::string_view, 6> needy{"log", "papi", "mpit", "probe", "plugin", "openmp"};
    std::string given;
    for (const Option& option : recorder.options()) {
        const std::string value = support::environment_variable(option.variable().c_str());
        if (std::ranges::count(needy, option.name) > 0 && !value.empty() && support::parse_switch(value) != false)
            given += (given.empty() ? "--" : ", --") + std::string(option.name);
    }
    return given;
}

}  // namespace

bool Summaries::is_whole() const {
    return recorder_.storage().mode() == otf2writer::RecordingMode::summary;
}

void Summaries::add_location(Thread& thread) {
    limit_.add_location();
    if (!is_whole()) thread.stream().add_sink(std::make_unique<LastChunk>(limit_));
    thread.stream().summarize_when([this] { return vocabulary_if_due(); }, !is_whole());
}

void Summaries::attach() {
    if (const char* cores = std::getenv("SLURM_CPUS_PER_TASK")) recorder_.note(names::rank_property::cores, cores);
    if (!is_whole()) limit_.begin();
    attached_ = true;
    if (!is_whole()) return;
    if (const std::string given = options_for_events(recorder_); !given.empty())
        recorder_.warn("A summary keeps nothing of " + given + ". For that, record with --mode compact.");
    for (Thread* thread : recorder_.threads()) thread->stream().drain();
}

const otf2writer::Vocabulary* Summaries::vocabulary_if_due() {
    if (!attached_ || !(is_whole() || limit_.is_reached())) return nullptr;
    std::call_once(begun_, [&] {
        vocabulary_ = define_vocabulary(recorder_.log());
        if (!is_whole()) recorder_.note(names::rank_property::cut_short, limit_.reason());
    });
    return &vocabulary_;
}

bool Summaries::tick() {
    if (!is_whole()) limit_.look_around();
    return false;
}

std::string Summaries::block() {
    std::vector<std::unique_ptr<otf2writer::Sums>> threads;
    for (Thread* thread : recorder_.threads()) {
        if (auto sums = thread->stream().sums()) threads.push_back(std::move(sums));
    }
    if (threads.empty()) return {};
    const auto summary = otf2writer::condense(recorder_.log().contents(), threads, names::ending::finalized);
    if (!summary) throw std::runtime_error("a rank's definitions are damaged");
    return summary->serialized();
}

}  // namespace pmpi
