// Sequences of fixed-size records that move to disk when memory is used up.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <iterator>
#include <span>
#include <type_traits>
#include <utility>
#include <vector>

#include "analyzer/base/store/store.hpp"

namespace analyzer {

/// A column without its type: full blocks, each in memory or in the spill file, and a tail that is being filled.
/// One thread may write it, or any number read it.
class RawColumn {
public:
    /// Consecutive items that are in memory.
    struct Window {
        const std::byte* data = nullptr;
        std::uint64_t first = 0;
        std::uint64_t count = 0;
    };

    explicit RawColumn(std::size_t item_size) : item_size_(item_size) {}
    RawColumn(RawColumn&& other) noexcept : item_size_(other.item_size_) { swap(other); }
    RawColumn& operator=(RawColumn other) noexcept {
        swap(other);
        return *this;
    }
    ~RawColumn();

    std::uint64_t size() const { return size_; }
    bool empty() const { return size_ == 0; }

    /// Gives back the spare room of the tail, and brings the tail under the memory limit. Call it after the last
    /// append.
    void seal();

    void append_items(const std::byte* items, std::uint64_t count);
    void overwrite_items(std::uint64_t first, const std::byte* items, std::uint64_t count);

    /// The items around `index`. Spilled ones are read into `buffer`, about `buffer_size` bytes of them.
    Window window(std::uint64_t index, std::vector<std::byte>& buffer, std::size_t buffer_size) const;

protected:
    /// `item_size` repeats the column's own, as a constant.
    std::byte* append_slot(std::size_t item_size) {
        if (size_ >= capacity_) grow();
        return tail_.data + (size_++ - tail_first_) * item_size;
    }
    /// Null if the item is in the spill file.
    std::byte* resident_slot(std::uint64_t index, std::size_t item_size) const {
        if (index >= tail_first_) return tail_.data ? tail_.data + (index - tail_first_) * item_size : nullptr;
        const std::size_t per_block = store::block_size / item_size;
        std::byte* block = blocks_[index / per_block].data;
        return block ? block + index % per_block * item_size : nullptr;
    }

private:
    struct Block {
        std::byte* data = nullptr;  // null if spilled
        std::uint64_t offset = 0;
    };
    enum class Tail : std::uint8_t { heap, block, sealed };

    std::size_t per_block() const { return store::block_size / item_size_; }
    std::size_t tail_bytes() const { return (size_ - tail_first_) * item_size_; }
    const Block& block_of(std::uint64_t index) const {
        return index >= tail_first_ ? tail_ : blocks_[index / per_block()];
    }
    void grow();
    void release_tail();
    void swap(RawColumn& other) noexcept;

    std::vector<Block> blocks_;
    Block tail_;
    std::uint64_t tail_first_ = 0;
    std::uint64_t size_ = 0;
    std::uint64_t capacity_ = 0;
    std::uint32_t item_size_;
    Tail tail_kind_ = Tail::heap;
};

/// Reads a column by index. That is cheap near either of the last two places read, and may go to disk elsewhere.
/// The column must not change meanwhile.
template <class T>
class Cursor {
public:
    explicit Cursor(const RawColumn& column, std::size_t buffer_size = store::block_size)
        : column_(&column), buffer_size_(buffer_size) {}
    Cursor(Cursor&&) noexcept = default;
    Cursor& operator=(Cursor&&) noexcept = default;

    std::uint64_t size() const { return column_->size(); }

    /// The reference lasts until the next access but one.
    const T& operator[](std::uint64_t index) {
        if (index - current_.first >= current_.count) move_to(index);
        return reinterpret_cast<const T*>(current_.data)[index - current_.first];
    }

    /// At least one item from `first` on, and none from `end` on.
    std::span<const T> run(std::uint64_t first, std::uint64_t end) {
        const T* items = &(*this)[first];
        return {items, std::min(end, current_.first + current_.count) - first};
    }

    /// The first index whose item is not `before`, in a column where all such items come last.
    /// The search spreads out from `hint`.
    template <class Predicate>
    std::uint64_t partition_point(std::uint64_t hint, Predicate before) {
        std::uint64_t low = std::min(hint, size());
        std::uint64_t high = low;
        for (std::uint64_t stride = 1; high < size() && before((*this)[high]); stride *= 2) {
            low = high + 1;
            high = std::min(size(), high + stride);
        }
        for (std::uint64_t stride = 1; low > 0 && !before((*this)[low - 1]); stride *= 2) {
            high = low - 1;
            low -= std::min(low, stride);
        }
        while (low < high) {
            const std::uint64_t middle = low + (high - low) / 2;
            if (before((*this)[middle])) {
                low = middle + 1;
            } else {
                high = middle;
            }
        }
        return low;
    }

private:
    [[gnu::noinline]] void move_to(std::uint64_t index) {
        std::swap(current_, previous_);
        buffer_.swap(previous_buffer_);
        if (index - current_.first >= current_.count) current_ = column_->window(index, buffer_, buffer_size_);
    }

    RawColumn::Window current_;
    RawColumn::Window previous_;
    const RawColumn* column_;
    std::size_t buffer_size_;
    std::vector<std::byte> buffer_;
    std::vector<std::byte> previous_buffer_;
};

/// What to use in place of a vector for anything that grows with the length of the run.
template <class T>
class Column : public RawColumn {
    static_assert(std::is_trivially_copyable_v<T> && sizeof(T) <= 1024);

public:
    class Iterator {
    public:
        explicit Iterator(const Column& column) : cursor_(column), end_(column.size()) {}
        const T& operator*() { return cursor_[index_]; }
        void operator++() { ++index_; }
        bool operator==(std::default_sentinel_t) const { return index_ == end_; }

    private:
        Cursor<T> cursor_;
        std::uint64_t index_ = 0;
        std::uint64_t end_;
    };

    Column() : RawColumn(sizeof(T)) {}

    void push_back(const T& item) { std::memcpy(append_slot(sizeof(T)), &item, sizeof(T)); }
    void append(std::span<const T> items) { append_items(std::as_bytes(items).data(), items.size()); }

    Iterator begin() const { return Iterator(*this); }
    std::default_sentinel_t end() const { return {}; }
    Cursor<T> cursor() const { return Cursor<T>(*this); }

    /// One item. Use a cursor for many.
    T at(std::uint64_t index) const {
        if (const std::byte* slot = resident_slot(index, sizeof(T))) return *reinterpret_cast<const T*>(slot);
        return Cursor<T>(*this, sizeof(T))[index];
    }

    /// Calls `change(T&)` on one item.
    template <class Change>
    void update(std::uint64_t index, Change change) {
        if (std::byte* slot = resident_slot(index, sizeof(T))) {
            change(*reinterpret_cast<T*>(slot));
            return;
        }
        T item = at(index);
        change(item);
        overwrite_items(index, reinterpret_cast<const std::byte*>(&item), 1);
    }

    /// Calls `change(T&)` on each item, in order.
    template <class Change>
    void update_all(Change change) {
        std::vector<std::byte> buffer;
        for (std::uint64_t first = 0; first < size();) {
            const Window items = window(first, buffer, store::block_size);
            auto* data = const_cast<std::byte*>(items.data);
            for (T& item : std::span(reinterpret_cast<T*>(data), items.count)) change(item);
            if (data == buffer.data()) overwrite_items(first, data, items.count);
            first += items.count;
        }
    }
};

}  // namespace analyzer
