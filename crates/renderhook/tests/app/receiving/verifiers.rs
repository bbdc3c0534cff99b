//! The Node.js and Python verifiers, other people's libraries and the examples, against the Rust side.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use rand::rngs::StdRng;
use rand::seq::{IndexedRandom, SliceRandom};
use rand::{RngExt, SeedableRng};
use renderhook_signature::{Key, standard_secret, thirds_signature, verify};

use super::shell::*;
use crate::harness::*;

const NOW: u64 = 1_800_000_000;

/// Checks that Node.js and Python give each request the verdict beside it.
async fn expect_verdicts(cases: &[(Value, bool)]) {
    let input =
        serde_json::to_vec(&cases.iter().map(|(request, _)| request).collect::<Vec<_>>()).unwrap();
    let shell = Shell::new();
    for (program, script) in [
        ("node".into(), "decide.mjs"),
        (repository(".venv/bin/python"), "decide.py"),
    ] {
        let output = finish(
            shell
                .command(program)
                .arg(repository("sdk/tests").join(script)),
            &input,
        )
        .await
        .ok();
        let verdicts: Vec<bool> = serde_json::from_str(&output).unwrap();
        assert_eq!(verdicts.len(), cases.len());
        for ((request, expected), verdict) in cases.iter().zip(verdicts) {
            assert_eq!(verdict, *expected, "{script} on {request}");
        }
    }
}

/// A good header with a few of the things that parsers disagree on.
fn mutated_header(random: &mut StdRng, secret: &str, body: &[u8]) -> String {
    const ODD: &[&str] = &[
        " ",
        "\t",
        "\n",
        "\r",
        "\x0b",
        "\x0c",
        "\x1c",
        "\u{85}",
        "\u{a0}",
        "\u{2028}",
        "\u{feff}",
        "\0",
        ",",
        "=",
        "0",
        "+",
        "-",
        "_",
        ".",
        "e",
        "A",
        "é",
        "٣",
        "²",
        "😀",
        "t=",
        "v1=",
        "T=",
        "t=1800000000",
    ];
    let offset = *[0, 0, 0, 0, 299, 300, 301, -300, -301, 1 << 40]
        .choose(random)
        .unwrap();
    let signed = thirds_signature(
        &[Key::new("other"), Key::new(secret)],
        NOW.saturating_add_signed(offset),
        body,
    );
    let mut parts: Vec<String> = signed.split(',').map(Into::into).collect();
    for _ in 0..random.random_range(0..4) {
        let odd = *ODD.choose(random).unwrap();
        let index = random.random_range(0..parts.len());
        let part = &mut parts[index];
        match random.random_range(0..7) {
            0 => part.insert_str(0, odd),
            1 => part.push_str(odd),
            2 => part.insert_str(
                part.floor_char_boundary(random.random_range(0..=part.len())),
                odd,
            ),
            3 => drop(part.pop()),
            4 => *part = part.to_uppercase(),
            5 => parts.push(parts[index].clone()),
            _ => parts.push(odd.into()),
        }
    }
    parts.shuffle(random);
    let mut header = parts.join(",");
    if random.random_ratio(1, 20) {
        // The limit is in bytes, which the three languages count differently by default.
        header += &format!(",{}", "é".repeat(1000));
        header += &"x".repeat(random.random_range(4095..=4097) - header.len());
    }
    header
}

