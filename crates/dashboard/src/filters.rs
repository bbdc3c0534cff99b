//! How templates write times and numbers. A module with templates brings them in with `use crate::filters`.

use std::{borrow::Borrow, fmt::Display};

use askama::{
    Result, Values,
    filters::{Html, Safe, escape},
    get_value,
};
use renderhook_model::Time;
use renderhook_service::Capped;

/// "5 min ago" or "in 2 h", by the server's clock.
#[askama::filter_fn]
pub fn relative(time: &Time, values: &dyn Values) -> Result<Safe<String>> {
    Ok(time_element(
        *time,
        "",
        &distance(*get_value(values, "now")?, *time),
    ))
}

/// As `relative`, for something that is still to happen even if its time has passed.
#[askama::filter_fn]
pub fn due(time: &Time, values: &dyn Values) -> Result<Safe<String>> {
    let now = *get_value(values, "now")?;
    Ok(time_element(
        *time,
        "",
        &if *time > now {
            distance(now, *time)
        } else {
            "now".into()
        },
    ))
}

/// The date and time, which the browser rewrites in its own zone.
#[askama::filter_fn]
pub fn moment(time: &Time, _: &dyn Values) -> Result<Safe<String>> {
    Ok(time_element(*time, " data-local", &in_utc(*time)))
}

/// "12,345"
#[askama::filter_fn]
pub fn number<T: Borrow<i64>>(count: T, _: &dyn Values) -> Result<String> {
    Ok(grouped(*count.borrow()))
}

/// "12", or "10,000+" where counting stopped.
#[askama::filter_fn]
pub fn capped(capped: &Capped, _: &dyn Values) -> Result<String> {
    Ok(grouped(capped.count) + if capped.has_more { "+" } else { "" })
}

/// Text to be copied byte for byte. An HTML parser would turn its carriage returns into line feeds.
#[askama::filter_fn]
pub fn verbatim<T: Display>(text: T, _: &dyn Values) -> Result<Safe<String>> {
    let escaped = escape(text, Html)?.to_string();
    Ok(Safe(escaped.replace('\r', "&#13;")))
}

/// The path as a URL of this server.
#[askama::filter_fn]
pub fn absolute<T: Display>(path: T, values: &dyn Values) -> Result<String> {
    Ok(format!("{}{path}", get_value::<String>(values, "origin")?))
}

fn time_element(time: Time, attributes: &str, text: &str) -> Safe<String> {
    Safe(format!(
        r#"<time datetime="{time}" title="{}"{attributes}>{text}</time>"#,
        in_utc(time)
    ))
}

pub fn in_utc(time: Time) -> String {
    time.timestamp()
        .strftime("%Y-%m-%d %H:%M:%S UTC")
        .to_string()
}

fn distance(now: Time, time: Time) -> String {
    let length = match now.0.abs_diff(time.0) / 1_000_000 {
        0 if time > now => "1 s".into(),
        ..5 if time <= now => return "just now".into(),
        seconds @ ..60 => format!("{seconds} s"),
        seconds @ ..3570 => format!("{} min", (seconds + 30) / 60),
        seconds @ ..171_000 => format!("{} h", (seconds + 1800) / 3600),
        seconds => format!("{} days", (seconds + 43_200) / 86_400),
    };
    if time > now {
        format!("in {length}")
    } else {
        format!("{length} ago")
    }
}

pub fn grouped(count: i64) -> String {
    match count {
        ..1000 => count.to_string(),
        _ => format!("{},{:03}", grouped(count / 1000), count % 1000),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn distances_round_to_one_unit() {
        let words = [-2, -59, -60, -3569, -3570, -172_800, 3, 7100]
            .map(|s| distance(Time(0), Time(s * 1_000_000)));
        let expected = [
            "just now",
            "59 s ago",
            "1 min ago",
            "59 min ago",
            "1 h ago",
            "2 days ago",
            "in 3 s",
            "in 2 h",
        ];
        assert_eq!(words, expected);
    }

    #[test]
    fn digits_are_grouped_in_threes() {
        assert_eq!(
            [0, 999, 1000, 12_003_040].map(grouped),
            ["0", "999", "1,000", "12,003,040"]
        );
    }
}
