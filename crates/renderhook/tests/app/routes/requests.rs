//! Every route with its owner, with the wrong callers, and with odd requests.

use super::*;

#[tokio::test(flavor = "multi_thread")]
async fn each_route_serves_its_owner_and_gives_a_stranger_the_404_of_any_wrong_id() {
    let (app, receiver) = (TestApp::start().await, Receiver::start().await);
    // Sessions have tests of their own, and an account is erased only once it is suspended.
    for route in routes(&app)
        .await
        .iter()
        .filter(|route| !matches!(route.name(), "signOut" | "deleteAccount"))
    {
        let owner = app.new_account().await;
        let path = route.path_owned_by(&owner, &receiver).await;
        if route.takes("api_key") && route.path.contains('{') && !route.path.contains("{slug}") {
            let foreign = route.refuse(route.request(&app, &path, &owner), 404).await;
            let id = path.split('/').nth(3).unwrap();
            let unknown = path.replace(
                id,
                &format!("{}{:032}", id.trim_end_matches(|c| c != '_'), 0),
            );
            for wrong in [
                unknown,
                path.replace(id, &id.to_uppercase()),
                path.replace(id, "x%00'"),
            ] {
                assert_eq!(
                    route
                        .refuse(route.request(&owner, &wrong, &owner), 404)
                        .await,
                    foreign,
                    "{wrong}"
                );
            }
        }
        let caller = if route.takes("operator_key") {
            &app.operator
        } else {
            &*owner
        };
        route
            .send(route.request(caller, &path, &owner), |status| {
                (200..300).contains(&status)
            })
            .await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn each_route_refuses_every_caller_that_it_does_not_name() {
    let (app, suspended) = (TestApp::start().await, json!({"status": "suspended"}));
    let (barred, anonymous) = (app.new_account().await, app.anonymous());
    app.operator
        .patch(&format!("/v1/accounts/{}", barred.id), suspended)
        .await
        .expect(200);
    let signed_in = anonymous
        .post("/v1/sign-in", json!({"api_key": app.api_key}))
        .await;
    let cookie = signed_in.header("set-cookie").split(';').next().unwrap();
    for route in routes(&app).await {
        if route.operation.get("security").is_none() {
            assert!(
                PUBLIC_ROUTES.split(' ').any(|name| name == route.name()),
                "{} needs no key",
                route.name()
            );
            continue;
        }
        let request =
            |key: Option<&str>| route.request(&app.with_key(key), &route.path_with("1"), &app);
        assert_eq!(
            route.refuse(request(None), 401).await["code"],
            "unauthorized"
        );
        for (credential, key) in [
            ("api_key", &*app.api_key),
            ("operator_key", OPERATOR_KEY),
            ("publish_key", PUBLISH_KEY),
        ] {
            if !route.takes(credential) {
                route.refuse(request(Some(key)), 401).await;
            }
        }
        if route.takes("api_key") {
            assert_eq!(
                route.refuse(request(Some(&barred.api_key)), 403).await["code"],
                "account_suspended"
            );
        }
        let by_cookie = request(None).header("cookie", cookie);
        if !route.takes("session") {
            let refusal = send(by_cookie).await;
            assert!(
                matches!(refusal.status, 401 | 403),
                "{}: {refusal:?}",
                route.name()
            );
        } else if route.method != Method::GET {
            assert_eq!(route.refuse(by_cookie, 403).await["code"], "csrf_rejected");
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn each_route_has_the_405_413_415_and_431_and_no_method_that_is_not_listed() {
    let app = TestApp::start().await;
    let routes = routes(&app).await;
    for route in &routes {
        let (caller, path) = (
            if route.takes("operator_key") {
                &app.operator
            } else {
                &**app
            },
            route.path_with("1"),
        );
        let answer = send(caller.request(Method::TRACE, &path)).await;
        let allowed: BTreeSet<_> = answer
            .header("allow")
            .split(',')
            .map(str::trim)
            .filter(|name| *name != "HEAD")
            .collect();
        let listed = routes
            .iter()
            .filter(|other| other.path == route.path)
            .map(|other| other.method.as_str());
        assert_eq!(allowed, listed.collect(), "{path}");
        answer.expect_error(405, "method_not_allowed");
        let request = || caller.request(route.method.clone(), &path);
        route
            .refuse(request().header("pad", "p".repeat(33_000)), 431)
            .await;
        if route.operation["requestBody"]["content"]
            .get("application/json")
            .is_some()
        {
            route.refuse(request().body("{}"), 415).await;
            let json = || request().header("content-type", "application/json");
            route
                .refuse(json().header("content-length", 1_u64 << 30), 413)
                .await;
            route.refuse(json().body("[".repeat(10_000)), 400).await;
            route.refuse(json().body(r#"{"unheard_of": 1}"#), 400).await;
        }
    }
}

/// Bad input gets a 4xx that the document lists, and whatever is accepted gets an answer that fits its schema.
#[tokio::test(flavor = "multi_thread")]
async fn no_odd_value_in_any_field_or_parameter_makes_the_server_fail() {
    let (app, receiver) = (TestApp::start().await, Receiver::start().await);
    let odd = [
        json!(null),
        json!(-1),
        json!(u64::MAX),
        json!("a\0'%\\"),
        json!(["\0"]),
        json!({"\0": "\0"}),
    ];
    for route in routes(&app).await {
        let body = route.operation["requestBody"]["content"]["application/json"]["schema"]["$ref"]
            .as_str();
        let fields = body.and_then(|name| {
            route
                .components
                .pointer(name.strip_prefix("#/components")?)?["properties"]
                .as_object()
        });
        let parameters = route.operation["parameters"]
            .as_array()
            .into_iter()
            .flatten();
        let parameters: Vec<_> = parameters
            .filter(|parameter| parameter["in"] == "query")
            .collect();
        if fields.is_none() && parameters.is_empty() {
            continue;
        }
        let owner = app.new_account().await;
        let path = route.path_owned_by(&owner, &receiver).await;
        let request = || {
            route.request(
                if route.takes("operator_key") {
                    &app.operator
                } else {
                    &owner
                },
                &path,
                &owner,
            )
        };
        for value in &odd {
            for parameter in &parameters {
                let written = value.as_str().map_or_else(|| value.to_string(), Into::into);
                // The longest wait would be granted.
                if parameter["name"] != "wait" {
                    route
                        .send(
                            request().query(&[(&parameter["name"], written)]),
                            |status| status < 500,
                        )
                        .await;
                }
            }
            for field in fields.into_iter().flat_map(|fields| fields.keys()) {
                let mut body: Value = serde_json::from_slice(
                    request()
                        .build()
                        .unwrap()
                        .body()
                        .unwrap()
                        .as_bytes()
                        .unwrap(),
                )
                .unwrap();
                body[field] = value.clone();
                route
                    .send(request().json(&body), |status| status < 500)
                    .await;
            }
        }
    }
}
