//! CUDA's error codes. The driver and runtime APIs agree on the numbers, and differ in the names.

use std::ffi::CStr;
use std::fmt;

/// A status other than success.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Error(pub u32);

/// The result of an entry point.
pub type Result<T = ()> = std::result::Result<T, Error>;

struct Row {
    code: u32,
    driver_name: &'static CStr,
    runtime_name: &'static CStr,
    description: &'static CStr,
}

impl Error {
    /// Fails with this error if `condition` holds.
    #[inline]
    pub fn when(self, condition: bool) -> Result {
        if condition { Err(self) } else { Ok(()) }
    }

    /// Tells the user why, since a code alone says little.
    #[must_use]
    pub fn because(self, reason: impl fmt::Display) -> Self {
        tracing::error!("{reason}");
        self
    }

    /// Reads a status.
    #[inline]
    pub fn check(status: u32) -> Result {
        Self(status).when(status != 0)
    }

    /// The status for a result.
    #[inline]
    pub fn status(result: Result) -> u32 {
        result.err().map_or(0, |error| error.0)
    }

    /// A status's name and description in the driver API.
    pub fn in_driver(status: u32) -> Option<(&'static CStr, &'static CStr)> {
        ROWS.iter().find(|row| row.code == status).map(|row| (row.driver_name, row.description))
    }

    /// A status's name and description in the runtime API.
    pub fn in_runtime(status: u32) -> Option<(&'static CStr, &'static CStr)> {
        let shared = ROWS.iter().map(|row| (row.code, row.runtime_name, row.description));
        let mut rows = shared.chain(RUNTIME_ONLY.iter().copied());
        rows.find(|row| row.0 == status && !row.1.is_empty()).map(|row| (row.1, row.2))
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match Self::in_driver(self.0).or(Self::in_runtime(self.0)) {
            Some((name, _)) => formatter.write_str(&name.to_string_lossy()),
            None => self.0.fmt(formatter),
        }
    }
}

const fn c_string(text: &str) -> &CStr {
    match CStr::from_bytes_until_nul(text.as_bytes()) {
        Ok(text) => text,
        Err(_) => c"",
    }
}

