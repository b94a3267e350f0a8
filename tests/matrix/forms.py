"""`write PTX` writes a kernel for each form. `check CODE_OBJECT` runs them against the models,
and `check PTX` does so through the CUDA driver."""

import sys
from pathlib import Path

import driver
import hip
import mma
import moves
import ptx
import staged
import wmma

CASES = [*mma.cases(), *wmma.cases(), *moves.cases(), *staged.cases()]


def write(path):
    path.write_text(ptx.HEADER + "".join(case.text() for case in CASES))


def check(path):
    module, failures = (driver if path.suffix == ".ptx" else hip).Module(path.read_bytes()), []
    for case in CASES:
        try:
            case.check(module)
        except AssertionError as error:
            failures.append(f"{case.name}: {error}")
    sys.exit("\n".join(failures) or 0)


if __name__ == "__main__":
    {"write": write, "check": check}[sys.argv[1]](Path(sys.argv[2]))
