// Reads what mpirecord and Score-P say about GPUs, beside Enters and Leaves.
#include "analyzer/import/otf2/device_notes.hpp"
#include "analyzer/import/otf2/device_regions.hpp"
#include "analyzer/import/otf2/subject_reader.hpp"
#include "otf2writer/gpu_names.hpp"
#include "otf2writer/names.hpp"

namespace analyzer {
namespace {

constexpr AnomalyKind dropped_gpu_records{"dropped_gpu_records", Severity::loss,
                                          "Records of kernels and copies were lost, so the GPU seems idle for them."};

class DeviceReader : public SubjectReader {
public:
    DeviceReader(const ReadPlan& plan, Rank& rank)
        : definitions_(plan.definitions),
          rank_(rank),
          notes_(rank.parts.get<DeviceNotes>().of_thread),
          copying_(rank.threads.size()) {
        notes_.resize(rank.threads.size());
        for (std::size_t index = 0; index < rank.threads.size(); ++index) {
            const ThreadDefinition& defined = definitions_.threads[rank.threads[index].id];
            if (defined.is_stream) streams_[defined.location] = index;
        }
    }

    /// Score-P writes a copy as a one-sided operation of its stream.
    void read(EventAtHand& event, EventType type, Fields fields) override {
        const bool begins = type == EventType::rma_put || type == EventType::rma_get;
        if (!begins && type != EventType::rma_complete_blocking && type != EventType::rma_complete_nonblocking) return;
        if (!definitions_.threads[event.thread().id].is_stream) return;
        std::uint32_t& open = copying_[event.thread_index()];
        if (open != 0) event.timeline().leave(event.time(), std::exchange(open, 0));
        if (!begins) return;
        const bool to_device = type == EventType::rma_get;
        open = to_device ? local_copy_to_device : local_copy_to_host;
        event.timeline().enter(event.time(), open, UINT32_MAX, UINT32_MAX,
                               [&] { return CallPath{.region = copy_region(definitions_, to_device)}; });
        fields.number();  // the window
        fields.number();  // the other end
        note(event, DeviceNote::Kind::bytes, fields.number());
    }

    bool read_parameter(EventAtHand& event, ParameterId parameter, std::uint64_t value) override {
        using enum DeviceNote::Kind;
        if (parameter == dropped_) {
            rank_.anomalies.add(dropped_gpu_records, value);
        } else if (parameter == launch_ || parameter == follows_ || parameter == awaits_) {
            note(event, parameter == launch_ ? launch : parameter == follows_ ? follows : awaits, value);
        } else {
            return false;
        }
        return true;
    }

    void entered(EventAtHand& event) override {
        leaving(event);
        if (!definitions_.threads[event.thread().id].is_stream) return;
        if (const EventAttribute* found = event.attribute(launch_attribute_))
            note(event, DeviceNote::Kind::launch, found->value);
        if (const EventAttribute* found = event.attribute(bytes_)) note(event, DeviceNote::Kind::bytes, found->value);
    }

    /// For CASITA, Score-P names the stream of a launch at its Enter, and that of a synchronization at its Leave.
    void leaving(EventAtHand& event) override {
        for (const AttributeId id : stream_attributes_) {
            const EventAttribute* found = event.attribute(id);
            if (const std::uint16_t* stream = found ? streams_.find(found->value) : nullptr)
                note(event, DeviceNote::Kind::stream, *stream);
        }
    }

    void finish() override {
        for (Column<DeviceNote>& notes : notes_) notes.seal();
    }

private:
    /// They stand for the location's ids of the regions that its copies lack.
    static constexpr std::uint32_t local_copy_to_device = UINT32_MAX - 2, local_copy_to_host = UINT32_MAX - 3;

    void note(EventAtHand& event, DeviceNote::Kind kind, std::uint64_t value) {
        notes_[event.thread_index()].push_back({value, event.timeline().step(), kind});
    }

    const Definitions& definitions_;
    Rank& rank_;
    std::vector<Column<DeviceNote>>& notes_;
    std::vector<std::uint32_t> copying_;             // by thread: the open copy, or 0
    FlatMap<std::uint64_t, std::uint16_t> streams_;  // by location
    const ParameterId launch_ = definitions_.parameter(otf2writer::names::gpu::launch);
    const ParameterId follows_ = definitions_.parameter(otf2writer::names::gpu::follows);
    const ParameterId awaits_ = definitions_.parameter(otf2writer::names::gpu::awaits);
    const ParameterId dropped_ = definitions_.parameter(otf2writer::names::gpu::dropped);
    const AttributeId launch_attribute_ = definitions_.attribute(otf2writer::names::gpu::launch_attribute);
    const AttributeId bytes_ = definitions_.attribute(otf2writer::names::attribute::bytes);
    const std::array<AttributeId, 2> stream_attributes_{definitions_.attribute("CUDA_STREAM_REF"),
                                                        definitions_.attribute("OPENCL_QUEUE_REF")};
};

}  // namespace

std::unique_ptr<SubjectReader> device_reader(const ReadPlan& plan, Rank& rank) {
    const Definitions& definitions = plan.definitions;
    if (!definitions.has_devices() && definitions.parameter(otf2writer::names::gpu::launch) == none<ParameterId>)
        return nullptr;
    return std::make_unique<DeviceReader>(plan, rank);
}

}  // namespace analyzer
