// Reads OTF2's I/O records, and the parameters with which mpirecord tells of what OTF2 has no record for.
#include <otf2/OTF2_Events.h>

#include <map>

#include "analyzer/import/otf2/subject_reader.hpp"
#include "analyzer/model/files.hpp"
#include "otf2writer/io_names.hpp"

namespace analyzer {
namespace {

class FileReader : public SubjectReader {
public:
    FileReader(const ReadPlan& plan, Rank& rank) : plan_(plan), rank_(rank), threads_(rank.threads.size()) {
        namespace io = otf2writer::names::io;
        for (const auto& [name, action] : {std::pair{io::lookup, FileAction::lookup},
                                           {io::change, FileAction::change},
                                           {io::remove, FileAction::remove},
                                           {io::rename, FileAction::rename},
                                           {io::renamed_to, FileAction::renamed_to}}) {
            if (const ParameterId id = plan.definitions.parameter(name); id != none<ParameterId>)
                actions_.emplace_back(id, action);
        }
        size_parameter_ = plan.definitions.parameter(io::size);
    }

    void read(EventAtHand& event, EventType type, Fields fields) override {
        switch (type) {
        case EventType::io_create_handle: return read_open(event, fields);
        case EventType::io_destroy_handle: return add(event, on_handle(event, fields.number32(), FileAction::close));
        case EventType::io_delete_file: {
            fields.byte();  // the paradigm
            const StringId file = plan_.archive.files[event.global(OTF2_MAPPING_IO_FILE, fields.number32())];
            return add(event, on_file(event, file, FileAction::remove, false));
        }
        case EventType::io_begin: return read_begin(event, fields);
        case EventType::io_issued:
        case EventType::io_complete:
        case EventType::io_cancelled: return read_outcome(event, type, fields);
        default: return;
        }
    }

    bool read_parameter(EventAtHand& event, ParameterId parameter, std::uint64_t value) override {
        if (parameter == size_parameter_) {
            threads_[event.thread_index()].size = value;
            return true;
        }
        for (const auto& [id, action] : actions_) {
            if (id != parameter) continue;
            if (value < plan_.definitions.strings.size())
                add(event, on_file(event, static_cast<StringId>(value), action, false));
            return true;
        }
        return false;
    }

    void finish() override {
        if (operations_) operations_->seal();
    }

private:
    /// More operations than this that have begun and not ended are a sign of a damaged trace.
    static constexpr std::size_t most_pending = 1 << 16;

    using Key = std::pair<std::uint32_t, std::uint64_t>;  // the archive's handle, and the operation's id
    struct OfThread {
        std::vector<std::pair<Key, FileOperation>> blocking;  // the innermost last
        StepIndex timed = no_step;                            // the last call whose time an operation has taken
        std::uint64_t size = 0;                               // of the file that it is about to open
    };

    static FileOperation on_file(EventAtHand& event, StringId file, FileAction action, bool of_mpi) {
        const TimelineBuilder& timeline = event.timeline();
        const bool in_call = timeline.in_call();
        using enum FileOperation::Layer;
        return FileOperation{.begin = in_call ? timeline.step_begin() : event.time(),
                             .step = in_call ? timeline.step() : no_step,
                             .file = file,
                             .thread = event.thread_index(),
                             .action = action,
                             .layer = of_mpi                                                 ? mpi
                                      : in_call && timeline.region().kind == RegionKind::mpi ? beneath_mpi
                                                                                             : c_library};
    }

    FileOperation on_handle(EventAtHand& event, std::uint32_t local, FileAction action) const {
        const Archive::IoHandle* handle = plan_.archive.io_handles.find(event.global(OTF2_MAPPING_IO_HANDLE, local));
        return handle ? on_file(event, handle->file, action, handle->of_mpi) : FileOperation{};
    }

    void read_open(EventAtHand& event, Fields& fields) {
        FileOperation operation = on_handle(event, fields.number32(), FileAction::open);
        fields.byte();    // the access mode
        fields.number();  // the creation flags
        operation.is_synchronous = (fields.number() & (OTF2_IO_STATUS_FLAG_SYNC | OTF2_IO_STATUS_FLAG_DATA_SYNC)) != 0;
        operation.bytes = std::exchange(threads_[event.thread_index()].size, 0);
        add(event, operation);
    }

