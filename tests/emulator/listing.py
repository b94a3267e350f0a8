"""Code objects from LLVM 22's `llc`, linked by comgr."""

import ctypes
import re
import subprocess
from ctypes import byref, c_size_t, c_uint64

import hip

RELOCATABLE, EXECUTABLE, LINK_EXECUTABLE = 7, 8, 9


# hiprtc does not know these, so their IR is that of the GPU that each extends.
OLDER = {"gfx950": "gfx942", "gfx1153": "gfx1151"}


def tool(name, source, *options):
    command = [hip.LIBRARIES.parent / f"bin/{name}-22", *options, "-o", "-"]
    return subprocess.run(command, input=source, stdout=subprocess.PIPE, check=True).stdout


def llc(target, source, *options):
    """XNACK is off, as on the emulator."""
    features = ["-mattr=-xnack"] if target.startswith("gfx9") else []
    return tool("llc", source, "-mtriple=amdgcn-amd-amdhsa", f"-mcpu={target}", *features, *options)


def ir(target, source, *options):
    """Optimised IR of HIP source. It names no GPU, and lacks what would excuse it as clang's."""
    bitcode = hip.compile_source(source, OLDER.get(target, target), "-O3", "-fgpu-rdc", *options)
    text = tool("opt", bitcode, "-O3", "-S")
    return re.sub(rb'"target-(cpu|features)"="[^"]*"', b"", text).replace(b"__hip_cuid_", b"unit")


def comgr(function, *arguments):
    status = getattr(hip.library("libamd_comgr.so.2"), f"amd_comgr_{function}")(*arguments)
    assert status == 0, function


def link(relocatable):
    """comgr asks for a target that it knows, and the linker takes no notice of which."""
    data, linked, action, inputs, outputs, size = (c_uint64() for _ in range(6))
    comgr("create_data", RELOCATABLE, byref(data))
    comgr("set_data", data, c_size_t(len(relocatable)), relocatable)
    comgr("set_data_name", data, b"listing.o")
    for handle in (inputs, outputs):
        comgr("create_data_set", byref(handle))
    comgr("data_set_add", inputs, data)
    comgr("create_action_info", byref(action))
    comgr("action_info_set_isa_name", action, b"amdgcn-amd-amdhsa--gfx900")
    comgr("do_action", LINK_EXECUTABLE, action, inputs, outputs)
    comgr("action_data_get_data", outputs, EXECUTABLE, c_size_t(0), byref(linked))
    comgr("get_data", linked, byref(size), None)
    code = ctypes.create_string_buffer(size.value)
    comgr("get_data", linked, byref(size), code)
    return code.raw


def load(target, source, *options):
    return hip.Module(link(llc(target, source, "-filetype=obj", *options)))


def assembled(target, bodies, extra=""):
    """A kernel `caseN` of each body, whose instructions are parted by semicolons. It finds the
    address of its buffer in s[8:9], and its thread's number in v0."""
    clobbered = "~{v63},~{s40},~{vcc}" + (",~{a63}" if target.startswith("gfx9") else "")
    source = (
        extra
        + '\n!llvm.module.flags = !{!9}\n!9 = !{i32 1, !"amdhsa_code_object_version", i32 500}'
    )
    for index, body in enumerate(bodies):
        text = body.replace(";", "\\0A")
        source += f"""
            define amdgpu_kernel void @case{index}(ptr addrspace(1) %buffer) #0 {{
              %thread = call i32 @llvm.amdgcn.workitem.id.x()
              call void asm sideeffect "{text}", "{{s[8:9]}},{{v0}},{clobbered}"
                (ptr addrspace(1) %buffer, i32 %thread)
              ret void
            }}"""
    return load(
        target, f'{source}\nattributes #0 = {{ "amdgpu-flat-work-group-size"="1,128" }}'.encode()
    )
