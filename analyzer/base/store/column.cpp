#include "analyzer/base/store/column.hpp"

#include <stdexcept>

namespace analyzer {
namespace {

// Most columns of a trace with many ranks stay small, so a tail starts on the heap.
constexpr std::size_t first_tail_items = 16;
constexpr std::size_t largest_heap_tail = store::block_size / 8;

}  // namespace

RawColumn::~RawColumn() {
    for (const Block& block : blocks_) {
        if (block.data) {
            store::return_block(block.data);
        } else {
            store::release_spilled(block.offset, store::block_size);
        }
    }
    release_tail();
}

void RawColumn::swap(RawColumn& other) noexcept {
    blocks_.swap(other.blocks_);
    std::swap(tail_, other.tail_);
    std::swap(tail_first_, other.tail_first_);
    std::swap(size_, other.size_);
    std::swap(capacity_, other.capacity_);
    std::swap(item_size_, other.item_size_);
    std::swap(tail_kind_, other.tail_kind_);
}

void RawColumn::release_tail() {
    if (tail_kind_ == Tail::block) {
        store::return_block(tail_.data);
    } else if (tail_kind_ == Tail::heap) {
        delete[] tail_.data;
    } else if (tail_.data) {
        store::refund(tail_bytes());
        delete[] tail_.data;
    } else {
        store::release_spilled(tail_.offset, tail_bytes());
    }
}

void RawColumn::grow() {
    const std::size_t used = tail_bytes();
    if (tail_kind_ != Tail::block) {
        const std::size_t wanted = std::max(first_tail_items * item_size_, 4 * used);
        const bool small = wanted <= largest_heap_tail;
        std::byte* larger = small ? new std::byte[wanted] : store::take_block();
        if (tail_.data) {
            std::memcpy(larger, tail_.data, used);
        } else if (used > 0) {
            store::read_spilled(tail_.offset, larger, used);
        }
        release_tail();
        tail_ = {larger};
        tail_kind_ = small ? Tail::heap : Tail::block;
        capacity_ = tail_first_ + (small ? wanted / item_size_ : per_block());
        if (size_ < capacity_) return;
    }
    if (std::byte* fresh = store::try_take_block()) {
        blocks_.push_back(std::exchange(tail_, {fresh}));
    } else {
        blocks_.push_back({nullptr, store::spill(tail_.data, store::block_size)});
    }
    tail_first_ = size_;
    capacity_ = size_ + per_block();
}

void RawColumn::seal() {
    const std::size_t used = tail_bytes();
    if (tail_kind_ == Tail::sealed || used == 0) return;
    Block sealed;
    if (store::try_charge(used)) {
        sealed.data = new std::byte[used];
        std::memcpy(sealed.data, tail_.data, used);
    } else {
        sealed.offset = store::spill(tail_.data, used);
    }
    release_tail();
    tail_ = sealed;
    tail_kind_ = Tail::sealed;
    capacity_ = size_;
}

void RawColumn::append_items(const std::byte* items, std::uint64_t count) {
    while (count > 0) {
        if (size_ >= capacity_) grow();
        const std::uint64_t fitting = std::min(count, capacity_ - size_);
        std::memcpy(tail_.data + tail_bytes(), items, fitting * item_size_);
        items += fitting * item_size_;
        size_ += fitting;
        count -= fitting;
    }
}

void RawColumn::overwrite_items(std::uint64_t first, const std::byte* items, std::uint64_t count) {
    while (count > 0) {
        const Block& block = block_of(first);
        const std::size_t place = first % per_block();
        const std::uint64_t fitting = std::min<std::uint64_t>(count, per_block() - place);
        if (block.data) {
            std::memcpy(block.data + place * item_size_, items, fitting * item_size_);
        } else {
            store::overwrite_spilled(block.offset + place * item_size_, items, fitting * item_size_);
        }
        items += fitting * item_size_;
        first += fitting;
        count -= fitting;
    }
}

RawColumn::Window RawColumn::window(std::uint64_t index, std::vector<std::byte>& buffer,
                                    std::size_t buffer_size) const {
    if (index >= size_) throw std::out_of_range("internal error: a column was read past its end");
    const Block& block = block_of(index);
    const std::uint64_t block_first = index - index % per_block();
    const std::uint64_t in_block = std::min<std::uint64_t>(per_block(), size_ - block_first);
    if (block.data) return {block.data, block_first, in_block};

    const std::uint64_t per_buffer = std::max<std::size_t>(1, buffer_size / item_size_);
    const std::uint64_t skipped = (index - block_first) / per_buffer * per_buffer;
    const std::uint64_t count = std::min(per_buffer, in_block - skipped);
    buffer.resize(std::max(buffer.size(), count * item_size_));
    store::read_spilled(block.offset + skipped * item_size_, buffer.data(), count * item_size_);
    return {buffer.data(), block_first + skipped, count};
}

}  // namespace analyzer