macro_rules! errors {
    ($($name:ident = $code:literal, $runtime:literal, $description:literal;)*) => {
        impl Error {
            $(#[doc = $description] pub const $name: Self = Self($code);)*
        }

        const ROWS: &[Row] = &[
            Row { code: 0, driver_name: c"CUDA_SUCCESS", runtime_name: c"cudaSuccess", description: c"no error" },
            $(Row {
                code: $code,
                driver_name: c_string(concat!("CUDA_ERROR_", stringify!($name), "\0")),
                runtime_name: c_string(concat!($runtime, "\0")),
                description: c_string(concat!($description, "\0")),
            }),*
        ];
    };
}

errors! {
    INVALID_VALUE = 1, "cudaErrorInvalidValue", "invalid argument";
    OUT_OF_MEMORY = 2, "cudaErrorMemoryAllocation", "out of memory";
    NOT_INITIALIZED = 3, "cudaErrorInitializationError", "initialization error";
    DEINITIALIZED = 4, "cudaErrorCudartUnloading", "driver shutting down";
    PROFILER_DISABLED = 5, "cudaErrorProfilerDisabled", "profiler disabled";
    PROFILER_NOT_INITIALIZED = 6, "cudaErrorProfilerNotInitialized", "profiler not initialized";
    PROFILER_ALREADY_STARTED = 7, "cudaErrorProfilerAlreadyStarted", "profiler already started";
    PROFILER_ALREADY_STOPPED = 8, "cudaErrorProfilerAlreadyStopped", "profiler already stopped";
    STUB_LIBRARY = 34, "cudaErrorStubLibrary", "stub library";
    CALL_REQUIRES_NEWER_DRIVER = 36, "cudaErrorCallRequiresNewerDriver", "call requires newer driver";
    DEVICE_UNAVAILABLE = 46, "cudaErrorDevicesUnavailable", "device unavailable";
    NO_DEVICE = 100, "cudaErrorNoDevice", "no CUDA-capable device is detected";
    INVALID_DEVICE = 101, "cudaErrorInvalidDevice", "invalid device ordinal";
    DEVICE_NOT_LICENSED = 102, "cudaErrorDeviceNotLicensed", "device not licensed";
    INVALID_IMAGE = 200, "cudaErrorInvalidKernelImage", "device kernel image is invalid";
    INVALID_CONTEXT = 201, "cudaErrorDeviceUninitialized", "invalid device context";
    CONTEXT_ALREADY_CURRENT = 202, "", "context already current";
    MAP_FAILED = 205, "cudaErrorMapBufferObjectFailed", "map failed";
    UNMAP_FAILED = 206, "cudaErrorUnmapBufferObjectFailed", "unmap failed";
    ARRAY_IS_MAPPED = 207, "cudaErrorArrayIsMapped", "array is mapped";
    ALREADY_MAPPED = 208, "cudaErrorAlreadyMapped", "already mapped";
    NO_BINARY_FOR_GPU = 209, "cudaErrorNoKernelImageForDevice", "no kernel image is available for execution on the device";
    ALREADY_ACQUIRED = 210, "cudaErrorAlreadyAcquired", "already acquired";
    NOT_MAPPED = 211, "cudaErrorNotMapped", "not mapped";
    NOT_MAPPED_AS_ARRAY = 212, "cudaErrorNotMappedAsArray", "not mapped as array";
    NOT_MAPPED_AS_POINTER = 213, "cudaErrorNotMappedAsPointer", "not mapped as pointer";
    ECC_UNCORRECTABLE = 214, "cudaErrorECCUncorrectable", "ecc uncorrectable";
    UNSUPPORTED_LIMIT = 215, "cudaErrorUnsupportedLimit", "unsupported limit";
    CONTEXT_ALREADY_IN_USE = 216, "cudaErrorDeviceAlreadyInUse", "context already in use";
    PEER_ACCESS_UNSUPPORTED = 217, "cudaErrorPeerAccessUnsupported", "peer access unsupported";
    INVALID_PTX = 218, "cudaErrorInvalidPtx", "a PTX JIT compilation failed";
    INVALID_GRAPHICS_CONTEXT = 219, "cudaErrorInvalidGraphicsContext", "invalid graphics context";
    NVLINK_UNCORRECTABLE = 220, "cudaErrorNvlinkUncorrectable", "nvlink uncorrectable";
    JIT_COMPILER_NOT_FOUND = 221, "cudaErrorJitCompilerNotFound", "jit compiler not found";
    UNSUPPORTED_PTX_VERSION = 222, "cudaErrorUnsupportedPtxVersion", "unsupported ptx version";
    JIT_COMPILATION_DISABLED = 223, "cudaErrorJitCompilationDisabled", "jit compilation disabled";
    UNSUPPORTED_EXEC_AFFINITY = 224, "cudaErrorUnsupportedExecAffinity", "unsupported exec affinity";
    UNSUPPORTED_DEVSIDE_SYNC = 225, "cudaErrorUnsupportedDevSideSync", "unsupported devside sync";
    CONTAINED = 226, "cudaErrorContained", "contained";
    INVALID_SOURCE = 300, "cudaErrorInvalidSource", "invalid source";
    FILE_NOT_FOUND = 301, "cudaErrorFileNotFound", "file not found";
    SHARED_OBJECT_SYMBOL_NOT_FOUND = 302, "cudaErrorSharedObjectSymbolNotFound", "shared object symbol not found";
    SHARED_OBJECT_INIT_FAILED = 303, "cudaErrorSharedObjectInitFailed", "shared object init failed";
    OPERATING_SYSTEM = 304, "cudaErrorOperatingSystem", "operating system";
    INVALID_HANDLE = 400, "cudaErrorInvalidResourceHandle", "invalid resource handle";
    ILLEGAL_STATE = 401, "cudaErrorIllegalState", "illegal state";
    LOSSY_QUERY = 402, "cudaErrorLossyQuery", "lossy query";
    NOT_FOUND = 500, "cudaErrorSymbolNotFound", "named symbol not found";
    NOT_READY = 600, "cudaErrorNotReady", "device not ready";
    ILLEGAL_ADDRESS = 700, "cudaErrorIllegalAddress", "an illegal memory access was encountered";
    LAUNCH_OUT_OF_RESOURCES = 701, "cudaErrorLaunchOutOfResources", "too many resources requested for launch";
    LAUNCH_TIMEOUT = 702, "cudaErrorLaunchTimeout", "launch timeout";
    LAUNCH_INCOMPATIBLE_TEXTURING = 703, "cudaErrorLaunchIncompatibleTexturing", "launch incompatible texturing";
    PEER_ACCESS_ALREADY_ENABLED = 704, "cudaErrorPeerAccessAlreadyEnabled", "peer access already enabled";
    PEER_ACCESS_NOT_ENABLED = 705, "cudaErrorPeerAccessNotEnabled", "peer access not enabled";
    PRIMARY_CONTEXT_ACTIVE = 708, "cudaErrorSetOnActiveProcess", "primary context active";
    CONTEXT_IS_DESTROYED = 709, "cudaErrorContextIsDestroyed", "context is destroyed";
    ASSERT = 710, "cudaErrorAssert", "device-side assert triggered";
    TOO_MANY_PEERS = 711, "cudaErrorTooManyPeers", "too many peers";
    HOST_MEMORY_ALREADY_REGISTERED = 712, "cudaErrorHostMemoryAlreadyRegistered", "host memory already registered";
    HOST_MEMORY_NOT_REGISTERED = 713, "cudaErrorHostMemoryNotRegistered", "host memory not registered";
    HARDWARE_STACK_ERROR = 714, "cudaErrorHardwareStackError", "hardware stack error";
    ILLEGAL_INSTRUCTION = 715, "cudaErrorIllegalInstruction", "illegal instruction";
    MISALIGNED_ADDRESS = 716, "cudaErrorMisalignedAddress", "misaligned address";
    INVALID_ADDRESS_SPACE = 717, "cudaErrorInvalidAddressSpace", "invalid address space";
    INVALID_PC = 718, "cudaErrorInvalidPc", "invalid pc";
    LAUNCH_FAILED = 719, "cudaErrorLaunchFailure", "unspecified launch failure";
    COOPERATIVE_LAUNCH_TOO_LARGE = 720, "cudaErrorCooperativeLaunchTooLarge", "too many blocks in cooperative launch";
    TENSOR_MEMORY_LEAK = 721, "cudaErrorTensorMemoryLeak", "tensor memory leak";
    NOT_PERMITTED = 800, "cudaErrorNotPermitted", "operation not permitted";
    NOT_SUPPORTED = 801, "cudaErrorNotSupported", "operation not supported";
    SYSTEM_NOT_READY = 802, "cudaErrorSystemNotReady", "system not ready";
    SYSTEM_DRIVER_MISMATCH = 803, "cudaErrorSystemDriverMismatch", "system driver mismatch";
    COMPAT_NOT_SUPPORTED_ON_DEVICE = 804, "cudaErrorCompatNotSupportedOnDevice", "compat not supported on device";
    MPS_CONNECTION_FAILED = 805, "cudaErrorMpsConnectionFailed", "mps connection failed";
    MPS_RPC_FAILURE = 806, "cudaErrorMpsRpcFailure", "mps rpc failure";
    MPS_SERVER_NOT_READY = 807, "cudaErrorMpsServerNotReady", "mps server not ready";
    MPS_MAX_CLIENTS_REACHED = 808, "cudaErrorMpsMaxClientsReached", "mps max clients reached";
    MPS_MAX_CONNECTIONS_REACHED = 809, "cudaErrorMpsMaxConnectionsReached", "mps max connections reached";
    MPS_CLIENT_TERMINATED = 810, "cudaErrorMpsClientTerminated", "mps client terminated";
    CDP_NOT_SUPPORTED = 811, "cudaErrorCdpNotSupported", "cdp not supported";
    CDP_VERSION_MISMATCH = 812, "cudaErrorCdpVersionMismatch", "cdp version mismatch";
    STREAM_CAPTURE_UNSUPPORTED = 900, "cudaErrorStreamCaptureUnsupported", "stream capture unsupported";
    STREAM_CAPTURE_INVALIDATED = 901, "cudaErrorStreamCaptureInvalidated", "stream capture invalidated";
    STREAM_CAPTURE_MERGE = 902, "cudaErrorStreamCaptureMerge", "stream capture merge";
    STREAM_CAPTURE_UNMATCHED = 903, "cudaErrorStreamCaptureUnmatched", "stream capture unmatched";
    STREAM_CAPTURE_UNJOINED = 904, "cudaErrorStreamCaptureUnjoined", "stream capture unjoined";
    STREAM_CAPTURE_ISOLATION = 905, "cudaErrorStreamCaptureIsolation", "stream capture isolation";
    STREAM_CAPTURE_IMPLICIT = 906, "cudaErrorStreamCaptureImplicit", "stream capture implicit";
    CAPTURED_EVENT = 907, "cudaErrorCapturedEvent", "captured event";
    STREAM_CAPTURE_WRONG_THREAD = 908, "cudaErrorStreamCaptureWrongThread", "stream capture wrong thread";
    TIMEOUT = 909, "cudaErrorTimeout", "timeout";
    GRAPH_EXEC_UPDATE_FAILURE = 910, "cudaErrorGraphExecUpdateFailure", "graph exec update failure";
    EXTERNAL_DEVICE = 911, "cudaErrorExternalDevice", "external device";
    INVALID_CLUSTER_SIZE = 912, "cudaErrorInvalidClusterSize", "invalid cluster size";
    FUNCTION_NOT_LOADED = 913, "cudaErrorFunctionNotLoaded", "function not loaded";
    INVALID_RESOURCE_TYPE = 914, "cudaErrorInvalidResourceType", "invalid resource type";
    INVALID_RESOURCE_CONFIGURATION = 915, "cudaErrorInvalidResourceConfiguration", "invalid resource configuration";
    KEY_ROTATION = 916, "", "key rotation";
    STREAM_DETACHED = 917, "cudaErrorStreamDetached", "stream detached";
    UNKNOWN = 999, "cudaErrorUnknown", "unknown error";
}

/// The codes that only the runtime API has.
const RUNTIME_ONLY: &[(u32, &CStr, &CStr)] = &[
    (9, c"cudaErrorInvalidConfiguration", c"invalid configuration argument"),
    (10, c"cudaErrorVersionTranslation", c"version translation"),
    (12, c"cudaErrorInvalidPitchValue", c"invalid pitch value"),
    (13, c"cudaErrorInvalidSymbol", c"invalid device symbol"),
    (16, c"cudaErrorInvalidHostPointer", c"invalid host pointer"),
    (17, c"cudaErrorInvalidDevicePointer", c"invalid device pointer"),
    (18, c"cudaErrorInvalidTexture", c"invalid texture"),
    (19, c"cudaErrorInvalidTextureBinding", c"invalid texture binding"),
    (20, c"cudaErrorInvalidChannelDescriptor", c"invalid channel descriptor"),
    (21, c"cudaErrorInvalidMemcpyDirection", c"invalid copy direction for memcpy"),
    (22, c"cudaErrorAddressOfConstant", c"address of constant"),
    (23, c"cudaErrorTextureFetchFailed", c"texture fetch failed"),
    (24, c"cudaErrorTextureNotBound", c"texture not bound"),
    (25, c"cudaErrorSynchronizationError", c"synchronization error"),
    (26, c"cudaErrorInvalidFilterSetting", c"invalid filter setting"),
    (27, c"cudaErrorInvalidNormSetting", c"invalid norm setting"),
    (28, c"cudaErrorMixedDeviceExecution", c"mixed device execution"),
    (31, c"cudaErrorNotYetImplemented", c"not yet implemented"),
    (32, c"cudaErrorMemoryValueTooLarge", c"memory value too large"),
    (35, c"cudaErrorInsufficientDriver", c"insufficient driver"),
    (37, c"cudaErrorInvalidSurface", c"invalid surface"),
    (43, c"cudaErrorDuplicateVariableName", c"duplicate variable name"),
    (44, c"cudaErrorDuplicateTextureName", c"duplicate texture name"),
    (45, c"cudaErrorDuplicateSurfaceName", c"duplicate surface name"),
    (49, c"cudaErrorIncompatibleDriverContext", c"incompatible driver context"),
    (52, c"cudaErrorMissingConfiguration", c"missing configuration"),
    (53, c"cudaErrorPriorLaunchFailure", c"prior launch failure"),
    (65, c"cudaErrorLaunchMaxDepthExceeded", c"launch max depth exceeded"),
    (66, c"cudaErrorLaunchFileScopedTex", c"launch file scoped tex"),
    (67, c"cudaErrorLaunchFileScopedSurf", c"launch file scoped surf"),
    (68, c"cudaErrorSyncDepthExceeded", c"sync depth exceeded"),
    (69, c"cudaErrorLaunchPendingCountExceeded", c"launch pending count exceeded"),
    (98, c"cudaErrorInvalidDeviceFunction", c"invalid device function"),
    (103, c"cudaErrorSoftwareValidityNotEstablished", c"software validity not established"),
    (127, c"cudaErrorStartupFailure", c"startup failure"),
    (10000, c"cudaErrorApiFailureBase", c"api failure base"),
];
