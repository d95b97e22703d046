// What all kinds of id share. Each kind is an enum of its own over 32 bits.
#pragma once

#include <cstdint>
#include <limits>
#include <utility>
#include <vector>

namespace analyzer {

template <class Id>
inline constexpr Id none = static_cast<Id>(std::numeric_limits<std::uint32_t>::max());

template <class Id>
constexpr std::uint32_t number(Id id) {
    return static_cast<std::uint32_t>(id);
}

/// A vector that only its own kind of id can index.
template <class Id, class T>
class IdVector : public std::vector<T> {
public:
    using std::vector<T>::vector;

    T& operator[](Id id) { return this->data()[number(id)]; }
    const T& operator[](Id id) const { return this->data()[number(id)]; }

    Id next_id() const { return static_cast<Id>(this->size()); }
    Id add(T item) {
        this->push_back(std::move(item));
        return static_cast<Id>(this->size() - 1);
    }
};

}  // namespace analyzer
