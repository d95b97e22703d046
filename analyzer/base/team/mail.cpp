#include "analyzer/base/team/mail.hpp"

#include <algorithm>
#include <numeric>
#include <stdexcept>

namespace analyzer {
namespace {

constexpr std::size_t first_batch_size = 4096;
constexpr std::size_t usual_batch_size = std::size_t{256} << 10;
/// Each parcel has to be sorted and looked up, so the batches of a sender with many addresses grow until its parcels
/// are worth keeping.
constexpr std::size_t largest_batch_size = std::size_t{4} << 20;
constexpr std::size_t worthwhile_parcel_size = 4096;

/// What a process sends in one round, to all others together. Each gets an equal part, so none is flooded.
constexpr std::size_t round_size = std::size_t{4} << 20;
constexpr std::size_t smallest_part = 4096;

/// The parcels that still have to go to one other process.
struct Backlog {
    Column<RawMail::Parcel> parcels;
    std::size_t next = 0;
    std::uint64_t packed = 0;  // records of the next parcel

    bool empty() const { return next == parcels.size(); }

    void pack_some(Bytes& bytes, std::size_t size, std::size_t item_size) {
        std::vector<std::byte> buffer;
        Cursor<RawMail::Parcel> cursor(parcels, 4096);
        while (!empty() && bytes.size() < size) {
            RawMail::Parcel parcel = cursor[next];
            parcel.first += packed;
            const std::size_t wanted = std::min(size, (parcel.end - parcel.first) * item_size);
            const RawColumn::Window window = parcel.column->window(parcel.first, buffer, wanted);
            const std::uint64_t count =
                std::min({parcel.end, window.first + window.count, parcel.first + wanted / item_size}) - parcel.first;
            pack(bytes, parcel.address);
            pack(bytes, parcel.sender);
            pack_text(bytes, {reinterpret_cast<const char*>(window.data) + (parcel.first - window.first) * item_size,
                              count * item_size});
            packed = parcel.first + count == parcel.end ? 0 : packed + count;
            if (packed == 0) ++next;
        }
    }
};

void add_parcel(std::vector<RawMail::Parcel>& parcels, const RawMail::Parcel& parcel) {
    if (!parcels.empty()) {
        RawMail::Parcel& last = parcels.back();
        if (last.address == parcel.address && last.sender == parcel.sender && last.column == parcel.column &&
            last.end == parcel.first) {
            last.end = parcel.end;
            return;
        }
    }
    parcels.push_back(parcel);
}

}  // namespace

RawMail::RawMail(const Team& team, std::size_t addresses, std::size_t item_size)
    : team_(team), addresses_(addresses), item_size_(item_size) {}

void RawMail::deliver() {
    if (open_outboxes_ != 0) throw std::logic_error("internal error: an outbox was not closed");
    if (team_.processes() > 1) send_abroad();
    first_of_address_.resize(addresses_ + 1);
    std::exchange(posted_, Sorter<Parcel>()).drain([&](const Parcel& parcel) {
        delivered_.push_back(parcel);
        ++first_of_address_[parcel.address + 1];
    });
    delivered_.seal();
    std::partial_sum(first_of_address_.begin(), first_of_address_.end(), first_of_address_.begin());
}

void RawMail::send_abroad() {
    std::vector<Backlog> backlogs(team_.processes());
    std::exchange(posted_, Sorter<Parcel>()).drain([&](const Parcel& parcel) {
        const std::size_t owner = team_.owner(parcel.address, addresses_);
        if (owner == team_.process()) return posted_.add(parcel);
        backlogs[owner].parcels.push_back(parcel);
    });

    RawColumn& arrived = columns_.emplace_back(item_size_);
    const std::size_t part = std::max(smallest_part, round_size / team_.processes());
    for (bool anyone_has_more = true; anyone_has_more;) {
        std::vector<Bytes> outgoing(team_.processes());
        for (std::size_t peer = 0; peer < backlogs.size(); ++peer)
            backlogs[peer].pack_some(outgoing[peer], part, item_size_);
        for (const Bytes& bytes : team_.transport().exchange(std::move(outgoing))) {
            for (Unpacker unpacker(bytes); !unpacker.done();) {
                const auto address = unpacker.value<std::uint32_t>();
                const auto sender = unpacker.value<std::uint32_t>();
                const std::string_view items = unpacker.text();
                const std::uint64_t first = arrived.size();
                arrived.append_items(reinterpret_cast<const std::byte*>(items.data()), items.size() / item_size_);
                posted_.add({address, sender, first, arrived.size(), &arrived});
            }
        }
        const bool finished = std::ranges::all_of(backlogs, [](const Backlog& b) { return b.empty(); });
        anyone_has_more = !team_.all_gather(std::vector<char>(finished ? 0 : 1)).empty();
    }
    arrived.seal();
}

std::vector<RawMail::Parcel> RawMail::parcels(std::uint32_t address) const {
    if (delivered_.empty()) return {};
    std::vector<Parcel> parcels(first_of_address_[address + 1] - first_of_address_[address]);
    Cursor<Parcel> cursor(delivered_, parcels.size() * sizeof(Parcel));
    for (std::size_t at = 0; at < parcels.size(); ++at) parcels[at] = cursor[first_of_address_[address] + at];
    return parcels;
}

RawOutbox::RawOutbox(RawMail& mail, std::uint32_t sender) : mail_(mail), sender_(sender), column_(mail.item_size_) {
    const std::lock_guard lock(mail_.mutex_);
    ++mail_.open_outboxes_;
}

void RawOutbox::make_room() {
    if (batch_.size() >= usual_batch_size) {
        const std::size_t known = parcels_.size();
        flush();
        if (batch_.size() >= std::min(largest_batch_size, (parcels_.size() - known) * worthwhile_parcel_size)) return;
    }
    batch_.resize(std::max(first_batch_size, 4 * batch_.size()));
}

void RawOutbox::sort_by_address() {
    if (mail_.addresses_ > stretches_.size()) {
        std::ranges::stable_sort(stretches_, {}, &Stretch::address);
        return;
    }
    std::vector<std::uint32_t> next(mail_.addresses_);
    for (const Stretch& stretch : stretches_) ++next[stretch.address];
    std::exclusive_scan(next.begin(), next.end(), next.begin(), std::uint32_t{0});
    std::vector<Stretch> sorted(stretches_.size());
    for (const Stretch& stretch : stretches_) sorted[next[stretch.address]++] = stretch;
    stretches_.swap(sorted);
}

void RawOutbox::flush() {
    for (std::size_t i = 0; i < stretches_.size(); ++i) {
        stretches_[i].end = i + 1 < stretches_.size() ? stretches_[i + 1].begin : used_;
    }
    sort_by_address();
    for (const Stretch& stretch : stretches_) {
        const std::uint64_t first = column_.size();
        column_.append_items(batch_.data() + stretch.begin, (stretch.end - stretch.begin) / mail_.item_size_);
        add_parcel(parcels_, {stretch.address, sender_, first, column_.size(), nullptr});
    }
    stretches_.clear();
    used_ = 0;
}

void RawOutbox::close() {
    flush();
    column_.seal();
    const std::lock_guard lock(mail_.mutex_);
    --mail_.open_outboxes_;
    if (parcels_.empty()) return;
    const RawColumn& kept = mail_.columns_.emplace_back(std::move(column_));
    for (RawMail::Parcel& parcel : parcels_) {
        parcel.column = &kept;
        mail_.posted_.add(parcel);
    }
}

}  // namespace analyzer
