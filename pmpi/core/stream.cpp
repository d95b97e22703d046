#include "pmpi/core/stream.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <system_error>

#include "pmpi/core/clock.hpp"
#include "pmpi/core/guard.hpp"
#include "pmpi/core/metrics.hpp"
#include "pmpi/probing/probe_feed.hpp"

namespace pmpi {
namespace {

support::Descriptor nameless_file() {
    std::string path = otf2writer::temporary_directory() + "/mpirecord-XXXXXX";
    support::Descriptor file(mkostemp(path.data(), O_CLOEXEC));
    if (!file) support::throw_errno("cannot create " + path);
    unlink(path.c_str());
    return file;
}

}  // namespace

Stream::Stream(otf2writer::DefinitionLog& log)
    : log_(log),
      merger_([this](const void* data, std::size_t size, std::uint64_t at) { write(data, size, at); },
              journal_.image().chunk, {}) {}

template <class Work>
void Stream::attempt(Work work) {
    if (broken_ || merger_.state().closed != 0) return;
    broken_ = !guarded([&] {
        try {
            work();
            tap_.follow(journal_.image().chunk.data(), merger_.state().file);
        } catch (const std::system_error& failure) {
            journal_.image().error = failure.code().value();
            throw;
        }
    });
    if (broken_ && journal_.image().error == 0) journal_.image().error = ENOMEM;
}

void Stream::write(const void* data, std::size_t size, std::uint64_t offset) {
    if (!events_ && events_path_.empty()) events_ = nameless_file();
    support::Descriptor briefly = events_ ? support::Descriptor() : support::open_file(events_path_, O_WRONLY);
    support::write_at((events_ ? events_ : briefly).get(), data, size, offset);
    briefly.close();
    tap_.follow_whole(static_cast<const std::uint8_t*>(data), offset + size);
}

void Stream::assign(const otf2writer::Directory& directory, otf2writer::Location location, bool keep_open) {
    const std::lock_guard lock(mutex_);
    tap_.set_thread(location.thread);
    attempt([&] {
        team_link_.assign(location);
        events_path_ = directory.growing_events(location);
        journal_path_ = directory.journal(location);
        support::Descriptor file = support::open_file(events_path_, O_WRONLY | O_CREAT | O_EXCL);
        otf2writer::copy_bytes(events_.get(), file.get(), events_ ? support::file_size(events_.get()) : 0);
        if (!keep_open) file.close();
        events_ = std::move(file);
    });
}

void Stream::carry(Metrics& metrics) {
    const std::lock_guard lock(mutex_);
    metrics_ = &metrics;
}

void Stream::merge(bool last) {
    // Kernel events are read first: every record that the thread made before them is then behind `head`.
    const otf2writer::TickScale now = current_scale();
    std::span<const otf2writer::Record> kernel;
    if (kernel_ && mode != Mode::stopped) kernel = kernel_->read(now.time, last);
    if (metrics_ != nullptr) kernel = metrics_->merge_into(kernel, now.time);
    const auto probes = probes_ ? probes_->read(now.time) : std::span<const otf2writer::Record>();
    kernel = team_link_.with_dismissal(kernel, now);
    otf2writer::JournalImage& image = journal_.image();
    const std::uint64_t head = std::atomic_ref(image.head).load(std::memory_order_acquire);
    if (log_.error() != 0) throw std::system_error(log_.error(), std::generic_category(), "cannot write");
    merger_.merge_with_probes(image.ring, head, now, kernel, probes, last);
}

Stream::Room Stream::make_room() {
    const std::lock_guard lock(mutex_);
    attempt([&] {
        // The checkpoint gives recovery a scale for the ticks, so a journal file never lacks one.
        if (journal_.image().head > 0 || !journal_path_.empty()) merge(false);
        journal_.commit(merger_.state());
        if (!journal_path_.empty()) journal_.move_to(std::exchange(journal_path_, {}));
    });
    if (broken_ || merger_.state().closed != 0) return {nullptr, 0};
    return {&journal_.image(), merger_.state().consumed + otf2writer::JournalImage::capacity};
}

bool Stream::drain() {
    const std::lock_guard lock(mutex_);
    attempt([&] {
        merge(false);
        journal_.commit(merger_.state());
    });
    return kernel_ && !broken_ && mode != Mode::stopped && kernel_->events().wants_a_look();
}

std::unique_ptr<KernelFeed> Stream::exchange_kernel_feed(std::unique_ptr<KernelFeed> feed) {
    const std::lock_guard lock(mutex_);
    if (kernel_) {
        attempt([&] {
            merge(true);
            journal_.commit(merger_.state());
            feed->read(merger_.state().scale.time, false);  // both feeds have had these
        });
    }
    return std::exchange(kernel_, std::move(feed));
}

void Stream::set_probe_feed(std::shared_ptr<ProbeFeed> feed) {
    const std::lock_guard lock(mutex_);
    probes_ = std::move(feed);
}

std::unique_ptr<KernelFeed> Stream::end(bool close) {
    const std::lock_guard lock(mutex_);
    attempt([&] {
        if (probes_) probes_->finish();
        merge(true);
        merger_.leave_all(false);
        if (close) {
            merger_.close();
            events_.close();  // only now does NFS send the data, and report a full disk
        }
        journal_.commit(merger_.state());
    });
    return std::move(kernel_);
}

std::optional<otf2writer::EventFile::State> Stream::result() {
    const std::lock_guard lock(mutex_);
    if (broken_ || merger_.state().closed == 0) return std::nullopt;
    return merger_.state().file;
}

}  // namespace pmpi
