//! The rules that a chip punishes only sometimes.

use std::process::Command;

use test_support::{emulated_python, fail, on_targets, succeed};

use crate::scenario;

fn script(file: &str, function: &str, target: &str) -> Command {
    let mut command = emulated_python(&format!("tests/emulator/{file}.py"), target);
    command.arg(function);
    command
}

fn atomics_that_pcie_lacks_are_reported(target: &str) {
    succeed(&mut script("memory", "atomics", target));
}

on_targets!(atomics_that_pcie_lacks_are_reported: gfx1030 gfx1100 gfx1201 gfx90a gfx942);

#[test]
fn a_peers_memory_needs_a_grant() {
    succeed(&mut script("memory", "peers", "gfx1100,gfx1100"));
}

#[test]
fn an_unknown_rule_is_named() {
    let mut command = scenario("initialise", "gfx1100");
    let message = fail(1, command.env("CARMINE_EMULATOR_ALLOW", "load-wait,hazards"));
    assert!(message.contains("`hazards` is not `all` or one of load-wait, "), "{message}");
}
