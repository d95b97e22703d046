// What a trace is read with: the names that matter, and the subjects that have records of their own.
#include "analyzer/import/otf2/subject_reader.hpp"
#include "otf2writer/names.hpp"

namespace analyzer {

ReadPlan::ReadPlan(const Archive& opened, const Definitions& defined, bool keep_times)
    : archive(opened),
      definitions(defined),
      timer(defined.ticks_per_second),
      keep_event_times(keep_times),
      call_site(defined.attribute(otf2writer::names::attribute::call_site)),
      call_stack(defined.attribute(otf2writer::names::attribute::call_stack)),
      stack_has_leaf(defined.attribute(otf2writer::names::attribute::stack_has_leaf)),
      call_count(defined.attribute(otf2writer::names::attribute::call_count)),
      call_time(defined.attribute(otf2writer::names::attribute::call_time)),
      unfinished(defined.attribute(otf2writer::names::attribute::unfinished)),
      peer(defined.attribute(otf2writer::names::attribute::peer)),
      tag(defined.attribute(otf2writer::names::attribute::tag)),
      communicator(defined.attribute(otf2writer::names::attribute::communicator)),
      awaits(defined.parameter(otf2writer::names::parameter::awaits)),
      sources(defined.parameter(otf2writer::names::parameter::sources)),
      probed(defined.parameter(otf2writer::names::parameter::probed)),
      lost(defined.parameter(otf2writer::names::parameter::lost)) {}

// Each stands for a function NAME_reader, which returns null if the trace has nothing for it.
#define ANALYZER_SUBJECT_READERS(DO) DO(sample) DO(file) DO(handover) DO(log) DO(device)

#define ANALYZER_DECLARE(name) std::unique_ptr<SubjectReader> name##_reader(const ReadPlan& plan, Rank& rank);
ANALYZER_SUBJECT_READERS(ANALYZER_DECLARE)
#undef ANALYZER_DECLARE

SubjectReaders make_subject_readers(const ReadPlan& plan, Rank& rank) {
    SubjectReaders readers;
#define ANALYZER_MAKE(name) readers.push_back(name##_reader(plan, rank));
    ANALYZER_SUBJECT_READERS(ANALYZER_MAKE)
#undef ANALYZER_MAKE
    std::erase(readers, nullptr);
    return readers;
}

}  // namespace analyzer
