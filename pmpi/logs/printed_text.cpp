#include "pmpi/logs/printed_text.hpp"

#include <unistd.h>

#include <cstdio>

#include "otf2writer/log_names.hpp"
#include "pmpi/core/constants.hpp"
#include "pmpi/core/recorder.hpp"
#include "pmpi/libc/descriptors.hpp"
#include "pmpi/libc/interposition.hpp"
#include "support/text.hpp"

namespace pmpi {
namespace {

/// Until the process attaches its events are in memory, and it may never do so.
constexpr std::uint64_t most_early_bytes = 1 << 20;

/// Descriptor 1 or 2.
struct Output {
    std::atomic<std::uint32_t> parameter;
    /// So many bytes at the start of this buffer of stdio's were kept when they were printed, and are not written yet.
    std::atomic<const void*> buffer;
    std::atomic<std::size_t> buffered;
};

std::array<Output, 2> outputs;
std::atomic<std::uint32_t> lost_parameter;
std::atomic<std::uint64_t> lost_bytes, early_bytes;

/// The thread's location, if it is safe to write there now. Inside an MPI call that holds for the library and its
/// callbacks, while a signal handler may have interrupted the writing of a record.
Thread* location_for(const Visit& visit, std::size_t bytes) {
    if (libc::process->phase != libc::Phase::tracing) {
        const auto so_far = early_bytes += bytes;
        if (so_far > most_early_bytes) return nullptr;
    }
    return visit.is_outermost() ? visit.thread() : is_in_signal_handler() ? nullptr : here.thread;
}

/// Returns the bytes for which a signal handler found no room.
std::size_t append_text(Thread& thread, Ticks now, std::uint32_t parameter, std::string_view text) {
    while (!text.empty()) {
        if (thread.needs_room()) {
            if (is_in_signal_handler()) break;
            thread.make_room();
        }
        const std::string_view piece = text.substr(0, sizeof(std::uint64_t));
        std::uint64_t value = 0;
        for (std::size_t at = 0; at < piece.size(); ++at)
            value |= std::uint64_t{static_cast<unsigned char>(piece[at])} << (8 * at);
        thread.append<otf2writer::Type::parameter_unsigned>(now, parameter, value);
        if (lost_bytes.load(std::memory_order_relaxed) != 0)
            thread.append<otf2writer::Type::parameter_unsigned>(now, lost_parameter.load(), lost_bytes.exchange(0));
        text.remove_prefix(piece.size());
    }
    return text.size();
}

void keep_text(const Output& output, std::string_view text) noexcept {
    if (text.empty() || mode == Mode::stopped || here.active == never_recorded || runs_guarded() ||
        libc::this_thread().belongs_to_mpi)
        return;
    const Visit visit;
    const MayBeInHandler careful;
    Thread* const thread = location_for(visit, text.size());
    const std::size_t lost =
        thread == nullptr ? text.size() : append_text(*thread, read_ticks(), output.parameter, text);
    if (lost > 0) lost_bytes += lost;
}

void keep_written(const libc::Transfer& transfer, std::size_t bytes) noexcept {
    Output& output = outputs[transfer.descriptor - STDOUT_FILENO];
    const bool is_flush = transfer.data[0].iov_base == output.buffer.load();
    std::size_t known = is_flush ? output.buffered.exchange(0) : 0;
    for (const iovec& piece : transfer.data) {
        const std::string_view text(static_cast<const char*>(piece.iov_base), std::min(piece.iov_len, bytes));
        keep_text(output, text.substr(std::min(known, text.size())));
        known -= std::min(known, text.size());
        bytes -= text.size();
    }
}

/// Nearly all that stdio prints passes through this function of glibc's. Output to a pipe or a file is written much
/// later, often only after the recording has ended or not at all, so it is taken from the buffer now.
std::size_t put_in_buffer(FILE* stream, const void* data, std::size_t size) {
    const std::size_t result = libc::real<put_in_buffer>(stream, data, size);
    const int descriptor = stream->_fileno;
    if ((stream != stdout && stream != stderr) || (descriptor != STDOUT_FILENO && descriptor != STDERR_FILENO) ||
        stream->_IO_write_ptr <= stream->_IO_write_base || !libc::is_watching())
        return result;
    Output& output = outputs[descriptor - STDOUT_FILENO];
    const std::string_view buffered(stream->_IO_write_base, stream->_IO_write_ptr);
    const bool is_same_buffer = output.buffer.exchange(buffered.data()) == buffered.data();
    const std::size_t known = output.buffered.exchange(buffered.size());
    keep_text(output, buffered.substr(is_same_buffer && known <= buffered.size() ? known : 0));
    return result;
}

}  // namespace

bool PrintedText::is_wanted() {
    return support::parse_switch(support::environment_variable("MPIRECORD_LOG")).value_or(false);
}

std::vector<Option> PrintedText::options() {
    const auto take = [this](std::string_view value) {
        const std::optional<bool> on = support::parse_switch(value);
        is_on_ = on.value_or(false);
        return on ? "" : "yes or no";
    };
    return {{"log", "", "keep the lines written to standard output and error, with their times", take}};
}

void PrintedText::listen() {
    if (!is_on_) return;
    namespace names = otf2writer::names::log_parameter;
    Constants constants(recorder_.log());
    for (std::size_t at = 0; at < outputs.size(); ++at)
        outputs[at].parameter = constants.parameter(names::printed[at], OTF2_PARAMETER_TYPE_UINT64);
    lost_parameter = constants.parameter(names::lost, OTF2_PARAMETER_TYPE_UINT64);
    libc::hooks.printed = keep_written;
    libc::interpose_in_stdio(libc::wrap<put_in_buffer>("_IO_file_xsputn"));
}

}  // namespace pmpi
