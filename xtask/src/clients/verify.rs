//! `cargo xtask verify`: the clients under `carmine run --verify`, on each kind of GPU.

use anyhow::{Result, ensure};
use clap::FromArgMatches;
use clap::builder::PossibleValuesParser;

const CLIENTS: [&str; 5] = ["triton", "cuda-core", "hashcat", "llama", "numba"];

#[derive(clap::Args)]
pub struct Args {
    /// Which to run.
    #[arg(default_values = CLIENTS, value_parser = PossibleValuesParser::new(CLIENTS))]
    clients: Vec<String>,
    /// The GPUs to emulate.
    #[arg(long, value_delimiter = ',', default_value = "gfx1100,gfx1201,gfx942")]
    emulate: Vec<String>,
}

/// Those of `cargo xtask clients`, with the client's defaults.
fn arguments(client: &str, target: &str) -> Result<super::Args> {
    let command = <super::Args as clap::Args>::augment_args(clap::Command::new("clients"));
    let words =
        command.try_get_matches_from(["clients", "--verify", "--emulate", target, client])?;
    Ok(super::Args::from_arg_matches(&words)?)
}

/// Goes on after a failure, since a run is long.
pub fn run(args: Args) -> Result<()> {
    let mut failed = Vec::new();
    for client in &args.clients {
        for target in &args.emulate {
            println!("{client} on {target}");
            if let Err(error) = super::run(arguments(client, target)?) {
                failed.push(format!("{client} on {target}: {error:#}"));
            }
        }
    }
    ensure!(
        failed.is_empty(),
        "{}\nreproducers are in target/clients/reproducers",
        failed.join("\n")
    );
    Ok(())
}

#[test]
fn each_name_is_a_clients() {
    for client in CLIENTS {
        let arguments = arguments(client, "gfx942").unwrap();
        assert!(arguments.verify && arguments.emulate == "gfx942");
    }
}
