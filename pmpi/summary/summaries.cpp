#include "pmpi/summary/summaries.hpp"

#include "otf2writer/condense.hpp"
#include "otf2writer/io_names.hpp"
#include "otf2writer/names.hpp"
#include "pmpi/core/constants.hpp"
#include "pmpi/core/recorder.hpp"
#include "pmpi/core/storage.hpp"
#include "pmpi/core/thread.hpp"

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

}  // namespace

bool Summaries::is_whole() const {
    return recorder_.storage().mode() == otf2writer::RecordingMode::summary;
}

void Summaries::add_location(Thread& thread) {
    limit_.add_location();
    thread.stream().summarize_when([this] { return vocabulary_if_due(); }, !is_whole());
}

void Summaries::attach() {
    if (const char* cores = std::getenv("SLURM_CPUS_PER_TASK")) recorder_.note(names::rank_property::cores, cores);
    if (!is_whole()) limit_.begin();
    attached_ = true;
    if (!is_whole()) return;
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
