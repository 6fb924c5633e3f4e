//! The `slotwheel` command.

mod allocator;
mod bench;
mod memory;
mod report;
mod simulate;

use std::io::{self, Write};
use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// Tools for the slotwheel scheduling kernel. Without a command, runs `bench`.
#[derive(Parser)]
#[command(name = "slotwheel", version, args_conflicts_with_subcommands = true)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    bench: bench::Options,
}

#[derive(Subcommand)]
enum Command {
    /// Measure the pool, the wheel and jobs beside their alternatives
    Bench(bench::Options),
    /// Run jobs on the kernel in virtual time, and see what happens
    Simulate(Box<simulate::Options>),
}

fn main() -> ExitCode {
    let cli = match Cli::try_parse() {
        Ok(cli) => cli,
        Err(error) if error.use_stderr() => return fail(&usage_problem(&error), 2),
        Err(help) => help.exit(),
    };
    let outcome = match cli.command.unwrap_or(Command::Bench(cli.bench)) {
        Command::Bench(options) => bench::run(&options),
        Command::Simulate(options) => simulate::run(&options),
    };
    match outcome {
        Err(error) if !reader_left(&error) => fail(&format!("error: {error:#}"), 1),
        _ => ExitCode::SUCCESS,
    }
}

/// What clap found wrong and its tips, without the usage text that follows.
fn usage_problem(error: &clap::Error) -> String {
    let text = error.to_string();
    let is_advice = |part: &&str| part.starts_with("Usage:") || part.starts_with("For more");
    text.split("\n\n").take_while(|part| !is_advice(part)).collect::<Vec<_>>().join("; ")
}

/// Whether the output was piped into something, such as `head`, that has seen enough.
fn reader_left(error: &anyhow::Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}

fn fail(message: &str, code: u8) -> ExitCode {
    let line = message.split_whitespace().collect::<Vec<_>>().join(" ");
    // If standard error is closed too, the exit code is all that is left.
    let _ = writeln!(io::stderr(), "{line}");
    ExitCode::from(code)
}
