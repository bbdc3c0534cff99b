//! The manual, from the repository's Markdown files: as pages at `/docs`, and for assistants at `/llms.txt`.
//!
//! It needs no sign-in, and says nothing about this server but its address.

use std::sync::LazyLock;

use askama::Template;
use axum::{
    Router,
    extract::State,
    http::header::CONTENT_TYPE,
    response::{Html, IntoResponse, Redirect, Response},
    routing::get,
};
use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd, html::push_html};
use renderhook_api::{ApiResult, extract::Path};
use renderhook_service::{Error, Service};

use crate::portal::Branding;

/// By name in lower case, the README first.
const FILES: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/manual.rs"));

struct Chapter {
    slug: &'static str,
    title: String,
    /// Its first paragraph, as plain text.
    summary: String,
    markdown: String,
    html: String,
}

static CHAPTERS: LazyLock<Vec<Chapter>> = LazyLock::new(|| {
    let pages = FILES
        .iter()
        .filter_map(|(name, content)| Some((name.strip_suffix(".md")?, content)));
    pages
        .map(|(slug, content)| Chapter::new(slug, &String::from_utf8_lossy(content)))
        .collect()
});

impl Chapter {
    fn new(slug: &'static str, written: &str) -> Self {
        // Here all of the files are in one folder.
        let markdown = written.replace("](docs/", "](").replace("](../", "](");
        let events: Vec<_> = Parser::new_ext(&markdown, Options::ENABLE_TABLES).collect();
        let first = |is_start: fn(&Event) -> bool| {
            text_of_block(events.iter().skip_while(|event| !is_start(event)))
        };
        Self {
            slug,
            title: first(|event| matches!(event, Event::Start(Tag::Heading { .. }))),
            summary: first(|event| matches!(event, Event::Start(Tag::Paragraph))),
            html: to_html(&events),
            markdown,
        }
    }
}

/// Up to the end of the heading or paragraph that `events` begins with.
fn text_of_block<'a>(events: impl Iterator<Item = &'a Event<'a>>) -> String {
    let block = events
        .take_while(|event| !matches!(event, Event::End(TagEnd::Heading(_) | TagEnd::Paragraph)));
    let words = block.map(|event| match event {
        Event::Text(text) | Event::Code(text) => &**text,
        Event::SoftBreak => " ",
        _ => "",
    });
    words.collect()
}

fn to_html(events: &[Event]) -> String {
    let mut is_link_kept = true;
    let rewritten = events.iter().enumerate().filter_map(|(index, event)| {
        let mut event = event.clone();
        match &mut event {
            Event::Start(Tag::Heading { id, .. }) => {
                *id = Some(anchor(&text_of_block(events[index..].iter())).into())
            }
            Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                let address = served_address(dest_url);
                is_link_kept = address.is_some();
                *dest_url = address?.into();
            }
            Event::End(TagEnd::Link | TagEnd::Image) if !is_link_kept => return None,
            Event::Html(text) | Event::InlineHtml(text) => return Some(Event::Text(text.clone())),
            _ => {}
        }
        Some(event)
    });
    let mut html = String::new();
    push_html(&mut html, rewritten);
    html
}

/// As GitHub makes it, since the files link to each other's sections there too.
fn anchor(heading: &str) -> String {
    let kept = heading
        .chars()
        .filter(|c| c.is_alphanumeric() || " -_".contains(*c));
    kept.collect::<String>().to_lowercase().replace(' ', "-")
}

/// `None` for a file of the repository that is not served, such as source code.
fn served_address(link: &str) -> Option<String> {
    let (file, fragment) = link.split_at(link.find('#').unwrap_or(link.len()));
    let name = file.to_lowercase();
    if file.is_empty() || file.contains("://") {
        Some(link.into())
    } else if name == "openapi.json" || FILES.iter().any(|(served, _)| *served == name) {
        Some(format!("/docs/{}{fragment}", name.trim_end_matches(".md")))
    } else {
        None
    }
}

pub fn routes() -> Router<Service> {
    Router::new()
        .route("/docs", get(async || page(&CHAPTERS[0])))
        .route("/docs/", get(async || Redirect::to("/docs")))
        .route(
            "/docs/openapi.json",
            get(async || Redirect::to("/v1/openapi.json")),
        )
        .route("/docs/{name}", get(serve))
        .route("/llms.txt", get(index_for_assistants))
        .route(
            "/llms-full.txt",
            get(async || Vec::from_iter(CHAPTERS.iter().map(|it| &*it.markdown)).join("\n\n")),
        )
}

#[derive(Template)]
#[template(path = "manual.html")]
struct ManualPage {
    chapter: &'static Chapter,
    chapters: &'static [Chapter],
    branding: Option<Branding>,
}

fn page(chapter: &'static Chapter) -> Response {
    let page = ManualPage {
        chapter,
        chapters: &CHAPTERS,
        branding: None,
    };
    Html(page.to_string()).into_response()
}

/// `webhooks` is a page, and `webhooks.md` its Markdown.
async fn serve(Path(name): Path) -> ApiResult<Response> {
    let name = name.to_lowercase();
    let chapter = CHAPTERS
        .iter()
        .find(|chapter| chapter.slug == name.trim_end_matches(".md"));
    let picture = FILES.iter().find(|(served, _)| *served == name);
    Ok(match (chapter, picture) {
        (Some(chapter), None) => page(chapter),
        (Some(chapter), Some(_)) => (
            [(CONTENT_TYPE, "text/markdown; charset=utf-8")],
            &*chapter.markdown,
        )
            .into_response(),
        (None, Some((_, content))) => ([(CONTENT_TYPE, "image/png")], *content).into_response(),
        (None, None) => return Err(Error::not_found().into()),
    })
}

/// In the format of llmstxt.org.
async fn index_for_assistants(State(service): State<Service>) -> String {
    let origin = service.public_url();
    let Chapter { title, summary, .. } = &CHAPTERS[0];
    let links = CHAPTERS.iter().map(|it| {
        format!(
            "- [{}]({origin}/docs/{}.md): {}\n",
            it.title, it.slug, it.summary
        )
    });
    format!(
        "# {title}\n\n> {summary}\n\nThis server's API is at {origin}/v1, and its MCP server at {origin}/mcp.\n\n\
         ## Manual\n\n{}\n## Reference\n\n- [OpenAPI document]({origin}/v1/openapi.json): Every route and field.\n\
         - [The whole manual]({origin}/llms-full.txt): All of the pages above, in one file.\n",
        links.collect::<String>()
    )
}
