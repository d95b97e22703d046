// Records that one rank hands to another, wherever that rank is analyzed.
#pragma once

#include <cstdint>
#include <deque>
#include <mutex>
#include <optional>
#include <tuple>
#include <vector>

#include "analyzer/base/store/sorter.hpp"
#include "analyzer/base/team/team.hpp"

namespace analyzer {

/// Mail without its type. Senders and addresses are numbers, usually ranks, that Team shares out among the processes.
/// Records stay in their sender's column, and only those for another process are copied.
class RawMail {
public:
    /// Consecutive records of one sender for one address. All parcels between the two lie in one column.
    struct Parcel {
        std::uint32_t address;
        std::uint32_t sender;
        std::uint64_t first;
        std::uint64_t end;
        const RawColumn* column;

        bool operator<(const Parcel& other) const {
            return std::tie(address, sender, first) < std::tie(other.address, other.sender, other.first);
        }
    };

    RawMail(const Team& team, std::size_t addresses, std::size_t item_size);

    /// Collective. Ends the posting, and lets the reading begin.
    void deliver();

    /// What an address of this process was sent, by sender and then in the order of posting.
    std::vector<Parcel> parcels(std::uint32_t address) const;

private:
    friend class RawOutbox;

    void send_abroad();

    const Team& team_;
    std::size_t addresses_;
    std::size_t item_size_;
    std::mutex mutex_;
    std::size_t open_outboxes_ = 0;
    std::deque<RawColumn> columns_;
    // There can be a parcel for each pair of ranks, so they spill too.
    Sorter<Parcel> posted_;
    Column<Parcel> delivered_;
    std::vector<std::uint64_t> first_of_address_;  // in delivered_
};

/// Groups what one sender posts by address, a batch at a time.
class RawOutbox {
public:
    RawOutbox(RawMail& mail, std::uint32_t sender);

    /// Must be called after the last post.
    void close();

protected:
    std::byte* slot(std::uint32_t address, std::size_t item_size) {
        if (used_ + item_size > batch_.size()) make_room();
        if (stretches_.empty() || stretches_.back().address != address)
            stretches_.push_back({address, static_cast<std::uint32_t>(used_)});
        return batch_.data() + std::exchange(used_, used_ + item_size);
    }

private:
    /// Records of the batch that follow each other and have one address.
    struct Stretch {
        std::uint32_t address;
        std::uint32_t begin;
        std::uint32_t end = 0;
    };

    void make_room();
    void sort_by_address();
    void flush();

    RawMail& mail_;
    std::uint32_t sender_;
    std::vector<std::byte> batch_;
    std::size_t used_ = 0;
    std::vector<Stretch> stretches_;
    RawColumn column_;
    std::vector<RawMail::Parcel> parcels_;
};

/// Each sender fills one Outbox and closes it; all processes call `deliver`; then each address reads its mail.
/// The order of reading does not depend on the number of threads or processes.
template <class T>
class Mail : public RawMail {
public:
    Mail(const Team& team, std::size_t addresses) : RawMail(team, addresses, sizeof(T)) {}

    /// Takes what one address was sent, a record at a time.
    class Reader {
    public:
        explicit Reader(std::vector<Parcel> parcels) : parcels_(std::move(parcels)) {}

        /// Null at the end. The record lasts until the next call.
        const T* next() {
            if (index_ == end_) {
                if (next_parcel_ == parcels_.size()) return nullptr;
                const Parcel& parcel = parcels_[next_parcel_++];
                index_ = parcel.first;
                end_ = parcel.end;
                cursor_.emplace(*parcel.column, std::min(store::block_size, (end_ - index_) * sizeof(T)));
            }
            return &(*cursor_)[index_++];
        }

    private:
        std::vector<Parcel> parcels_;
        std::size_t next_parcel_ = 0;
        std::optional<Cursor<T>> cursor_;
        std::uint64_t index_ = 0;
        std::uint64_t end_ = 0;
    };

    template <class Address>
    Reader reader(Address address) const {
        return Reader(parcels(static_cast<std::uint32_t>(address)));
    }

    /// Calls `visit(const T&)` on everything sent to `address`.
    template <class Address, class Visit>
    void each(Address address, Visit visit) const {
        Reader records = reader(address);
        while (const T* record = records.next()) visit(*record);
    }

    /// The same, in ascending order of `key(const T&)`. Records with equal keys keep their order.
    template <class Address, class Key, class Visit>
    void each_sorted(Address address, Key key, Visit visit) const {
        const auto less = [key](const T& a, const T& b) { return key(a) < key(b); };
        Sorter<T, decltype(less)> sorter(less);
        each(address, [&](const T& record) { sorter.add(record); });
        sorter.drain(visit);
    }
};

template <class T>
class Outbox : public RawOutbox {
    static_assert(std::is_trivially_copyable_v<T>);

public:
    template <class Sender>
    Outbox(Mail<T>& mail, Sender sender) : RawOutbox(mail, static_cast<std::uint32_t>(sender)) {}

    template <class Address>
    void post(Address address, const T& record) {
        std::memcpy(slot(static_cast<std::uint32_t>(address), sizeof(T)), &record, sizeof(T));
    }
};

}  // namespace analyzer
