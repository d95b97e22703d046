// Reading addresses that may not be mapped.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

namespace pmpi {

class Memory {
public:
    virtual ~Memory() = default;

    /// Some of the bytes from the address on; none if it cannot be read. They last until the next call.
    virtual std::span<const std::byte> at(std::uint64_t address) = 0;

    bool read(std::uint64_t address, void* data, std::size_t size);
    template <class Value = std::uint64_t>
    std::optional<Value> load(std::uint64_t address) {
        Value value{};
        return read(address, &value, sizeof value) ? std::optional(value) : std::nullopt;
    }
};

/// This process's memory. The kernel reads it, so nothing faults if a library is unloaded or a thread ends meanwhile.
class ProcessMemory final : public Memory {
public:
    /// It keeps up to that many pages, which go stale until `forget`.
    explicit ProcessMemory(std::size_t pages) : pages_(pages) {}

    std::span<const std::byte> at(std::uint64_t address) override;
    void forget();
    /// How many reads have failed.
    std::uint64_t failures() const { return failures_; }

private:
    static constexpr std::size_t page_size = 4096;
    static constexpr std::uint64_t none = UINT64_MAX;
    struct Page {
        std::uint64_t number = none;
        std::unique_ptr<std::array<std::byte, page_size>> bytes;
    };

    std::vector<Page> pages_;
    std::uint64_t failures_ = 0;
};

/// A copy of the bytes from `begin` on. Other addresses are read from `rest`, if there is one.
class CopiedMemory final : public Memory {
public:
    CopiedMemory(std::uint64_t begin, std::span<const std::byte> bytes, Memory* rest = nullptr)
        : begin_(begin), bytes_(bytes), rest_(rest) {}

    std::span<const std::byte> at(std::uint64_t address) override {
        if (address - begin_ < bytes_.size()) return bytes_.subspan(address - begin_);
        return rest_ != nullptr ? rest_->at(address) : std::span<const std::byte>();
    }

private:
    std::uint64_t begin_;
    std::span<const std::byte> bytes_;
    Memory* rest_;
};

}  // namespace pmpi
