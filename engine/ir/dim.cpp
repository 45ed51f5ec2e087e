#include "ir/dim.hpp"

#include "ir/ceil_div.hpp"
#include "ir/trace.hpp"

#include <algorithm>

namespace clgraft::core {
namespace {

template <class Convert>
auto each_of(const dim_list& sizes, Convert convert) {
    std::vector<decltype(convert(dim()))> converted;
    converted.reserve(sizes.size());
    for (const dim& size : sizes) converted.push_back(convert(size));
    return converted;
}

} // namespace

bool dim::has_value() const { return is_fixed() || term_->has_value; }

int64_t dim::value() const {
    if (is_fixed()) return sample_;
    term_->is_guard = true;
    if (!term_->has_value) term_->owner->note_guess();
    return sample_;
}

int64_t dim::at(const size_values& values) const { return is_fixed() ? sample_ : values[term_->index]; }

size_t dim::slot() const { return term_->index; }

std::string dim::expression() const { return trace::spell(*this, false); }

dim operator+(const dim& a, const dim& b) { return trace::combine(term::kind::add, a, b); }
dim operator-(const dim& a, const dim& b) { return trace::combine(term::kind::subtract, a, b); }
dim operator*(const dim& a, const dim& b) { return trace::combine(term::kind::multiply, a, b); }
dim operator/(const dim& a, const dim& b) { return trace::combine(term::kind::divide, a, b); }
dim operator%(const dim& a, const dim& b) { return trace::combine(term::kind::modulo, a, b); }
dim min(const dim& a, const dim& b) { return trace::combine(term::kind::min, a, b); }
dim max(const dim& a, const dim& b) { return trace::combine(term::kind::max, a, b); }
dim is_equal(const dim& a, const dim& b) { return trace::combine(term::kind::equal, a, b); }
dim is_less(const dim& a, const dim& b) { return trace::combine(term::kind::less, a, b); }
dim select(const dim& test, const dim& yes, const dim& no) { return trace::combine(term::kind::select, test, yes, no); }

dim ceil_div(const dim& size, const dim& share) {
    return size.is_fixed() && share.is_fixed() ? dim(ceil_div(size.sample_, share.sample_))
                                               : (size + share - 1) / share;
}

dim broadcast_size(const dim& a, const dim& b) {
    if (a.is(b) || b.is(1)) return a;
    if (a == 1) return b;
    if (a.is_fixed() || b == 1) return a;
    if (b.is_fixed()) return b;
    // A size that is cut to fit, such as min(N, 512), is 1 only where N is.
    if (a.has_value() || trace::where_one(b, a) == 1) return a;
    return trace::where_one(a, b) == 1 ? b : select(is_equal(a, 1), b, a);
}

bool dim_list::is_fixed() const { return std::ranges::all_of(*this, &dim::is_fixed); }

std::vector<int64_t> dim_list::values() const {
    return each_of(*this, [](const dim& size) { return size.value(); });
}

std::vector<int64_t> dim_list::samples() const {
    return each_of(*this, [](const dim& size) { return size.sample(); });
}

std::vector<int64_t> dim_list::at(const size_values& values) const {
    return each_of(*this, [&](const dim& size) { return size.at(values); });
}

std::vector<std::string> dim_list::texts() const {
    return each_of(*this, [](const dim& size) { return to_string(size); });
}

dim dim_list::product() const {
    dim total = 1;
    for (const dim& size : *this) total *= size;
    return total;
}

dim_list& dim_list::append(const dim_list& more) {
    insert(end(), more.begin(), more.end());
    return *this;
}

bool operator!=(const dim_list& a, const dim_list& b) {
    if (a.size() != b.size()) return true;
    // Numbers go first, since a difference there needs no guard.
    for (const bool are_numbers : {true, false}) {
        for (size_t i = 0; i < a.size(); ++i) {
            if ((a[i].is_fixed() && b[i].is_fixed()) == are_numbers && a[i] != b[i]) return true;
        }
    }
    return false;
}

bool operator==(const dim_list& a, const dim_list& b) { return !(a != b) && std::equal(a.begin(), a.end(), b.begin()); }

} // namespace clgraft::core
