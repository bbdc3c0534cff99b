//! Lengths on paper.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

const UNITS_PER_INCH: [(&str, f64); 4] = [("px", 96.0), ("in", 1.0), ("cm", 2.54), ("mm", 25.4)];

/// A number with `px`, `in`, `cm` or `mm`, such as `"12.5mm"`. A bare number is in pixels.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[serde(untagged)]
pub enum Length {
    Pixels(f64),
    Text(String),
}

impl Length {
    /// None unless it is a length of zero or more.
    pub fn inches(&self) -> Option<f64> {
        let inches = match self {
            Self::Pixels(pixels) => pixels / 96.0,
            Self::Text(text) => {
                let with_unit = |(unit, per_inch)| Some((text.strip_suffix(unit)?, per_inch));
                let (number, per_inch) = UNITS_PER_INCH
                    .into_iter()
                    .find_map(with_unit)
                    .unwrap_or((text, 96.0));
                number.parse::<f64>().ok()? / per_inch
            }
        };
        (inches.is_finite() && inches >= 0.0).then_some(inches)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_unit_converts_and_the_rest_is_refused() {
        let inches = |text: &str| Length::Text(text.into()).inches();
        for text in ["96px", "1in", "2.54cm", "25.4mm", "96"] {
            assert_eq!(inches(text), Some(1.0), "{text}");
        }
        for text in [
            "", "mm", "-1in", "NaNpx", "infin", "1e999mm", "1pt", "1 mm", "1mmmm", "１mm", "é",
        ] {
            assert_eq!(inches(text), None, "{text}");
        }
    }
}
