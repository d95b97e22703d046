#include "analyzer/team/mail.hpp"

#include <algorithm>
#include <stdexcept>
#include <tuple>

namespace analyzer {
namespace {

constexpr std::size_t first_batch_size = 4096;
constexpr std::size_t usual_batch_size = std::size_t{256} << 10;
/// Parcels stay in memory, so the batches of a sender with many addresses grow until its parcels are worth keeping.
constexpr std::size_t largest_batch_size = std::size_t{4} << 20;
constexpr std::size_t worthwhile_parcel_size = 4096;

/// What a process sends in one round, to all others together. Each gets an equal part, so none is flooded.
constexpr std::size_t round_size = std::size_t{4} << 20;
constexpr std::size_t smallest_part = 4096;

/// The parcels that still have to go to one other process.
struct Backlog {
    std::vector<RawMail::Parcel> parcels;
    std::size_t next = 0;

    bool empty() const { return next == parcels.size(); }

    void pack_some(Bytes& bytes, std::size_t size, std::size_t item_size) {
        std::vector<std::byte> buffer;
        while (!empty() && bytes.size() < size) {
            RawMail::Parcel& parcel = parcels[next];
            const std::size_t wanted = std::min(size, (parcel.end - parcel.first) * item_size);
            const RawColumn::Window window = parcel.column->window(parcel.first, buffer, wanted);
            const std::uint64_t count =
                std::min({parcel.end, window.first + window.count, parcel.first + wanted / item_size}) - parcel.first;
            pack(bytes, parcel.address);
            pack(bytes, parcel.sender);
            pack_text(bytes, {reinterpret_cast<const char*>(window.data) + (parcel.first - window.first) * item_size,
                              count * item_size});
            parcel.first += count;
            if (parcel.first == parcel.end) ++next;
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
    std::sort(parcels_.begin(), parcels_.end(), [](const Parcel& a, const Parcel& b) {
        return std::tie(a.address, a.sender, a.first) < std::tie(b.address, b.sender, b.first);
    });
}

void RawMail::send_abroad() {
    std::vector<Backlog> backlogs(team_.processes());
    for (const Parcel& parcel : parcels_) backlogs[team_.owner(parcel.address, addresses_)].parcels.push_back(parcel);
    parcels_ = std::exchange(backlogs[team_.process()].parcels, {});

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
                add_parcel(parcels_, {address, sender, first, arrived.size(), &arrived});
            }
        }
        const bool finished = std::all_of(backlogs.begin(), backlogs.end(), [](const Backlog& b) { return b.empty(); });
        anyone_has_more = !team_.all_gather(std::vector<char>(finished ? 0 : 1)).empty();
    }
    arrived.seal();
}

std::span<const RawMail::Parcel> RawMail::parcels(std::uint32_t address) const {
    const auto first =
        std::partition_point(parcels_.begin(), parcels_.end(), [&](const Parcel& p) { return p.address < address; });
    return {first, std::partition_point(first, parcels_.end(), [&](const Parcel& p) { return p.address == address; })};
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

void RawOutbox::flush() {
    for (std::size_t i = 0; i < stretches_.size(); ++i) {
        stretches_[i].end = i + 1 < stretches_.size() ? stretches_[i + 1].begin : used_;
    }
    std::stable_sort(stretches_.begin(), stretches_.end(),
                     [](const Stretch& a, const Stretch& b) { return a.address < b.address; });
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
    for (RawMail::Parcel& parcel : parcels_) parcel.column = &kept;
    mail_.parcels_.insert(mail_.parcels_.end(), parcels_.begin(), parcels_.end());
}

}  // namespace analyzer
