#include "pmpi/processes/recording.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <cstring>

#include "otf2writer/compact.hpp"
#include "pmpi/core/clock.hpp"
#include "pmpi/core/recorder.hpp"
#include "pmpi/core/storage.hpp"
#include "pmpi/core/thread.hpp"
#include "pmpi/summary/summaries.hpp"
#include "support/text.hpp"

namespace pmpi {
namespace {

using otf2writer::Directory;
using otf2writer::JournalImage;

/// It holds the mode, and the bytes that were free at the start.
std::string settings_file(const Directory& output) {
    return output.journals() + "/settings";
}

std::string claim_file(const Directory& output, std::uint32_t number) {
    return output.journals() + "/" + std::to_string(number) + ".claim";
}

/// Writes the pieces that are not all zeros.
void write_sparsely(int file, std::string_view bytes, std::uint64_t offset) {
    constexpr std::size_t piece_size = 1024;
    for (std::size_t at = 0; at < bytes.size(); at += piece_size) {
        const std::string_view piece = bytes.substr(at, piece_size);
        if (piece.find_first_not_of('\0') != std::string_view::npos)
            support::write_at(file, piece.data(), piece.size(), offset + at);
    }
}

/// Of a closed journal, recovery needs the head, and the sums if it has any.
void keep_closed_journal(Thread& thread, const std::string& path) {
    const std::unique_ptr<otf2writer::Sums> sums = thread.stream().sums();
    std::string head;
    thread.stream().inspect([&](const auto& /*state*/, const auto& /*tally*/, JournalImage& image) {
        head.assign(reinterpret_cast<const char*>(&image), offsetof(JournalImage, ring));
        // Other threads may still store into their journals, so the file gives way to plain memory.
        if (mmap(&image, sizeof image, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) ==
            MAP_FAILED)
            support::throw_errno("cannot release a journal");
    });
    // A location that no thread has used had its journal in memory alone.
    std::memcpy(&head[offsetof(JournalImage, magic)], &JournalImage::current_magic, sizeof JournalImage::current_magic);
    if (sums) std::memcpy(&head[offsetof(JournalImage, head)], &sums->consumed, sizeof sums->consumed);
    support::Descriptor file = support::open_file(path, O_WRONLY | O_CREAT);
    support::write_at(file.get(), head.data(), head.size(), 0);
    const bool is_cut = ftruncate(file.get(), static_cast<off_t>(head.size())) == 0;
    if (!is_cut || (sums && ftruncate(file.get(), sizeof(JournalImage)) != 0))
        support::throw_errno("cannot write " + path);
    if (sums)
        write_sparsely(file.get(), {reinterpret_cast<const char*>(sums.get()), sizeof *sums},
                       offsetof(JournalImage, chunk));
    file.close();
}

}  // namespace

void fix_settings(const Directory& output, Recorder& recorder) {
    otf2writer::write_whole_file(settings_file(output), std::string(name_of(recorder.storage().mode())) + " " +
                                                            std::to_string(SizeLimit::free_space(output.path)));
}

void adopt_settings(const Directory& output, Recorder& recorder) {
    const std::vector<std::string> words = support::split_list(support::read_if_present(settings_file(output)));
    if (words.size() != 2) return;
    const std::string setting = "MPIRECORD_MODE=" + words[0];
    read_environment(recorder.storage().options(), std::array<const char*, 2>{setting.c_str(), nullptr}.data());
    if (const auto free = support::parse_number<std::uint64_t>(words[1]))
        recorder.source<Summaries>().limit().set_free_space(*free);
}

std::uint64_t job_of(const Directory& output) {
    return otf2writer::checksum(output.path.data(), output.path.size());
}

std::uint32_t claim_number(const Directory& output, const otf2writer::ProcessOrigin& origin) {
    const std::string identity = host_name() + " " + origin.text();
    // The number 0 would make the process do what rank 0 of a job does.
    for (auto number = static_cast<std::uint32_t>(otf2writer::checksum(identity.data(), identity.size()));; ++number) {
        if (number == 0) continue;
        try {
            support::open_file(claim_file(output, number), O_WRONLY | O_CREAT | O_EXCL);
            return number;
        } catch (const std::system_error& failure) {
            if (failure.code() != std::errc::file_exists) throw;
        }
    }
}

void put_journals_away(Recorder& recorder) {
    const Directory& used = recorder.directory();
    const Directory output{used.path};
    const std::uint32_t number = recorder.rank();
    const std::vector<Thread*> threads = recorder.threads();
    for (std::uint32_t at = 0; at < threads.size(); ++at)
        keep_closed_journal(*threads[at], output.journal({number, at}));
    if (used.scratch.empty()) return;
    // The definitions come last and all at once, since they tell recovery to pass over the node's copies.
    const std::string definitions = support::read_file(used.definition_log(number));
    support::Descriptor file = support::open_file(claim_file(output, number), O_WRONLY);
    support::write_at(file.get(), definitions.data(), definitions.size(), 0);
    file.close();
    otf2writer::link_file(claim_file(output, number), output.definition_log(number));
    unlink(used.definition_log(number).c_str());
    for (std::uint32_t at = 0; at < threads.size(); ++at) unlink(used.journal({number, at}).c_str());
}

}  // namespace pmpi
