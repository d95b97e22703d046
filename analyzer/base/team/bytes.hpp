// Packing values to hand to another process of the same program.
#pragma once

#include <cstring>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

namespace analyzer {

using Bytes = std::string;

template <class T>
void pack(Bytes& bytes, const T& value) {
    static_assert(std::is_trivially_copyable_v<T>);
    bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
}

inline void pack_text(Bytes& bytes, std::string_view text) {
    pack(bytes, text.size());
    bytes.append(text);
}

template <class T>
void pack_vector(Bytes& bytes, const std::vector<T>& values) {
    static_assert(std::is_trivially_copyable_v<T>);
    pack_text(bytes, {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T)});
}

/// Takes values out in the order in which they were packed.
class Unpacker {
public:
    explicit Unpacker(std::string_view bytes) : rest_(bytes) {}

    bool done() const { return rest_.empty(); }

    template <class T>
    T value() {
        T result;
        std::memcpy(&result, take(sizeof result).data(), sizeof result);
        return result;
    }

    std::string_view text() { return take(value<std::size_t>()); }

    template <class T>
    void append_vector(std::vector<T>& values) {
        const std::string_view bytes = text();
        const std::size_t known = values.size();
        values.resize(known + bytes.size() / sizeof(T));
        if (!bytes.empty()) std::memcpy(values.data() + known, bytes.data(), bytes.size());
    }

private:
    std::string_view take(std::size_t size) {
        if (size > rest_.size()) throw std::runtime_error("the processes run different versions of mpianalyze");
        const std::string_view taken = rest_.substr(0, size);
        rest_.remove_prefix(size);
        return taken;
    }

    std::string_view rest_;
};

}  // namespace analyzer
