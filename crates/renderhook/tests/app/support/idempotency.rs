//! A request whose response was lost can be sent again.

use futures_util::future::join_all;

use super::*;

#[tokio::test(flavor = "multi_thread")]
async fn a_repeated_rotation_shows_the_same_secret_and_keeps_the_one_in_use() {
    let (app, receiver, webhook) = TestApp::with_receiver(&[]).await;
    let route = webhook.route("rotate");
    let rotate = |key| post_with_key(&app, &route, key, json!({}));
    let responses = join_all([rotate("a"), rotate("a"), rotate("a")]).await;
    let is_replay = |it: &&TestResponse| it.headers.contains_key("idempotency-replayed");
    assert_eq!(responses.iter().filter(is_replay).count(), 2);
    let secret = text(&responses[0].json["secret"]);
    assert!(responses.iter().all(|it| it.json["secret"] == secret));
    app.publish(json!({})).await;
    receiver.wait_for(1).await[0].assert_signed_by(&[&secret, &webhook.secret]);

    let newer = rotate("b").await.expect(200);
    assert_ne!(newer["secret"], secret);
    assert_eq!(rotate("a").await.expect(200).get("secret"), None);
    app.clock.advance(9 * MINUTE);
    assert_eq!(rotate("b").await.expect(200)["secret"], newer["secret"]);
    app.clock.advance(MINUTE);
    let late = rotate("b").await.expect(200);
    assert_eq!(late.get("secret"), None);
    assert_eq!(late["display_prefix"], newer["display_prefix"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_repeated_creation_makes_one_destination_for_as_long_as_it_exists() {
    let app = TestApp::start().await;
    let new = |token: &str| json!({"url": UNUSED_URL, "settings": {"headers": {"X-Key": token}}});
    let create = |token| post_with_key(&app, "/v1/webhooks", "k", new(token));
    let first = create("one").await.expect(201);
    assert_eq!(create("one").await.expect(201), first);
    create("two")
        .await
        .expect_error(409, "idempotency_conflict");
    assert_eq!(app.site.count("webhooks").await, 1);

    let other = app.new_account().await;
    let theirs = post_with_key(&other, "/v1/webhooks", "k", new("one")).await;
    assert_ne!(theirs.expect(201)["id"], first["id"]);
    let path = format!("/v1/webhooks/{}", text(&first["id"]));
    app.delete(&path).await.expect(204);
    assert_ne!(create("two").await.expect(201)["id"], first["id"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_repeated_creation_makes_one_account_and_never_shows_its_key_again() {
    let app = TestApp::start().await;
    let create = |name| post_with_key(&app.operator, "/v1/accounts", "k", json!({"name": name}));
    let mut responses = join_all([create("Acme"), create("Acme"), create("Acme")]).await;
    responses.sort_by_key(|it| it.json.get("api_key").is_none());
    let key = text(&responses[0].json["api_key"]);
    app.with_key(Some(&key)).get("/v1/me").await.expect(200);
    for repeat in &responses[1..] {
        assert_eq!(
            (repeat.status, repeat.header("idempotency-replayed")),
            (201, "true")
        );
        assert_eq!(repeat.json["id"], responses[0].json["id"]);
        assert_eq!(repeat.json.get("api_key"), None);
    }
    create("Other")
        .await
        .expect_error(409, "idempotency_conflict");
}
