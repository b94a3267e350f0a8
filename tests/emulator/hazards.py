"""Runs sequences of machine code that keep the rules, and that just do not."""

import os
import sys

import faults
import hip
import listing
import numpy as np
import sequences

TARGET = os.environ["CARMINE_EMULATE"]


def run(module, index):
    module.run(f"case{index}", 1, 128, np.zeros(256, np.int32), shared=1024)


def body(first, between, second):
    if isinstance(between, int):
        between = "; ".join(["s_nop 0"] * between)
    return f"{sequences.PROLOGUE}; {first}; {between}; {second}"


def check():
    cases = []
    for rule, first, between, second in sequences.of(TARGET):
        if rule:
            cases.append((None, body(first, between, second)))
        short = between - 1 if rule and isinstance(between, int) else ""
        cases.append((rule, body(first, short, second)))
    module, wrong = listing.assembled(TARGET, [text for _, text in cases]), []
    for index, (rule, text) in enumerate(cases):
        run(module, index)
        if (broken := faults.broken_rule()) != rule:
            wrong.append(f"{broken}, not {rule}: {text}")
    assert not wrong, "\n".join(wrong)
    print(len(cases))


def report():
    loads = f"{sequences.LOAD}; {sequences.OTHER_LOAD}"
    run(listing.assembled(TARGET, [body(loads, "", sequences.READ)]), 0)
    print(faults.take()[1])


def excuses():
    text = "v_mov_b32 v3, s21; s_mov_b32 s20, 0; s_mov_b32 s22, s20"
    quoted = text.replace(";", "\\n")
    source = f'extern "C" __global__ void case0(int *) {{ asm volatile("{quoted}" ::: "v3"); }}'
    ident = '!llvm.ident = !{!0}\n!0 = !{!"clang version 19.1.7"}'
    rules = []
    for module in (
        hip.Module(hip.compile_source(source, TARGET)),
        listing.assembled(TARGET, [text], ident),
    ):
        run(module, 0)
        rules.append(faults.broken_rule())
    print(*rules)


if __name__ == "__main__":
    globals()[sys.argv[1]]()
