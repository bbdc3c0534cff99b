//! The command line: parses the arguments and hands over to one module under `commands`.

mod cli;
mod commands;

use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// HTML to PDFs and images, with signed webhooks.
#[derive(Parser)]
#[command(name = "renderhook", version, after_help = AFTER_HELP)]
struct Cli {
    #[command(subcommand)]
    command: commands::Command,
}

const AFTER_HELP: &str = "Each flag has a variable: RENDERHOOK_ plus its name, such as RENDERHOOK_LOG_LEVEL for \
    --log-level. Secrets come from variables or files, never from flags.";

/// The whole command tree, as parsed and as completed by shells.
fn definition() -> clap::Command {
    cli::variables::give_each_flag_a_variable(Cli::command())
}

fn main() -> ExitCode {
    let Cli { command } =
        Cli::from_arg_matches(&definition().get_matches()).unwrap_or_else(|error| error.exit());
    match command.run() {
        Ok(()) => ExitCode::SUCCESS,
        // The reader, such as `head`, has all it wants.
        Err(error) if error.is::<cli::output::ReaderLeft>() => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {}", cli::output::printable(&with_causes(&error)));
            ExitCode::FAILURE
        }
    }
}

/// Some libraries' messages already quote their cause, which would then be repeated.
fn with_causes(error: &anyhow::Error) -> String {
    let causes = error.chain().skip(1).map(ToString::to_string);
    causes.fold(error.to_string(), |message, cause| {
        if message.contains(&cause) {
            message
        } else {
            format!("{message}: {cause}")
        }
    })
}

#[test]
fn the_command_tree_is_consistent() {
    definition().debug_assert();
}