    void read_begin(EventAtHand& event, Fields& fields) {
        const std::uint32_t handle = fields.number32();
        const std::uint8_t mode = fields.byte();
        const std::uint64_t flags = fields.number();
        fields.number();  // the bytes that were asked for
        // Score-P calls both fsync and fflush a flush, but fflush only hands a buffer to the kernel.
        const bool is_sync = mode == OTF2_IO_OPERATION_MODE_FLUSH && event.timeline().region().name != "fflush";
        FileOperation operation = on_handle(event, handle,
                                            is_sync                                ? FileAction::sync
                                            : mode == OTF2_IO_OPERATION_MODE_READ  ? FileAction::read
                                            : mode == OTF2_IO_OPERATION_MODE_WRITE ? FileAction::write
                                                                                   : FileAction::change);
        operation.is_collective = (flags & OTF2_IO_OPERATION_FLAG_COLLECTIVE) != 0;
        const Key key{event.global(OTF2_MAPPING_IO_HANDLE, handle), fields.number()};
        auto& blocking = threads_[event.thread_index()].blocking;
        if ((flags & OTF2_IO_OPERATION_FLAG_NON_BLOCKING) == 0) {
            if (blocking.size() == most_pending) blocking.clear();
            blocking.emplace_back(key, operation);
        } else if (nonblocking_.size() < most_pending) {
            nonblocking_[key] = operation;
        }
    }

    void read_outcome(EventAtHand& event, EventType type, Fields& fields) {
        const std::uint32_t handle = event.global(OTF2_MAPPING_IO_HANDLE, fields.number32());
        const std::uint64_t bytes = type == EventType::io_complete ? fields.number() : 0;
        const Key key{handle, fields.number()};
        auto& blocking = threads_[event.thread_index()].blocking;
        FileOperation operation;
        if (!blocking.empty() && blocking.back().first == key) {
            operation = blocking.back().second;
            blocking.pop_back();
        } else if (const auto found = nonblocking_.extract(key)) {
            operation = found.mapped();
        }
        // An undefined or negative count stands for a failure.
        operation.bytes = bytes < most_bytes ? bytes : 0;
        if (type == EventType::io_complete) add(event, operation);
        if (type != EventType::io_issued || nonblocking_.size() == most_pending) return;
        operation.time += take_time(event, operation);
        nonblocking_[key] = operation;
    }

    /// The time of the call at hand so far, unless another operation has it.
    Duration take_time(EventAtHand& event, const FileOperation& operation) {
        const TimelineBuilder& timeline = event.timeline();
        if (operation.layer == FileOperation::Layer::beneath_mpi) return 0;
        if (!timeline.in_call()) return operation.step == no_step ? event.time() - operation.begin : 0;
        const bool is_new = timeline.region().does == Does::file_io &&
                            std::exchange(threads_[event.thread_index()].timed, timeline.step()) != timeline.step();
        return is_new ? event.time() - timeline.step_begin() : 0;
    }

    void add(EventAtHand& event, FileOperation operation) {
        if (operation.file == none<StringId>) return;
        operation.end = event.time();
        if (const EventAttribute* count = event.attribute(plan_.call_count)) {
            const EventAttribute* time = event.attribute(plan_.call_time);
            operation.begin = operation.end;
            operation.time = time ? std::min<std::uint64_t>(time->value, limits::run_length) : 0;
            operation.count = std::min<std::uint64_t>(count->value, UINT32_MAX);
            operation.step = no_step;
            operation.layer = FileOperation::Layer::c_library;
            operation.is_early = event.timeline().role() == CallRole::init;
        } else {
            operation.time += take_time(event, operation);
        }
        if (!operations_) operations_ = &rank_.parts.get<FileOperations>().all;
        operations_->push_back(operation);
    }

    static constexpr std::uint64_t most_bytes = std::uint64_t{1} << 48U;

    const ReadPlan& plan_;
    Rank& rank_;
    Column<FileOperation>* operations_ = nullptr;
    std::vector<OfThread> threads_;
    std::map<Key, FileOperation> nonblocking_;
    std::vector<std::pair<ParameterId, FileAction>> actions_;
    ParameterId size_parameter_;
};

}  // namespace

std::unique_ptr<SubjectReader> file_reader(const ReadPlan& plan, Rank& rank) {
    return std::make_unique<FileReader>(plan, rank);
}

}  // namespace analyzer
