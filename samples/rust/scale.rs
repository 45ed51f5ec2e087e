//! Runs a kernel through the C API, with no crates:
//!
//!     rustc --edition 2021 samples/rust/scale.rs -L build/lib -o scale && LD_LIBRARY_PATH=build/lib ./scale
//!
//! The structs end after the last field that is used here. The library goes by `struct_size`, and reads the rest as zero.

use std::ffi::{c_void, CStr, CString};
use std::mem::{size_of, size_of_val};
use std::os::raw::c_char;
use std::ptr::{null, null_mut};

const SOURCE: &str = "kernel void scale(global const float* x, global float* y, float factor) {
    y[get_global_id(0)] = factor * x[get_global_id(0)];
}";

const TYPE_F32: i32 = 1;
const ARGUMENT_INPUT: i32 = 0;
const ARGUMENT_OUTPUT: i32 = 1;
const ARGUMENT_F32: i32 = 4;
const ATTRIBUTE_LAYOUT: i64 = 6;

#[repr(C)]
struct Error {
    struct_size: usize,
    status: i64,
    message: *const c_char,
    node: *const c_char,
    build_log: *const c_char,
}

#[repr(C)]
struct Expr {
    value: i64,
    text: *const c_char,
}

#[repr(C)]
struct Layout {
    struct_size: usize,
    data_type: i32,
    shape_source: i32,
    shape: *const Expr,
    rank: usize,
}

#[repr(C)]
struct KernelArgument {
    struct_size: usize,
    kind: i32,
    fill: i32,
    index: usize,
    integer: Expr,
    real: f64,
}

#[repr(C)]
struct CustomGpuPrimitive {
    struct_size: usize,
    id: *const c_char,
    inputs: *const *const c_char,
    input_count: usize,
    kernels_code: *const *const c_char,
    kernels_code_count: usize,
    kernel_entry_point: *const c_char,
    kernel_arguments: *const KernelArgument,
    kernel_argument_count: usize,
    build_options: *const c_char,
    output_layouts: *const *const Layout,
    output_count: usize,
    gws: *const Expr,
    gws_count: usize,
}

#[repr(C)]
struct Attribute {
    struct_size: usize,
    name: *const c_char,
    kind: i64,
    integer: i64,
    real: f64,
    text: *const c_char,
    layout: *const Layout,
}

#[repr(C)]
struct Primitive {
    struct_size: usize,
    kind: *const c_char,
    id: *const c_char,
    inputs: *const *const c_char,
    input_count: usize,
    attributes: *const Attribute,
    attribute_count: usize,
}

type Raw = *mut c_void;

#[link(name = "clgraft")]
extern "C" {
    fn clgraft_last_error() -> *const Error;
    fn clgraft_topology_create(topology: *mut Raw) -> i32;
    fn clgraft_topology_add(topology: Raw, primitive: &Primitive) -> i32;
    fn clgraft_topology_add_kernel(topology: Raw, kernel: &CustomGpuPrimitive) -> i32;
    fn clgraft_topology_release(topology: Raw);
    fn clgraft_engine_create(config: *const c_void, engine: *mut Raw) -> i32;
    fn clgraft_engine_release(engine: Raw);
    fn clgraft_program_create(engine: Raw, topology: Raw, options: *const c_void, program: *mut Raw) -> i32;
    fn clgraft_program_release(program: Raw);
    fn clgraft_network_create(program: Raw, config: *const c_void, network: *mut Raw) -> i32;
    fn clgraft_network_set_input(network: Raw, name: *const c_char, memory: Raw) -> i32;
    fn clgraft_network_execute(network: Raw, wait_for: *const Raw, wait_count: usize, done: *mut Raw) -> i32;
    fn clgraft_network_get_output(network: Raw, name: *const c_char, memory: *mut Raw) -> i32;
    fn clgraft_network_release(network: Raw);
    fn clgraft_memory_allocate(engine: Raw, layout: &Layout, memory: *mut Raw) -> i32;
    fn clgraft_memory_write(memory: Raw, data: *const f32, bytes: usize) -> i32;
    fn clgraft_memory_read(memory: Raw, data: *mut f32, bytes: usize) -> i32;
    fn clgraft_memory_release(memory: Raw);
}

fn check(status: i32) -> Result<(), String> {
    if status == 0 {
        return Ok(());
    }
    let text = |pointer| unsafe { CStr::from_ptr(pointer) }.to_string_lossy();
    let error = unsafe { &*clgraft_last_error() };
    Err(format!("{}\n{}", text(error.message), text(error.build_log)))
}

