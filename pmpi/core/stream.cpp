#include "pmpi/core/stream.hpp"

#include <algorithm>
#include <system_error>

#include "otf2writer/summarizer.hpp"
#include "pmpi/core/clock.hpp"
#include "pmpi/core/guard.hpp"

namespace pmpi {
namespace {

using otf2writer::Record;

/// The records of several feeds, in order. Those of a single one are not copied.
class FedRecords {
public:
    void add(std::span<const Record> more) {
        if (all_.empty()) {
            all_ = more;
        } else if (!more.empty()) {
            // The merge is stable, so an attribute stays with its event.
            std::vector<Record> both(all_.size() + more.size());
            std::ranges::merge(all_, more, both.begin(), {}, &Record::time, &Record::time);
            all_ = merged_ = std::move(both);
        }
    }
    std::span<const Record> all() const { return all_; }

private:
    std::span<const Record> all_;
    std::vector<Record> merged_;
};

}  // namespace

Stream::Stream(otf2writer::DefinitionLog& log)
    : log_(log),
      merger_(
          [this](const void* data, std::size_t size, std::uint64_t offset) {
              for (const auto& sink : sinks_) sink->write({static_cast<const std::uint8_t*>(data), size}, offset);
          },
          journal_.image().chunk, {}) {}

Stream::~Stream() = default;

template <class Work>
void Stream::attempt(Work work) {
    if (broken_ || closed_) return;
    broken_ = !guarded([&] {
        try {
            work();
            if (summarizer_) return;
            for (const auto& sink : sinks_) sink->drained(merger_, journal_.image().chunk);
            if (closed_ || !location_ || !summary_is_due_) return;
            if (const otf2writer::Vocabulary* vocabulary = summary_is_due_()) begin_summary(*vocabulary);
        } catch (const std::system_error& failure) {
            journal_.image().error = failure.code().value();
            throw;
        }
    });
    if (broken_ && journal_.image().error == 0) journal_.image().error = ENOMEM;
}

void Stream::assign(const otf2writer::Directory& directory, otf2writer::Location location, bool keep_open) {
    const std::lock_guard lock(mutex_);
    location_ = location;
    attempt([&] {
        journal_path_ = directory.journal(location);
        for (const auto& feed : feeds_) feed->assign(location);
        for (const auto& sink : sinks_) sink->assign(directory, location, keep_open);
    });
}

void Stream::merge(bool last, const Feed* ending) {
    // Feeds are read first: every record that the thread made before theirs is then behind `head`.
    const otf2writer::TickScale now = current_scale();
    FedRecords interrupting, enclosing;
    for (const auto& feed : feeds_)
        (feed->encloses() ? enclosing : interrupting).add(feed->read(now, last || feed.get() == ending));
    otf2writer::JournalImage& image = journal_.image();
    const std::uint64_t head = std::atomic_ref(image.head).load(std::memory_order_acquire);
    if (log_.error() != 0) throw std::system_error(log_.error(), std::generic_category(), "cannot write");
    const bool takes_all = last || ending != nullptr;
    if (summarizer_) return summarizer_->merge(image.ring, head, now, interrupting.all(), takes_all);
    merger_.merge_with_probes(image.ring, head, now, interrupting.all(), enclosing.all(), takes_all);
}

/// Sums say by themselves how far they have got.
void Stream::commit() {
    if (!summarizer_) journal_.commit(merger_.state());
}

void Stream::close_events() {
    merger_.close();
    for (const auto& sink : sinks_) sink->close();
}

void Stream::begin_summary(const otf2writer::Vocabulary& vocabulary) {
    merge(false);
    for (const auto& sink : sinks_) sink->drained(merger_, journal_.image().chunk);
    const otf2writer::MergeState before = merger_.state();
    const otf2writer::Tally tally = merger_.tally();
    merger_.leave_all(false);
    close_events();
    for (const auto& sink : sinks_) sink->drained(merger_, journal_.image().chunk);
    commit();
    summarizer_ = std::make_unique<otf2writer::Summarizer>(
        otf2writer::Summarizer::begin(journal_.image().chunk, before, tally, vocabulary, keeps_events_));
}

otf2writer::Tally Stream::describe_sums(otf2writer::MergeState& state) const {
    otf2writer::Tally tally = keeps_events_ ? merger_.tally() : otf2writer::Tally();
    summarizer_->describe(state, tally);
    return tally;
}

Stream::Room Stream::make_room() {
    const std::lock_guard lock(mutex_);
    attempt([&] {
        // The checkpoint gives recovery a scale for the ticks, so a journal file never lacks one.
        if (journal_.image().head > 0 || !journal_path_.empty()) merge(false);
        commit();
        if (!journal_path_.empty()) journal_.move_to(std::exchange(journal_path_, {}));
    });
    if (broken_ || closed_) return {nullptr, 0};
    const std::uint64_t consumed = summarizer_ ? summarizer_->sums().consumed : merger_.state().consumed;
    return {&journal_.image(), consumed + otf2writer::JournalImage::capacity};
}

bool Stream::drain() {
    const std::lock_guard lock(mutex_);
    attempt([&] {
        merge(false);
        commit();
    });
    return !broken_ && mode != Mode::stopped && std::ranges::any_of(feeds_, &Feed::is_urgent);
}

void Stream::replace_feed(const Feed* old, std::shared_ptr<Feed> feed) {
    const std::lock_guard lock(mutex_);
    if (old != nullptr) {
        attempt([&] {
            merge(false, old);
            commit();
            const otf2writer::TickScale scale = summarizer_ ? summarizer_->sums().scale : merger_.state().scale;
            if (feed) feed->read(scale, false);  // both have had these
        });
        std::erase_if(feeds_, [&](const auto& known) { return known.get() == old; });
    }
    if (feed && location_) feed->assign(*location_);
    if (feed) feeds_.push_back(std::move(feed));
}

void Stream::end(bool close) {
    const std::lock_guard lock(mutex_);
    attempt([&] {
        merge(true);
        closed_ = close;
        if (summarizer_) {
            summarizer_->leave_all();
            if (close) summarizer_->close();
            return;
        }
        merger_.leave_all(false);
        if (close) close_events();
        commit();
    });
}

std::optional<otf2writer::EventFile::State> Stream::result() {
    const std::lock_guard lock(mutex_);
    if (broken_ || !closed_) return std::nullopt;
    return merger_.state().file;
}

std::unique_ptr<otf2writer::Sums> Stream::sums() {
    const std::lock_guard lock(mutex_);
    return summarizer_ ? std::make_unique<otf2writer::Sums>(summarizer_->sums()) : nullptr;
}

}  // namespace pmpi
