//! The commands that the manual shows.

use std::{env, fs, iter};

use test_support::{announce, command, example_build, product, scratch, succeed};

#[test]
fn every_example_of_the_commands_page_runs() {
    let folder = scratch("cli-documents");
    for mut step in example_build(&folder, &product().library_dir().unwrap()) {
        succeed(&mut step);
    }
    let inherited = env::var_os("PATH").unwrap();
    let folders = iter::once(test_support::output_dir().into()).chain(env::split_paths(&inherited));
    let path = env::join_paths(folders).unwrap();
    let page = fs::read_to_string(install::checkout().join("docs/commands.md")).unwrap();
    let examples: Vec<_> =
        page.split("```sh\n").skip(1).map(|rest| rest.split_once("```").unwrap().0).collect();
    assert!(examples.len() >= 7);
    for example in examples {
        if example.contains("| parallel") && command("parallel").arg("--version").output().is_err()
        {
            announce("skipped: an example needs GNU parallel");
            continue;
        }
        let mut shell = command("sh");
        shell.args(["-ec", example]).current_dir(&folder).env("PATH", &path);
        shell.env("CARMINE_CACHE_DIR", folder.join("cache")).env("CARMINE_EMULATE", "gfx1100");
        // As Slurm starts one task of an array.
        shell.env("SLURM_ARRAY_TASK_ID", "2").env("SLURM_ARRAY_TASK_COUNT", "16");
        succeed(shell.env("SLURM_CPUS_PER_TASK", "1"));
    }
}
