//! The `locale` argument.

use icu_datetime::FixedCalendarDateTimeFormatter;
use icu_datetime::fieldsets::M;
use icu_datetime::input::Date;
use icu_locale_core::subtags::Region;
use icu_locale_core::{Locale, locale};
use iso_currency::Country;
use minijinja::{Error, Value};

use super::invalid_input;

/// Regions that CLDR has formats for, though ISO 3166 doesn't list them.
const EXTRA_REGIONS: [&str; 5] = ["DG", "EA", "EU", "IC", "XK"];

/// ICU falls back silently for a tag that it doesn't know, so those are refused here.
pub(super) fn parse(tag: Option<Value>) -> Result<Locale, Error> {
    let Some(tag) = tag else {
        return Ok(locale!("en-US"));
    };
    tag.as_str()
        .and_then(|tag| tag.replace('_', "-").parse::<Locale>().ok())
        .filter(|locale| is_known_language(locale) && locale.id.region.is_none_or(is_known_region))
        .ok_or_else(|| {
            invalid_input("locale must name a known language and country, such as en-GB or da-DK")
        })
}

/// A tag such as `dk` or `jp`, which names a country, gets formats in which January is "M01".
fn is_known_language(locale: &Locale) -> bool {
    let january = Date::try_new_gregorian(2000, 1, 1).expect("it is a date");
    FixedCalendarDateTimeFormatter::try_new(locale.into(), M::long())
        .is_ok_and(|month| month.format(&january).to_string() != "M01")
}

/// `en-UK` would get American dates, with the month first.
fn is_known_region(region: Region) -> bool {
    !region.is_alphabetic()
        || EXTRA_REGIONS.contains(&region.as_str())
        || region.as_str().parse::<Country>().is_ok()
}
