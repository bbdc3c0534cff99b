//! Every command that ends by itself, from its start to its exit.

use std::path::Path;

use anyhow::Result;
use serde_json::{Value, json};
use tokio::process::Command;

use super::{Fixture, Stopwatch};
use crate::api::text;

struct Shell<'a> {
    watch: &'a mut Stopwatch,
    fixture: &'a Fixture<'a>,
    program: &'a Path,
}

impl Shell<'_> {
    async fn run(&mut self, line: &str) -> Result<Value> {
        let mut command = Command::new(std::path::absolute(self.program)?);
        command
            .args(line.split(' '))
            .current_dir(&self.fixture.folder)
            .env("RENDERHOOK_DATA", "data");
        command.env(
            "RENDERHOOK_API",
            format!("http://{}", self.fixture.owner.address),
        );
        command
            .env("RENDERHOOK_API_KEY", &self.fixture.owner.key)
            .env("RENDERHOOK_OPERATOR_KEY", &self.fixture.operator.key);
        command
            .env("RENDERHOOK_WEBHOOK_SECRET", "secret")
            .env("RENDERHOOK_JSON", "true");
        self.watch
            .run(&line.replace(&self.fixture.url, "URL"), &mut command)
            .await
    }

    async fn create(&mut self, line: &str) -> Result<String> {
        text(&self.run(line).await?, "/id")
    }

    /// Lines separated by commas, in which `@` stands for `id`.
    async fn each(&mut self, lines: &str, id: &str) -> Result<()> {
        for line in lines.split(',') {
            self.run(&line.trim().replace('@', id)).await?;
        }
        Ok(())
    }
}

pub async fn run_all(watch: &mut Stopwatch, fixture: &Fixture<'_>, program: &Path) -> Result<()> {
    let mut shell = Shell {
        watch,
        fixture,
        program,
    };
    std::fs::write(fixture.folder.join("page.html"), "<h1>Hello</h1>")?;
    std::fs::write(fixture.folder.join("data.json"), "{}")?;
    shell
        .each(
            "render page.html, render page.html -o page.png, completions bash, sign data.json",
            "",
        )
        .await?;
    let header = renderhook_signature::thirds_signature(
        &[renderhook_signature::Key::new("secret")],
        1,
        b"{}",
    );
    shell
        .run(&format!("verify data.json --now 1 --header {header}"))
        .await?;

    let account = shell.create("accounts create New").await?;
    let lines = "accounts list, accounts show @, accounts update @ --name Old, accounts sign-in-link @, \
                 accounts sessions @, accounts end-sessions @, \
                 accounts activate @, accounts suspend @, accounts delete @";
    shell.each(lines, &account).await?;
    let key = shell.create("keys create New").await?;
    shell
        .each(
            "keys list, keys rename @ Old, keys revoke @, assistants list, audit-log",
            &key,
        )
        .await?;
    let key = shell
        .create("service-keys create New --scopes read")
        .await?;
    shell
        .each("service-keys list, service-keys revoke @", &key)
        .await?;

    std::fs::write(fixture.folder.join("rows.csv"), "name\nAna\nBo\n")?;
    // Saving the same source again adds no version.
    std::fs::write(fixture.folder.join("edited.html"), "<h1>Hello again</h1>")?;
    let template = shell.create("templates create page.html").await?;
    let lines = "templates list, templates show @, templates source @, templates update @ edited.html, templates versions @, \
                 batch --template @ rows.csv -o out, batches list, templates archive @, templates restore @, \
                 templates gallery, templates copy receipt, templates delete-version @ 1, templates archive @, templates erase @";
    shell.each(lines, &template).await?;
    std::fs::remove_dir_all(fixture.folder.join("out"))?;
    let image = shell.create("images upload page.png").await?;
    shell.each("images list, images delete @", &image).await?;

    let event = json!({"account_id": fixture.owner_id, "type": "invoice.paid", "data": {}});
    std::fs::write(fixture.folder.join("events.jsonl"), event.to_string())?;
    shell
        .each("events publish-batch events.jsonl, events find nothing", "")
        .await?;
    let event = shell
        .create("events publish invoice.paid data.json")
        .await?;
    let lines = "events show @, events list, events list --type render.failed, events types, events declare invoice.paid";
    shell.each(lines, &event).await?;
    shell
        .each(
            "webhooks list, webhooks show @, webhooks deliveries @, webhooks attempts @",
            fixture.stuck,
        )
        .await?;
    let webhook = shell
        .create(&format!("webhooks create {}", fixture.url))
        .await?;
    let lines = format!(
        "events list --reference nothing, events resend {event} @, events curl {event} @, events delete {event}, \
         webhooks settings @ --rate-limit 10, webhooks repair @"
    );
    shell.each(&lines, &webhook).await?;
    let lines = "webhooks update @ --events render.failed, webhooks test @, webhooks rotate @, webhooks disable @, \
                 webhooks enable @, webhooks replay @, webhooks recover @ --since 30d, webhooks delete @";
    shell.each(lines, &webhook).await
}

/// Once each, since they take seconds.
pub async fn run_whole_store_commands(
    watch: &mut Stopwatch,
    fixture: &Fixture<'_>,
    program: &Path,
) -> Result<()> {
    Shell {
        watch,
        fixture,
        program,
    }
    .each("doctor, demo, backup copy", "")
    .await?;
    Ok(std::fs::remove_dir_all(fixture.folder.join("copy"))?)
}
