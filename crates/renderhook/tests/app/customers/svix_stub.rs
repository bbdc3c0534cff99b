//! The reading routes of Svix's API, in the shapes that its server has.

use std::{collections::HashMap, sync::Arc};

use axum::{
    Json, Router,
    extract::{Path, Query, State},
    http::{HeaderMap, StatusCode},
    routing::get,
};
use parking_lot::Mutex;

use crate::harness::*;

pub const TOKEN: &str = "svix-test-token";
const PAGE_SIZE: usize = 2;

pub struct SvixStub {
    pub url: String,
    /// By path under `/api/v1/`. An array is served in pages.
    pub routes: Arc<Mutex<Value>>,
}

impl SvixStub {
    pub async fn start(types: Value, applications: Value) -> Self {
        let mut routes = json!({"event-type": types, "app": applications});
        for application in applications.as_array().unwrap() {
            routes[format!("app/{}/endpoint", text(&application["id"]))] = json!([]);
        }
        let routes = Arc::new(Mutex::new(routes));
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let router = Router::new()
            .route("/api/v1/{*path}", get(read))
            .with_state(routes.clone());
        tokio::spawn(async { axum::serve(listener, router).await });
        Self { url, routes }
    }

    /// `parts` has its `secret`, and may have `headers` and `transformation`.
    pub fn add_endpoint(&self, application: &str, endpoint: Value, parts: Value) {
        let mut routes = self.routes.lock();
        let list = format!("app/{application}/endpoint");
        let path = format!("{list}/{}", text(&endpoint["id"]));
        routes[&list].as_array_mut().unwrap().push(endpoint);
        routes[format!("{path}/headers")] = json!({"headers": {}, "sensitive": []});
        for (name, part) in parts.as_object().unwrap() {
            routes[format!("{path}/{name}")] = part.clone();
        }
    }
}

async fn read(
    State(routes): State<Arc<Mutex<Value>>>,
    Path(path): Path<String>,
    Query(query): Query<HashMap<String, String>>,
    headers: HeaderMap,
) -> Result<Json<Value>, StatusCode> {
    if headers["authorization"] != format!("Bearer {TOKEN}") {
        return Err(StatusCode::UNAUTHORIZED);
    }
    match &routes.lock()[path] {
        Value::Null => Err(StatusCode::NOT_FOUND),
        Value::Array(items) => {
            let start = query.get("iterator").map_or(0, |at| at.parse().unwrap());
            let end = items.len().min(start + PAGE_SIZE);
            Ok(Json(
                json!({"data": items[start..end], "iterator": end.to_string(), "done": end == items.len()}),
            ))
        }
        object => Ok(Json(object.clone())),
    }
}
