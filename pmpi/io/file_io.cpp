#include "pmpi/io/file_io.hpp"

#include <otf2/OTF2_Events.h>
#include <unistd.h>

#include "pmpi/core/recorder.hpp"
#include "pmpi/io/file_call.hpp"
#include "support/text.hpp"

namespace pmpi {
namespace {

using io::Operation;
using otf2writer::make_record;
using otf2writer::Record;
using otf2writer::Type;

/// Gives the calls that were summed as the records of one call, with their number and their time.
class SumsFeed final : public Feed {
public:
    SumsFeed(io::FileTable& files, otf2writer::DefinitionLog& log) : files_(files), log_(log) {}

    std::span<const Record> read(const otf2writer::TickScale& now, bool /*last*/) override {
        records_.clear();
        for (io::File* file : files_.take_summed()) {
            // A file is closed after all else.
            for (std::size_t at = 0; at < io::operation_count; ++at) {
                if (const auto operation = static_cast<Operation>(at); operation != Operation::close)
                    add(*file, operation, now);
            }
            add(*file, Operation::close, now);
        }
        return records_;
    }

private:
    void add(io::File& file, Operation operation, const otf2writer::TickScale& now) {
        io::File::Sum& sum = file.sums[static_cast<std::size_t>(operation)];
        const std::uint64_t count = sum.count.exchange(0);
        if (count == 0) return;
        const std::uint64_t bytes = sum.bytes.exchange(0);
        const std::uint64_t time = now(now.ticks + sum.ticks.exchange(0)) - now.time;
        const std::uint32_t id = operation < Operation::lookup ? file.define_handle(log_) : file.define_name(log_);
        const bool has_two_records = operation > Operation::close && operation < Operation::lookup;
        if (has_two_records) append<Type::io_begin>(now, id, io::direction_of(operation), 0, bytes, 0);
        append<Type::attribute>(now, otf2writer::standard::call_count, OTF2_TYPE_UINT64, count);
        append<Type::attribute>(now, otf2writer::standard::call_time, OTF2_TYPE_UINT64, time);
        if (has_two_records) {
            append<Type::io_complete>(now, id, bytes, 0);
        } else if (operation == Operation::open) {
            append<Type::io_open>(now, id, OTF2_IO_ACCESS_MODE_READ_WRITE, 0, 0);
        } else if (operation == Operation::close) {
            append<Type::io_close>(now, id);
        } else {
            append<Type::parameter_string>(now, io::shared.parameters[static_cast<std::size_t>(operation)], id);
        }
    }

    template <Type type, class... Values>
    void append(const otf2writer::TickScale& now, Values... values) {
        records_.push_back(make_record<type>(now.time, values...));
    }

    io::FileTable& files_;
    otf2writer::DefinitionLog& log_;
    std::vector<Record> records_;
};

void wrap_all() {
    io::wrap_descriptors();
    io::wrap_transfers();
    io::wrap_paths();
}

}  // namespace

bool FileIo::begin_early(bool mpi_is_starting) {
    const char* const setting = std::getenv("MPIRECORD_IO");
    const bool is_on = setting == nullptr || support::parse_switch(setting).value_or(true);
    if (!is_on && !mpi_is_starting) return false;
    libc::begin(libc::Phase::early);
    if (libc::process->phase == libc::Phase::early) io::shared.is_on = is_on;
    wrap_all();
    return true;
}

std::vector<Option> FileIo::options() {
    const auto take = [this](std::string_view value) {
        const std::optional<bool> on = support::parse_switch(value);
        is_on_ = on.value_or(is_on_);
        return on ? "" : "on or off";
    };
    return {{"io", "on|off", "record file I/O through the C library; default: on", take}};
}

void FileIo::attach() {
    namespace names = otf2writer::names::io;
    otf2writer::DefinitionLog& log = recorder_.log();
    for (const auto& [operation, name] : {std::pair{Operation::lookup, names::lookup},
                                          {Operation::change, names::change},
                                          {Operation::remove, names::remove},
                                          {Operation::rename, names::rename},
                                          {Operation::renamed_to, names::renamed_to}}) {
        if (is_on_) {
            io::shared.parameters[static_cast<std::size_t>(operation)] =
                log.intern({otf2writer::Kind::parameter, {log.string(name)}, {OTF2_PARAMETER_TYPE_STRING}});
        }
    }
    if (is_on_) {
        io::shared.size_parameter =
            log.intern({otf2writer::Kind::parameter, {log.string(names::size)}, {OTF2_PARAMETER_TYPE_UINT64}});
    }
    io::shared.is_on = is_on_;
    io::shared.unnamed_calls = 0;
    libc::begin(libc::Phase::tracing);
    wrap_all();
    io::FileTable* const files = is_on_ ? io::FileTable::get() : nullptr;
    if (files == nullptr) return;
    if (!io::shared.sees_stdio) recorder_.warn("with this C library, what stdio reads and writes is not recorded");
    here.thread->stream().add_feed(std::make_shared<SumsFeed>(*files, log));
    here.thread->stream().drain();
}

void FileIo::load_libraries() {
    if (recorder_.attached()) libc::follow_libraries();
}

void FileIo::end() {
    const io::FileTable* const files = is_on_ && recorder_.attached() ? io::FileTable::get() : nullptr;
    const auto warn = [&](const std::string& text) { recorder_.note(otf2writer::names::rank_property::warning, text); };
    if (files != nullptr && files->has_overflowed()) {
        warn("A rank used more than " + std::to_string(io::FileTable::max_files) +
             " paths. The later ones are summed by folder, as FOLDER/*.");
    }
    if (files != nullptr && io::shared.unnamed_calls > 0)
        warn(
            "Some calls are in no file's figures: a signal handler made them, on a file that had not been used "
            "before.");
}

std::string FileIo::path_of_mpi_file(const std::string& name) {
    io::FileTable* const files = libc::process != nullptr ? io::FileTable::get() : nullptr;
    if (files == nullptr) return name;
    // As in "lustre:out.h5", a name may begin with its kind of file system.
    const std::size_t colon = name.find(':');
    const bool has_prefix = colon < name.find('/') && access(name.c_str(), F_OK) != 0;
    return files->absolute(has_prefix ? name.substr(colon + 1) : name);
}

BeneathMpiIo::BeneathMpiIo(bool is_recorded)
    : before_(std::exchange(libc::this_thread().is_beneath_mpi_io, is_recorded)) {}

BeneathMpiIo::~BeneathMpiIo() {
    libc::this_thread().is_beneath_mpi_io = before_;
}

}  // namespace pmpi
