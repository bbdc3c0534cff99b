//! `renderhook serve`

use std::io::{IsTerminal, stderr};

use anyhow::Result;
use renderhook::server::{DataFolder, Environment, GivenSecrets, Options, Server, secrets};
use rustix::{fs::Mode, process::umask};

use crate::cli::{logging::LogArgs, shutdown, variables::secret};

#[derive(clap::Args)]
#[command(
    after_help = "Keys come from RENDERHOOK_MASTER_KEY, RENDERHOOK_OPERATOR_KEY and RENDERHOOK_PUBLISH_KEY, or \
    from the files that those names plus _FILE point to. On SQLite, any that is not given is generated into --data. \
    To replace the master key, give the old one as RENDERHOOK_PREVIOUS_MASTER_KEY. OTEL_EXPORTER_OTLP_ENDPOINT turns on traces."
)]
pub struct Args {
    #[command(flatten)]
    options: Options,
    #[command(flatten)]
    logs: LogArgs,
}

pub async fn run(Args { options, logs }: Args) -> Result<()> {
    logs.init();
    let traces = renderhook_telemetry::start()?;
    if traces.is_some() {
        tracing::info!("sending traces to the OpenTelemetry collector");
    }
    // Whatever the server writes is for its owner alone.
    umask(Mode::RWXG | Mode::RWXO);

    let given = GivenSecrets {
        master_key: secret(secrets::MASTER_KEY)?,
        previous_master_key: secret(secrets::PREVIOUS_MASTER_KEY)?,
        operator_key: secret(secrets::OPERATOR_KEY)?,
        publish_key: secret(secrets::PUBLISH_KEY)?,
    };
    let stop = shutdown::on_signal()?;
    let api_key_file = options.data.join(DataFolder::API_KEY);
    let server = Server::start(options, given, Environment::of_this_process()?).await?;
    if let Some(account) = &server.first_account {
        tracing::info!(account = %account.id, "made the first account, and saved its API key in {}", api_key_file.display());
        // The link is a credential, so it must not reach a log.
        if stderr().is_terminal() {
            let link = server.dashboard_link(account).await?;
            eprintln!("\nOpen the dashboard within ten minutes: {link}\n");
        } else {
            tracing::info!(
                "to see the dashboard, open {} and sign in with that key",
                server.service.public_url()
            );
        }
    }
    if server
        .service
        .accounts(&Default::default())
        .await
        .is_ok_and(|accounts| accounts.data.is_empty())
    {
        let command = format!(
            "renderhook accounts create NAME --api {}",
            server.service.public_url()
        );
        tracing::info!(
            "there is no account yet; with {} set, make one with: {command}",
            secrets::OPERATOR_KEY
        );
    }
    tracing::info!("listening on {}", server.url);
    server.run_until(stop.cancelled()).await?;
    drop(traces);
    tracing::info!("stopped");
    Ok(())
}
