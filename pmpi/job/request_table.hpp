#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <numeric>
#include <vector>

namespace pmpi {

/// What must be remembered of an operation until it completes.
struct Request {
    enum Kind : std::uint8_t { silent, send, receive, exchange, collective, one_sided, file };

    Kind kind = silent;
    std::uint8_t operation = 0;  // of a collective; or the OTF2_IoOperationMode
    bool persistent = false;
    bool active = true;
    bool cancelling = false;
    bool blind = false;       // its status cannot be relied on
    std::uint32_t scope = 0;  // id of the communicator, window or file handle
    std::uint32_t peer = 0;   // or root
    std::uint32_t tag = 0;
    std::uint32_t sources = UINT32_MAX;  // of a neighbourhood collective: the id of a string
    std::uint64_t id = 0;                // an exchange's send has the next one
    std::uint64_t sent = 0;
    std::uint64_t received = 0;
};

/// Requests by their MPI handle, which is not unique: libraries give one handle to all operations that completed at
/// once, and give a handle to another thread as soon as it is free, even before the wait on it has returned.
///
/// So an entry also has the address of the program's variable, and a sequence number. It is on the hot path, where a
/// library's multimap would allocate for each request. Not thread-safe.
class RequestTable {
public:
    using Slot = std::uint32_t;
    static constexpr Slot none = UINT32_MAX;

    struct Key {
        std::uint64_t handle;
        const void* variable;
    };

    /// Entries made from now on have this number or a higher one.
    std::uint64_t sequence() const { return sequence_; }
    std::size_t size() const { return size_; }

    void insert(Key key, const Request& request) {
        if (free_ == none) [[unlikely]]
            grow();
        const Slot slot = free_;
        Node& node = nodes_[slot];
        free_ = node.older;
        node.key = key;
        node.sequence = sequence_++;
        node.request = request;
        link(slot);
        ++size_;
    }

    /// Among the entries for the handle that are older than `before`: one for the same variable, or else the newest.
    Slot find(Key key, std::uint64_t before) const {
        if (size_ == 0) [[unlikely]]
            return none;
        const Slot newest = buckets_[bucket(key.handle)];
        if (newest == none) [[unlikely]]
            return none;
        const auto fits = [&](Slot slot) {
            return nodes_[slot].key.handle == key.handle && nodes_[slot].sequence < before;
        };
        // Programs wait in the order that they started in, or in reverse; looking at both ends keeps either O(1).
        const Slot oldest = nodes_[newest].newer;
        const Node& first = nodes_[oldest];
        if (first.key.handle == key.handle && first.key.variable == key.variable && first.sequence < before) [[likely]]
            return oldest;
        Slot best = none;
        int candidates = 0;
        for (Slot slot = newest; candidates < longest_search; slot = nodes_[slot].older) {
            if (fits(slot)) {
                if (nodes_[slot].key.variable == key.variable) return slot;
                if (candidates++ == 0) best = slot;
            }
            if (slot == oldest) break;
        }
        return best;
    }

    Request& operator[](Slot slot) { return nodes_[slot].request; }

    /// For a request to which MPI has given another handle. Its slot changes.
    void change_handle(Slot slot, Key key) {
        const Request request = nodes_[slot].request;
        erase(slot);
        insert(key, request);
    }

    void erase(Slot slot) {
        Node& node = nodes_[slot];
        Slot& newest = buckets_[bucket(node.key.handle)];
        nodes_[node.older].newer = node.newer;
        nodes_[node.newer].older = node.older;
        if (newest == slot) newest = node.older == slot ? none : node.older;
        node.older = free_;
        free_ = slot;
        --size_;
    }

private:
    static constexpr int longest_search = 128;

    /// Each bucket is a ring of these.
    struct Node {
        Key key{};
        std::uint64_t sequence = 0;
        Slot older = none;
        Slot newer = none;
        Request request;
    };

    std::size_t bucket(std::uint64_t handle) const { return handle * 0x9e3779b97f4a7c15 >> shift_; }

    void link(Slot slot) {
        Node& node = nodes_[slot];
        Slot& newest = buckets_[bucket(node.key.handle)];
        node.older = newest == none ? slot : newest;
        node.newer = newest == none ? slot : nodes_[newest].newer;
        nodes_[node.older].newer = slot;
        nodes_[node.newer].older = slot;
        newest = slot;
    }

    /// Called when every node is in use. If it throws, the table is as it was.
    [[gnu::noinline]] void grow() {
        const std::size_t capacity = std::max<std::size_t>(64, 2 * nodes_.size());
        std::vector<Slot> by_age(nodes_.size());
        std::iota(by_age.begin(), by_age.end(), 0);
        std::sort(by_age.begin(), by_age.end(),
                  [&](Slot a, Slot b) { return nodes_[a].sequence < nodes_[b].sequence; });
        std::vector<Slot> buckets(2 * capacity, none);
        nodes_.resize(capacity);

        buckets_ = std::move(buckets);
        shift_ = 64 - std::countr_zero(buckets_.size());
        for (const Slot slot : by_age) link(slot);
        for (Slot slot = capacity; slot-- > by_age.size();) {
            nodes_[slot].older = free_;
            free_ = slot;
        }
    }

    std::vector<Node> nodes_;
    std::vector<Slot> buckets_;
    int shift_ = 0;
    Slot free_ = none;
    std::size_t size_ = 0;
    std::uint64_t sequence_ = 0;
};

}  // namespace pmpi
