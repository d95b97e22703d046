// Reads other tracers' samples, and the values of counters.
#include <bit>
#include <cmath>

#include "analyzer/import/otf2/subject_reader.hpp"

namespace analyzer {
namespace {

class SampleReader : public SubjectReader {
public:
    explicit SampleReader(const ReadPlan& plan) : plan_(plan) {}

    void read(EventAtHand& event, EventType type, Fields fields) override {
        if (type == EventType::metric) read_metric(event, fields);
        if (type == EventType::context_sample) read_sample(event, fields);
    }

private:
    void read_sample(EventAtHand& event, Fields& fields) {
        const ContextId stack = event.context(fields.number32());
        const StringId name = stack == none<ContextId> ? none<StringId> : plan_.definitions.contexts[stack].function;
        if (name == none<StringId>) return;
        fields.number();  // the unwind distance
        const TriggerId trigger =
            plan_.archive.triggers[event.global(OTF2_MAPPING_INTERRUPT_GENERATOR, fields.number32())];
        event.thread().instants.push_back(
            {event.time(), number(name), plan_.definitions.sample_parameter, 0, 0, true, true, trigger, stack});
    }

    void read_metric(EventAtHand& event, Fields& fields) {
        const std::uint32_t* known = plan_.archive.metrics.find(event.global(OTF2_MAPPING_METRIC, fields.number32()));
        if (!known) return;
        const std::vector<Archive::MetricMember>& members = plan_.archive.metric_classes[*known];
        const std::size_t count = std::min<std::size_t>(fields.byte(), members.size());
        for (std::size_t at = 0; at < count; ++at) {
            const OTF2_Type type = fields.byte();
            const std::uint64_t bits = fields.number();
            const double value = type == OTF2_TYPE_DOUBLE  ? std::bit_cast<double>(bits)
                                 : type == OTF2_TYPE_INT64 ? static_cast<double>(static_cast<std::int64_t>(bits))
                                                           : static_cast<double>(bits);
            // The limit keeps sums and differences finite, and NaN fails it too.
            constexpr double largest = 1e200;
            const double scaled = value * members[at].scale;
            if (members[at].counter != none<CounterId> && std::abs(scaled) <= largest)
                event.thread().counter_values.push_back({event.time(), scaled, members[at].counter});
        }
    }

    const ReadPlan& plan_;
};

}  // namespace

std::unique_ptr<SubjectReader> sample_reader(const ReadPlan& plan, Rank& /*rank*/) {
    return std::make_unique<SampleReader>(plan);
}

}  // namespace analyzer
