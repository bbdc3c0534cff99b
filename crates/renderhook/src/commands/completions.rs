use anyhow::Result;

use crate::cli::output;

#[derive(clap::Args)]
pub struct Args {
    shell: clap_complete::Shell,
}

pub fn run(args: Args) -> Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(
        args.shell,
        &mut crate::definition(),
        "renderhook",
        &mut script,
    );
    output::line(String::from_utf8(script)?.trim_end())
}
