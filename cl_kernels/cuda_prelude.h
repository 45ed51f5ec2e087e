// The CUDA backend puts this before every source.

// A parameter that takes a local_bytes argument, and then serves as a T* into the block's dynamic shared memory.
template <class clgraft_element>
struct clgraft_local {
    unsigned int offset;

    __device__ clgraft_element* get() const {
        extern __shared__ __align__(16) unsigned char clgraft_shared_memory[];
        return reinterpret_cast<clgraft_element*>(clgraft_shared_memory + offset);
    }
    __device__ operator clgraft_element*() const { return get(); }
};

// What the layout defines use in place of compound literals, which CUDA lacks.
template <class clgraft_element, clgraft_element... clgraft_items>
__device__ constexpr clgraft_element clgraft_array[sizeof...(clgraft_items) + !sizeof...(clgraft_items)] = {
    clgraft_items...};

// The rest tells the engine a kernel's parameter types, through the mangled name of a clgraft_probe.

// A parameter's type; and of that type, or of the one that it points to: the size, and 1 for an enum or 2 for a union.
// An incomplete type has zeros.
template <class, unsigned long, int>
struct clgraft_parameter {};
template <class clgraft_type, class clgraft_target, unsigned long clgraft_bytes = sizeof(clgraft_target)>
__device__ clgraft_parameter<clgraft_type, clgraft_bytes, __is_enum(clgraft_target) + 2 * __is_union(clgraft_target)>
clgraft_describe(int);
template <class clgraft_type, class>
__device__ clgraft_parameter<clgraft_type, 0, 0> clgraft_describe(long);

template <class clgraft_type>
struct clgraft_target_of {
    typedef clgraft_type target;
};
template <class clgraft_type>
struct clgraft_target_of<clgraft_type*> {
    typedef clgraft_type target;
};
template <class clgraft_type>
struct clgraft_target_of<clgraft_local<clgraft_type>> {
    typedef clgraft_type target;
};

template <class...>
struct clgraft_parameters {};
template <class... clgraft_types>
__device__ clgraft_parameters<
    decltype(clgraft_describe<clgraft_types, typename clgraft_target_of<clgraft_types>::target>(0))...>
clgraft_parameters_of(void (*)(clgraft_types...));
template <class>
__device__ char clgraft_probe = 0;
