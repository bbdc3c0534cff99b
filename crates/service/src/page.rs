//! Pages of a list, and the cursors between them.

use renderhook_model::{Seq, cursor};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::{Error, ErrorKind, Result};

#[derive(Debug, Default, Deserialize, IntoParams, ToSchema)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct PageQuery {
    /// The `next_cursor` of the previous page.
    pub cursor: Option<String>,
    /// Clamped to 1–100; 20 if left out.
    pub limit: Option<i64>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct Page<T> {
    pub data: Vec<T>,
    /// Null on the last page.
    #[schema(required)]
    pub next_cursor: Option<String>,
}

/// A page of renders, templates or brand kits, whose lists call their rows `items`.
#[derive(Debug, Serialize, ToSchema)]
pub struct ItemPage<T> {
    pub items: Vec<T>,
    /// Null on the last page.
    #[schema(required)]
    pub next_cursor: Option<String>,
}

impl<T> From<Page<T>> for ItemPage<T> {
    fn from(page: Page<T>) -> Self {
        Self {
            items: page.data,
            next_cursor: page.next_cursor,
        }
    }
}

impl PageQuery {
    pub(crate) fn limit(&self) -> i64 {
        self.limit.unwrap_or(20).clamp(1, 100)
    }

    pub(crate) fn position<S: Seq>(&self) -> Result<Option<S>> {
        self.cursor.as_deref().map(parse_cursor).transpose()
    }

    /// A page of a newest-first list. `fetch` gets the key to stay below and how many rows to return.
    pub(crate) async fn newest_first<
        T,
        S: Seq,
        Rows: Future<Output = renderhook_store::Result<Vec<T>>>,
    >(
        &self,
        seq: fn(&T) -> S,
        fetch: impl FnOnce(S, i64) -> Rows,
    ) -> Result<Page<T>> {
        // One more than is shown tells whether there is another page.
        let mut data = fetch(self.position()?.unwrap_or(S::MAX), self.limit() + 1).await?;
        let has_more = data.len() > self.limit() as usize;
        data.truncate(self.limit() as usize);
        Ok(Page {
            next_cursor: data.last().filter(|_| has_more).map(seq).map(cursor::write),
            data,
        })
    }
}

fn parse_cursor<S: Seq>(text: &str) -> Result<S> {
    cursor::read(text).ok_or_else(|| {
        Error::new(
            ErrorKind::InvalidCursor,
            "Send a next_cursor exactly as it was given, or leave it out to start again.",
        )
    })
}