struct Handle(Raw, unsafe extern "C" fn(Raw));

impl Handle {
    fn new(release: unsafe extern "C" fn(Raw), create: impl FnOnce(*mut Raw) -> i32) -> Result<Self, String> {
        let mut made = null_mut();
        check(create(&mut made)).map(|()| Handle(made, release))
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        unsafe { self.1(self.0) }
    }
}

fn scale(x: &[f32], rows: usize, factor: f32) -> Result<Vec<f32>, String> {
    let [input, output, entry_point, source, input_kind, layout_key] =
        ["x", "y", "scale", SOURCE, "input_layout", "layout"].map(|text| CString::new(text).unwrap());
    let number = |value: usize| Expr { value: value as i64, text: null() };
    let shape = [number(rows), number(x.len() / rows)];
    let layout = Layout {
        struct_size: size_of::<Layout>(),
        data_type: TYPE_F32,
        shape_source: 0,
        shape: shape.as_ptr(),
        rank: shape.len(),
    };

    let declared = Attribute {
        struct_size: size_of::<Attribute>(),
        name: layout_key.as_ptr(),
        kind: ATTRIBUTE_LAYOUT,
        integer: 0,
        real: 0.0,
        text: null(),
        layout: &layout,
    };
    let input_node = Primitive {
        struct_size: size_of::<Primitive>(),
        kind: input_kind.as_ptr(),
        id: input.as_ptr(),
        inputs: null(),
        input_count: 0,
        attributes: &declared,
        attribute_count: 1,
    };

    let arguments = [(ARGUMENT_INPUT, 0.0), (ARGUMENT_OUTPUT, 0.0), (ARGUMENT_F32, factor.into())].map(|(kind, real)| {
        KernelArgument { struct_size: size_of::<KernelArgument>(), kind, fill: 0, index: 0, integer: number(0), real }
    });
    let (inputs, code, outputs, gws) = ([input.as_ptr()], [source.as_ptr()], [&layout as *const _], [number(x.len())]);
    let kernel = CustomGpuPrimitive {
        struct_size: size_of::<CustomGpuPrimitive>(),
        id: output.as_ptr(),
        inputs: inputs.as_ptr(),
        input_count: inputs.len(),
        kernels_code: code.as_ptr(),
        kernels_code_count: code.len(),
        kernel_entry_point: entry_point.as_ptr(),
        kernel_arguments: arguments.as_ptr(),
        kernel_argument_count: arguments.len(),
        build_options: null(),
        output_layouts: outputs.as_ptr(),
        output_count: outputs.len(),
        gws: gws.as_ptr(),
        gws_count: gws.len(),
    };

    let mut y = vec![f32::NAN; x.len()];
    // Every pointer is to a value that lives until this function ends, and the library copies what it is handed.
    unsafe {
        let topology = Handle::new(clgraft_topology_release, |made| clgraft_topology_create(made))?;
        check(clgraft_topology_add(topology.0, &input_node))?;
        check(clgraft_topology_add_kernel(topology.0, &kernel))?;
        let engine = Handle::new(clgraft_engine_release, |made| clgraft_engine_create(null(), made))?;
        let program =
            Handle::new(clgraft_program_release, |made| clgraft_program_create(engine.0, topology.0, null(), made))?;
        let network = Handle::new(clgraft_network_release, |made| clgraft_network_create(program.0, null(), made))?;
        let memory = Handle::new(clgraft_memory_release, |made| clgraft_memory_allocate(engine.0, &layout, made))?;
        check(clgraft_memory_write(memory.0, x.as_ptr(), size_of_val(x)))?;
        check(clgraft_network_set_input(network.0, input.as_ptr(), memory.0))?;
        check(clgraft_network_execute(network.0, null(), 0, null_mut()))?;
        let result =
            Handle::new(clgraft_memory_release, |made| clgraft_network_get_output(network.0, output.as_ptr(), made))?;
        check(clgraft_memory_read(result.0, y.as_mut_ptr(), size_of_val(x)))?;
    }
    Ok(y)
}

fn main() {
    let x: Vec<f32> = (0..15).map(|i| (i as f32).sin()).collect();
    let y = scale(&x, 3, 2.5).unwrap_or_else(|message| {
        eprintln!("{message}");
        std::process::exit(2)
    });
    assert_eq!(y, x.iter().map(|value| 2.5 * value).collect::<Vec<_>>());
    println!("{y:?}");
}
