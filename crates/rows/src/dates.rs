//! Dates as spreadsheets show them, rewritten as `2027-01-31`.

use jiff::civil::Date;
use renderhook_model::string_enum;

string_enum! {
    /// The order of a date's day, month and year.
    pub enum DateOrder {
        DayMonthYear = "dmy",
        MonthDayYear = "mdy",
        YearMonthDay = "ymd",
    }
}

#[rustfmt::skip]
const MONTHS: [&str; 12] = [
    "january", "february", "march", "april", "may", "june", "july", "august", "september", "october", "november", "december",
];
const WEEKDAYS: [&str; 7] = [
    "monday",
    "tuesday",
    "wednesday",
    "thursday",
    "friday",
    "saturday",
    "sunday",
];
/// What a date column gets from a program that stores dates as times.
#[rustfmt::skip]
const MIDNIGHTS: [&str; 8] = [
    "t00:00:00", "t00:00:00z", "t00:00:00.000z", " 00:00:00", " 0:00:00", " 00:00", " 0:00", " 12:00:00 am",
];
/// As in POSIX, a two-digit year below this is in the 2000s.
const FIRST_YEAR_OF_1900S: i16 = 69;

pub(crate) enum Written {
    /// It needs no order: its year comes first, or its month has a name.
    Plain(Date),
    /// Its three parts, with a month's name as a number.
    Parts([String; 3]),
}

impl Written {
    pub fn parse(text: &str) -> Option<Self> {
        let text = text.to_lowercase();
        let text = MIDNIGHTS
            .iter()
            .find_map(|time| text.strip_suffix(time))
            .unwrap_or(&text);
        if text.len() == 8 && text.bytes().all(|byte| byte.is_ascii_digit()) {
            return date(&text[..4], &text[4..6], &text[6..]).map(Self::Plain);
        }
        let words = text.split(['-', '/', '.', ',', ' ', '\u{a0}', '年', '月', '日']);
        let words = words.filter(|word| !word.is_empty() && position_in(&WEEKDAYS, word).is_none());
        let words: [&str; 3] = words.take(4).collect::<Vec<_>>().try_into().ok()?;
        let named_month = words
            .iter()
            .position(|word| position_in(&MONTHS, word).is_some());
        let parts = words.map(|word| match position_in(&MONTHS, word) {
            Some(month) => (month + 1).to_string(),
            None => without_ordinal(word).to_owned(),
        });
        let [first, second, third] = &parts;
        let plain = match named_month {
            None | Some(1) if first.len() == 4 => date(first, second, third),
            Some(0) => date(third, first, second),
            // Also 15-Jan-27, which spreadsheets write day first whatever the order of their numeric dates.
            Some(1) => date(third, second, first),
            Some(_) => None,
            None => return Some(Self::Parts(parts)),
        };
        plain.map(Self::Plain)
    }

    /// `None` if it is no date in this order.
    pub fn read(&self, order: DateOrder) -> Option<Date> {
        match (self, order) {
            (Self::Plain(date), _) => Some(*date),
            (Self::Parts([day, month, year]), DateOrder::DayMonthYear)
            | (Self::Parts([month, day, year]), DateOrder::MonthDayYear)
            | (Self::Parts([year, month, day]), DateOrder::YearMonthDay) => date(year, month, day),
        }
    }
}

fn date(year: &str, month: &str, day: &str) -> Option<Date> {
    let year = match (year.len(), year.parse::<u16>().ok()? as i16) {
        (4, year) => year,
        (2, year) if year < FIRST_YEAR_OF_1900S => 2000 + year,
        (2, year) => 1900 + year,
        _ => return None,
    };
    Date::new(year, month.parse().ok()?, day.parse().ok()?).ok()
}

/// `word` may be cut to three letters or more.
fn position_in(names: &[&str], word: &str) -> Option<usize> {
    names
        .iter()
        .position(|name| word.len() >= 3 && name.starts_with(word))
}

fn without_ordinal(day: &str) -> &str {
    ["st", "nd", "rd", "th"]
        .iter()
        .find_map(|end| day.strip_suffix(end))
        .unwrap_or(day)
}
