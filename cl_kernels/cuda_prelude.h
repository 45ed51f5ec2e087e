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

// The mangled name of a clgraft_probe tells the engine a kernel's parameter types.
template <class>
struct clgraft_parameter {};
template <class...>
struct clgraft_parameters {};
template <class... clgraft_types>
__device__ clgraft_parameters<clgraft_parameter<clgraft_types>...> clgraft_parameters_of(void (*)(clgraft_types...));
template <class>
__device__ char clgraft_probe = 0;
