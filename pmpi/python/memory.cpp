#include "pmpi/python/memory.hpp"

#include <algorithm>
#include <climits>

namespace pmpi::python {

bool CopiedMemory::is_allowed() {
    CopiedMemory memory;
    const int known = 1;
    return load<int>(memory, reinterpret_cast<Address>(&known)) == known;
}

void CopiedMemory::refresh() {
    std::erase_if(blocks_, [](const Block& block) { return !block.used; });
    blocks_.resize(std::min<std::size_t>(blocks_.size(), IOV_MAX));
    contents_.resize(blocks_.size());
    ranges_.clear();
    for (std::size_t slot = 0; slot < blocks_.size(); ++slot) {
        const Address address = blocks_[slot].address;
        blocks_[slot] = {address, slot, false};
        if (slot > 0 && blocks_[slot - 1].address + block_size == address) {
            ranges_.back().iov_len += block_size;
        } else {
            ranges_.push_back({reinterpret_cast<void*>(address), block_size});
        }
    }
    const iovec all{contents_.data(), contents_.size() * block_size};
    // The kernel stops at the first block that is gone. Those after it are copied when they are asked for.
    const ssize_t copied = process_vm_readv(process_, &all, 1, ranges_.data(), ranges_.size(), 0);
    blocks_.resize(std::max<ssize_t>(copied, 0) / block_size);
    contents_.resize(blocks_.size());
}

const std::byte* CopiedMemory::block_at(Address address) {
    auto block = std::ranges::lower_bound(blocks_, address, {}, &Block::address);
    if (block == blocks_.end() || block->address != address) {
        const iovec to{contents_.emplace_back().data(), block_size}, from{reinterpret_cast<void*>(address), block_size};
        if (process_vm_readv(process_, &to, 1, &from, 1, 0) != block_size) {
            contents_.pop_back();
            return nullptr;
        }
        block = blocks_.insert(block, {address, contents_.size() - 1, true});
    }
    block->used = true;
    return contents_[block->slot].data();
}

bool CopiedMemory::copy(Address address, void* into, std::size_t size) {
    for (std::size_t done = 0; done < size;) {
        const std::size_t start = (address + done) % block_size, part = std::min(size - done, block_size - start);
        const std::byte* block = block_at(address + done - start);
        if (block == nullptr) return false;
        std::memcpy(static_cast<std::byte*>(into) + done, block + start, part);
        done += part;
    }
    return true;
}

}  // namespace pmpi::python
