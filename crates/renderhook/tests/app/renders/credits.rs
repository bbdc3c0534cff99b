use std::time::Duration;

use futures_util::future::join_all;

use super::*;

#[tokio::test(flavor = "multi_thread")]
async fn credits_are_exact_under_concurrent_requests_and_renew_each_month() {
    let app = TestApp::with(&[ALLOW_ASSETS]).await;
    let gate = Gate::shut().await;
    assert_eq!(app.get("/v1/me").await.expect(200)["credits"], Value::Null);
    let account = TestAccount::create(
        &app.operator,
        json!({"name": "Metered", "monthly_credits": 4}),
    )
    .await;
    let credits = async || account.get("/v1/me").await.expect(200)["credits"].take();
    let failed = render(&account, "/v1/pdf", json!({"html": "<img src=gone.png>"})).await;
    assert!(failed["credit"] == "released" && credits().await["remaining"] == 4);

    let responses = join_all((0..20).map(|_| account.post("/v1/pdf", gate.request("held")))).await;
    let (accepted, refused): (Vec<_>, Vec<_>) = responses
        .into_iter()
        .partition(|response| response.status == 202);
    assert!(
        accepted.len() == 4
            && accepted
                .iter()
                .all(|response| response.json["credit"] == "reserved")
    );
    for response in refused {
        response.expect_error(402, "insufficient_credits");
    }
    let cancel = async |job: &Value| {
        account
            .act(&format!("{}/cancel", path_of(job)))
            .await
            .expect(200)
    };
    assert_eq!(cancel(&accepted[0].json).await["credit"], "released");
    let this_month = credits().await;
    assert_eq!(
        json!([
            this_month["monthly"],
            this_month["used"],
            this_month["remaining"]
        ]),
        json!([4, 3, 1])
    );
    assert!(text(&this_month["renews_at"]).ends_with("-01T00:00:00.000Z"));

    // Last month's jobs neither take from this month nor give back to it.
    app.clock.advance(
        app.clock
            .now()
            .until(text(&this_month["renews_at"]).parse().unwrap())
            + Duration::from_secs(1),
    );
    assert_eq!(cancel(&accepted[1].json).await["credit"], "released");
    gate.open();
    assert_eq!(
        ended(&account, &accepted[2].json).await["credit"],
        "settled"
    );
    assert_eq!(credits().await["remaining"], 4);
}
