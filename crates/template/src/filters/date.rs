//! Dates as a locale writes them.

use icu_datetime::fieldsets::enums::DateFieldSet;
use icu_datetime::fieldsets::{YMD, YMDE};
use icu_datetime::input::Date;
use icu_datetime::options::{Length, YearStyle};
use icu_datetime::pattern::{DateTimePattern, FixedCalendarDateTimeNames};
use icu_datetime::{DateTimeFormatterPreferences, FixedCalendarDateTimeFormatter as Formatter};
use icu_locale_core::extensions::unicode::{key, value};
use jiff::fmt::strtime::BrokenDownTime;
use jiff::fmt::temporal::Pieces;
use minijinja::value::{Kwargs, Rest};
use minijinja::{Error, State, Value};
use writeable::TryWriteable;

use super::{FORMATTING_FUEL, arguments, invalid_input, locale};

pub(super) fn date(
    state: &mut State,
    value: &Value,
    rest: Rest<Value>,
    named: Kwargs,
) -> Result<String, Error> {
    let [format, tag] = arguments(state, value, ["format", "locale"], &rest, &named)?;
    state.consume_fuel(FORMATTING_FUEL)?;
    // Shown at the value's own offset: a receipt from 23:30 in New York keeps its date.
    let pieces = value
        .as_str()
        .and_then(|text| Pieces::parse(text.trim()).ok())
        .ok_or_else(|| invalid_input("expected a date such as 2027-01-31, or an RFC 3339 time"))?;
    let date = pieces.date();
    let day = Date::try_new_gregorian(date.year().into(), date.month() as u8, date.day() as u8)
        .map_err(|_| invalid_input("the date is out of range"))?;

    let locale = locale::parse(tag)?;
    let calendar = locale.extensions.unicode.keywords.get(&key!("ca"));
    if calendar.is_some_and(|calendar| *calendar != value!("gregory")) {
        return Err(invalid_input("only the Gregorian calendar is supported"));
    }
    let preferences = DateTimeFormatterPreferences::from(locale);
    let with_length = |length| {
        let fields = YMD::for_length(length).with_year_style(YearStyle::Full);
        Formatter::try_new(preferences, fields).map(|formatter| formatter.format(&day).to_string())
    };
    let localized_name = |symbol: &str| {
        let pattern: DateTimePattern = symbol.parse().ok()?;
        let mut names = FixedCalendarDateTimeNames::<_, DateFieldSet>::try_new(preferences).ok()?;
        let formatted = names.include_for_pattern(&pattern).ok()?.format(&day);
        Some(formatted.try_write_to_string().ok()?.into_owned())
    };
    let text = match format.as_ref().map_or(Some("medium"), Value::as_str) {
        Some("short") => with_length(Length::Short),
        Some("medium") => with_length(Length::Medium),
        Some("long") => with_length(Length::Long),
        Some("full") => Formatter::try_new(preferences, YMDE::long())
            .map(|formatter| formatter.format(&day).to_string()),
        Some(pattern) if pattern.contains('%') => {
            let mut time =
                BrokenDownTime::from(date.to_datetime(pieces.time().unwrap_or_default()));
            time.set_offset(pieces.to_numeric_offset());
            return localize_names(state, pattern, localized_name)?
                .and_then(|pattern| time.to_string(pattern).ok())
                .ok_or_else(|| invalid_input("the strftime pattern is not valid for this value"));
        }
        _ => {
            return Err(invalid_input(
                "format must be short, medium, long, full or a strftime pattern",
            ));
        }
    };
    text.map_err(|_| invalid_input("this locale has no date format"))
}

/// Replaces the month and weekday names in a strftime pattern, which jiff would write in English. `name` formats one
/// of ICU's field symbols.
fn localize_names(
    state: &State,
    pattern: &str,
    name: impl Fn(&str) -> Option<String>,
) -> Result<Option<String>, Error> {
    // Polish, for one, inflects a month that follows a day: "styczeń", but "31 stycznia".
    let has_day = ["%d", "%-d", "%e", "%-e"]
        .iter()
        .any(|day| pattern.contains(day));
    let mut localized = String::new();
    let mut rest = pattern;
    while let Some((literal, directive)) = rest.split_once('%') {
        localized += literal;
        let letter = directive.trim_start_matches(['^', '-', '_', '#']);
        let flags = &directive[..directive.len() - letter.len()];
        let mut characters = letter.chars();
        let letter = characters.next();
        rest = characters.as_str();
        let symbol = match (letter, has_day) {
            (Some('B'), true) => "MMMM",
            (Some('B'), false) => "LLLL",
            (Some('b' | 'h'), true) => "MMM",
            (Some('b' | 'h'), false) => "LLL",
            (Some('A'), _) => "EEEE",
            (Some('a'), _) => "EEE",
            _ => {
                localized.push('%');
                localized += flags;
                localized.extend(letter);
                continue;
            }
        };
        state.consume_fuel(FORMATTING_FUEL)?;
        match name(symbol) {
            Some(name) if flags.contains('^') => localized += &name.to_uppercase(),
            Some(name) => localized += &name,
            None => return Ok(None),
        }
    }
    Ok(Some(localized + rest))
}
