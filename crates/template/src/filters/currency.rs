//! Amounts of money, with ISO 4217's digits and a locale's format.

use icu_decimal::provider::{DecimalDigitsV1, DecimalSymbolsV1};
use icu_experimental::dimension::currency::CurrencyType;
use icu_experimental::dimension::currency::formatter::CurrencyFormatter;
use icu_experimental::dimension::provider::currency::essentials::CurrencyEssentialsV1;
use icu_experimental::dimension::provider::currency::fractions::{
    CurrencyFractions, CurrencyFractionsV1, FractionInfo,
};
use icu_experimental::dimension::provider::currency::no_currency::CurrencyPatternsNoCurrencyV1;
use icu_experimental::dimension::provider::currency::symbols::{
    CurrencyDecimalSymbolsV1, CurrencySymbolsV1,
};
use icu_provider::{DataError, DataPayload, DataProvider, DataRequest, DataResponse};
use iso_currency::Currency;
use minijinja::value::{Kwargs, Rest};
use minijinja::{Error, State, Value};
use num_rational::BigRational;

use super::numbers::{amount, decimal_places, to_icu, without_trailing_zeros};
use super::{FORMATTING_FUEL, arguments, invalid_input, locale};

pub(super) fn currency(
    state: &mut State,
    value: &Value,
    rest: Rest<Value>,
    named: Kwargs,
) -> Result<String, Error> {
    let [code, tag, digits] = arguments(state, value, ["code", "locale", "digits"], &rest, &named)?;
    state.consume_fuel(FORMATTING_FUEL)?;
    let currency = parse_code(code)?;
    let digits = digits_for(currency, digits)?;
    let rounded = amount(state, value)?.to_fixed(digits.into());
    let code: CurrencyType = currency.code().parse().expect("a code is three letters");
    let formatter = CurrencyFormatter::try_new_symbol_unstable(
        &WithDigits(digits),
        locale::parse(tag)?.into(),
        code,
        Default::default(),
    )
    .map_err(|_| invalid_input("this locale has no currency format"))?;
    Ok(formatter
        .format_fixed_decimal(&to_icu(&rounded)?)
        .to_string())
}

pub(super) fn round_currency(
    state: &mut State,
    value: &Value,
    rest: Rest<Value>,
    named: Kwargs,
) -> Result<Value, Error> {
    let [code, digits] = arguments(state, value, ["code", "digits"], &rest, &named)?;
    state.consume_fuel(FORMATTING_FUEL)?;
    let digits = digits_for(parse_code(code)?, digits)?;
    without_trailing_zeros(amount(state, value)?.round(digits.into(), BigRational::round))
}

fn parse_code(code: Option<Value>) -> Result<Currency, Error> {
    code.as_ref()
        .map_or(Some("USD"), Value::as_str)
        .and_then(|code| Currency::from_code(&code.to_ascii_uppercase()))
        .ok_or_else(|| invalid_input("code must be an ISO 4217 currency, such as USD or EUR"))
}

fn digits_for(currency: Currency, digits: Option<Value>) -> Result<u8, Error> {
    match (digits, currency.exponent()) {
        (Some(digits), _) => decimal_places(&digits),
        (None, Some(digits)) => Ok(digits as u8),
        (None, None) => Err(invalid_input(
            "this currency has no minor unit, so digits must be given",
        )),
    }
}

/// ICU's data, but with a chosen number of decimals. Its own follow everyday use, which drops the Colombian peso's
/// centavos, and its formatter has no option for them.
struct WithDigits(u8);

impl DataProvider<CurrencyFractionsV1> for WithDigits {
    fn load(&self, _: DataRequest) -> Result<DataResponse<CurrencyFractionsV1>, DataError> {
        let fractions = CurrencyFractions {
            fractions: Default::default(),
            default: FractionInfo {
                digits: self.0,
                ..Default::default()
            },
        };
        Ok(DataResponse {
            metadata: Default::default(),
            payload: DataPayload::from_owned(fractions),
        })
    }
}

macro_rules! load_unchanged {
    ($provider:path: $($marker:ty),+) => {$(
        impl DataProvider<$marker> for WithDigits {
            fn load(&self, request: DataRequest) -> Result<DataResponse<$marker>, DataError> {
                $provider.load(request)
            }
        }
    )+};
}

load_unchanged!(icu_decimal::provider::Baked: DecimalDigitsV1, DecimalSymbolsV1);
load_unchanged!(icu_experimental::provider::Baked:
    CurrencyDecimalSymbolsV1, CurrencyEssentialsV1, CurrencyPatternsNoCurrencyV1, CurrencySymbolsV1);
