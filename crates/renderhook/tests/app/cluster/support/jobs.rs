//! Jobs that fetch one picture each, so that a test can count their renders and hold them up.

use futures_util::FutureExt;

use super::*;

pub const RENDERS_ONLY: [&str; 3] = ["--roles=render", "--render-concurrency=1", ALLOW_ASSETS];

/// Returns wait until `release` has ended.
pub fn serve_pictures(assets: &Receiver, release: impl Future<Output = ()> + Send + 'static) {
    let release = release.shared();
    let picture = r#"<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9"/>"#;
    assets.respond_with(move |_| {
        release
            .clone()
            .map(move |()| ([("content-type", "image/svg+xml")], picture))
    });
}

/// Does not wait for it.
pub async fn start_job(account: &TestAccount, assets: &Receiver, number: usize) -> Value {
    let request = json!({"html": format!(r#"<img src="{}/{number}">"#, assets.url), "wait": false});
    account.post("/v1/pdf", request).await.expect(202)
}
