//! Device attributes: where each one's value comes from.

use cuda_abi::{Error, Result};

use self::Source::*;
use super::Device;
use crate::{driver, hip};

const CU_DEVICE_ATTRIBUTE_MAX: u32 = 149;

enum Source {
    /// The HIP attribute with this number.
    Hip(u32),
    /// The same on every device: a rule of PTX, or something that this library provides.
    Is(i32),
    Major,
    Minor,
    DoubleRatio,
}

macro_rules! attributes {
    ($($name:ident = $number:literal => $source:expr;)*) => {
        $(pub const $name: u32 = $number;)*

        /// What is not listed is a feature that we lack, such as textures, or a limit of one.
        fn source(attribute: u32) -> Source {
            match attribute {
                $($name => $source,)*
                _ => Is(0),
            }
        }
    };
}

attributes! {
    MAX_THREADS_PER_BLOCK = 1 => Hip(56); // hipDeviceAttributeMaxThreadsPerBlock
    MAX_BLOCK_DIM_X = 2 => Hip(26); // hipDeviceAttributeMaxBlockDimX
    MAX_BLOCK_DIM_Y = 3 => Hip(27); // hipDeviceAttributeMaxBlockDimY
    MAX_BLOCK_DIM_Z = 4 => Is(64);
    MAX_GRID_DIM_X = 5 => Is(i32::MAX);
    MAX_GRID_DIM_Y = 6 => Is(65535);
    MAX_GRID_DIM_Z = 7 => Is(65535);
    MAX_SHARED_MEMORY_PER_BLOCK = 8 => Hip(74); // hipDeviceAttributeMaxSharedMemoryPerBlock
    TOTAL_CONSTANT_MEMORY = 9 => Is(65536);
    WARP_SIZE = 10 => Is(32);
    MAX_PITCH = 11 => Is(i32::MAX);
    MAX_REGISTERS_PER_BLOCK = 12 => Hip(71); // hipDeviceAttributeMaxRegistersPerBlock
    CLOCK_RATE = 13 => Hip(5); // hipDeviceAttributeClockRate
    TEXTURE_ALIGNMENT = 14 => Is(256);
    GPU_OVERLAP = 15 => Is(1);
    MULTIPROCESSOR_COUNT = 16 => Hip(63); // hipDeviceAttributeMultiprocessorCount
    KERNEL_EXEC_TIMEOUT = 17 => Hip(18); // hipDeviceAttributeKernelExecTimeout
    INTEGRATED = 18 => Hip(16); // hipDeviceAttributeIntegrated
    CAN_MAP_HOST_MEMORY = 19 => Hip(3); // hipDeviceAttributeCanMapHostMemory
    COMPUTE_MODE = 20 => Hip(6); // hipDeviceAttributeComputeMode
    CONCURRENT_KERNELS = 31 => Hip(8); // hipDeviceAttributeConcurrentKernels
    ECC_ENABLED = 32 => Hip(0); // hipDeviceAttributeEccEnabled
    PCI_BUS_ID = 33 => Hip(67); // hipDeviceAttributePciBusId
    PCI_DEVICE_ID = 34 => Hip(68); // hipDeviceAttributePciDeviceId
    MEMORY_CLOCK_RATE = 36 => Hip(60); // hipDeviceAttributeMemoryClockRate
    GLOBAL_MEMORY_BUS_WIDTH = 37 => Hip(59); // hipDeviceAttributeMemoryBusWidth
    L2_CACHE_SIZE = 38 => Hip(19); // hipDeviceAttributeL2CacheSize
    MAX_THREADS_PER_MULTIPROCESSOR = 39 => Hip(57); // hipDeviceAttributeMaxThreadsPerMultiProcessor
    ASYNC_ENGINE_COUNT = 40 => Hip(2); // hipDeviceAttributeAsyncEngineCount
    UNIFIED_ADDRESSING = 41 => Is(1);
    PCI_DOMAIN_ID = 50 => Hip(69); // hipDeviceAttributePciDomainID
    TEXTURE_PITCH_ALIGNMENT = 51 => Is(256);
    COMPUTE_CAPABILITY_MAJOR = 75 => Major;
    COMPUTE_CAPABILITY_MINOR = 76 => Minor;
    STREAM_PRIORITIES_SUPPORTED = 78 => Is(1);
    GLOBAL_L1_CACHE_SUPPORTED = 79 => Is(1);
    LOCAL_L1_CACHE_SUPPORTED = 80 => Is(1);
    MAX_SHARED_MEMORY_PER_MULTIPROCESSOR = 81 => Hip(10002); // hipDeviceAttributeMaxSharedMemoryPerMultiprocessor
    MAX_REGISTERS_PER_MULTIPROCESSOR = 82 => Hip(72); // hipDeviceAttributeMaxRegistersPerMultiprocessor
    MANAGED_MEMORY = 83 => Is(1);
    MULTI_GPU_BOARD = 84 => Hip(17); // hipDeviceAttributeIsMultiGpuBoard
    HOST_NATIVE_ATOMIC_SUPPORTED = 86 => Hip(15); // hipDeviceAttributeHostNativeAtomicSupported
    SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO = 87 => DoubleRatio;
    PAGEABLE_MEMORY_ACCESS = 88 => Hip(65); // hipDeviceAttributePageableMemoryAccess
    CONCURRENT_MANAGED_ACCESS = 89 => Is(1);
    CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM = 91 => Hip(4); // hipDeviceAttributeCanUseHostPointerForRegisteredMem
    COOPERATIVE_LAUNCH = 95 => Hip(10); // hipDeviceAttributeCooperativeLaunch
    MAX_SHARED_MEMORY_PER_BLOCK_OPTIN = 97 => Hip(74); // hipDeviceAttributeMaxSharedMemoryPerBlock
    HOST_REGISTER_SUPPORTED = 99 => Is(1);
    PAGEABLE_MEMORY_ACCESS_USES_HOST_PAGE_TABLES = 100 => Hip(66); // hipDeviceAttributePageableMemoryAccessUsesHostPageTables
    DIRECT_MANAGED_MEM_ACCESS_FROM_HOST = 101 => Hip(13); // hipDeviceAttributeDirectManagedMemAccessFromHost
    VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED = 102 => Hip(89); // hipDeviceAttributeVirtualMemoryManagementSupported
    MAX_BLOCKS_PER_MULTIPROCESSOR = 106 => Is(16);
    MEMORY_POOLS_SUPPORTED = 115 => Hip(88); // hipDeviceAttributeMemoryPoolsSupported
    CAN_USE_64_BIT_STREAM_MEM_OPS = 122 => Hip(10013); // hipDeviceAttributeCanUseStreamWaitValue
    CAN_USE_STREAM_WAIT_VALUE_NOR = 123 => Hip(10013); // hipDeviceAttributeCanUseStreamWaitValue
    MEM_SYNC_DOMAIN_COUNT = 126 => Is(1);
    NUMA_ID = 131 => Is(-1);
    HOST_NUMA_ID = 134 => Is(-1);
}

/// Of the device that HIP gives this `ordinal`.
pub fn attribute(ordinal: i32, attribute: u32) -> Result<i32> {
    Error::INVALID_VALUE.when(!(1..CU_DEVICE_ATTRIBUTE_MAX).contains(&attribute))?;
    Ok(match source(attribute) {
        Hip(number) => hip::call!(hipDeviceGetAttribute(_, number, ordinal))?,
        Is(value) => value,
        Major => driver::get()?.capability.0 as i32,
        Minor => driver::get()?.capability.1 as i32,
        // HIP does not say. The Instinct models, which are those with HMM, have fast doubles.
        DoubleRatio if Device::of_hip(ordinal)?.target.hmm => 2,
        DoubleRatio => 32,
    })
}
