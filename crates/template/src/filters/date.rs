//! Dates as a locale writes them.

use icu_datetime::fieldsets::{M, YMD, YMDE};
use icu_datetime::input::Date;
use icu_datetime::options::{Length, YearStyle};
use icu_datetime::{DateTimeFormatterPreferences, FixedCalendarDateTimeFormatter as Formatter};
use icu_locale_core::Locale;
use jiff::civil::DateTime;
use jiff::fmt::temporal::Pieces;
use minijinja::value::{Kwargs, Rest};
use minijinja::{Error, State, Value};

use super::{arguments, invalid, locale, require};

pub(super) fn date(
    state: &mut State,
    value: &Value,
    rest: Rest<Value>,
    named: Kwargs,
) -> Result<String, Error> {
    let [format, tag] = arguments(state, ["format", "locale"], &rest, &named)?;
    require(state, value)?;
    let moment = value.as_str().and_then(as_written);
    let moment =
        moment.ok_or_else(|| invalid("expected a date such as 2027-01-31, or an RFC 3339 time"))?;
    let preferences = DateTimeFormatterPreferences::from(locale(tag)?);
    let day = Date::try_new_gregorian(
        moment.year().into(),
        moment.month() as u8,
        moment.day() as u8,
    )
    .map_err(|_| invalid("the date is out of range"))?;
    let of_length = |length| {
        let fields = YMD::for_length(length).with_year_style(YearStyle::Full);
        Formatter::try_new(preferences, fields).map(|formatter| formatter.format(&day).to_string())
    };
    let text = match format.as_ref().map_or(Some("medium"), Value::as_str) {
        Some("short") => of_length(Length::Short),
        Some("medium") => of_length(Length::Medium),
        Some("long") => of_length(Length::Long),
        Some("full") => {
            Formatter::try_new(preferences, YMDE::long()).map(|with| with.format(&day).to_string())
        }
        Some(pattern) if pattern.contains('%') => {
            return jiff::fmt::strtime::format(pattern, moment)
                .map_err(|_| invalid("the strftime pattern is not valid"));
        }
        _ => {
            return Err(invalid(
                "format must be short, medium, long, full or a strftime pattern",
            ));
        }
    };
    text.map_err(|_| invalid("this locale has no date format"))
}

/// For a tag such as `dk` or `jp`, which names a country, the library falls back to formats in which January is "M01".
pub(super) fn is_known(locale: &Locale) -> bool {
    let january = Date::try_new_gregorian(2000, 1, 1).expect("it is a date");
    Formatter::try_new(locale.into(), M::long())
        .is_ok_and(|month| month.format(&january).to_string() != "M01")
}

/// The day and time at the value's own offset: a receipt from 23:30 in New York keeps its date.
fn as_written(text: &str) -> Option<DateTime> {
    let pieces = Pieces::parse(text.trim()).ok()?;
    Some(pieces.date().to_datetime(pieces.time().unwrap_or_default()))
}
