"""Collects the emulator's faults, so that a scenario can go on after one."""

import ctypes

seen = []


@ctypes.CFUNCTYPE(None, ctypes.c_uint, ctypes.c_uint, ctypes.c_char_p)
def handler(device, kind, message):
    seen.append((kind, message.decode()))


ctypes.CDLL(None).carmine_emulator_on_fault(handler)


def take():
    """The kind and message of the fault since the last call, or 0 and nothing."""
    fault = seen.pop() if seen else (0, "")
    assert not seen, seen
    return fault


def broken_rule():
    """The name of the rule that was broken since the last call, if any."""
    kind, message = take()
    assert kind in (0, 6), message
    return message.split("`")[1] if kind else None