#[tokio::test]
async fn three_languages_agree_on_mutated_headers() {
    let mut random = StdRng::seed_from_u64(1);
    let mut cases = Vec::new();
    for _ in 0..4000 {
        let body: Vec<u8> = (0..random.random_range(0..40))
            .map(|_| random.random())
            .collect();
        let pool = ["", "secret", "secret ", "clé 😀", &"long".repeat(40)];
        let signer = *pool.choose(&mut random).unwrap();
        let mut secrets = vec![*pool.choose(&mut random).unwrap(), signer];
        secrets.truncate(*[0, 1, 2, 2, 2, 2].choose(&mut random).unwrap());
        let header = mutated_header(&mut random, signer, &body);

        let keys: Vec<_> = secrets.iter().map(|secret| Key::new(secret)).collect();
        let request = json!({
            "verifier": "renderhook", "body_base64": STANDARD.encode(&body),
            "headers": {"thirds-signature": header}, "secrets": secrets, "now": NOW,
        });
        cases.push((request, verify(&body, &header, &keys, NOW).is_ok()));
    }
    let passed = cases.iter().filter(|(_, passes)| *passes).count();
    assert!(
        (500..3500).contains(&passed),
        "both verdicts are common, but {passed} passed"
    );
    expect_verdicts(&cases).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn stripe_and_standard_webhooks_libraries_accept_deliveries_also_during_a_rotation() {
    let app = TestApp::start().await;
    let receiver = Receiver::start().await;
    let webhook = app.register(&receiver.url).await;
    app.publish(json!({"name": "Zoë 😀"})).await;
    receiver.wait_for(1).await;
    let new = text(
        &app.act(&format!("{}/rotate", webhook.path))
            .await
            .expect(200)["secret"],
    );
    app.publish(json!({"name": "Zoë 😀"})).await;
    let [before, during] = &receiver.wait_for(2).await[..] else {
        panic!("two deliveries")
    };

    let old = &*webhook.secret;
    let mut cases = Vec::new();
    for (delivery, secret, passes) in [
        (before, old, true),
        (before, &new, false),
        (during, old, true),
        (during, &new, true),
        (during, "x", false),
    ] {
        let names = [
            "thirds-signature",
            "webhook-id",
            "webhook-timestamp",
            "webhook-signature",
        ];
        let headers: Value = names
            .into_iter()
            .map(|name| (name, delivery.header(name)))
            .collect();
        let body = STANDARD.encode(&delivery.body);
        for (verifier, secret) in [
            ("renderhook", secret),
            ("stripe", secret),
            ("standardwebhooks", &standard_secret(secret)),
        ] {
            cases.push((
                json!({"verifier": verifier, "body_base64": body, "headers": headers, "secrets": [secret]}),
                passes,
            ));
        }
    }
    expect_verdicts(&cases).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn the_examples_take_real_deliveries_and_refuse_forged_ones() {
    let app = TestApp::start().await;
    for example in ["express-receiver.mjs", "flask_receiver.py"] {
        let file = repository("examples").join(example);
        let account = app.new_account().await;
        let webhook = account.register("http://127.0.0.1:1").await;
        let mut shell = Shell::new();
        shell.set("WEBHOOK_SECRET", &webhook.secret);
        let (mut server, url);
        if example.ends_with(".mjs") {
            server = Running::start(shell.command("node").arg(file).env("PORT", "0"));
            url = url_in(&server.line().await);
        } else {
            let mut flask = shell.command(repository(".venv/bin/flask"));
            server = Running::start(flask.arg("--app").arg(file).args(["run", "--port", "0"]));
            url = url_in(&server.remark("Running on").await) + "/webhooks";
        }
        account
            .patch(&webhook.path, json!({"url": url}))
            .await
            .expect(200);
        let mut next_event = async || loop {
            if let Some(id) = server.line().await.strip_prefix("render.succeeded ") {
                return id.to_owned();
            }
        };

        let first = account.publish(json!({"name": "Zoë"})).await;
        assert_eq!(next_event().await, first);
        post_signed(
            &url,
            &webhook.secret,
            json!({"id": first, "type": "render.succeeded"}),
        )
        .await
        .expect(204);
        post_signed(
            &url,
            "forged",
            json!({"id": "evt_forged", "type": "render.succeeded"}),
        )
        .await
        .expect(401);
        Client::new(&url, None).act("").await.expect(401);
        let second = account.publish(json!({})).await;
        assert_eq!(
            next_event().await,
            second,
            "{example} took a repeat or a forgery"
        );
    }
}
