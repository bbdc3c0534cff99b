//! Draws successes and failures as stacked bars.

use askama::Template;
use renderhook_model::Time;
use renderhook_service::{Chart, Tally};

use crate::filters;

/// The bars alone, stretched to fill whatever holds them.
#[derive(Template)]
#[template(path = "chart.html")]
pub struct Bars {
    bars: Vec<Bar>,
    pub total: Tally,
    /// The count at the top edge.
    pub top: i64,
}

/// Heights are percentages.
struct Bar {
    start: Time,
    tally: Tally,
    succeeded: f64,
    failed: f64,
}

impl From<Chart> for Bars {
    fn from(Chart { periods, tallies }: Chart) -> Self {
        let top = round_up(
            tallies
                .iter()
                .map(|tally| tally.succeeded + tally.failed)
                .max()
                .unwrap_or(0),
        );
        // One failure among thousands must still show.
        let height = |count: i64| {
            if count == 0 {
                0.0
            } else {
                (count as f64 * 100.0 / top as f64).round().max(2.0)
            }
        };
        let sum = |count: fn(&Tally) -> i64| tallies.iter().map(count).sum();
        let total = Tally {
            succeeded: sum(|tally| tally.succeeded),
            failed: sum(|tally| tally.failed),
        };
        let bar = |(index, tally): (i64, Tally)| Bar {
            start: Time(periods.start.0 + index * periods.width),
            tally,
            succeeded: height(tally.succeeded),
            failed: height(tally.failed),
        };
        Self {
            bars: (0..).zip(tallies).map(bar).collect(),
            total,
            top,
        }
    }
}

impl Bars {
    /// Rounded down, so that "100%" means that nothing failed.
    pub fn success_rate(&self) -> Option<String> {
        let tenths =
            (self.total.succeeded * 1000).checked_div(self.total.succeeded + self.total.failed)?;
        Some(format!("{}%", tenths as f64 / 10.0))
    }
}

/// The next round number whose half is whole too.
fn round_up(count: i64) -> i64 {
    let steps = (0..).flat_map(|power| [2, 4, 6, 8, 10].map(|step| step * 10_i64.pow(power)));
    steps
        .into_iter()
        .find(|step| *step >= count)
        .unwrap_or(count)
}

#[cfg(test)]
mod tests {
    use renderhook_service::Periods;

    use super::*;

    #[test]
    fn one_failure_among_many_shows_in_the_bar_and_the_rate() {
        let tallies = vec![
            Tally::default(),
            Tally {
                succeeded: 29_999,
                failed: 1,
            },
        ];
        let bars = Bars::from(Chart {
            periods: Periods {
                start: Time(0),
                width: 60,
                count: 2,
            },
            tallies,
        });
        assert_eq!(
            (bars.top, bars.success_rate().as_deref()),
            (40_000, Some("99.9%"))
        );
        let heights: Vec<_> = bars
            .bars
            .iter()
            .map(|bar| (bar.start.0, bar.succeeded, bar.failed))
            .collect();
        assert_eq!(heights, [(0, 0.0, 0.0), (60, 75.0, 2.0)]);
    }
}
