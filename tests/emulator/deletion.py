"""Deletes needed waits and no-ops from real listings, one at a time, and counts those caught.

The listings are LLVM 22's of the test kernels. The emulator's rules have no say in what is needed:
an instruction is needed if LLVM's own passes put one back when they are run over the listing
without it, and if a wave executes it. Left out are the no-ops that LLVM inserts though the CDNA 3
manual asks for none: before a carry-in or mask, after a packed instruction, and after any inline
assembly.

Prints how many were caught, and lists the others.
"""

import os
import random
import re
import sys

import faults
import listing
import native

TARGET = os.environ["CARMINE_EMULATE"]
PASSES = ["si-insert-waitcnts", "post-RA-hazard-rec", "amdgpu-wait-sgpr-hazards"]
CANDIDATE = re.compile(rb" +(S_WAIT|S_NOP|V_NOP)")
INPUTS = native.inputs()
OVER_CAUTIOUS = re.compile(rb"(V_PK_|INLINEASM).*\n +S_NOP 0\n|S_NOP [01]\n.*V_(ADDC|SUBB|CNDMASK)")


def runs_to_fault(name, lines):
    module = listing.load(TARGET, b"\n".join(lines), "-x=mir", f"-start-after={PASSES[-1]}")
    module.run(name, 1, native.BLOCK, INPUTS, native.outputs())
    return faults.take()


def waits_after_repair(lines):
    text = listing.llc(TARGET, b"\n".join(lines), "-x=mir", f"-run-pass={','.join(PASSES)}")
    return sum(bool(CANDIDATE.match(line)) for line in text.splitlines())


class Listing:
    def __init__(self, module, name):
        only = ["-passes=internalize,globaldce", f"-internalize-public-api-list={name}"]
        text = listing.tool("opt", module, *only)
        self.name = name
        machine = listing.llc(TARGET, text, f"-stop-after={PASSES[-1]}")
        # LLVM does not read back what it prints for the implicit VCC of wave32.
        self.lines = re.sub(rb"(implicit[-\w ]* \$vcc)_lo", rb"\1", machine).split(b"\n")
        assert runs_to_fault(name, self.lines) == (0, ""), name
        self.waits = waits_after_repair(self.lines)
        self.untried = [
            at
            for at, line in enumerate(self.lines)
            if CANDIDATE.match(line) and not OVER_CAUTIOUS.search(self.around(at, 1))
        ]

    def around(self, at, reach):
        return b"\n".join(self.lines[at - reach : at + reach + 1])

    def replaced(self, at, *lines):
        return [*self.lines[:at], *lines, *self.lines[at + 1 :]]

    def is_caught(self, at):
        """None if the instruction is not needed."""
        if waits_after_repair(self.replaced(at)) < self.waits:
            return None
        if runs_to_fault(self.name, self.replaced(at))[0] == 6:
            return True
        is_executed = runs_to_fault(self.name, self.replaced(at, b"    S_TRAP 2"))[0] == 4
        return False if is_executed else None


def self_contained(module):
    """The kernels that call no function: what LLVM waits for at a call is a convention."""
    kernels = re.findall(rb"(?ms)^define [^@]*amdgpu_kernel void @(\w+)(.*?)^}", module)
    return [
        name.decode()
        for name, body in kernels
        if not re.search(rb"call [^@\n]*(@(?!llvm)|%\w+\()", body)
    ]


def main(count, kernels):
    source = native.ON_GPU + native.SOURCE + (native.KERNELS / "matrix.hip").read_text()
    module = listing.ir(TARGET, source, *native.OPTIONS)
    chance = random.Random(TARGET)
    names = self_contained(module)
    matrices = [name for name in names if name.endswith("_matrices")]
    names = matrices + chance.sample([name for name in names if name not in matrices], kernels)
    listings, outcomes, missed = [Listing(module, name) for name in names], [], []
    while len(outcomes) < count:
        chosen = chance.choice([each for each in listings if each.untried])
        at = chosen.untried.pop(chance.randrange(len(chosen.untried)))
        if (caught := chosen.is_caught(at)) is not None:
            outcomes.append(caught)
        if caught is False:
            missed.append(f"missed in {chosen.name}:\n{chosen.around(at, 1).decode()}")
    print(sum(outcomes), *missed, sep="\n")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
